//===- ReadFewerWeights.cpp - Shrink what matrix-vector products read -----===//
//
// Such a product takes as long as its weights take to come from memory. It can
// leave out the bits that are zero in every weight, and the rows that meet a
// zero of the vector, without any change to a finite result.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Dialect/NN/IR/Views.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_NARROWWEIGHTSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

static nn::Size countRows(nn::MatmulOp product) {
  return nn::getProduct(ArrayRef<nn::Size>(nn::getShape(product)).drop_back());
}

/// Whether `value` comes from a ReLU, which leaves many zeros.
static bool isRectified(Value value) {
  Operation *op = value.getDefiningOp();
  while (isa_and_present<nn::ViewOpInterface, nn::CastOp, nn::PoolOp>(op))
    op = op->getOperand(0).getDefiningOp();
  auto map = dyn_cast_if_present<nn::MapOp>(op);
  return map && map.getFunction() == nn::Function::Max &&
         llvm::any_of(map->getOperands(), [](Value operand) {
           auto splat = dyn_cast_if_present<FloatAttr>(nn::getSplat(operand));
           return splat && splat.getValue().isZero();
         });
}

bool cpu::shouldSkipZeros(Operation *op, const Machine &machine) {
  auto product = dyn_cast<nn::MatmulOp>(op);
  return product && countRows(product) == 1 && !kernel::kRequest.get(op) &&
         product.getType().getElementType().isF32() &&
         nn::getMaxBytes(product.getRhs().getType()) > machine.l2 &&
         isRectified(product.getLhs());
}

/// The narrower type that holds all of `weight` exactly, or null.
static Type getExactType(Value weight) {
  auto param = nn::getViewed(weight).getDefiningOp<nn::ParamOp>();
  auto type =
      param ? param->getAttrOfType<TypeAttr>(nn::kExactTypeAttr) : nullptr;
  return type ? type.getValue() : nullptr;
}

namespace {
struct NarrowWeightsPass final
    : cpu::impl::NarrowWeightsPassBase<NarrowWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    // With more rows, the arithmetic takes longer than the reading.
    constexpr int64_t kMostRows = 8;
    func::FuncOp model = getOperation();
    FailureOr<Machine> machine = getMachine(model, cpu);
    if (failed(machine))
      return signalPassFailure();
    if (machine->getBandwidth(getWeightBytes(model)) >= Machine::kL2Bandwidth)
      return;
    bool decodes =
        llvm::any_of(model.front().back().getOpOperands(), nn::isGrowingState);
    for (auto product :
         llvm::make_early_inc_range(model.getOps<nn::MatmulOp>())) {
      Type exact = getExactType(product.getRhs());
      nn::Size rows = countRows(product);
      // The oldest level has no instruction that widens f16.
      if (!exact || (exact.isF16() && machine->level == 2) ||
          product->hasAttr(nn::kSumTypeAttr) ||
          (rows.getMax() > kMostRows && (rows.isStatic() || !decodes)))
        continue;
      IRRewriter rewriter(product);
      Value weight = nn::GraphBuilder(rewriter, product.getLoc())
                         .cast(product.getRhs(), exact);
      rewriter.replaceOp(product,
                         nn::cloneProduct(rewriter, product, product.getLhs(),
                                          weight, rewriter.getF32Type()));
    }
  }
};
} // namespace
