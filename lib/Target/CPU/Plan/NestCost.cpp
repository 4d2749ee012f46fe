//===- NestCost.cpp - The time of one loop nest in registers --------------===//
//
// A step of a register tile takes as long as the busiest of the multipliers,
// the load ports and the chain through one accumulator.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

double cpu::getTransformCycles(WinogradAttr form) {
  double cycles = 1.5;
  for (unsigned axis : {0, 1})
    cycles += 0.25 * static_cast<double>(llvm::divideCeilSigned(
                         form.getPoints(axis), form.getStride(axis)));
  return cycles;
}

static double countInstructions(Operation *op) {
  if (kDot.get(op))
    return 1;
  if (auto index = dyn_cast<nn::IndexOp>(op)) {
    // Additions join a multiplication, or run beside one.
    double total = 0;
    for (Operation &inner : index.getBody().front().without_terminator())
      if (auto map = dyn_cast<nn::MapOp>(inner);
          !map || map.getFunction() != nn::Function::Add)
        total += countInstructions(&inner);
    return std::max(total, 1.0);
  }
  auto map = dyn_cast<nn::MapOp>(op);
  if (!map)
    return isa<nn::ConstantOp>(op) ? 0 : 1;
  nn::Function function = map.getFunction();
  if (function == nn::Function::Div || function == nn::Function::Sqrt)
    return 8;
  bool isPolynomial =
      (function >= nn::Function::Exp && function <= nn::Function::Sigmoid) ||
      function == nn::Function::Pow;
  return isPolynomial ? 24 : 1;
}

/// What a vector of the operand costs along `loop`, in plain loads, if the
/// dimension that the loop moves along is contiguous.
static double countLoads(const nn::LoopNest &nest, OpOperand &operand,
                         unsigned loop, int64_t lanes) {
  auto gather = static_cast<double>(2 * lanes);
  if (!isSliceable(nest, operand))
    return isa<nn::GatherOp>(operand.getOwner()) ? 1 : gather;
  double loads = 0;
  for (AffineExpr index :
       nest.accesses[operand.getOperandNumber()].map.getResults()) {
    LinearIndex linear = *getLinearIndex(index);
    for (Term term : linear.terms) {
      if (term.loop != loop)
        continue;
      int64_t span = (lanes - 1) / term.divisor * term.factor;
      if (loads > 0 || span >= 2 * lanes)
        return gather;
      // A sliding window is not aligned, and so touches two cache lines.
      loads = term.divisor % lanes == 0        ? 1
              : term.factor * term.divisor > 1 ? 3
              : linear.terms.size() > 1        ? 2
                                               : 1;
    }
  }
  return loads;
}

NestCost::NestCost(Operation *op, const nn::LoopNest &nest, RegisterTile tile)
    : tile(tile), rank(nest.rank), instructions(countInstructions(op)),
      depth(getDotDepth(op, nest)) {
  if (auto input = dyn_cast<WinogradInputOp>(op))
    transform = getTransformCycles(input.getForm());
  if (auto output = dyn_cast<WinogradOutputOp>(op)) {
    WinogradAttr form = output.getForm();
    transform = getTransformCycles(form) *
                static_cast<double>(form.getPoints(0) * form.getPoints(1)) /
                static_cast<double>(form.getTile()[0] * form.getTile()[1]);
  }
  for (auto [operand, access] : llvm::zip(op->getOpOperands(), nest.accesses)) {
    if (isInlinedConstant(nest, operand))
      continue;
    bool onLanes = tile.vector >= 0 && access.dependsOn(tile.vector);
    operands.push_back(
        {llvm::any_of(tile.rows,
                      [&](int64_t row) { return access.dependsOn(row); }),
         onLanes,
         onLanes ? countLoads(nest, operand, tile.vector, tile.lanes) : 1,
         depth * nn::getElementBytes(getElementTypeOrSelf(operand.get()))});
  }
}

double NestCost::getStepCycles(int64_t height, int64_t vectors) const {
  double loads = 0, streamed = 0;
  for (const Operand &operand : operands) {
    loads += operand.loads *
             static_cast<double>((operand.changesWithRows ? height : 1) *
                                 (operand.changesWithLanes ? vectors : 1));
    // A panel of weights is too large for L1.
    bool isMatrix = tile.vector >= rank ? operand.changesWithRows
                                        : !operand.changesWithRows;
    if (operand.changesWithLanes && isMatrix)
      streamed += static_cast<double>((operand.changesWithRows ? height : 1) *
                                      vectors * tile.lanes * operand.bytes);
  }
  double arithmetic = instructions * static_cast<double>(height * vectors) /
                      Machine::kMultiplies;
  return std::max({arithmetic, loads / Machine::kLoads,
                   streamed / Machine::kL2Bandwidth}) +
         0.04 * loads;
}

double NestCost::getCycles(ArrayRef<int64_t> sizes) const {
  double outer = 1, steps = 1 / static_cast<double>(depth);
  int64_t rows = 1, vectors = 1;
  for (auto [position, size] : llvm::enumerate(sizes)) {
    auto loop = static_cast<int64_t>(position);
    if (loop == tile.vector)
      vectors = llvm::divideCeilSigned(size, tile.lanes);
    else if (llvm::is_contained(tile.rows, loop))
      rows *= size;
    else
      (loop < rank ? outer : steps) *= static_cast<double>(size);
  }
  if (rows == 0 || vectors == 0)
    return 0;
  if (transform > 0)
    return transform * outer * static_cast<double>(rows * vectors);

  bool reduces = sizes.size() > rank, reducesLanes = tile.vector >= rank;
  auto getTileCycles = [&](int64_t height, int64_t width) {
    double step = getStepCycles(height, width);
    if (!reduces)
      return step;
    double finish =
        reducesLanes ? static_cast<double>(height)
                     : static_cast<double>(height * width) / Machine::kStores;
    return steps * std::max(step, Machine::kLatency) + 0.5 * finish +
           (reducesLanes ? 0 : 6);
  };
  auto getRowCycles = [&](int64_t height) {
    int64_t whole = vectors / tile.vectors;
    double cycles =
        static_cast<double>(whole) * getTileCycles(height, tile.vectors);
    if (int64_t rest = vectors % tile.vectors)
      cycles += getTileCycles(height, rest);
    return cycles + (reducesLanes ? 8 * static_cast<double>(height) : 0);
  };
  // The generator shares the rows evenly among the fewest tiles that hold them.
  int64_t tiles = llvm::divideCeilSigned(rows, tile.height);
  int64_t taller = rows % tiles;
  return outer *
         (static_cast<double>(taller) * getRowCycles(rows / tiles + 1) +
          static_cast<double>(tiles - taller) * getRowCycles(rows / tiles));
}
