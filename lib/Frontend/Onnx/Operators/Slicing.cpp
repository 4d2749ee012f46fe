//===- Slicing.cpp - Operators that cut, join or pad tensors --------------===//
//
// Bounds may be run-time sizes, as long as they are clamped the same way for
// all values of those.
//
//===----------------------------------------------------------------------===//

#include "../Folder.h"
#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Shape;
using nn::Size;

static Results importConcat(Node &node) {
  FailureOr<SmallVector<Value>> parts = node.getRest();
  int64_t axis = node.opset < 4 ? node.getInt("axis", 1) : node.getInt("axis");
  return failed(parts) ? Value() : node.graph.concat(*parts, axis);
}

std::vector<Value> pantile::onnx::split(Node &node, int64_t axis,
                                        ArrayRef<Size> sizes) {
  std::vector<Value> parts;
  Size start = 0, length = nn::getShape(node[0])[axis];
  for (Size size : sizes)
    parts.push_back(node.graph.slice(node[0], axis,
                                     std::exchange(start, start + size), size));
  if (start != length)
    node.error() << "the sizes " << nn::formatShape(sizes)
                 << " do not add up to " << length.str();
  return parts;
}

static Results importSplit(Node &node) {
  std::optional<int64_t> axis =
      node.graph.resolveAxis(node[0], node.getInt("axis", 0));
  FailureOr<Shape> sizes =
      node.hasInput(1)
          ? node.readSizes(1)
          : llvm::to_vector_of<Size, 4>(node.getInts("split", Ints()));
  if (!axis || failed(sizes))
    return {};
  auto count = static_cast<int64_t>(node.getNumOutputs());
  if (count == 0 || node.getInt("num_outputs", count) != count ||
      (!sizes->empty() && std::ssize(*sizes) != count))
    return node.error() << "the number of parts is not that of the outputs, "
                        << count;
  Size length = nn::getShape(node[0])[*axis];
  if (sizes->empty()) {
    sizes->assign(count - 1, length.ceilDiv(count));
    sizes->push_back(length - length.ceilDiv(count) * (count - 1));
  }
  return ArrayRef<Value>(split(node, *axis, *sizes));
}

/// Counts a negative `index` from `length`, and limits it to `low` and `high`.
static std::optional<Size> clampIndex(Size index, Size length, Size low,
                                      Size high) {
  if (index.getMax() < -length.getMax())
    return low;
  if (index.getMax() < 0)
    index = index + length;
  else if (index.getMin() < 0)
    return std::nullopt;
  if (isAtMost(high, index) == true)
    return high;
  if (isAtMost(index, low) == true)
    return low;
  if (isAtMost(low, index) == true && isAtMost(index, high) == true)
    return index;
  return std::nullopt;
}

static Results importSlice(Node &node) {
  auto getBounds = [&](size_t index, StringRef name) -> FailureOr<Shape> {
    return node.opset < 10 ? llvm::to_vector_of<Size, 4>(node.getInts(name))
                           : node.readSizes(index);
  };
  FailureOr<Shape> starts = getBounds(1, "starts"), ends = getBounds(2, "ends");
  FailureOr<Ints> axes = node.readInts(3, "axes");
  FailureOr<Ints> steps = node.hasInput(4) ? node.readInts(4) : Ints();
  if (node.hasFailed())
    return {};
  if (axes->empty())
    axes = llvm::to_vector(llvm::seq(std::ssize(*starts)));
  if (steps->empty())
    steps->assign(starts->size(), 1);
  if (!llvm::all_equal(
          {starts->size(), ends->size(), axes->size(), steps->size()}))
    return node.error() << "the starts, ends, axes and steps differ in number";
  if (failed(node.resolveAxes(*axes, getRank(node[0]))))
    return {};

  Value result = node[0];
  for (auto [start, end, axis, step] :
       llvm::zip(*starts, *ends, *axes, *steps)) {
    if (step == 0)
      return node.error() << "a step cannot be 0";
    Size length = nn::getShape(node[0])[axis];
    step = std::clamp(step, -length.getMax() - 1, length.getMax() + 1);
    Size high = step < 0 ? length - 1 : length;
    std::optional<Size> first = clampIndex(start, length, 0, high);
    std::optional<Size> limit =
        clampIndex(end, length, step < 0 ? -1 : 0, high);
    if (!first || !limit)
      return node.error() << "whether " << start.str() << ":" << end.str()
                          << " is inside an axis of " << length.str()
                          << " depends on run-time sizes; give --shape fixed "
                             "ones, or lower bounds";
    Size count =
        (step < 0 ? *first - *limit : *limit - *first).ceilDiv(std::abs(step));
    result = count.getMax() <= 0 || length == 0
                 ? node.graph.slice(result, axis, 0, 0)
                 : node.graph.slice(result, axis, *first, count,
                                    count == 1 ? 1 : step);
  }
  return result;
}

static Results importGather(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value data = node[0], indices = node[1];
  std::optional<int64_t> axis = graph.resolveAxis(data, node.getInt("axis", 0));
  if (!axis)
    return {};
  std::optional<ArrayRef<Attribute>> known = node.tryToRead(indices);
  if (!known || known->empty() || getElement(indices).isFloat())
    return graph.checkedGather(data, indices, *axis, /*wrapNegative=*/true);

  Shape shape = nn::getShape(data), positions;
  Size length = shape[*axis];
  bool wraps = false;
  for (Size index : llvm::map_range(*known, toSize)) {
    if (index.getMin() >= length.getMax() || index.getMax() < -length.getMax())
      return node.error() << "the index " << index.str() << " is outside axis "
                          << *axis << " of " << nn::formatType(data.getType());
    wraps |= index.getMax() < 0;
    Size position =
        positions.emplace_back(index.getMax() < 0 ? index + length : index);
    if (position.getMin() < 0 || isAtMost(position, length - 1) != true)
      return graph.checkedGather(data, indices, *axis, /*wrapNegative=*/true);
  }

  // Evenly spaced indices need no copy.
  Size step = positions.size() > 1 ? positions[1] - positions[0] : 1;
  if (step.isStatic() && step != 0 &&
      llvm::all_of(llvm::enumerate(positions), [&](auto each) {
        return each.value() == positions[0] + step * each.index();
      })) {
    Shape inserted = nn::getShape(indices);
    shape.insert(shape.erase(shape.begin() + *axis), inserted.begin(),
                 inserted.end());
    return graph.reshape(graph.slice(data, *axis, positions[0],
                                     std::ssize(positions), step.getStatic()),
                         shape);
  }
  if (wraps) {
    Value period = graph.sizeValue(length, getElement(indices));
    indices = graph.map(Function::Rem, {graph.add(indices, period), period});
  }
  return graph.gather(data, indices, *axis);
}

static Results importPad(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value data = node[0];
  int64_t rank = getRank(data);
  FailureOr<Ints> pads = node.readInts(1, "pads");
  FailureOr<Ints> axes =
      node.hasInput(3) ? node.readInts(3) : llvm::to_vector(llvm::seq(rank));
  if (node.hasFailed() || failed(node.resolveAxes(*axes, rank)))
    return {};
  if (pads->size() != 2 * axes->size())
    return node.error() << "expected " << 2 * axes->size() << " amounts, found "
                        << pads->size();
  Ints before(rank, 0), after(rank, 0);
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    before[axis] = (*pads)[index];
    after[axis] = (*pads)[index + axes->size()];
  }

  Value value = node[2] ? graph.reshape(node[2], {})
                        : graph.scalarLike(data, node.getFloat("value", 0));
  StringRef mode =
      node.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return graph.pad(data, before, after,
                     mode == "edge"   ? nn::PadMode::Edge
                     : mode == "wrap" ? nn::PadMode::Wrap
                                      : nn::PadMode::Reflect);
  // Cutting comes last here: it may reach into the padding of the other end.
  Ints cutBefore(rank, 0), cutAfter(rank, 0);
  for (auto [axis, size] : llvm::enumerate(nn::getShape(data))) {
    if ((size + std::min<int64_t>(before[axis], 0) +
         std::min<int64_t>(after[axis], 0))
            .getMin() < 0)
      for (auto [own, cut] : {std::tie(before[axis], cutBefore[axis]),
                              std::tie(after[axis], cutAfter[axis])})
        if (own < 0)
          std::swap(own, cut);
  }
  auto pad = [&](Value input, TypedAttr fill) {
    return graph.pad(graph.pad(input, before, after, fill), cutBefore, cutAfter,
                     fill);
  };
  if (TypedAttr constant = value ? nn::getSplat(value) : nullptr)
    return pad(data, constant);
  Value isInside = graph.broadcast(
      graph.scalar(graph.builder.getBoolAttr(true)), nn::getShape(data));
  return graph.map(Function::Select,
                   {pad(isInside, graph.builder.getBoolAttr(false)),
                    pad(data, nn::getScalarAttr(getElement(data), 0)), value});
}

ArrayRef<Operator> pantile::onnx::getSlicingOperators() {
  static constexpr Operator kOperators[] = {
      {"Concat", 1, importConcat},
      {"Gather", 2, importGather},
      {"Pad", 1, importPad, "`pads` and `axes` are known."},
      {"Slice", 1, importSlice, "All inputs but the data are known."},
      {"Split", 1, importSplit, "`split` is known."},
  };
  return kOperators;
}
