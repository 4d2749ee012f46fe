//===- LoopsToHLS.cpp - Give loops and buffers their hardware form --------===//
//
// The kernels run one after the other, each with one datapath.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile {
#define GEN_PASS_DEF_CONVERTLOOPSTOHLSPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;

/// Makes a load or store through a strided view address the flat buffer.
template <typename Access>
static void flatten(RewriterBase &rewriter, Access access) {
  auto view =
      access.getMemref().template getDefiningOp<memref::ReinterpretCastOp>();
  if (!view)
    return;
  rewriter.setInsertionPoint(access);
  auto [expr, operands] =
      computeLinearIndex(view.getMixedOffsets().front(), view.getMixedStrides(),
                         getAsOpFoldResult(access.getIndices()));
  Value index = getValueOrCreateConstantIndexOp(
      rewriter, access.getLoc(),
      affine::makeComposedFoldedAffineApply(rewriter, access.getLoc(), expr,
                                            operands));
  access.getMemrefMutable().assign(view.getSource());
  access.getIndicesMutable().assign(index);
}

static void pipelineIfInnermost(RewriterBase &rewriter, scf::ForOp loop) {
  if (!loop.getOps<scf::ForOp>().empty())
    return;
  rewriter.setInsertionPointToStart(loop.getBody());
  hls::PipelineOp::create(rewriter, loop.getLoc(), 1);
}

/// Weights become ROM, and the other arguments ports.
static LogicalResult convertArguments(RewriterBase &rewriter,
                                      func::FuncOp top) {
  rewriter.setInsertionPointToStart(&top.front());
  BitVector weights(top.getNumArguments());
  int64_t bundle = 0;
  for (BlockArgument argument : top.getArguments()) {
    auto prepared = top.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(),
                                                      kernel::kPreparedAttr);
    if (!prepared) {
      hls::PortOp::create(rewriter, argument.getLoc(), argument, bundle++);
      continue;
    }
    argument.replaceAllUsesWith(hls::RomOp::create(
        rewriter, argument.getLoc(), argument.getType(), prepared));
    weights.set(argument.getArgNumber());
  }
  hls::ControlOp::create(rewriter, top.getLoc());
  return top.eraseArguments(weights);
}

namespace {
struct ConvertLoopsToHLSPass final
    : pantile::impl::ConvertLoopsToHLSPassBase<ConvertLoopsToHLSPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    function.walk([&](memref::LoadOp load) { flatten(rewriter, load); });
    function.walk([&](memref::StoreOp store) { flatten(rewriter, store); });
    function.walk(
        [&](scf::ForOp loop) { pipelineIfInnermost(rewriter, loop); });
    function.walk([&](memref::AllocOp alloc) {
      rewriter.setInsertionPoint(alloc);
      rewriter.replaceOpWithNewOp<hls::RamOp>(alloc, alloc.getType());
    });
    if (function.isPublic() && failed(convertArguments(rewriter, function)))
      signalPassFailure();
  }
};
} // namespace
