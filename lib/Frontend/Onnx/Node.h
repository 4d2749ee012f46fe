//===- Node.h - What an operator sees of its node ---------------*- C++ -*-===//
//
// An operator is a function from a node to its results. The node notes which
// attributes and inputs are read, and any that are left over are an error, so
// none can be passed over by mistake.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_NODE_H
#define PANTILE_LIB_FRONTEND_ONNX_NODE_H

#include "pantile/Frontend/Language/Library.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/StringSet.h"

namespace pantile::onnx {

namespace proto {
class Attribute;
class Node;
} // namespace proto
class Importer;
struct Scope;

using mlir::ArrayRef;
using mlir::FailureOr;
using mlir::SmallVector;
using mlir::StringRef;
using mlir::Type;
using mlir::Value;
using Ints = SmallVector<int64_t>;

/// What a name stands for: a tensor, a sequence of tensors, or nothing.
struct Datum {
  Datum(Value tensor = {}) : tensor(tensor) {}
  explicit Datum(std::vector<Value> sequence) : sequence(std::move(sequence)) {}
  explicit operator bool() const { return tensor || sequence; }

  Value tensor;
  std::optional<std::vector<Value>> sequence;
};

/// A node's outputs, in order. After an error they do not matter.
struct Results : SmallVector<Datum, 1> {
  Results() = default;
  Results(const mlir::InFlightDiagnostic &) {}
  Results(Value tensor) { push_back(tensor); }
  Results(Datum datum) { push_back(std::move(datum)); }
  Results(ArrayRef<Value> tensors) { append(tensors.begin(), tensors.end()); }
  Results(const SmallVector<Value> &tensors) : Results(ArrayRef(tensors)) {}
};

inline int64_t getRank(Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getRank();
}
inline Type getElement(Value tensor) {
  return llvm::cast<mlir::ShapedType>(tensor.getType()).getElementType();
}

class Node {
public:
  Node(Importer &importer, const proto::Node &source, Scope &scope,
       std::string path, SmallVector<Datum> inputs, int64_t opset);

  /// Fails the import. Any error of `graph` does so too.
  mlir::InFlightDiagnostic error() { return mlir::emitError(graph.location); }
  bool hasFailed() const;

  size_t getNumInputs() const { return inputs.size(); }
  size_t getNumOutputs() const;
  bool hasInput(size_t index) const {
    return index < inputs.size() && inputs[index];
  }
  bool hasOutput(size_t index) const;

  /// An input, or null if the node leaves it out.
  Value operator[](size_t index) { return getDatum(index).tensor; }
  Datum getDatum(size_t index);
  /// An input, with a 16-bit float as f32. If the first float that is read this
  /// way was one, the node's f32 results are rounded to that type.
  Value getWide(size_t index);
  /// The inputs from `first` on. They are all there.
  FailureOr<SmallVector<Value>> getRest(size_t first = 0, bool wide = false);

  /// The elements of an input that decides a shape. If they depend on an input
  /// of the model, the error asks for its value.
  FailureOr<nn::Shape> readSizes(size_t index);
  /// The same for numbers that may not depend on run-time sizes either.
  FailureOr<Ints> readInts(size_t index);
  FailureOr<SmallVector<double>> readFloats(size_t index);
  /// The same for an input of one element.
  FailureOr<int64_t> readInt(size_t index);
  /// The input, or else the attribute that older opsets have in its place. It
  /// is empty if the node has neither.
  FailureOr<Ints> readInts(size_t index, StringRef attribute);
  /// The elements of `value` if they are known, as `Folder` gives them.
  std::optional<ArrayRef<mlir::Attribute>> tryToRead(Value value);

  /// An attribute of another kind is an error, and so is a missing one that has
  /// no `fallback`. The result is then zero or empty.
  bool hasAttribute(StringRef name) const { return attributes.contains(name); }
  int64_t getInt(StringRef name, std::optional<int64_t> fallback = {});
  bool getFlag(StringRef name, bool fallback = false) {
    return getInt(name, fallback) != 0;
  }
  double getFloat(StringRef name, std::optional<double> fallback = {});
  StringRef getString(StringRef name, std::optional<StringRef> fallback = {});
  Ints getInts(StringRef name, std::optional<Ints> fallback = {});
  /// One of `choices`, whose first is the default.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices);
  /// Accepts an attribute that cannot change the node's results.
  void skipAttribute(StringRef name) { attributesRead.insert(name); }
  /// These are empty if the attribute is missing.
  SmallVector<double> getFloats(StringRef name);
  SmallVector<StringRef> getStrings(StringRef name);
  /// These are null after an error.
  Value getTensor(StringRef name);
  Type getElementType(StringRef name, Type fallback = {});

  /// Builds the graph that is the attribute `name`, once more, on `arguments`.
  FailureOr<SmallVector<Datum>> importGraph(StringRef name,
                                            ArrayRef<Datum> arguments = {});

  /// The first result of a function of the prelude or of `Operators/*.pnt`.
  Value call(StringRef function, ArrayRef<FunctionLibrary::Argument> arguments);

  /// All its results. There are none after an error.
  SmallVector<Value> callForAll(StringRef function,
                                ArrayRef<FunctionLibrary::Argument> arguments);

  /// Makes negative axes count from `rank`, and checks that all exist and
  /// differ.
  mlir::LogicalResult resolveAxes(llvm::MutableArrayRef<int64_t> axes,
                                  int64_t rank);

  /// The operator's name, without its domain.
  StringRef getType() const;

  nn::GraphBuilder graph;
  /// The version of the operator's domain.
  const int64_t opset;

private:
  friend class Importer;

  /// Null if it is missing or of another kind.
  const proto::Attribute *find(StringRef name, int kind, bool isRequired);
  FailureOr<ArrayRef<mlir::Attribute>> read(size_t index, bool allowsSizes);
  /// Calls the function that has the operator's name.
  Results callOwnFunction();
  mlir::LogicalResult checkAllRead();

  Importer &importer;
  const proto::Node &source;
  Scope &scope;
  std::string path;
  SmallVector<Datum> inputs;
  llvm::MapVector<StringRef, const proto::Attribute *> attributes;
  llvm::SmallBitVector inputsRead;
  llvm::StringSet<> attributesRead;
  /// The type of the first float that `getWide` read.
  Type firstFloat;
};

struct Operator {
  /// Outside the standard's own domain: `DOMAIN.NAME`.
  StringRef name;
  /// This many inputs are there when `import` is called.
  size_t requiredInputs = 0;
  /// Null for an operator that is written in the language.
  Results (*import)(Node &) = nullptr;
  /// For the manual: what the operator cannot do, or needs to be constant.
  StringRef limits;
  /// Otherwise each input is a tensor.
  bool takesSequences = false;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_NODE_H
