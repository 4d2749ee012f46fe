//===- GroupEpilogues.cpp - Group ops with the elementwise ops after them -===//
//
// Processes overlap anyway, so nothing more is worth fusing. An epilogue saves
// a stream and its control.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Target/HLS/Passes.h"

namespace pantile::hls {
#define GEN_PASS_DEF_GROUPEPILOGUESPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// Whether `user` takes each element of `value` once, in the order it comes.
static bool isEpilogue(Operation *user, Value value) {
  auto index = dyn_cast<nn::IndexOp>(user);
  bool readsInPlace =
      index && index.getReductions().empty() &&
      llvm::all_of(user->getOpOperands(), [&](OpOperand &operand) {
        return operand.get() != value ||
               cast<AffineMapAttr>(index.getMaps()[operand.getOperandNumber()])
                   .getValue()
                   .isIdentity();
      });
  if (!readsInPlace && !isa<nn::MapOp, nn::CastOp, nn::CopyOp>(user))
    return false;
  nn::Shape shape = nn::getShape(value);
  return shape == nn::getShape(user->getResult(0)) &&
         getLayout(value).getOrder(shape) == kLayout.get(user).getOrder(shape);
}

namespace {
struct GroupEpiloguesPass final
    : hls::impl::GroupEpiloguesPassBase<GroupEpiloguesPass> {
  void runOnOperation() override {
    SmallVector<bool> hasReduction;
    for (Operation &op : llvm::reverse(getOperation().front())) {
      auto nest = dyn_cast<nn::LoopNestOpInterface>(op);
      if (!nest || isa<nn::ConstantOp>(op))
        continue;
      bool reduces = nest.getLoopNest().hasReduction();
      IntegerAttr group =
          op.use_empty() ? nullptr : kGroup.get(*op.user_begin());
      bool joins = group && !(reduces && hasReduction[group.getInt()]) &&
                   llvm::all_of(op.getUsers(), [&](Operation *user) {
                     return kGroup.get(user) == group &&
                            isEpilogue(user, op.getResult(0));
                   });
      if (!joins) {
        group = Builder(&op).getI64IntegerAttr(std::ssize(hasReduction));
        hasReduction.push_back(false);
      }
      hasReduction[group.getInt()] |= reduces;
      kGroup.set(&op, group);
    }
  }
};
} // namespace
