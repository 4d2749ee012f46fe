//===- Planning.cpp - What the planning passes share ----------------------===//
//
// Facts about the machine, a model's weights and a register tile.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

FailureOr<Machine> cpu::getMachine(Operation *op, StringRef cpu) {
  llvm::Expected<Machine> machine = Machine::get(cpu);
  if (!machine)
    return emitError(op->getLoc(), toString(machine.takeError()));
  return *machine;
}

double cpu::getWeightBytes(func::FuncOp model) {
  double bytes = 0;
  for (auto param : model.getOps<nn::ParamOp>())
    bytes += static_cast<double>(nn::getMaxBytes(param.getType()));
  for (BlockArgument argument : model.getArguments())
    if (model.getArgAttr(argument.getArgNumber(), kPreparedAttr))
      bytes += static_cast<double>(nn::getMaxBytes(argument.getType()));
  return bytes;
}

int64_t cpu::getDotDepth(Operation *op, const nn::LoopNest &nest) {
  return kDot.get(op) ? nest.loops.back().size.getStatic() : 1;
}

int64_t cpu::getLanes(const Machine &machine, int64_t size) {
  return std::min<int64_t>(machine.lanes,
                           llvm::PowerOf2Ceil(std::max<int64_t>(size, 1)));
}

RegisterTile RegisterTile::get(RegistersAttr attribute) {
  return {attribute.getVector(),
          attribute.getLanes(),
          attribute.getVectors(),
          attribute.getHeight(),
          attribute.getBlock(),
          llvm::to_vector(attribute.getRows().asArrayRef()),
          llvm::to_vector(attribute.getOrder().asArrayRef()),
          llvm::to_vector(attribute.getUnroll().asArrayRef()),
          attribute.getPrefetch(),
          attribute.getSparse()};
}

RegistersAttr RegisterTile::toAttribute(MLIRContext *context) const {
  auto list = [&](ArrayRef<int64_t> values) {
    return DenseI64ArrayAttr::get(context, values);
  };
  return RegistersAttr::get(context, vector, lanes, vectors, list(rows), height,
                            list(order), list(unroll), block, prefetch, sparse);
}

int64_t cpu::getPanelBytes(Operation *op, const nn::LoopNest &nest,
                           const RegisterTile &tile) {
  int64_t bytes = 0;
  for (auto [operand, access] : llvm::zip(op->getOperands(), nest.accesses)) {
    if (!getLayout(operand).isBlocked())
      continue;
    int64_t own = nn::getElementBytes(getElementTypeOrSelf(operand));
    for (unsigned loop : llvm::seq<unsigned>(nest.rank, nest.loops.size()))
      own *= access.dependsOn(loop) ? nest.loops[loop].size.getMax() : 1;
    bytes += own;
  }
  return bytes * tile.block;
}

SmallVector<int64_t> cpu::chooseUnrolling(const nn::LoopNest &nest,
                                          const RegisterTile &tile) {
  // A short loop costs its overhead and hides what its iterations share.
  // A large tile needs neither, and has no registers to spare for what LLVM
  // would keep from one iteration to the next.
  constexpr int64_t kShortLoop = 11, kLargeTile = 16, kInstructions = 270;
  SmallVector<int64_t> unroll(nest.loops.size(), 1);
  int64_t instructions = tile.height * tile.vectors;
  if (instructions >= kLargeTile)
    return unroll;
  for (int64_t loop : llvm::reverse(tile.order)) {
    nn::Size size = nest.loops[loop].size;
    if (!nest.isReduction(loop) || size == 1)
      continue;
    if (loop == tile.vector || !size.isStatic() ||
        size.getStatic() > kShortLoop ||
        (instructions *= size.getStatic()) > kInstructions)
      break;
    unroll[loop] = size.getStatic();
  }
  return unroll;
}
