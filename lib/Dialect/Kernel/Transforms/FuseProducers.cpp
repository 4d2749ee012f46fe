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

/// The last op outside the loops that a task takes a slice of.
static Operation *findSlicedProducer(func::FuncOp function) {
  for (Operation &op : llvm::reverse(function.front()))
    if (isa<linalg::LinalgOp, tensor::PadOp>(op) && !op.use_empty() &&
        llvm::all_of(op.getUsers(), [](Operation *user) {
          return isa<tensor::ExtractSliceOp>(user) &&
                 kParallel.get(user->getParentOp());
        }))
      return &op;
  return nullptr;
}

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
    // Consumers go first, so that each producer sees all its slices at once.
    while (Operation *producer = findSlicedProducer(function)) {
      computeSlices(rewriter, producer);
      simplifySlices(function);
    }
    function.walk([](scf::ForOp loop) {
      if (kParallel.get(loop))
        hoistInvariants(loop);
    });
  }
};
} // namespace
