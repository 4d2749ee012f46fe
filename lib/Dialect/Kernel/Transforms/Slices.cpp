//===- Slices.cpp - Computing only the slices that are read ---------------===//
//
// Upstream slices a pad with a branch, and with sizes that are differences of
// clamped values. The form here has no branch, and each size is a minimum that
// shows its own bound.
//
//===----------------------------------------------------------------------===//

#include "Slices.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

using namespace mlir;
using namespace pantile;

static Value slicePad(OpBuilder &builder, tensor::PadOp pad,
                      tensor::ExtractSliceOp slice) {
  Location loc = pad.getLoc();
  MLIRContext *context = builder.getContext();
  SmallVector<OpFoldResult> offsets = slice.getMixedOffsets();
  SmallVector<OpFoldResult> sizes = slice.getMixedSizes();
  SmallVector<OpFoldResult> low = pad.getMixedLowPad();
  SmallVector<OpFoldResult> high = pad.getMixedHighPad();
  AffineExpr offset, length, before, available;
  bindDims(context, offset, length, before, available);
  AffineExpr zero = builder.getAffineConstantExpr(0), start = offset - before;

  for (size_t dim : llvm::seq(sizes.size())) {
    if (isZeroInteger(low[dim]) && isZeroInteger(high[dim]))
      continue;
    SmallVector<OpFoldResult> operands = {
        offsets[dim], sizes[dim], low[dim],
        tensor::getMixedSize(builder, loc, pad.getSource(), dim)};
    auto clamp = [&](ArrayRef<AffineExpr> limits) {
      OpFoldResult least = affine::makeComposedFoldedAffineMin(
          builder, loc, AffineMap::get(4, 0, limits, context), operands);
      return affine::makeComposedFoldedAffineMax(
          builder, loc, AffineMap::get(1, 0, {offset, zero}, context), {least});
    };
    OpFoldResult whole = sizes[dim];
    offsets[dim] = clamp({start, available});
    sizes[dim] = clamp({length, start + length, available - start, available});
    low[dim] = clamp({-start, length});
    high[dim] = affine::makeComposedFoldedAffineApply(
        builder, loc, offset - length - before, {whole, sizes[dim], low[dim]});
  }
  Value source = tensor::ExtractSliceOp::create(
      builder, loc, pad.getSource(), offsets, sizes, slice.getMixedStrides());
  auto sliced = tensor::PadOp::create(builder, loc, slice.getType(), source,
                                      low, high, pad.getConstantPaddingValue());
  kernel::kOrder.copy(pad, sliced);
  return sliced;
}

static void computeSlice(RewriterBase &rewriter, Operation *producer,
                         tensor::ExtractSliceOp slice) {
  rewriter.setInsertionPoint(slice);
  auto pad = dyn_cast<tensor::PadOp>(producer);
  Value value = pad ? slicePad(rewriter, pad, slice)
                    : tensor::replaceExtractSliceWithTiledProducer(
                          rewriter, slice, producer->getResult(0))
                          ->tiledValues.front();
  if (value.getType() != slice.getType())
    value = tensor::CastOp::create(rewriter, slice.getLoc(), slice.getType(),
                                   value);
  rewriter.replaceOp(slice, value);
}

/// Takes `slice` in two steps, of which the first leaves whole each dimension
/// that no loop moves. Users that read different parts of those then share it.
static void widen(RewriterBase &rewriter, tensor::ExtractSliceOp slice) {
  SmallVector<OpFoldResult> sizes = slice.getMixedSizes();
  for (auto [size, offset, whole] : llvm::zip(sizes, slice.getStaticOffsets(),
                                              slice.getSourceType().getShape()))
    if (offset == 0 && ShapedType::isStatic(whole) && getConstantIntValue(size))
      size = rewriter.getIndexAttr(whole);
  if (isEqualConstantIntOrValueArray(sizes, slice.getMixedSizes()))
    return;
  rewriter.setInsertionPoint(slice);
  Value wide = tensor::ExtractSliceOp::create(
      rewriter, slice.getLoc(), slice.getSource(), slice.getMixedOffsets(),
      sizes, slice.getMixedStrides());
  rewriter.replaceOpWithNewOp<tensor::ExtractSliceOp>(
      slice, wide,
      SmallVector<OpFoldResult>(sizes.size(), rewriter.getIndexAttr(0)),
      slice.getMixedSizes(), slice.getMixedStrides());
}

bool kernel::fuseLastProducer(RewriterBase &rewriter, func::FuncOp function) {
  auto isTaskSlice = [](Operation *user) {
    return isa<tensor::ExtractSliceOp>(user) &&
           kParallel.get(user->getParentOp());
  };
  for (Operation &op : llvm::reverse(function.front())) {
    if (!isa<linalg::LinalgOp, tensor::PadOp, AttentionOp>(op) ||
        op.use_empty() || !llvm::all_of(op.getUsers(), isTaskSlice))
      continue;
    if (!op.hasOneUse() && !isa<linalg::FillOp>(op)) {
      for (Operation *user : llvm::to_vector(op.getUsers()))
        widen(rewriter, cast<tensor::ExtractSliceOp>(user));
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, function);
    }
    for (Operation *user : llvm::to_vector(op.getUsers()))
      computeSlice(rewriter, &op, cast<tensor::ExtractSliceOp>(user));
    simplifySlices(function);
    return true;
  }
  return false;
}

void kernel::simplifySlices(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  affine::AffineApplyOp::getCanonicalizationPatterns(patterns, context);
  affine::AffineMinOp::getCanonicalizationPatterns(patterns, context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  (void)applyPatternsGreedily(
      function, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
  IRRewriter rewriter(context);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}
