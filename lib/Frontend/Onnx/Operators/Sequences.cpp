//===- Sequences.cpp - Lists of tensors, and loops ------------------------===//
//
// A sequence exists only during import, and a loop is unrolled then. So
// lengths, positions and trip counts must be known.
//
//===----------------------------------------------------------------------===//

#include "../Folder.h"
#include "../Operators.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Size;
using Sequence = std::vector<Value>;

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

static Results give(Datum datum) {
  Results results;
  results.push_back(std::move(datum));
  return results;
}

static Sequence getSequence(Node &node) {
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
  return give(Datum(Sequence()));
}

static Results importConstruct(Node &node) {
  SmallVector<Value> items = node.getRest().value_or(SmallVector<Value>());
  return give(Datum(Sequence(items.begin(), items.end())));
}

static Results importInsert(Node &node) {
  Sequence items = getSequence(node);
  if (!node[1])
    return node.error() << "only a tensor can be inserted";
  if (FailureOr<int64_t> at =
          getPosition(node, 2, std::ssize(items), std::ssize(items) + 1);
      succeeded(at))
    items.insert(items.begin() + *at, node[1]);
  return give(Datum(items));
}

static Results importErase(Node &node) {
  Sequence items = getSequence(node);
  if (FailureOr<int64_t> at =
          getPosition(node, 1, std::ssize(items), std::ssize(items));
      succeeded(at))
    items.erase(items.begin() + *at);
  return give(Datum(items));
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

/// Element `index` of `axis`, which goes.
static Value take(nn::GraphBuilder &graph, Value tensor, int64_t axis,
                  int64_t index) {
  nn::Shape shape = nn::getShape(tensor);
  shape.erase(shape.begin() + axis);
  return graph.reshape(graph.slice(tensor, axis, index, 1), shape);
}

/// The size of `axis`, which is resolved, if each element of it can have ops of
/// its own.
static FailureOr<int64_t> countSteps(Node &node, Value tensor, int64_t &axis) {
  std::optional<int64_t> resolved = node.graph.resolveAxis(tensor, axis);
  if (!resolved)
    return failure();
  Size length = nn::getShape(tensor)[axis = *resolved];
  if (!length.isStatic() || length.getStatic() > limits::kOperations)
    return node.error()
           << "axis " << axis << " of " << nn::formatType(tensor.getType())
           << " is unrolled, so its size must be fixed and at most "
           << limits::kOperations;
  return length.getStatic();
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
  Sequence parts;
  Size start = 0;
  for (int64_t size : *sizes) {
    parts.push_back(keepsAxis
                        ? node.graph.slice(node[0], axis, start, size)
                        : take(node.graph, node[0], axis, start.getStatic()));
    start = start + size;
  }
  if (start != *length)
    return node.error() << "the sizes [" << *sizes << "] do not add up to "
                        << *length;
  return give(Datum(parts));
}

static Results importHasElement(Node &node) {
  return node.graph.scalar(
      node.graph.builder.getBoolAttr(static_cast<bool>(node.getDatum(0))));
}

static Results importGetElement(Node &node) { return give(node.getDatum(0)); }

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {
/// Builds a node's body again and again. Its first results are carried to the
/// next time, and the others are collected.
class Unroller {
public:
  Unroller(Node &node, size_t first, size_t count) : node(node) {
    for (size_t index : llvm::seq(count))
      carried.push_back(node.getDatum(first + index));
  }

  /// The body takes `before`, what is carried, and `after`.
  LogicalResult step(ArrayRef<Datum> before, ArrayRef<Datum> after) {
    auto results = node.importGraph(
        "body", llvm::to_vector_of<Datum>(llvm::concat<const Datum>(
                    before, ArrayRef(carried), after)));
    if (failed(results))
      return failure();
    if (results->size() < carried.size())
      return node.error() << "the body must give at least " << carried.size()
                          << " results, found " << results->size();
    llvm::copy(ArrayRef(*results).take_front(carried.size()), carried.begin());
    collected.resize(results->size() - carried.size());
    for (auto [list, result] :
         llvm::zip(collected, llvm::drop_begin(*results, carried.size()))) {
      if (!result.tensor)
        return node.error() << "the results that are collected must be tensors";
      list.push_back(result.tensor);
    }
    return success();
  }

  /// What is carried, and then each collection as one tensor.
  Results finish(ArrayRef<int64_t> axes = {}) {
    Results results;
    results.append(carried);
    for (auto [index, list] : llvm::enumerate(collected))
      results.push_back(
          node.call("stack", {list, Size(axes.empty() ? 0 : axes[index])}));
    if (collected.empty() && node.getNumOutputs() > results.size())
      return node.error() << "the body collects nothing, or never runs";
    return results;
  }

  Node &node;
  SmallVector<Datum> carried;
  SmallVector<SmallVector<Value>> collected;
};
} // namespace

static Results importLoop(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  FailureOr<int64_t> count = node.hasInput(0) ? node.readInt(0) : INT64_MAX;
  FailureOr<int64_t> start = node.hasInput(1) ? node.readInt(1) : 1;
  if (node.hasFailed())
    return {};
  node.skipAttribute("body");
  Value always = graph.scalar(graph.builder.getBoolAttr(true));
  Unroller loop(node, 2, std::max<size_t>(node.getNumInputs(), 2) - 2);
  loop.carried.insert(loop.carried.begin(), always);
  bool continues = *start != 0;
  for (int64_t trip = 0; continues && trip < *count; ++trip) {
    if (trip == limits::kOperations)
      return node.error() << "the loop is unrolled, and runs more than " << trip
                          << " times";
    if (failed(loop.step(
            Datum(graph.sizeValue(trip, graph.builder.getI64Type())), {})))
      return {};
    Value condition = std::exchange(loop.carried.front(), always).tensor;
    // Without the input, the body's condition has no effect.
    if (!node.hasInput(1))
      continue;
    std::optional<ArrayRef<Attribute>> known = node.tryToRead(condition);
    if (!known || known->size() != 1 || !getElement(condition).isInteger(1))
      return node.error() << "the loop is unrolled, so its condition must be a "
                             "boolean that is known when the model is compiled";
    continues = toSize(known->front()) != 0;
  }
  loop.carried.erase(loop.carried.begin());
  return loop.finish();
}

static Results importScan(Node &node) {
  if (node.opset < 9)
    return node.error() << "this operator is supported from opset 9 on";
  FailureOr<SmallVector<Value>> inputs = node.getRest();
  int64_t count = node.getInt("num_scan_inputs");
  if (node.hasFailed())
    return {};
  if (count < 1 || count > std::ssize(*inputs))
    return node.error() << "cannot scan " << count << " of " << inputs->size()
                        << " inputs";
  Unroller loop(node, 0, inputs->size() - count);
  auto getEach = [&](StringRef name, size_t size) {
    Ints values = node.getInts(name, Ints(size, 0));
    if (values.size() != size)
      node.error() << "the attribute '" << name << "' must have " << size
                   << " numbers";
    values.resize(size);
    return values;
  };
  ArrayRef<Value> scanned = ArrayRef(*inputs).take_back(count);
  Ints axes = getEach("scan_input_axes", count), lengths;
  Ints directions = getEach("scan_input_directions", count);
  for (auto [tensor, axis] : llvm::zip(scanned, axes))
    lengths.push_back(countSteps(node, tensor, axis).value_or(0));
  if (node.hasFailed() || !llvm::all_equal(lengths))
    return node.error() << "the scanned inputs differ in length: " << lengths;

  node.skipAttribute("body");
  for (int64_t step : llvm::seq(lengths.front())) {
    SmallVector<Datum> slices;
    for (auto [tensor, axis, backwards] : llvm::zip(scanned, axes, directions))
      slices.push_back(take(node.graph, tensor, axis,
                            backwards ? lengths.front() - 1 - step : step));
    if (failed(loop.step({}, slices)))
      return {};
  }
  for (auto [list, backwards] :
       llvm::zip(loop.collected,
                 getEach("scan_output_directions", loop.collected.size())))
    if (backwards)
      std::reverse(list.begin(), list.end());
  return loop.finish(getEach("scan_output_axes", loop.collected.size()));
}

static Results importMap(Node &node) {
  size_t length = getSequence(node).size();
  Unroller loop(node, 0, 0);
  node.skipAttribute("body");
  for (size_t item = 0; item < length; ++item) {
    SmallVector<Datum> arguments;
    for (size_t index : llvm::seq(node.getNumInputs())) {
      Datum input = node.getDatum(index);
      if (input.sequence && input.sequence->size() != length)
        return node.error() << "the sequences differ in length";
      arguments.push_back(input.sequence ? (*input.sequence)[item]
                                         : input.tensor);
    }
    if (failed(loop.step(arguments, {})))
      return {};
  }
  if (length == 0)
    loop.collected.resize(node.getNumOutputs());
  Results results;
  for (const SmallVector<Value> &list : loop.collected)
    results.emplace_back(Sequence(list.begin(), list.end()));
  return results;
}

ArrayRef<Operator> pantile::onnx::getSequenceOperators() {
  constexpr StringLiteral kPosition = "The position is known.";
  static constexpr Operator kOperators[] = {
      {"ConcatFromSequence", 1, importConcat, "", true},
      {"Loop", 0, importLoop,
       "It is unrolled, so the trip count and the condition are known.", true},
      {"OptionalGetElement", 1, importGetElement, "", true},
      {"OptionalHasElement", 0, importHasElement, "", true},
      {"Scan", 1, importScan,
       "From opset 9 on. It is unrolled, so the length is fixed."},
      {"SequenceAt", 2, importAt,
       "The position is known, or all the tensors have one shape.", true},
      {"SequenceConstruct", 1, importConstruct},
      {"SequenceEmpty", 0, importEmpty},
      {"SequenceErase", 1, importErase, kPosition, true},
      {"SequenceInsert", 2, importInsert, kPosition, true},
      {"SequenceLength", 1, importLength, "", true},
      {"SequenceMap", 1, importMap, "", true},
      {"SplitToSequence", 1, importSplit,
       "`split` is known, and the axis has a fixed size."},
  };
  return kOperators;
}
