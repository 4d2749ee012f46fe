//===- LiftOffsets.cpp - Move fixed offsets from kernels to calls ---------===//
//
// An offset in a call is a number in a table. In a kernel it is code, of which
// an unrolled layer would need a copy for each step.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_LIFTOFFSETSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// Makes `buffer` start at its first view, and returns the bytes passed over.
static int64_t lift(BlockArgument buffer) {
  std::optional<int64_t> first;
  for (Operation *user : buffer.getUsers()) {
    auto view = dyn_cast<ViewOp>(user);
    // A view that runs backwards reaches below its offset.
    if (!view || !view.getLayout().getOffset().isStatic() ||
        llvm::any_of(view.getLayout().getSteps(),
                     [](nn::Size step) { return step.getMin() < 0; }))
      return 0;
    int64_t offset = view.getLayout().getOffset().getStatic();
    first = std::min(first.value_or(offset), offset);
  }
  if (first.value_or(0) == 0)
    return 0;
  for (Operation *user : buffer.getUsers()) {
    auto view = cast<ViewOp>(user);
    LayoutAttr layout = view.getLayout();
    view.setLayoutAttr(LayoutAttr::get(
        view.getContext(), layout.getOffset() - *first, layout.getSteps(),
        layout.getBlockDim(), layout.getBlockSize(), layout.getBlockStep()));
  }
  return *first * nn::getElementBytes(
                      cast<MemRefType>(buffer.getType()).getElementType());
}

namespace {
struct LiftOffsetsPass final : cpu::impl::LiftOffsetsPassBase<LiftOffsetsPass> {
  void runOnOperation() override {
    SymbolTable kernels(getOperation());
    for (auto model : getOperation().getOps<func::FuncOp>()) {
      for (auto call : model.getOps<func::CallOp>()) {
        auto offsets = llvm::map_to_vector(
            kernels.lookup<func::FuncOp>(call.getCallee()).getArguments(),
            lift);
        if (llvm::sum_of(offsets) > 0)
          kOffsets.set(call, DenseI64ArrayAttr::get(&getContext(), offsets));
      }
    }
  }
};
} // namespace
