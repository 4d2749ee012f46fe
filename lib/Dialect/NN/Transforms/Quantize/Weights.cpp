//===- Weights.cpp - Narrow only the weights of a product -----------------===//
//
// Decoding a token reads every weight once and does little else, so its time
// follows their bytes. They widen to f32 in registers, and the activations,
// whose outliers make language models hard to quantize, are not rounded at all.
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"
#include "pantile/Dialect/NN/IR/Narrow.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

static constexpr int64_t kBits = 4, kWordBits = 32,
                         kPerWord = kWordBits / kBits, kGroup = 32;

static Value atLeastTiny(GraphBuilder &graph, Value size) {
  return graph.map(Function::Max, {size, graph.scalarLike(size, 1e-30)});
}

/// Moves the size of each row of the weight into the input, so that a few large
/// rows do not set the scale of every column. Returns both.
static std::pair<Value, Value> balanceRows(GraphBuilder &graph,
                                           MatmulOp matmul) {
  Value weight = matmul.getRhs();
  Value sizes = atLeastTiny(graph, graph.mean(graph.map(Function::Abs, weight),
                                              1, /*keepDims=*/true));
  return {graph.mul(matmul.getLhs(), graph.reshape(sizes, {-1})),
          graph.div(weight, sizes)};
}

Value nn::multiplyByInt8(GraphBuilder &graph, MatmulOp matmul) {
  auto [input, balanced] = balanceRows(graph, matmul);
  WeightCodes weight = quantizeWeight(graph, balanced, 1);
  Operation *sums = cloneProduct(graph.builder, matmul, input, weight.codes,
                                 graph.builder.getF32Type());
  return graph.mul(sums->getResult(0), graph.reshape(weight.scales, {-1}));
}

/// The codes from -8 to 7 that are nearest to `groups / scales`, as floats.
static Value roundToInt4(GraphBuilder &graph, Value groups, Value scales) {
  Value isZero = graph.map(Function::Eq, {scales, graph.scalarLike(scales, 0)});
  Value codes = graph.div(
      groups, graph.map(Function::Select,
                        {isZero, graph.scalarLike(scales, 1), scales}));
  codes = graph.map(Function::Max, {codes, graph.scalarLike(codes, -8)});
  codes = graph.map(Function::Min, {codes, graph.scalarLike(codes, 7)});
  return graph.map(Function::Round, codes);
}

/// A scale for each group along axis 1. It starts as the one that gives the
/// largest weight the code -8, and is then fitted to the codes by least
/// squares.
static Value chooseScales(GraphBuilder &graph, Value groups) {
  auto reduce = [&](Combiner combiner, Value values) {
    return graph.reduce(combiner, values, 1, /*keepDims=*/true);
  };
  Value largest = reduce(Combiner::Max, groups),
        least = reduce(Combiner::Min, groups);
  Value isAbove =
      graph.map(Function::Gt, {largest, graph.map(Function::Neg, least)});
  Value scales =
      graph.div(graph.map(Function::Select, {isAbove, largest, least}),
                graph.scalarLike(groups, -8));
  Value codes = roundToInt4(graph, groups, scales);
  return graph.div(
      reduce(Combiner::Sum, graph.mul(groups, codes)),
      atLeastTiny(graph, reduce(Combiner::Sum, graph.mul(codes, codes))));
}

Value nn::multiplyByInt4(GraphBuilder &graph, MatmulOp matmul) {
  int64_t inputs = matmul.getRhs().getType().getDimSize(0),
          outputs = matmul.getRhs().getType().getDimSize(1);
  if (inputs % kGroup != 0)
    return multiplyByInt8(graph, matmul);
  MLIRContext *context = matmul.getContext();
  Type i32 = graph.builder.getI32Type(), f32 = graph.builder.getF32Type();
  int64_t groupCount = inputs / kGroup, wordCount = kGroup / kPerWord;

  auto [input, balanced] = balanceRows(graph, matmul);
  Value groups = graph.reshape(balanced, {groupCount, kGroup, outputs});
  Value scales =
      graph.cast(chooseScales(graph, groups), graph.builder.getBF16Type());
  Value codes =
      graph.cast(roundToInt4(graph, groups, graph.cast(scales, f32)), i32);
  codes =
      graph.map(Function::And, {codes, graph.scalar((1 << kBits) - 1, i32)});
  Value shifts = graph.mul(graph.cast(graph.range(kPerWord), i32),
                           graph.scalar(kBits, i32));
  Value words = graph.reduce(
      Combiner::Sum,
      graph.map(
          Function::ShiftLeft,
          {graph.reshape(codes, {groupCount, wordCount, kPerWord, outputs}),
           graph.reshape(shifts, {kPerWord, 1})}),
      2, /*keepDims=*/false);

  LoopNest nest = matmul.getLoopNest();
  unsigned rank = nest.rank;
  AffineExpr column = getAffineDimExpr(rank - 1, context),
             group = getAffineDimExpr(rank, context),
             word = getAffineDimExpr(rank + 1, context);
  auto toMap = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(rank + 2, 0, indices, context);
  };
  SmallVector<Value> operands = {graph.reshape(scales, {groupCount, outputs}),
                                 words};
  SmallVector<AffineMap> maps = {toMap({group, column}),
                                 toMap({group, word, column})};
  SmallVector<AffineExpr> indices(nest.accesses.front().map.getResults());
  for (int64_t place : llvm::seq(kPerWord)) {
    indices.back() = group * kGroup + word * kPerWord + place;
    operands.push_back(input);
    maps.push_back(toMap(indices));
  }
  return graph.index(
      Combiner::Sum, operands, maps, ArrayRef(nest.loops).take_front(rank),
      {{"group", groupCount}, {"word", wordCount}}, [&](ValueRange elements) {
        auto shift = [&](Function direction, Value value, int64_t bits) {
          return graph.map(
              direction, {value, graph.scalar(static_cast<double>(bits), i32)});
        };
        Value sum;
        for (int64_t place : llvm::seq(kPerWord)) {
          Value code = shift(Function::ShiftRight,
                             shift(Function::ShiftLeft, elements[1],
                                   kWordBits - kBits * (place + 1)),
                             kWordBits - kBits);
          Value term = graph.mul(elements[2 + place], graph.cast(code, f32));
          sum = sum ? graph.add(sum, term) : term;
        }
        return graph.mul(sum, graph.cast(elements[0], f32));
      });
}
