//===- HoistSlices.cpp - Compute only the rows that are used --------------===//
//
// One walk from the results backwards carries a slice as far up as it goes.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_HOISTSLICESPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

/// For each operand, the axis to slice. Empty for one that is used whole.
using Axes = SmallVector<std::optional<int64_t>>;

static std::optional<Axes> findAxes(LoopNestOpInterface op, SliceOp slice) {
  if (!isa<MapOp, CastOp, MatmulOp, ReduceOp, AttentionOp>(*op))
    return std::nullopt;
  LoopNest nest = op.getLoopNest();
  unsigned loop = slice.getAxis();
  // Causal queries keep their keys only if the last one stays last.
  if (auto attention = dyn_cast<AttentionOp>(*op);
      attention && attention.getCausal() && loop == nest.rank - 2)
    if (slice.getStep() != 1 ||
        Size::get(slice.getStart()) + Size::get(slice.getSize()) !=
            nest.loops[loop].size)
      return std::nullopt;
  Axes axes;
  for (const Access &access : nest.accesses) {
    axes.push_back(
        access.map.getResultPosition(getAffineDimExpr(loop, op.getContext())));
    if (!axes.back() && access.dependsOn(loop))
      return std::nullopt;
  }
  return axes;
}

static std::optional<Axes> findAxes(Operation *op, SliceOp slice) {
  if (auto nest = dyn_cast<LoopNestOpInterface>(op))
    return findAxes(nest, slice);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return Axes{transpose.getPermutation()[slice.getAxis()]};
  if (!isa<ReshapeOp>(op))
    return std::nullopt;
  // The axis must come through whole, with as many elements after it.
  Shape from = getShape(op->getOperand(0)), to = getShape(op->getResult(0));
  Size inner = getProduct(ArrayRef(to).drop_front(slice.getAxis() + 1));
  for (auto [axis, size] : llvm::enumerate(from))
    if (size == to[slice.getAxis()] &&
        getProduct(ArrayRef(from).drop_front(axis + 1)) == inner)
      return Axes{static_cast<int64_t>(axis)};
  return std::nullopt;
}

static void hoistSlice(RewriterBase &rewriter, Operation *op) {
  auto slice = op->use_empty() ? nullptr : dyn_cast<SliceOp>(*op->user_begin());
  if (!slice || llvm::any_of(op->getUsers(), [&](Operation *user) {
        return !isa<SliceOp>(user) ||
               user->getAttrDictionary() != slice->getAttrDictionary();
      }))
    return;
  std::optional<Axes> axes = findAxes(op, slice);
  if (!axes)
    return;

  rewriter.setInsertionPoint(op);
  GraphBuilder graph(rewriter, op->getLoc());
  for (auto [operand, axis] : llvm::zip(op->getOpOperands(), *axes))
    if (axis)
      operand.set(graph.slice(operand.get(), *axis, Size::get(slice.getStart()),
                              Size::get(slice.getSize()),
                              static_cast<int64_t>(slice.getStep())));
  op->getResult(0).setType(slice.getType());
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    reshape.setShapeAttr(
        getShapeAttr(op->getContext(), getShape(reshape.getResult())));
  for (Operation *user : llvm::to_vector(op->getUsers()))
    rewriter.replaceOp(user, op);
}

namespace {
struct HoistSlicesPass final
    : pantile::nn::impl::HoistSlicesPassBase<HoistSlicesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (Operation *op = &getOperation().front().back(); op;
         op = op->getPrevNode())
      hoistSlice(rewriter, op);
  }
};
} // namespace
