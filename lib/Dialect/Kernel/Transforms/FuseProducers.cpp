//===- FuseProducers.cpp - Compute producers inside task loops ------------===//
//
// What passes between the ops of a kernel is then one tile, which stays in
// cache.
//
//===----------------------------------------------------------------------===//

#include "Slices.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_FUSEPRODUCERSPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// Moves each op out of a task loop that it does not change with.
static void hoistInvariants(scf::ForOp loop) {
  moveLoopInvariantCode(
      loop.getLoopRegions(),
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *op, Region *) {
        return isMemoryEffectFree(op) && !isa<scf::ForOp>(op);
      },
      [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
}

namespace {
struct FuseProducersPass final
    : kernel::impl::FuseProducersPassBase<FuseProducersPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    while (fuseLastProducer(rewriter, function))
      ;
    function.walk([](scf::ForOp loop) {
      if (kParallel.get(loop))
        hoistInvariants(loop);
    });
  }
};
} // namespace
