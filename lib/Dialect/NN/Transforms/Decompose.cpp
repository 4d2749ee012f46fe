//===- Decompose.cpp - Replace composite ops by their parts ---------------===//
//
// Back ends then see only loop nests, views, concatenation and what they ask to
// keep, and none of them over an empty tensor.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

static bool isEmpty(Value value) { return getMaxBytes(value.getType()) == 0; }

/// What `op` gives if it reads or writes an empty tensor. Otherwise null.
static Value foldEmpty(Operation *op, GraphBuilder &graph) {
  if (op->getNumResults() != 1 || isa<ConstantOp, ParamOp>(op))
    return {};
  Value result = op->getResult(0);
  Type element = cast<ShapedType>(result.getType()).getElementType();
  if (isEmpty(result))
    return graph.broadcast(graph.scalar(0, element), getShape(result));
  if (llvm::none_of(op->getOperands(), isEmpty))
    return {};
  if (auto concat = dyn_cast<ConcatOp>(op))
    return concat.getInPlace()
               ? concat.getInputs().front()
               : graph.concat(llvm::filter_to_vector(
                                  SmallVector<Value>(concat.getInputs()),
                                  std::not_fn(isEmpty)),
                              static_cast<int64_t>(concat.getAxis()));
  LoopNest nest = cast<LoopNestOpInterface>(op).getLoopNest();
  TypedAttr fill = nest.hasReduction() ? getIdentity(nest.combiner, element)
                                       : nest.accesses.front().padValue;
  return graph.broadcast(graph.scalar(fill), getShape(result));
}

namespace {
struct DecomposePass final
    : pantile::nn::impl::DecomposePassBase<DecomposePass> {
  using Base::Base;

  bool isKept(Operation *op) const {
    if (llvm::any_of(op->getOperands(), isEmpty))
      return false;
    // In a short row, vectors compare all pairs sooner than a heap is filled.
    constexpr int64_t kLongestShortRow = 128;
    if (auto top = dyn_cast<TopKOp>(op))
      return keepOrdered && top.getCount() > 0 &&
             getShape(top.getInput())[1].getMax() > kLongestShortRow;
    if (isa<OrderedOpInterface>(op))
      return keepOrdered;
    auto attention = dyn_cast<AttentionOp>(op);
    return keepAttention && attention &&
           attention.getType().getElementType().isF32();
  }
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    Block &body = getOperation().front();
    for (Operation *op = &body.front(); op;) {
      rewriter.setInsertionPointAfter(op);
      GraphBuilder graph(rewriter, op->getLoc());
      auto composite =
          isKept(op) ? nullptr : dyn_cast<CompositeOpInterface>(op);
      Value parts = composite ? composite.decompose(graph) : nullptr;
      if (composite && !parts)
        return signalPassFailure();
      if (auto broadcast = dyn_cast<BroadcastOp>(op);
          !composite && !(broadcast && getSplat(broadcast)))
        parts = foldEmpty(op, graph);
      // The parts follow `op`, so they are visited in their turn.
      Operation *next = op->getNextNode();
      if (parts)
        rewriter.replaceOp(op, parts);
      op = next;
    }
  }
};
} // namespace
