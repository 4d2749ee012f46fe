//===- Layers.cpp - Layers that both frontends need -----------------------===//
//
// Divisors and sample positions are ops too. They depend on no input, so with
// static shapes they are computed once, with the weights.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Layers.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/StepNames.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

/// Pads the end of each dimension so that rounding down gives the windows that
/// rounding up would. A faulty window is left for the op to report.
static Window roundUp(Value input, ArrayRef<int64_t> size, Window window) {
  Shape shape = getShape(input);
  if (shape.size() != size.size() + 2)
    return window;
  for (auto [length, taps, stride, dilation, before, after] :
       llvm::zip(llvm::drop_begin(shape, 2), size, window.strides,
                 window.dilations, window.padBefore, window.padAfter)) {
    if (stride < 1 || after < 0)
      continue;
    Size reach = (Size(taps) - 1) * dilation;
    int64_t extra = std::min(stride - 1, (reach - after).getStatic());
    if (length.isStatic()) {
      Size slack = length + before + after - reach - 1;
      int64_t missing = (slack.ceilDiv(stride) * stride - slack).getStatic();
      extra = missing <= extra ? missing : 0;
    }
    after = (Size(after) + std::max<int64_t>(extra, 0)).getStatic();
  }
  return window;
}

static Value pool(GraphBuilder &graph, Combiner combiner, Value input,
                  ArrayRef<int64_t> size, const Window &window, bool ceilMode) {
  return graph.pool(combiner, input, size,
                    input && ceilMode ? roundUp(input, size, window) : window);
}

Value nn::maxPool(GraphBuilder &graph, Value input, ArrayRef<int64_t> size,
                  const Window &window, bool ceilMode) {
  return pool(graph, Combiner::Max, input, size, window, ceilMode);
}

Value nn::sumPool(GraphBuilder &graph, Value input, ArrayRef<int64_t> size,
                  const Window &window, bool ceilMode) {
  return pool(graph, Combiner::Sum, input, size, window, ceilMode);
}

Value nn::averagePool(GraphBuilder &graph, Value input, ArrayRef<int64_t> size,
                      const Window &window, bool ceilMode, bool countPadding) {
  if (!input)
    return {};
  Window padded = ceilMode ? roundUp(input, size, window) : window;
  Value sums = graph.pool(Combiner::Sum, input, size, padded);
  if (!sums)
    return {};

  // Padding that counts moves from the window into a tensor of ones.
  Shape counted = getShape(input);
  counted[0] = counted[1] = 1;
  for (size_t axis = 0; countPadding && axis < size.size(); ++axis) {
    counted[axis + 2] =
        counted[axis + 2] + window.padBefore[axis] + window.padAfter[axis];
    padded.padBefore[axis] = 0;
    padded.padAfter[axis] -= window.padAfter[axis];
  }
  if (llvm::all_of(llvm::concat<int64_t>(padded.padBefore, padded.padAfter),
                   [](int64_t amount) { return amount == 0; })) {
    Size taps = getProduct(Shape(size.begin(), size.end()));
    return graph.div(
        sums, graph.scalarLike(sums, static_cast<double>(taps.getStatic())));
  }
  Value ones = graph.broadcast(graph.scalarLike(sums, 1), counted);
  return graph.div(sums, graph.pool(Combiner::Sum, ones, size, padded));
}

/// The last position of `axis`, with the element type of `positions`.
static Value getLast(GraphBuilder &graph, Value input, int64_t axis,
                     Value positions) {
  return graph.sizeValue(getShape(input)[axis] - 1,
                         getElementTypeOrSelf(positions));
}

Value nn::interpolate(GraphBuilder &graph, Value input, int64_t axis,
                      Value positions) {
  if (!input || !positions)
    return {};
  std::optional<int64_t> resolved = graph.resolveAxis(input, axis);
  if (!resolved)
    return {};
  Value last = getLast(graph, input, *resolved, positions);
  positions =
      graph.map(Function::Max, {positions, graph.scalarLike(positions, 0)});
  positions = graph.map(Function::Min, {positions, last});
  Value below = graph.map(Function::Floor, positions);
  Value above = graph.map(Function::Ceil, positions);

  Shape along(getShape(input).size() - *resolved, 1);
  along.front() = -1;
  Value weight = graph.reshape(
      graph.cast(graph.sub(positions, below), getElementTypeOrSelf(input)),
      along);
  if (!weight)
    return {};
  auto take = [&](Value at, Value share) {
    Value indices = graph.cast(at, graph.builder.getI64Type());
    return graph.mul(graph.gather(input, indices, *resolved), share);
  };
  Value first = take(below, graph.sub(graph.scalarLike(weight, 1), weight));
  return first ? graph.add(first, take(above, weight)) : Value();
}

Value nn::resize(GraphBuilder &graph, Value input, int64_t axis, Size size,
                 ResizeMode mode, std::optional<double> scale) {
  std::optional<int64_t> resolved = graph.resolveAxis(input, axis);
  if (!resolved)
    return {};
  // PyTorch works out positions in f32, and its rounding decides ties.
  Type f32 = graph.builder.getF32Type();
  Value targets = graph.cast(graph.range(size), f32);
  if (!targets)
    return {};
  if (mode == ResizeMode::LinearCorners) {
    Value last = getLast(graph, input, *resolved, targets);
    Value gaps = graph.sizeValue(size - 1, f32);
    gaps = graph.map(Function::Max, {gaps, graph.scalar(1, f32)});
    return interpolate(graph, input, axis,
                       graph.mul(targets, graph.div(last, gaps)));
  }

  Value step = scale ? graph.scalar(1 / *scale, f32)
                     : graph.sizeValue(getShape(input)[*resolved], f32);
  if (!scale)
    step = graph.div(step, graph.sizeValue(size, f32));
  if (mode == ResizeMode::Linear) {
    Value half = graph.scalar(0.5, f32);
    return interpolate(
        graph, input, axis,
        graph.sub(graph.mul(graph.add(targets, half), step), half));
  }
  Value sources = graph.mul(targets, step);
  sources = graph.map(Function::Min,
                      {sources, getLast(graph, input, *resolved, targets)});
  return graph.gather(input, graph.cast(sources, graph.builder.getI64Type()),
                      *resolved);
}

std::pair<Value, Value> nn::getStandardization(GraphBuilder &graph,
                                               NormalizeOp op) {
  Value x = op.getInput();
  if (op.getCenter())
    x = graph.sub(x, graph.mean(x, op.getAxes(), true));
  Value variance = graph.mean(graph.mul(x, x), op.getAxes(), true);
  Value epsilon = graph.scalarLike(x, op.getEpsilon().convertToDouble());
  Value deviation = graph.map(Function::Sqrt, graph.add(variance, epsilon));
  return {x, graph.div(graph.scalarLike(x, 1), deviation)};
}

Value nn::dilate(GraphBuilder &graph, Value input, int64_t axis,
                 int64_t dilation) {
  if (!input || dilation == 1)
    return input;
  Shape shape = getShape(input), split = shape;
  split.insert(split.begin() + axis + 1, 1);
  SmallVector<int64_t> before(split.size(), 0), after = before;
  after[axis + 1] = dilation - 1;
  shape[axis] = shape[axis] * dilation;
  Value padded = graph.pad(graph.reshape(input, split), before, after,
                           getScalarAttr(getElementTypeOrSelf(input), 0));
  return graph.slice(graph.reshape(padded, shape), axis, 0,
                     shape[axis] - (dilation - 1));
}

Value nn::drawNoise(GraphBuilder &graph, ArrayRef<Size> shape) {
  Type u32 = graph.builder.getIntegerType(32, /*isSigned=*/false);
  auto number = [&](uint32_t value) { return graph.scalar(value, u32); };
  auto shift = [&](Value bits, uint32_t count) {
    return graph.map(Function::ShiftRight, {bits, number(count)});
  };
  // MurmurHash3's last rounds, after which the high bits depend on all others.
  auto scramble = [&](Value bits) {
    for (auto [count, factor] :
         {std::pair(16U, 0x85ebca6bU), std::pair(13U, 0xc2b2ae35U)})
      bits = graph.mul(graph.map(Function::Xor, {bits, shift(bits, count)}),
                       number(factor));
    return bits;
  };
  Value salt = number(llvm::xxh3_64bits(getPath(graph.location)));
  Value key = scramble(graph.add(
      graph.param(kNoiseSeedKey, {}, u32, {}, /*isBuffer=*/true), salt));
  // Positions are scrambled too, or two keys would give one sequence shifted.
  Value places = graph.reshape(
      scramble(graph.cast(graph.range(getProduct(shape)), u32)), shape);
  Value bits = shift(scramble(graph.add(places, key)), 8);
  Type f32 = graph.builder.getF32Type();
  return graph.mul(graph.cast(bits, f32), graph.scalar(0x1p-24, f32));
}
