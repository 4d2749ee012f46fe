//===- Planning.h - What the planning passes share --------------*- C++ -*-===//
//
// Times are in cycles of one core.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_PLAN_PLANNING_H
#define PANTILE_LIB_TARGET_CPU_PLAN_PLANNING_H

#include "pantile/Dialect/Kernel/IR/Accesses.h"
#include "pantile/Target/CPU/Machine.h"

namespace pantile::cpu {

/// The machine that a pass option names. A bad name is reported at `op`.
mlir::FailureOr<Machine> getMachine(mlir::Operation *op, llvm::StringRef cpu);

/// The bytes of all parameters that a model reads in one run.
double getWeightBytes(mlir::func::FuncOp model);

inline nn::LoopNest getNest(mlir::Operation *op) {
  return llvm::cast<nn::LoopNestOpInterface>(op).getLoopNest();
}
inline bool reduces(mlir::Operation *op) { return getNest(op).hasReduction(); }

/// The terms that a dot instruction sums for `op`. 1 if it has none.
int64_t getDotDepth(mlir::Operation *op, const nn::LoopNest &nest);
/// The time of two activities that partly hide each other.
inline double overlap(double first, double second) {
  return std::max(first, second) + 0.25 * std::min(first, second);
}

/// The lanes for vectors along a loop of `size`: no more than it can fill.
int64_t getLanes(const Machine &machine, int64_t size);

/// The fields of a `RegistersAttr`, while they are being chosen.
struct RegisterTile {
  int64_t vector = -1, lanes = 1, vectors = 1, height = 1, block = 0;
  llvm::SmallVector<int64_t> rows, order, unroll;
  bool prefetch = false, sparse = false;

  static RegisterTile get(kernel::RegistersAttr attribute);
  kernel::RegistersAttr toAttribute(mlir::MLIRContext *context) const;
};

/// Estimates a loop nest whose operands are in cache.
class NestCost {
public:
  NestCost(mlir::Operation *op, const nn::LoopNest &nest, RegisterTile tile);

  /// The time of the part of the nest that has the given loop sizes.
  double getCycles(llvm::ArrayRef<int64_t> sizes) const;
  const RegisterTile &getTile() const { return tile; }

private:
  /// One step of the reduction, for a tile of `height` by `vectors`.
  double getStepCycles(int64_t height, int64_t vectors) const;

  struct Operand {
    bool changesWithRows, changesWithLanes;
    /// What one vector costs, in plain loads.
    double loads;
    /// What one lane takes in one step.
    int64_t bytes;
  };

  RegisterTile tile;
  unsigned rank;
  llvm::SmallVector<Operand, 2> operands;
  /// Arithmetic instructions in one iteration.
  double instructions;
  /// The iterations that one instruction does in each lane.
  int64_t depth;
  /// For a Winograd transform, the time for each vector of its result.
  double transform = 0;
};

/// The time of Winograd's transforms for one vector of one point.
double getTransformCycles(kernel::WinogradAttr form);

/// The packed weights that one block of vectors uses. 0 if there are none.
int64_t getPanelBytes(mlir::Operation *op, const nn::LoopNest &nest,
                      const RegisterTile &tile);
/// A panel shares L2 with the next one and with the other operand. A larger one
/// is cut along the reduction, into this many parts.
inline int64_t countPanelParts(int64_t bytes, const Machine &machine) {
  return bytes <= machine.l2 * 3 / 10
             ? 1
             : llvm::divideCeilSigned(bytes, machine.l2 / 10);
}

/// Whether `op` multiplies a large matrix by one vector that has many zeros.
bool shouldSkipZeros(mlir::Operation *op, const Machine &machine);

/// Chooses which reduction loops of `nest` to write out.
llvm::SmallVector<int64_t> chooseUnrolling(const nn::LoopNest &nest,
                                           const RegisterTile &tile);

/// Gives a register tile to an op that is no contraction, from its layouts.
RegisterTile chooseFollowerTile(nn::LoopNestOpInterface op,
                                const Machine &machine);

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_PLAN_PLANNING_H
