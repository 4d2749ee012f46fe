//===- FuseElementwise.cpp - Merge elementwise ops into consumers ---------===//
//
// A chain of elementwise ops becomes one body, so a reduction is left with at
// most one op after it: its epilogue.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

static bool shouldFuse(linalg::GenericOp consumer, OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  if (!producer || !producer->hasOneUse() || kTiles.get(producer) ||
      !linalg::areElementwiseOpsFusable(operand))
    return false;
  AffineMap map = consumer.getMatchingIndexingMap(operand);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  for (auto [loop, size] : llvm::enumerate(consumer.getStaticLoopRanges()))
    if (size != 1 && !map.isFunctionOfDim(loop))
      return false;
  // Some operand must still give the sizes of the reduction loops.
  if (consumer.getNumReductionLoops() > 0 &&
      llvm::none_of(producer.getDpsInputOperands(), [&](OpOperand *input) {
        return producer.getMatchingIndexingMap(input).isIdentity();
      }))
    return false;
  RegistersAttr from = kRegisters.get(producer), to = kRegisters.get(consumer);
  return !from || !to || from.getVector() < 0 || to.getVector() < 0 ||
         map.getResult(from.getVector()).isFunctionOfDim(to.getVector());
}

/// Returns `consumer` with all producers merged that should be.
static linalg::GenericOp fuseProducers(RewriterBase &rewriter,
                                       linalg::GenericOp consumer) {
  while (true) {
    rewriter.setInsertionPoint(consumer);
    DictionaryAttr annotations = consumer->getDiscardableAttrDictionary();
    // A value that is read twice in the same way counts as one use. This also
    // drops a fused result that upstream kept for the sake of its shape.
    consumer = *linalg::deduplicateOperandsAndRemoveDeadResults(
        rewriter, consumer, /*removeOutputs=*/true);
    SmallVector<OpOperand *> inputs = consumer.getDpsInputOperands();
    auto *operand = llvm::find_if(
        inputs, [&](OpOperand *input) { return shouldFuse(consumer, input); });
    if (operand == inputs.end())
      return consumer;

    rewriter.setInsertionPoint(consumer);
    Operation *producer = (*operand)->get().getDefiningOp();
    FailureOr<linalg::ElementwiseOpFusionResult> result =
        linalg::fuseElementwiseOps(rewriter, *operand);
    if (failed(result))
      return consumer;
    rewriter.replaceOp(consumer, result->replacements[consumer.getResult(0)]);
    rewriter.eraseOp(producer);
    consumer = cast<linalg::GenericOp>(result->fusedOp);
    for (NamedAttribute annotation : annotations)
      if (annotation.getName().getValue().starts_with("kernel."))
        consumer->setAttr(annotation.getName(), annotation.getValue());
  }
}

namespace {
struct FuseElementwisePass final
    : kernel::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    Block &body = getOperation().front();
    for (Operation *op = &body.back(); op; op = op->getPrevNode())
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        op = fuseProducers(rewriter, generic);
    nn::eraseDeadOps(body);
  }
};
} // namespace
