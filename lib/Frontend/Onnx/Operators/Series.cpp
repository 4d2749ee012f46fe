//===- Series.cpp - Running totals and recurrences ------------------------===//
//
// These read the inputs that must be known. The formulas are in series.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Size;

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
                    Size(shape[*resolved].getMax()), Size(isLast ? 16 : 4), how,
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

ArrayRef<Operator> pantile::onnx::getSeriesOperators() {
  static constexpr Operator kOperators[] = {
      {"CumProd", 2, importCumulative},
      {"CumSum", 2, importCumulative},
      {"LinearAttention", 3, importLinearAttention,
       "The length is fixed, and is unrolled."},
      {"LogCumSumExp", 1, importLogCumSumExp},
  };
  return kOperators;
}
