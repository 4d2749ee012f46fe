//===- Tile.cpp - Tile the ops that carry a tiling ------------------------===//
//
// The pass decides nothing: it builds exactly the loops that the attributes
// list, and labels each with its name.
//
//===----------------------------------------------------------------------===//

#include "Slices.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_TILEPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// Builds the loops of `annotation` around `op`.
static LogicalResult tile(RewriterBase &rewriter, Operation *op,
                          const Annotation<TilingAttr> &annotation) {
  TilingAttr tiling = annotation.get(op);
  annotation.set(op, nullptr);
  ArrayRef<int64_t> loops = tiling.getLoops(), steps = tiling.getSteps();
  size_t count = cast<TilingInterface>(op).getLoopIteratorTypes().size();
  // Upstream builds a band of distinct loops at a time.
  for (size_t first = 0, next = 0; first < loops.size(); first = next) {
    SmallVector<int64_t> sizes(count, 0), order;
    for (; next < loops.size() && sizes[loops[next]] == 0; ++next) {
      sizes[loops[next]] = steps[next];
      order.push_back(loops[next]);
    }
    for (auto [loop, size] : llvm::enumerate(sizes))
      if (size == 0)
        order.push_back(static_cast<int64_t>(loop));

    rewriter.setInsertionPoint(op);
    FailureOr<scf::SCFTilingResult> result = scf::tileUsingSCF(
        rewriter, cast<TilingInterface>(op),
        scf::SCFTilingOptions()
            .setTileSizes(getAsIndexOpFoldResult(op->getContext(), sizes))
            .setInterchange(order));
    if (failed(result))
      return op->emitOpError("cannot be tiled");
    for (auto [position, loop] : llvm::enumerate(result->loops)) {
      kLoop.set(loop, cast<StringAttr>(tiling.getNames()[first + position]));
      if (&annotation == &kTasks)
        kParallel.set(loop, rewriter.getUnitAttr());
    }
    rewriter.replaceOp(op, result->replacements);
    op = result->tiledOps.front();
  }
  return success();
}

static SmallVector<Operation *> findOps(func::FuncOp function,
                                        const Annotation<TilingAttr> &with) {
  SmallVector<Operation *> found;
  function.walk([&](Operation *op) {
    if (with.get(op))
      found.push_back(op);
  });
  return found;
}

namespace {
struct TilePass final : kernel::impl::TilePassBase<TilePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isPublic())
      return;
    IRRewriter rewriter(&getContext());
    for (Operation *op : findOps(function, kTasks))
      if (failed(tile(rewriter, op, kTasks)))
        return signalPassFailure();
    simplifySlices(function);
    // Loops cannot move into other loops later, so these ops go first.
    while (llvm::any_of(
               findOps(function, kTiles),
               [&](Operation *op) { return op->getParentOp() == function; }) &&
           fuseLastProducer(rewriter, function))
      ;
    for (Operation *op : findOps(function, kTiles))
      if (failed(tile(rewriter, op, kTiles)))
        return signalPassFailure();
    simplifySlices(function);
  }
};
} // namespace
