//===- Quantized.cpp - Operators on quantized tensors ---------------------===//
//
// Each is its formula in the standard, on wide numbers. That is what `-O0`
// runs, and `nn-find-quantized` then finds the products that can be narrow.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Shape;

namespace {
/// How a scale or a zero point lies against its tensor.
struct Spread {
  /// The axis that a vector runs along. Without one, it broadcasts as usual.
  std::optional<int64_t> axis;
  /// If not 0, each element serves this many along the axis.
  int64_t block = 0;
};
} // namespace

/// Input `index` as `element`, in a shape that broadcasts to `tensor`. A
/// missing one is 0.
static Value readParameter(Node &node, size_t index, Value tensor, Type element,
                           Spread spread = {}) {
  nn::GraphBuilder &graph = node.graph;
  if (!node.hasInput(index))
    return graph.scalar(0, element);
  // Passes need to know a zero point that is the same for all channels.
  Value value = node[index];
  if (auto known = node.tryToRead(value);
      known && !known->empty() && llvm::all_equal(*known)) {
    if (auto number = dyn_cast<FloatAttr>(known->front()))
      return graph.scalar(number.getValueAsDouble(), element);
    if (auto number = dyn_cast<IntegerAttr>(known->front()))
      return graph.scalar(number.getValue().roundToDouble(
                              !getElement(value).isUnsignedInteger()),
                          element);
  }
  value = graph.cast(value, element);
  if (nn::getProduct(nn::getShape(value)) == 1)
    return graph.reshape(value, {});
  if (!spread.axis || (spread.block == 0 && getRank(value) != 1))
    return value;
  std::optional<int64_t> axis = graph.resolveAxis(tensor, *spread.axis);
  if (!axis)
    return {};
  Shape shape = nn::getShape(tensor), expected = shape;
  if (spread.block > 0)
    expected[*axis] = shape[*axis].ceilDiv(spread.block);
  else
    expected = {shape[*axis]};
  if (nn::getShape(value) != expected) {
    node.error() << "input " << index << " must have one element or the shape "
                 << nn::formatShape(expected) << ", found "
                 << nn::formatShape(nn::getShape(value));
    return {};
  }
  if (spread.block == 0) {
    expected.resize(shape.size() - *axis, 1);
    return graph.reshape(value, expected);
  }
  Value positions = graph.range(shape[*axis]);
  return graph.gather(
      value,
      graph.div(positions,
                graph.scalarLike(positions, static_cast<double>(spread.block))),
      *axis);
}

/// Input `index`, less the zero point that is input `zero`.
static Value center(Node &node, size_t index, size_t zero, Type element,
                    Spread spread = {}) {
  Value codes = node[index];
  if (!codes || !getElement(codes).isInteger()) {
    node.error() << "input " << index << " must be a tensor of integers";
    return {};
  }
  Value wide = node.graph.cast(codes, element);
  return node.graph.sub(wide,
                        readParameter(node, zero, codes, element, spread));
}

/// Input `index` in f32. Its scale and zero point follow it.
static Value dequantize(Node &node, size_t index, Spread spread = {}) {
  Type f32 = node.graph.builder.getF32Type();
  Value centered = center(node, index, index + 2, f32, spread);
  return centered
             ? node.graph.mul(centered, readParameter(node, index + 1, centered,
                                                      f32, spread))
             : Value();
}

/// Rounds `scaled`, adds `zero` and saturates.
static Value toCodes(Node &node, Value scaled, Value zero, Type element) {
  nn::GraphBuilder &graph = node.graph;
  if (!element.isInteger(8) && !element.isInteger(16)) {
    node.error() << "cannot quantize to " << nn::formatElement(element);
    return {};
  }
  double count = 1 << element.getIntOrFloatBitWidth(),
         least = element.isUnsignedInteger() ? 0 : -count / 2;
  Value codes = graph.add(graph.map(Function::Round, scaled), zero);
  codes = graph.map(Function::Max, {codes, graph.scalarLike(codes, least)});
  codes = graph.map(Function::Min,
                    {codes, graph.scalarLike(codes, least + count - 1)});
  return graph.cast(codes, element);
}

/// `real` by the scale that is input `scale`, and the zero point after it.
static Value requantize(Node &node, Value real, size_t scale) {
  Type f32 = node.graph.builder.getF32Type();
  if (!real)
    return {};
  Value scaled = node.graph.div(real, readParameter(node, scale, real, f32));
  return toCodes(node, scaled, readParameter(node, scale + 1, real, f32),
                 getElement(node[node.hasInput(scale + 1) ? scale + 1 : 0]));
}

/// The type that an attribute names, unless it is missing or 0.
static Type readType(Node &node, StringRef name, Type fallback) {
  return node.getInt(name, 0) == 0 ? fallback : node.getElementType(name);
}

static FailureOr<Spread> readSpread(Node &node) {
  Spread spread{node.getInt("axis", 1), node.getInt("block_size", 0)};
  if (spread.block < 0)
    return node.error() << "'block_size' cannot be negative";
  return spread;
}

static Results importQuantizeLinear(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  // It concerns only 8-bit floats.
  node.skipAttribute("saturate");
  Type f32 = graph.builder.getF32Type();
  Type element =
      readType(node, "output_dtype",
               node.hasInput(2) ? getElement(node[2])
                                : graph.builder.getIntegerType(8, false));
  Type division =
      readType(node, "precision",
               getElement(node[1]).isFloat() ? getElement(node[1]) : f32);
  FailureOr<Spread> spread = readSpread(node);
  if (failed(spread) || !element || !division)
    return {};
  Value scaled = graph.div(graph.cast(node[0], division),
                           readParameter(node, 1, node[0], division, *spread));
  return toCodes(node, graph.cast(scaled, f32),
                 readParameter(node, 2, node[0], f32, *spread), element);
}

static Results importDequantizeLinear(Node &node) {
  Type element = readType(node, "output_dtype", getElement(node[1]));
  FailureOr<Spread> spread = readSpread(node);
  if (failed(spread) || !element)
    return {};
  return node.graph.cast(dequantize(node, 0, *spread), element);
}

static Results importDynamicQuantizeLinear(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value input = node[0], zero = graph.scalarLike(input, 0);
  Type u8 = graph.builder.getIntegerType(8, false);
  Ints axes = llvm::to_vector(llvm::seq(getRank(input)));
  Value least =
      graph.map(Function::Min,
                {graph.reduce(nn::Combiner::Min, input, axes, false), zero});
  Value largest =
      graph.map(Function::Max,
                {graph.reduce(nn::Combiner::Max, input, axes, false), zero});
  Value range = graph.sub(largest, least);
  Value scale = graph.map(Function::Select,
                          {graph.map(Function::Eq, {range, zero}),
                           graph.scalarLike(input, 1),
                           graph.div(range, graph.scalarLike(input, 255))});
  Value point =
      toCodes(node, graph.div(graph.sub(zero, least), scale), zero, u8);
  return ArrayRef<Value>{toCodes(node, graph.div(input, scale),
                                 graph.cast(point, getElement(input)), u8),
                         scale, point};
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// A vector has an element for each row of a product's first operand.
static Spread alongRows(Value matrix) {
  return getRank(matrix) > 1 ? Spread{-2} : Spread{};
}

/// Input `bias`, which has the product of the scales that are inputs 1 and 4.
static Value readBias(Node &node, size_t bias) {
  Type f32 = node.graph.builder.getF32Type();
  Value wide = node.graph.cast(node[bias], f32);
  Value first = readParameter(node, 1, wide, f32);
  return node.graph.mul(
      wide, node.graph.mul(first, readParameter(node, 4, wide, f32)));
}

static Results importQLinearConv(Node &node) {
  Value input = dequantize(node, 0);
  Value real = convolve(node, input, dequantize(node, 3, {0}));
  if (Value bias = real && node.hasInput(8) ? readBias(node, 8) : Value())
    real = node.call("_add_bias", {real, bias});
  return requantize(node, real, 6);
}

static Results importQLinearMatMul(Node &node) {
  Value lhs = dequantize(node, 0, alongRows(node[0]));
  return requantize(node, node.graph.matmul(lhs, dequantize(node, 3)), 6);
}

static Results importConvInteger(Node &node) {
  Type i32 = node.graph.builder.getI32Type();
  Value input = center(node, 0, 2, i32);
  return convolve(node, input, center(node, 1, 3, i32, {0}));
}

static Results importMatMulInteger(Node &node) {
  Type i32 = node.graph.builder.getI32Type();
  Value lhs = center(node, 0, 2, i32, alongRows(node[0]));
  return node.graph.matmul(lhs, center(node, 1, 3, i32));
}

//===----------------------------------------------------------------------===//
// What ONNX Runtime's quantizer adds
//===----------------------------------------------------------------------===//

static Results importQGemm(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  bool isTransposed = node.getFlag("transB");
  Value lhs = dequantize(node, 0),
        rhs = dequantize(node, 3, {isTransposed ? 0 : 1});
  if (node.getFlag("transA"))
    lhs = graph.transpose(lhs, {1, 0});
  Value real =
      graph.matmul(lhs, isTransposed ? graph.transpose(rhs, {1, 0}) : rhs);
  if (node.hasInput(6))
    real = graph.add(real, readBias(node, 6));
  real = graph.mul(real, graph.scalarLike(real, node.getFloat("alpha", 1)));
  return node.hasInput(7) ? requantize(node, real, 7) : real;
}

template <Function Kind>
static Results importBinary(Node &node) {
  if (!node.hasInput(4) || !node.hasInput(6))
    return node.error() << "both inputs and the output need a scale";
  Value lhs = dequantize(node, 0);
  return requantize(node, node.graph.map(Kind, {lhs, dequantize(node, 3)}), 6);
}

static Results importGlobalAveragePool(Node &node) {
  if (node.getFlag("channels_last"))
    return node.error() << "'channels_last' is not supported";
  Value real = dequantize(node, 0);
  return real ? requantize(node, node.call("global_avg_pool", {real}), 3)
              : Value();
}

ArrayRef<Operator> pantile::onnx::getQuantizedOperators() {
  static constexpr StringRef kTypes = "Integers of 8 bits or more.",
                             kRank = "1 to 3 spatial dimensions.";
  static constexpr Operator kOperators[] = {
      {"ConvInteger", 2, importConvInteger, kRank},
      {"DequantizeLinear", 2, importDequantizeLinear, kTypes},
      {"DynamicQuantizeLinear", 1, importDynamicQuantizeLinear},
      {"MatMulInteger", 2, importMatMulInteger},
      {"QLinearConv", 8, importQLinearConv, kRank},
      {"QLinearMatMul", 8, importQLinearMatMul, kTypes},
      {"QuantizeLinear", 2, importQuantizeLinear, kTypes},
      {"com.microsoft.QGemm", 6, importQGemm},
      {"com.microsoft.QLinearAdd", 2, importBinary<Function::Add>},
      {"com.microsoft.QLinearGlobalAveragePool", 5, importGlobalAveragePool,
       "Channels first."},
      {"com.microsoft.QLinearMul", 2, importBinary<Function::Mul>},
  };
  return kOperators;
}
