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

/// The mean along axis 1, taken in f64. The order of its terms then does not
/// decide a code, so every target and optimisation level has the same weights.
static Value getMean(GraphBuilder &graph, Value values) {
  Value wide = graph.cast(values, graph.builder.getF64Type());
  return graph.cast(graph.mean(wide, 1, /*keepDims=*/true),
                    graph.builder.getF32Type());
}

namespace {
/// A product whose weight has rows of mean 0 and of like sizes. Otherwise a few
/// rows would set the scale of every column, and their rounding would meet the
/// largest inputs: GPT-2 keeps what amounts to a bias in some rows.
class BalancedProduct {
public:
  BalancedProduct(GraphBuilder &graph, MatmulOp matmul);
  /// The original result, from that of `input` times `weight`.
  Value finish(Value sums) {
    Value shared = graph.reduce(Combiner::Sum, graph.mul(input, means), -1,
                                /*keepDims=*/true);
    return graph.add(sums, graph.mul(shared, isUsed));
  }

  Value input, weight;

private:
  GraphBuilder &graph;
  /// `isUsed` is 0 for a column of zeros, which stays as it is, and else 1.
  Value means, isUsed;
};
} // namespace

BalancedProduct::BalancedProduct(GraphBuilder &graph, MatmulOp matmul)
    : graph(graph) {
  weight = matmul.getRhs();
  Value largest = graph.reduce(Combiner::Max, graph.map(Function::Abs, weight),
                               0, /*keepDims=*/false);
  isUsed = graph.cast(graph.cast(largest, graph.builder.getI1Type()),
                      graph.builder.getF32Type());
  means = getMean(graph, weight);
  weight = graph.sub(weight, graph.mul(means, isUsed));
  Value sizes = getMean(graph, graph.map(Function::Abs, weight));
  // A row of equal weights has no size left.
  sizes = atLeastTiny(
      graph, graph.add(sizes, graph.mul(graph.map(Function::Abs, means),
                                        graph.scalarLike(means, 0x1p-12))));
  input = graph.mul(matmul.getLhs(), graph.reshape(sizes, {-1}));
  weight = graph.div(weight, sizes);
  means = graph.reshape(graph.div(means, sizes), {-1});
}

Value nn::multiplyByInt8(GraphBuilder &graph, MatmulOp matmul) {
  BalancedProduct product(graph, matmul);
  WeightCodes weight = quantizeWeight(graph, product.weight, 1);
  Operation *sums = cloneProduct(graph.builder, matmul, product.input,
                                 weight.codes, graph.builder.getF32Type());
  return product.finish(
      graph.mul(sums->getResult(0), graph.reshape(weight.scales, {-1})));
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
  return graph.div(getMean(graph, graph.mul(groups, codes)),
                   atLeastTiny(graph, graph.mean(graph.mul(codes, codes), 1,
                                                 /*keepDims=*/true)));
}

/// The bits of a word that hold the weight at `place`.
static double getMask(int64_t place) {
  return static_cast<int32_t>(((1U << kBits) - 1) << (kBits * place));
}

/// Packs `codes`, as `[group, word, place, output]`. All but the last of a word
/// are stored plus 8, so that a mask alone gives each as a number.
static Value pack(GraphBuilder &graph, Value codes, Value offsets) {
  Type i32 = graph.builder.getI32Type();
  Value shifts = graph.mul(graph.cast(graph.range(kPerWord), i32),
                           graph.scalar(kBits, i32));
  codes =
      graph.cast(graph.add(codes, graph.reshape(offsets, {kPerWord, 1})), i32);
  return graph.reduce(Combiner::Sum,
                      graph.map(Function::ShiftLeft,
                                {codes, graph.reshape(shifts, {kPerWord, 1})}),
                      2, /*keepDims=*/false);
}

static Value byPlace(GraphBuilder &graph, function_ref<float(int)> value) {
  SmallVector<float> values =
      llvm::map_to_vector(llvm::seq<int>(kPerWord), value);
  return graph.constant(DenseElementsAttr::get(
      RankedTensorType::get(kPerWord, graph.builder.getF32Type()),
      ArrayRef(values)));
}

/// One product for each of `codes`, as `[group, term, output]`. Each lies in
/// the high half of a byte, and the mask tells hardware that it needs no more.
static Value multiplyByHalfBytes(GraphBuilder &graph, MatmulOp matmul,
                                 Value input, Value codes, Value scales) {
  Type i8 = graph.builder.getI8Type(), f32 = graph.builder.getF32Type();
  Shape split = getShape(input), weights = getShape(codes);
  split.back() = weights[0];
  split.push_back(kGroup);
  codes = graph.cast(graph.mul(codes, graph.scalar(1 << kBits, f32)), i8);
  scales = graph.cast(
      graph.div(graph.cast(scales, f32), graph.scalar(1 << kBits, f32)),
      graph.builder.getBF16Type());

  LoopNest nest = matmul.getLoopNest();
  int64_t rank = nest.rank;
  auto toMap = [&](ArrayRef<int64_t> loops) {
    return graph.builder.getMultiDimIdentityMap(rank + 2).getSubMap(
        SmallVector<unsigned>(loops));
  };
  auto rows = llvm::to_vector(llvm::seq(rank - 1));
  rows.append({rank, rank + 1});
  return graph.index(
      Combiner::Sum,
      {graph.reshape(input, split), codes,
       graph.reshape(scales, {weights[0], weights[2]})},
      {toMap(rows), toMap({rank, rank + 1, rank - 1}), toMap({rank, rank - 1})},
      ArrayRef(nest.loops).take_front(rank),
      {{"group", weights[0]}, {"term", kGroup}}, [&](ValueRange elements) {
        Value code = graph.map(Function::And,
                               {elements[1], graph.scalar(-(1 << kBits), i8)});
        Value term = graph.mul(elements[0], graph.cast(code, f32));
        return graph.mul(term, graph.cast(elements[2], f32));
      });
}

Value nn::multiplyByInt4(GraphBuilder &graph, MatmulOp matmul, bool packs) {
  int64_t inputs = matmul.getRhs().getType().getDimSize(0),
          outputs = matmul.getRhs().getType().getDimSize(1);
  if (inputs % kGroup != 0)
    return multiplyByInt8(graph, matmul);
  MLIRContext *context = matmul.getContext();
  Type i32 = graph.builder.getI32Type(), f32 = graph.builder.getF32Type();
  int64_t groupCount = inputs / kGroup, wordCount = kGroup / kPerWord;

  BalancedProduct product(graph, matmul);
  Value groups = graph.reshape(product.weight, {groupCount, kGroup, outputs});
  Value scales =
      graph.cast(chooseScales(graph, groups), graph.builder.getBF16Type());
  Value codes = roundToInt4(graph, groups, graph.cast(scales, f32));
  if (!packs)
    return product.finish(
        multiplyByHalfBytes(graph, matmul, product.input, codes, scales));
  Value offsets = byPlace(
      graph, [](int place) { return place + 1 < kPerWord ? 8.0F : 0.0F; });
  Value words = pack(
      graph, graph.reshape(codes, {groupCount, wordCount, kPerWord, outputs}),
      offsets);

  // A masked weight is too large by a power of 16 and by its offset. The input
  // makes up for both, once for all columns.
  Shape split = getShape(product.input);
  split.pop_back();
  split.append({groupCount, wordCount, kPerWord});
  Value terms = graph.reshape(product.input, split);
  Value excess = graph.reduce(Combiner::Sum, graph.mul(terms, offsets), -1,
                              /*keepDims=*/false);
  terms = graph.mul(terms, byPlace(graph, [](int place) {
                      return std::ldexp(1.0F, static_cast<int>(-kBits * place));
                    }));

  LoopNest nest = matmul.getLoopNest();
  unsigned rank = nest.rank;
  AffineExpr column = getAffineDimExpr(rank - 1, context),
             group = getAffineDimExpr(rank, context),
             word = getAffineDimExpr(rank + 1, context);
  auto toMap = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(rank + 2, 0, indices, context);
  };
  SmallVector<AffineExpr> indices(
      nest.accesses.front().map.getResults().drop_back());
  indices.append({group, word});
  SmallVector<Value> operands = {graph.reshape(scales, {groupCount, outputs}),
                                 words, excess};
  SmallVector<AffineMap> maps = {toMap({group, column}),
                                 toMap({group, word, column}), toMap(indices)};
  indices.emplace_back();
  for (int64_t place : llvm::seq(kPerWord)) {
    indices.back() = getAffineConstantExpr(place, context);
    operands.push_back(terms);
    maps.push_back(toMap(indices));
  }
  return product.finish(graph.index(
      Combiner::Sum, operands, maps, ArrayRef(nest.loops).take_front(rank),
      {{"group", groupCount}, {"word", wordCount}}, [&](ValueRange elements) {
        // Two chains, since each multiply-add waits for the one before it.
        Value sums[2] = {graph.map(Function::Neg, elements[2])};
        for (int64_t place : llvm::seq(kPerWord)) {
          Value code = graph.map(
              Function::And, {elements[1], graph.scalar(getMask(place), i32)});
          Value term = graph.mul(elements[3 + place], graph.cast(code, f32));
          Value &sum = sums[place % 2];
          sum = sum ? graph.add(sum, term) : term;
        }
        return graph.mul(graph.add(sums[0], sums[1]),
                         graph.cast(elements[0], f32));
      }));
}
