//===- Loops.cpp - Operators that repeat a graph --------------------------===//
//
// A loop is unrolled during import, so its trip count must be known.
//
//===----------------------------------------------------------------------===//

#include "../Folder.h"
#include "../Operators.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Size;

Value pantile::onnx::take(nn::GraphBuilder &graph, Value tensor, int64_t axis,
                          int64_t index) {
  nn::Shape shape = nn::getShape(tensor);
  shape.erase(shape.begin() + axis);
  return graph.reshape(graph.slice(tensor, axis, index, 1), shape);
}

FailureOr<int64_t> pantile::onnx::countSteps(Node &node, Value tensor,
                                             int64_t &axis) {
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
    results.emplace_back(std::vector(list.begin(), list.end()));
  return results;
}

ArrayRef<Operator> pantile::onnx::getLoopOperators() {
  static constexpr Operator kOperators[] = {
      {"Loop", 0, importLoop,
       "It is unrolled, so the trip count and the condition are known.", true},
      {"Scan", 1, importScan,
       "From opset 9 on. It is unrolled, so the length is fixed."},
      {"SequenceMap", 1, importMap, "", true},
  };
  return kOperators;
}
