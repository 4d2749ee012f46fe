//===- Importer.h - Turning an ONNX graph into ops --------------*- C++ -*-===//
//
// Functions and subgraphs are built in place, so a model becomes one block.
// Only the first error is reported, with the node that it arose in.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_IMPORTER_H
#define PANTILE_LIB_FRONTEND_ONNX_IMPORTER_H

#include "Folder.h"
#include "Operators.h"
#include "TensorReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Frontend/Onnx/Onnx.h"

namespace pantile::onnx {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

/// Null if there is none.
template <typename Range>
const auto *findNamed(const Range &items, StringRef name) {
  auto found = llvm::find_if(
      items, [&](const auto &each) { return each.name() == name; });
  return found == items.end() ? nullptr : &*found;
}

/// The model, or one call of a function.
struct Frame {
  const Repeated<proto::OperatorSet> &operatorSets;
  llvm::StringMap<const proto::Attribute *> attributes;
};

/// The names of a graph or of a function's body.
struct Scope {
  const Frame &frame;
  /// The scope around a subgraph.
  Scope *outer = nullptr;
  /// What the paths of its nodes start with.
  std::string prefix;
  llvm::StringMap<Datum> values;
  /// These become values on first use.
  llvm::StringMap<const proto::Tensor *> initializers;
};

class Importer {
public:
  Importer(std::shared_ptr<const proto::Model> model,
           mlir::MLIRContext *context, const OnnxOptions &options,
           OnnxImport &result);
  /// Emits the error, if there is one.
  ~Importer();

  mlir::LogicalResult importModel(mlir::ModuleOp module);

  /// The values of the graph's inputs must be in `scope`.
  FailureOr<SmallVector<Datum>> importGraph(const proto::Graph &graph,
                                            Scope &scope);
  /// A constant, or a parameter whose key is like `name`. Null after an error.
  Value importTensor(const proto::Tensor &tensor, StringRef name);
  /// Says why `value` cannot be folded, and notes the inputs that would help.
  std::string explainUnknown(Value value);

  bool hasFailed() const { return firstError.has_value(); }

  mlir::OpBuilder builder;
  Folder folder;
  const OperatorTable operators;

private:
  using LogicalResult = mlir::LogicalResult;

  mlir::InFlightDiagnostic error() {
    return mlir::emitError(builder.getUnknownLoc());
  }

  // Importer.cpp
  LogicalResult checkOperators();
  const proto::Function *findFunction(const proto::Node &node) const;
  Value importTensor(const Tensor &tensor, StringRef name);
  FailureOr<Datum> lookUp(StringRef name, Scope &scope);
  FailureOr<SmallVector<const proto::Node *>>
  sort(const Repeated<proto::Node> &nodes);
  LogicalResult importNodes(const Repeated<proto::Node> &nodes, Scope &scope);
  LogicalResult importNode(const proto::Node &source, Scope &scope);
  Results callOperator(Node &node);
  Results callFunction(Node &node, const proto::Function &function);
  Value finishResult(Node &node, Value value);

  // Inputs.cpp
  struct Sizes;
  Specialization &getNeeds();
  LogicalResult findInputs();
  LogicalResult expectInput(StringRef option, StringRef name);
  LogicalResult bindConstants(Scope &scope);
  /// Gives the sizes that callers pass.
  FailureOr<SmallVector<mlir::Attribute>> declareInputs(Scope &scope);
  LogicalResult checkShapesAreGiven(const Sizes &sizes);
  LogicalResult declareInput(const proto::Port &port, Sizes &sizes,
                             Scope &scope);
  FailureOr<Value> addArgument(StringRef name, ArrayRef<nn::Size> shape,
                               Type element);

  // States.cpp
  struct State {
    std::string input;
    /// Empty for a history: an input whose values of earlier runs are kept.
    std::string output;
    Value before, after;
  };
  /// The length of each state that grows, and what it becomes.
  using Lengths = llvm::MapVector<mlir::Attribute, mlir::Attribute>;
  LogicalResult findStates();
  const State *findState(StringRef input) const;
  LogicalResult bindStates(Scope &scope);
  LogicalResult finishState(const State &state, Lengths &lengths);

  // Interface.cpp
  LogicalResult checkOutput(const proto::Port &port, Value value);

  std::shared_ptr<const proto::Model> model;
  const OnnxOptions &options;
  OnnxImport &result;
  TensorReader reader;
  std::map<std::tuple<StringRef, StringRef, StringRef>, const proto::Function *>
      functions;
  /// The ports that callers supply, which are those without an initializer.
  SmallVector<const proto::Port *> ports;
  /// In the order of their arguments.
  SmallVector<State> states;
  /// The names of the function's arguments.
  SmallVector<std::string> argumentNames;
  llvm::DenseMap<const proto::Tensor *, Value> tensors;
  /// Each path or key that is taken, with the last suffix tried on it.
  llvm::StringMap<unsigned> paths, keys;
  /// The nodes in progress, outermost first.
  SmallVector<const proto::Node *> active;
  int64_t nodeCount = 0;
  std::optional<std::string> firstError;
  mlir::DiagnosticEngine::HandlerID handler;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_IMPORTER_H
