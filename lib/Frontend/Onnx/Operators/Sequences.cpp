//===- Sequences.cpp - Lists of tensors -----------------------------------===//
//
// A sequence exists only during import, so its length must be known.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Size;
using Sequence = std::vector<Value>;

Sequence pantile::onnx::getSequence(Node &node) {
  std::optional<Sequence> sequence = node.getDatum(0).sequence;
  if (!sequence)
    node.error() << "the first input must be a sequence, found a tensor";
  return sequence.value_or(Sequence());
}

/// A position below `end` in a sequence of `length`. By default it is the last.
static FailureOr<int64_t> getPosition(Node &node, size_t input, int64_t length,
                                      int64_t end) {
  FailureOr<int64_t> position =
      node.hasInput(input) ? node.readInt(input) : end - 1;
  if (node.hasFailed())
    return failure();
  if (*position < -length || *position >= end)
    return node.error() << "a sequence of " << length << " has no position "
                        << *position;
  return *position < 0 ? *position + length : *position;
}

static Results importEmpty(Node &node) {
  node.getElementType("dtype", node.graph.builder.getF32Type());
  return Datum(Sequence());
}

static Results importConstruct(Node &node) {
  SmallVector<Value> items = node.getRest().value_or(SmallVector<Value>());
  return Datum(Sequence(items.begin(), items.end()));
}

static Results importInsert(Node &node) {
  Sequence items = getSequence(node);
  if (!node[1])
    return node.error() << "only a tensor can be inserted";
  if (FailureOr<int64_t> at =
          getPosition(node, 2, std::ssize(items), std::ssize(items) + 1);
      succeeded(at))
    items.insert(items.begin() + *at, node[1]);
  return Datum(items);
}

static Results importErase(Node &node) {
  Sequence items = getSequence(node);
  if (FailureOr<int64_t> at =
          getPosition(node, 1, std::ssize(items), std::ssize(items));
      succeeded(at))
    items.erase(items.begin() + *at);
  return Datum(items);
}

static Results importAt(Node &node) {
  Sequence items = getSequence(node);
  // Among tensors of one shape, the position is data like any index.
  if (!items.empty() && !node.tryToRead(node[1]) &&
      llvm::all_equal(ValueRange(items).getTypes()))
    return node.graph.checkedGather(
        node.call("stack", {llvm::to_vector(items)}),
        node.graph.reshape(node[1], {}), 0, /*wrapNegative=*/true);
  FailureOr<int64_t> at =
      getPosition(node, 1, std::ssize(items), std::ssize(items));
  return failed(at) ? Value() : items[*at];
}

static Results importLength(Node &node) {
  return node.graph.sizeValue(std::ssize(getSequence(node)),
                              node.graph.builder.getI64Type());
}

static Results importConcat(Node &node) {
  return node.call(
      node.getFlag("new_axis") ? "stack" : "concat",
      {llvm::to_vector(getSequence(node)), Size(node.getInt("axis"))});
}

static Results importSplit(Node &node) {
  int64_t axis = node.getInt("axis", 0);
  bool keepsAxis = node.getFlag("keepdims", true) || node.hasInput(1);
  FailureOr<int64_t> length = countSteps(node, node[0], axis);
  FailureOr<Ints> sizes = node.hasInput(1) ? node.readInts(1) : Ints{1};
  if (node.hasFailed())
    return {};
  if (!node.hasInput(1) || getRank(node[1]) == 0) {
    int64_t size = sizes->front();
    if (size < 1)
      return node.error() << "the size of the parts must be positive, found "
                          << size;
    sizes->assign(*length / size, size);
    if (*length % size != 0)
      sizes->push_back(*length % size);
  }
  Sequence parts = split(node, axis, llvm::to_vector_of<Size>(*sizes));
  if (!keepsAxis && !node.hasFailed())
    for (Value &part : parts)
      part = take(node.graph, part, axis, 0);
  return Datum(parts);
}

static Results importHasElement(Node &node) {
  return node.graph.scalar(
      node.graph.builder.getBoolAttr(static_cast<bool>(node.getDatum(0))));
}

static Results importGetElement(Node &node) { return node.getDatum(0); }

ArrayRef<Operator> pantile::onnx::getSequenceOperators() {
  constexpr StringLiteral kPosition = "The position is known.";
  static constexpr Operator kOperators[] = {
      {"ConcatFromSequence", 1, importConcat, "", true},
      {"OptionalGetElement", 1, importGetElement, "", true},
      {"OptionalHasElement", 0, importHasElement, "", true},
      {"SequenceAt", 2, importAt,
       "The position is known, or all the tensors have one shape.", true},
      {"SequenceConstruct", 1, importConstruct},
      {"SequenceEmpty", 0, importEmpty},
      {"SequenceErase", 1, importErase, kPosition, true},
      {"SequenceInsert", 2, importInsert, kPosition, true},
      {"SequenceLength", 1, importLength, "", true},
      {"SplitToSequence", 1, importSplit,
       "`split` is known, and the axis has a fixed size."},
  };
  return kOperators;
}
