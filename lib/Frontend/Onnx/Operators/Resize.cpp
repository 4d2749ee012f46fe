//===- Resize.cpp - Resize and Upsample -----------------------------------===//
//
// Each axis is resized by itself. Positions and weights depend on no input, so
// with fixed shapes they are computed once, with the model's weights.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include "pantile/Dialect/NN/IR/Layers.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Shape;
using nn::Size;

namespace {
struct Method {
  StringRef mode, coordinates = "asymmetric", rounding = "floor";
  double cubicCoefficient = 0, extrapolation = 0;
  bool antialias = false, excludeOutside = false;
};

struct Axis {
  int64_t number;
  Size size;
  /// If there is none, the scale is the ratio of the sizes.
  std::optional<double> scale;
  double start = 0, end = 1;
};
} // namespace

static Method readMethod(Node &node) {
  Method method{
      node.getChoice("mode", {"nearest", "linear", "cubic", "bilinear"})};
  if (node.opset < 11)
    return method;
  method.coordinates =
      node.getChoice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric",
                      "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  method.rounding =
      node.getChoice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil",
                                      "floor", "ceil"});
  method.cubicCoefficient = node.getFloat("cubic_coeff_a", -0.75);
  method.extrapolation = node.getFloat("extrapolation_value", 0);
  method.antialias = node.getFlag("antialias");
  method.excludeOutside = node.getFlag("exclude_outside");
  return method;
}

static LogicalResult applyScales(Node &node, ArrayRef<double> scales,
                                 MutableArrayRef<Axis> axes) {
  for (auto [axis, scale] : llvm::zip(axes, scales)) {
    if (!(scale > 0 && scale * static_cast<double>(axis.size.getMax()) <
                           limits::kTensorBytes))
      return node.error() << "a scale is not positive, or too large";
    axis.scale = scale;
    if (scale == std::floor(scale))
      axis.size = axis.size * static_cast<int64_t>(scale);
    else if (axis.size.isStatic()) // In f32, so that 0.7 of 10 is 7.
      axis.size =
          static_cast<int64_t>(static_cast<float>(axis.size.getStatic()) *
                               static_cast<float>(scale));
    else if (1 / scale == std::floor(1 / scale))
      axis.size = axis.size.floorDiv(static_cast<int64_t>(1 / scale));
    else
      return node.error() << "cannot scale the bounded size " << axis.size.str()
                          << " by a fraction; give --shape a fixed one";
  }
  return success();
}

static LogicalResult applySizes(Node &node, ArrayRef<Size> sizes,
                                StringRef policy, MutableArrayRef<Axis> axes) {
  std::optional<double> common;
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    if (policy == "stretch") {
      axis.size = size;
      continue;
    }
    if (!size.isStatic() || !axis.size.isStatic() || axis.size == 0)
      return node.error()
             << "keeping the aspect ratio needs fixed, positive sizes";
    double scale = static_cast<double>(size.getStatic()) /
                   static_cast<double>(axis.size.getStatic());
    if (!common || (policy == "not_larger" ? scale < *common : scale > *common))
      common = scale;
  }
  for (Axis &axis : common ? axes : MutableArrayRef<Axis>()) {
    axis.scale = common;
    axis.size =
        std::llround(*common * static_cast<double>(axis.size.getStatic()));
  }
  return success();
}

static FailureOr<SmallVector<Axis>> readAxes(Node &node, const Method &method) {
  Shape shape = nn::getShape(node[0]);
  Ints numbers =
      node.getInts("axes", llvm::to_vector(llvm::seq(std::ssize(shape))));
  if (failed(node.resolveAxes(numbers, std::ssize(shape))))
    return failure();
  auto axes = llvm::map_to_vector(
      numbers, [&](int64_t number) { return Axis{number, shape[number]}; });
  // Exporters leave an input out by making it empty.
  auto isGiven = [&](size_t index) {
    return node[index] && nn::getMaxBytes(node[index].getType()) > 0;
  };
  size_t scalesInput = node.opset < 11 ? 1 : 2;
  bool crops = isGiven(1) && method.coordinates == "tf_crop_and_resize";
  SmallVector<double> scales = node.getFloats("scales"), box;
  Shape sizes;
  if (isGiven(scalesInput))
    scales = node.readFloats(scalesInput).value_or(scales);
  if (isGiven(3))
    sizes = node.readSizes(3).value_or(sizes);
  if (crops)
    box = node.readFloats(1).value_or(box);
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  if (node.hasFailed())
    return failure();
  if (std::minmax({scales.size(), sizes.size()}) !=
          std::pair(size_t{0}, axes.size()) ||
      (crops && box.size() != 2 * axes.size()))
    return node.error() << "expected a scale or else a size for each of "
                        << axes.size() << " axes, and any region for the same";
  for (size_t index : llvm::seq(box.size() / 2))
    std::tie(axes[index].start, axes[index].end) =
        std::pair(box[index], box[index + axes.size()]);
  if (failed(sizes.empty() ? applyScales(node, scales, axes)
                           : applySizes(node, sizes, policy, axes)))
    return failure();
  return axes;
}

/// `vector` in the shape that lies along `axis` of `like`.
static Value alongAxis(Node &node, Value vector, Value like, const Axis &axis) {
  Shape shape(getRank(like) - axis.number, 1);
  shape.front() = axis.size;
  return node.graph.reshape(vector, shape);
}

static Value filter(Node &node, Value input, const Axis &axis, Value positions,
                    const Method &method) {
  nn::GraphBuilder &graph = node.graph;
  Size length = nn::getShape(input)[axis.number];
  bool isCubic = method.mode == "cubic";
  double stretch = 1;
  if (method.antialias) {
    if (!axis.scale && !(length.isStatic() && axis.size.isStatic())) {
      node.error() << "antialiasing needs fixed sizes";
      return {};
    }
    stretch = std::min(
        1.0, axis.scale.value_or(static_cast<double>(axis.size.getMax()) /
                                 static_cast<double>(length.getMax())));
  }
  if (!isCubic && stretch == 1)
    return nn::interpolate(graph, input, axis.number, positions);

  double reach = std::ceil((isCubic ? 2 : 1) / stretch);
  if (reach > limits::kOperations) {
    node.error() << "antialiasing cannot shrink an axis this much";
    return {};
  }
  Value taps =
      node.call("_taps", {positions, Size(static_cast<int64_t>(reach))});
  Value indices = node.call("_inside", {taps, length});
  Value weights =
      graph.cast(node.call("_tap_weights", {taps, positions, length, isCubic,
                                            method.cubicCoefficient, stretch,
                                            method.excludeOutside}),
                 getElement(input));
  Value total;
  for (int64_t tap : llvm::seq(2 * static_cast<int64_t>(reach))) {
    Value at = graph.reshape(graph.slice(indices, 0, tap, 1), axis.size);
    Value term = graph.mul(
        graph.gather(input, at, axis.number),
        alongAxis(node, graph.slice(weights, 0, tap, 1), input, axis));
    total = tap == 0 ? term : graph.add(total, term);
  }
  return total;
}

static Results importResize(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Method method = readMethod(node);
  FailureOr<SmallVector<Axis>> axes = readAxes(node, method);
  if (failed(axes))
    return {};
  Value result = node.getWide(0), isOutside;
  if (method.mode != "nearest" && !getElement(result).isFloat())
    return node.error() << "only the mode 'nearest' is supported for integers";
  // The last axis goes first, while the tensor is small: its lookups cost most.
  llvm::sort(*axes,
             [](const Axis &a, const Axis &b) { return a.number > b.number; });
  for (const Axis &axis : *axes) {
    Size length = nn::getShape(result)[axis.number];
    if (axis.size == length && axis.scale.value_or(1) == 1 && axis.start == 0 &&
        axis.end == 1)
      continue;
    if (axis.size == 0) {
      result = graph.slice(result, axis.number, 0, 0);
      continue;
    }
    FunctionLibrary::Argument over = axis.size, under = length;
    if (axis.scale)
      std::tie(over, under) = std::pair(*axis.scale, 1.0);
    Value positions =
        node.call("_source_positions", {method.coordinates, length, axis.size,
                                        over, under, axis.start, axis.end});
    if (method.coordinates == "tf_crop_and_resize") {
      Value here = alongAxis(
          node, node.call("_is_outside", {positions, length}), result, axis);
      isOutside = isOutside ? graph.map(Function::Or, {isOutside, here}) : here;
    }
    if (method.mode == "nearest") {
      Value nearest = node.call("_nearest", {positions, method.rounding});
      result = graph.gather(result, node.call("_inside", {nearest, length}),
                            axis.number);
    } else {
      result = filter(node, result, axis, positions, method);
    }
    if (!result)
      return {};
  }
  if (!isOutside)
    return result;
  return graph.map(
      Function::Select,
      {isOutside, graph.scalarLike(result, method.extrapolation), result});
}

ArrayRef<Operator> pantile::onnx::getResizeOperators() {
  static constexpr Operator kOperators[] = {
      {"Resize", 1, importResize,
       "`roi`, `scales` and `sizes` are known. Integers only with `nearest`."},
      {"Upsample", 1, importResize,
       "`scales` is known. Integers only with `nearest`."},
  };
  return kOperators;
}
