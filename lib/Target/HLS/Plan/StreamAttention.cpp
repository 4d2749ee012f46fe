//===- StreamAttention.cpp - Attention as two streaming products ----------===//
//
// In dataflow the scores leave the first product one by one, and the second
// takes its softmax online, so no row of scores is ever held. Elsewhere each
// pass over the scores costs their traffic, so the softmax divides only the
// results.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Target/HLS/Passes.h"

namespace pantile::hls {
#define GEN_PASS_DEF_STREAMATTENTIONPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;

/// The positions from `start` on. For a dynamic size they are a part of a
/// constant, which takes no layer to compute.
static Value getPositions(nn::GraphBuilder &graph, nn::Size count,
                          nn::Size start, Type type) {
  bool isPart = start.getMin() >= 0 && !(count.isStatic() && start.isStatic());
  Value positions = graph.cast(isPart ? graph.range((start + count).getMax())
                                      : graph.range(count, start),
                               type);
  return isPart ? graph.slice(positions, 0, start, count) : positions;
}

/// Compares positions beside each score. As a constant, the mask would be a ROM
/// of queries times keys.
static Value hideLaterKeys(nn::GraphBuilder &graph, nn::MapOp masked) {
  Value scores = masked.getInputs()[1];
  nn::Shape shape = nn::getShape(scores);
  nn::Size queries = shape.end()[-2], keys = shape.back();
  SmallVector<nn::Loop> loops;
  for (auto [dim, size] : llvm::enumerate(shape))
    loops.push_back({"d" + std::to_string(dim), size});
  AffineMap identity = graph.builder.getMultiDimIdentityMap(shape.size());
  Type type = graph.builder.getIntegerType(
      std::max(queries.getMax(), keys.getMax()) <= INT16_MAX ? 16 : 32);
  return graph.index(
      nn::Combiner::Sum,
      {scores, getPositions(graph, queries, keys - queries, type),
       getPositions(graph, keys, 0, type)},
      {identity, identity.getSliceMap(shape.size() - 2, 1),
       identity.getMinorSubMap(1)},
      loops, {}, [&](ValueRange each) {
        return graph.map(nn::Function::Select,
                         {graph.map(nn::Function::Le, {each[2], each[1]}),
                          each[0],
                          graph.scalar(nn::getSplat(masked.getInputs()[2]))});
      });
}

static Value weighOnline(nn::GraphBuilder &graph, Value scores, Value values,
                         bool zeroEmptyRows) {
  // A process interleaves the sums of whole loops, and holds their scores. So
  // the queries are cut into blocks that are just long enough.
  constexpr int64_t kLeastBlock = 12, kMostBlock = 32;
  int64_t queries = nn::getShape(scores).end()[-2].getMax(),
          block = kLeastBlock;
  while (block <= kMostBlock && queries % block != 0)
    ++block;
  if (block <= kMostBlock && queries > kMostBlock &&
      cast<ShapedType>(scores.getType()).hasStaticShape()) {
    nn::Shape rows = nn::getShape(scores), shared = nn::getShape(values);
    *(rows.insert(rows.end() - 2, queries / block) + 1) = block;
    shared.insert(shared.end() - 2, 1);
    std::tie(scores, values) =
        std::pair(graph.reshape(scores, rows), graph.reshape(values, shared));
  }
  Value weighted = graph.matmul(scores, values);
  kernel::kSoftmax.set(weighted.getDefiningOp(),
                       graph.builder.getBoolAttr(zeroEmptyRows));
  return weighted;
}

static Value weighThenDivide(nn::GraphBuilder &graph, Value scores,
                             Value values, bool zeroEmptyRows) {
  auto number = [&](double value) { return graph.scalarLike(scores, value); };
  // Gives 0 in place of `value` for a row whose scores are all minus infinity.
  auto unlessEmpty = [&](Value value, Value sign, double empty) {
    return zeroEmptyRows
               ? graph.map(nn::Function::Select,
                           {graph.map(nn::Function::Eq, {sign, number(empty)}),
                            number(0), value})
               : value;
  };
  Value largest =
      graph.reduce(nn::Combiner::Max, scores, -1, /*keepDims=*/true);
  Value weights =
      graph.map(nn::Function::Exp,
                graph.sub(scores, unlessEmpty(largest, largest, -HUGE_VAL)));
  Value total = graph.reduce(nn::Combiner::Sum, weights, -1, /*keepDims=*/true);
  Value scale = unlessEmpty(graph.div(number(1), total), total, 0);
  return graph.mul(graph.matmul(weights, values), scale);
}

static void stream(RewriterBase &rewriter, nn::AttentionOp attention,
                   bool online) {
  Operation *before = attention->getPrevNode();
  rewriter.setInsertionPoint(attention);
  nn::GraphBuilder graph(rewriter, attention.getLoc());
  Value result = attention.decompose(graph);
  nn::SoftmaxOp softmax;
  nn::MatmulOp product;
  for (Operation *op = attention; op != before; op = op->getPrevNode()) {
    softmax = softmax ? softmax : dyn_cast<nn::SoftmaxOp>(op);
    product = product ? product : dyn_cast<nn::MatmulOp>(op);
  }
  rewriter.setInsertionPoint(product);
  Value scores = softmax.getInput();
  if (attention.getCausal())
    scores = hideLaterKeys(graph, scores.getDefiningOp<nn::MapOp>());
  Value weighted = (online ? weighOnline : weighThenDivide)(
      graph, scores, product.getRhs(), attention.getZeroEmptyRows());
  Value whole = graph.reshape(weighted, nn::getShape(product));
  result = result == product ? whole : result;
  rewriter.replaceOp(product, whole);
  rewriter.replaceOp(attention, result);
}

namespace {
struct StreamAttentionPass final
    : hls::impl::StreamAttentionPassBase<StreamAttentionPass> {
  using Base::Base;
  void runOnOperation() override {
    nn::Constness constness;
    IRRewriter rewriter(&getContext());
    // What is constant is computed by the CPU, or is no stream.
    for (nn::AttentionOp attention : llvm::filter_to_vector(
             llvm::to_vector(getOperation().getOps<nn::AttentionOp>()),
             [&](nn::AttentionOp op) {
               return !constness.isConstant(op.getQuery()) &&
                      !nn::getSplat(op.getValue());
             }))
      stream(rewriter, attention, online);
    nn::eraseDeadOps(getOperation().front());
  }
};
} // namespace
