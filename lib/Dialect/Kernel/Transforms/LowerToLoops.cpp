//===- LowerToLoops.cpp - Turn kernels into plain scalar loops ------------===//
//
// The slowest and simplest way from a kernel to code.
//
//===----------------------------------------------------------------------===//

#include "Slices.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_LOWERTOLOOPSPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

static void replaceByMemRef(RewriterBase &rewriter, ViewOp view) {
  rewriter.setInsertionPoint(view);
  Location loc = view.getLoc();
  auto build = [&](nn::Size size) {
    return materializeSize(rewriter, loc, size);
  };
  LayoutAttr layout = view.getLayout();
  Value strided = memref::ReinterpretCastOp::create(
      rewriter, loc, view.getBuffer(), build(layout.getOffset()),
      getMixedValues(view.getType().getShape(), view.getDynamicSizes(),
                     rewriter),
      llvm::map_to_vector(layout.getSteps(), build));
  for (Operation *user : llvm::to_vector(view->getUsers())) {
    auto commit = dyn_cast<CommitOp>(user);
    if (!commit)
      continue;
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPoint(commit);
    rewriter.replaceOpWithNewOp<bufferization::MaterializeInDestinationOp>(
        commit, Type(), commit.getValue(), strided, /*restrict=*/false,
        /*writable=*/true);
  }
  rewriter.replaceOpWithNewOp<bufferization::ToTensorOp>(
      view, view.getType(), strided, /*restrict=*/true, /*writable=*/true);
}

/// Bounds a size that is built from symbols.
static nn::Interval getRange(Value size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return {*constant, *constant};
  if (auto symbol = size.getDefiningOp<SymbolOp>())
    return {symbol.getSymbol().getMin(), symbol.getSymbol().getMax()};
  if (auto dim = size.getDefiningOp<memref::DimOp>())
    return getRange(cast<Value>(dim.getSource()
                                    .getDefiningOp<memref::ReinterpretCastOp>()
                                    .getMixedSizes()[*dim.getConstantIndex()]));
  auto apply = cast<affine::AffineApplyOp>(size.getDefiningOp());
  auto ranges = llvm::map_to_vector(apply.getMapOperands(), getRange);
  unsigned dims = apply.getMap().getNumDims();
  return nn::getInterval(apply.getMap().getResult(0),
                         ArrayRef(ranges).take_front(dims),
                         ArrayRef(ranges).drop_front(dims));
}

/// Scratch memory is planned ahead, so it needs a fixed size.
static void allocateAtBound(RewriterBase &rewriter, memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  int64_t bytes = nn::getElementBytes(type.getElementType());
  for (OpFoldResult size : alloc.getMixedSizes())
    bytes *= isa<Value>(size) ? getRange(cast<Value>(size)).max
                              : *getConstantIntValue(size);
  rewriter.setInsertionPoint(alloc);
  Value bounded = memref::AllocOp::create(
      rewriter, alloc.getLoc(), MemRefType::get(bytes, rewriter.getI8Type()));
  rewriter.replaceOpWithNewOp<memref::ViewOp>(
      alloc, type, bounded,
      arith::ConstantIndexOp::create(rewriter, alloc.getLoc(), 0),
      alloc.getDynamicSizes());
}

namespace {
struct LowerToLoopsPass final
    : kernel::impl::LowerToLoopsPassBase<LowerToLoopsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isPublic())
      return;
    IRRewriter rewriter(&getContext());
    simplifySlices(function);
    for (auto view : llvm::to_vector(function.getOps<ViewOp>()))
      replaceByMemRef(rewriter, view);

    bufferization::OneShotBufferizationOptions options;
    options.memCpyFn = [](OpBuilder &builder, Location loc, Value from,
                          Value to) {
      if (from != to)
        linalg::makeMemRefCopyOp(builder, loc, from, to);
      return success();
    };
    bufferization::BufferizationState state;
    if (failed(bufferization::runOneShotBufferize(function, options, state)))
      return signalPassFailure();
    simplifySlices(function);

    for (auto alloc : llvm::to_vector(function.getOps<memref::AllocOp>()))
      if (!alloc.getType().hasStaticShape())
        allocateAtBound(rewriter, alloc);
    for (auto op : llvm::to_vector(function.getOps<linalg::LinalgOp>())) {
      rewriter.setInsertionPoint(op);
      if (failed(linalg::linalgOpToLoops(rewriter, op)))
        return signalPassFailure();
      rewriter.eraseOp(op);
    }
  }
};
} // namespace
