//===- Accesses.cpp - How loop nests walk their operands ------------------===//
//
// Upstream tiling takes the slice of an operand from the two ends of a tile,
// which is right only for indices that rise with every loop.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Accesses.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

static bool addTerms(AffineExpr expr, int64_t factor, LinearIndex &index) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    index.constant += factor * constant.getValue();
    return true;
  }
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    index.terms.push_back({dim.getPosition(), factor});
    return factor > 0;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return false;
  if (expr.getKind() == AffineExprKind::Add)
    return addTerms(binary.getLHS(), factor, index) &&
           addTerms(binary.getRHS(), factor, index);
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (constant && expr.getKind() == AffineExprKind::Mul)
    return addTerms(binary.getLHS(), factor * constant.getValue(), index);
  auto dim = dyn_cast<AffineDimExpr>(binary.getLHS());
  if (!constant || !dim || expr.getKind() != AffineExprKind::FloorDiv)
    return false;
  index.terms.push_back({dim.getPosition(), factor, constant.getValue()});
  return factor > 0;
}

std::optional<LinearIndex> kernel::getLinearIndex(AffineExpr index) {
  LinearIndex linear;
  if (!addTerms(index, 1, linear))
    return std::nullopt;
  return linear;
}

bool kernel::isSliceable(const nn::LoopNest &nest, OpOperand &operand) {
  const nn::Access &access = nest.accesses[operand.getOperandNumber()];
  if (!access.map)
    return false;
  for (auto [index, size] :
       llvm::zip(access.map.getResults(), nn::getShape(operand.get()))) {
    // linalg takes a loop's size from any dimension that it indexes alone.
    auto dim = dyn_cast<AffineDimExpr>(index);
    if (!getLinearIndex(index) || (dim && !access.isPadded() &&
                                   nest.loops[dim.getPosition()].size != size))
      return false;
  }
  return true;
}

bool kernel::isInlinedConstant(const nn::LoopNest &nest, OpOperand &operand) {
  const nn::Access &access = nest.accesses[operand.getOperandNumber()];
  return access.map && !access.isPadded() && nn::getSplat(operand.get()) &&
         !isa<nn::AttentionOp>(operand.getOwner());
}

std::optional<int64_t> kernel::getStride(const nn::LoopNest &nest,
                                         OpOperand &operand, unsigned loop) {
  if (!isSliceable(nest, operand))
    return std::nullopt;
  AffineMap map = nest.accesses[operand.getOperandNumber()].map;
  int64_t stride = 0;
  for (auto [index, step] :
       llvm::zip(map.getResults(), getLayout(operand.get()).getSteps())) {
    LinearIndex linear = *getLinearIndex(index);
    for (Term term : linear.terms) {
      if (term.loop != loop)
        continue;
      if (term.divisor != 1)
        return std::nullopt;
      stride += term.factor * step.getMax();
    }
  }
  return stride;
}

int64_t kernel::getInnermostDim(Value value) {
  nn::Shape shape = nn::getShape(value);
  SmallVector<int64_t> order = getLayout(value).getOrder(shape);
  return order.empty() || shape[order.back()] == 1 ? -1 : order.back();
}

int64_t kernel::getInnermostLoop(const nn::LoopNest &nest, OpOperand &operand) {
  AffineMap map = nest.accesses[operand.getOperandNumber()].map;
  if (!map)
    return -1;
  for (int64_t dim : llvm::reverse(
           getLayout(operand.get()).getOrder(nn::getShape(operand.get()))))
    for (auto [position, loop] : llvm::enumerate(nest.loops))
      if (loop.size != 1 && map.getResult(dim).isFunctionOfDim(position))
        return static_cast<int64_t>(position);
  return -1;
}
