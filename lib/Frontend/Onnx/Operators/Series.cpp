//===- Series.cpp - Operators that run along time -------------------------===//
//
// These read the inputs that must be known, and work out tables in double
// precision. The formulas are in series.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include <numbers>

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Size;

//===----------------------------------------------------------------------===//
// Running totals and recurrences
//===----------------------------------------------------------------------===//

static Value accumulate(Node &node, int64_t axis, StringRef how, bool exclusive,
                        bool reverse) {
  std::optional<int64_t> resolved = node.graph.resolveAxis(node[0], axis);
  if (!resolved)
    return {};
  nn::Shape shape = nn::getShape(node[0]);
  // Where nothing lies inside the axis, a block has to fill a vector.
  bool isLast = nn::getProduct(ArrayRef(shape).drop_front(*resolved + 1)) == 1;
  return node.call("_accumulate",
                   {node.getWide(0), Size(*resolved),
                    Size(shape[*resolved].getMax()), Size(isLast ? 16 : 8), how,
                    exclusive, reverse});
}

static Results importCumulative(Node &node) {
  auto along = [&](int64_t axis) {
    return accumulate(node, axis,
                      node.getType() == "CumSum" ? "sum" : "product",
                      node.getFlag("exclusive"), node.getFlag("reverse"));
  };
  if (node.tryToRead(node[1]))
    return along(node.readInt(1).value_or(0));
  // The axis decides no shape, so it may be data.
  nn::GraphBuilder &graph = node.graph;
  Value chosen =
      graph.checkedGather(graph.range(getRank(node[0])),
                          graph.reshape(node[1], {}), 0, /*wrapNegative=*/true);
  Value result = along(0);
  for (int64_t axis = 1; axis < getRank(node[0]); ++axis)
    result = graph.map(
        Function::Select,
        {graph.map(Function::Eq, {chosen, graph.scalarLike(chosen, axis)}),
         along(axis), result});
  return result;
}

static Results importLogCumSumExp(Node &node) {
  return accumulate(node, node.getInt("axis", 0), "log", false, false);
}

/// Leaves the parameter at its default if the node has no such input.
static FunctionLibrary::Argument getOptional(Node &node, size_t index) {
  if (!node.hasInput(index))
    return {};
  return node.getWide(index);
}

static Results importLinearAttention(Node &node) {
  StringRef rule = node.getChoice("update_rule",
                                  {"gated_delta", "gated", "delta", "linear"});
  if (rule.starts_with("gated") != node.hasInput(4) ||
      rule.ends_with("delta") != node.hasInput(5))
    return node.error() << "'decay' goes with the gated rules and 'beta' with "
                           "the delta rules; the rule is '"
                        << rule << "'";
  // Only a hint for those that work in chunks.
  node.getInt("chunk_size", 0);
  auto read = [&](size_t index) -> FunctionLibrary::Argument {
    if (!node.hasInput(index))
      return {};
    return node.graph.cast(node[index], node.graph.builder.getF32Type());
  };
  SmallVector<Value> results = node.callForAll(
      "_linear_attention",
      {read(0), read(1), read(2), Size(node.getInt("q_num_heads")),
       Size(node.getInt("kv_num_heads")), Size(node.getInt("v_num_heads", 0)),
       node.getFloat("scale", 0), read(3), read(4), read(5)});
  for (auto [index, result] : llvm::enumerate(results))
    result = node.graph.cast(
        result, getElement(node[index > 0 && node.hasInput(3) ? 3 : 0]));
  return results;
}

//===----------------------------------------------------------------------===//
// Spectra
//===----------------------------------------------------------------------===//

/// Bounds the tables below, and so the matrix of a transform.
static constexpr int64_t kLongestTable = 1 << 14;

static Value makeTable(Node &node, int64_t length, Type element,
                       function_ref<double(int64_t)> entry) {
  if (length < 1 || length > kLongestTable) {
    node.error() << "the length must be from 1 to " << kLongestTable
                 << ", found " << length;
    return {};
  }
  auto entries = llvm::map_to_vector(llvm::seq(length), entry);
  auto type = RankedTensorType::get(length, node.graph.builder.getF64Type());
  return node.graph.cast(
      node.graph.constant(DenseElementsAttr::get(type, ArrayRef(entries))),
      element);
}

/// The cosine of `part / whole` turns, which is exactly 0 where it should be.
static double getCosine(int64_t part, int64_t whole) {
  double turns = std::abs(std::remainder(
      static_cast<double>(part) / static_cast<double>(whole), 1));
  return std::sin(2 * std::numbers::pi * (0.25 - turns));
}

/// The cosines and the sines of `length` equal steps around a circle.
static SmallVector<Value> makeCircle(Node &node, int64_t length) {
  Type element = getElement(node.getWide(0));
  if (!element.isFloat())
    node.error() << "expected floats, found "
                 << nn::formatType(node[0].getType());
  return {makeTable(node, length, element,
                    [&](int64_t step) { return getCosine(step, length); }),
          makeTable(node, length, element, [&](int64_t step) {
            return getCosine(4 * step - length, 4 * length);
          })};
}

static FailureOr<int64_t> getFixedSize(Node &node, Value tensor, int64_t axis) {
  std::optional<int64_t> resolved = node.graph.resolveAxis(tensor, axis);
  if (!resolved)
    return failure();
  Size size = nn::getShape(tensor)[*resolved];
  if (!size.isStatic())
    return node.error() << "the length of a transform must be fixed, found "
                        << size.str();
  return size.getStatic();
}

static Results importDft(Node &node) {
  bool inverse = node.getFlag("inverse"), onesided = node.getFlag("onesided");
  int64_t axis = node.opset < 20    ? node.getInt("axis", 1)
                 : node.hasInput(2) ? node.readInt(2).value_or(0)
                                    : -2;
  FailureOr<int64_t> length =
      node.hasInput(1) ? node.readInt(1) : getFixedSize(node, node[0], axis);
  if (node.hasFailed())
    return {};
  if (inverse && onesided && !node.hasInput(1))
    length = 2 * (*length - 1);
  return node.call("_dft", {node.getWide(0), Size(axis),
                            makeCircle(node, *length), inverse, onesided});
}

static Results importStft(Node &node) {
  FailureOr<int64_t> step = node.readInt(1);
  FailureOr<int64_t> length = node.hasInput(3) ? node.readInt(3)
                              : node.hasInput(2)
                                  ? getFixedSize(node, node[2], 0)
                                  : getFixedSize(node, node[0], 1);
  if (node.hasFailed())
    return {};
  return node.call("_stft",
                   {node.getWide(0), Size(*step), makeCircle(node, *length),
                    node.getFlag("onesided", true), getOptional(node, 2)});
}

/// Each window is a sum of cosines of 0, 1 and 2 turns.
static Results importWindow(Node &node) {
  std::array<double, 3> weights = {0.5, 0.5, 0};
  if (node.getType() == "BlackmanWindow")
    weights = {0.42, 0.5, 0.08};
  else if (node.getType() == "HammingWindow" && node.opset < 29)
    weights = {25.0 / 46, 21.0 / 46, 0};
  else if (node.getType() == "HammingWindow")
    weights = {node.getFloat("alpha", 0.54), node.getFloat("beta", 0.46), 0};
  Type element =
      node.getElementType("output_datatype", node.graph.builder.getF32Type());
  FailureOr<int64_t> length = node.readInt(0);
  bool isPeriodic = node.getFlag("periodic", true);
  if (node.hasFailed())
    return {};
  return makeTable(node, *length, element, [&](int64_t index) {
    int64_t period = isPeriodic ? *length : *length - 1;
    return weights[0] - weights[1] * getCosine(index, period) +
           weights[2] * getCosine(2 * index, period);
  });
}

ArrayRef<Operator> pantile::onnx::getSeriesOperators() {
  constexpr StringLiteral kWindow = "`size` is known, and at most 16384.";
  static constexpr Operator kOperators[] = {
      {"BlackmanWindow", 1, importWindow, kWindow},
      {"CumProd", 2, importCumulative},
      {"CumSum", 2, importCumulative},
      {"DFT", 1, importDft,
       "The axis and the length, at most 16384, are known. It is a matrix "
       "product, not a fast transform."},
      {"HammingWindow", 1, importWindow, kWindow},
      {"HannWindow", 1, importWindow, kWindow},
      {"LinearAttention", 3, importLinearAttention,
       "The length is fixed, and is unrolled."},
      {"LogCumSumExp", 1, importLogCumSumExp},
      {"STFT", 2, importStft,
       "The step and the length are known. As for `DFT`."},
  };
  return kOperators;
}
