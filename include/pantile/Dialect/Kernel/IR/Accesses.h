//===- Accesses.h - How loop nests walk their operands ----------*- C++ -*-===//
//
// Questions about access maps that layout, planning and lowering must all
// answer alike.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_ACCESSES_H
#define PANTILE_DIALECT_KERNEL_IR_ACCESSES_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

/// One term of an index: `factor * (loop floordiv divisor)`.
struct Term {
  unsigned loop;
  int64_t factor = 1, divisor = 1;
};

/// An index as a sum of terms with positive factors.
struct LinearIndex {
  llvm::SmallVector<Term, 2> terms;
  int64_t constant = 0;
};

/// Fails for an index of any other form.
std::optional<LinearIndex> getLinearIndex(mlir::AffineExpr index);

/// Whether a tile of the nest reads a box of the operand, which linalg can then
/// slice. Other operands are read element by element, and are never fused.
bool isSliceable(const nn::LoopNest &nest, mlir::OpOperand &operand);

/// Whether the operand is one number, which goes into the op's body.
bool isInlinedConstant(const nn::LoopNest &nest, mlir::OpOperand &operand);

/// How far in memory one step of `loop` moves in the operand, which has its
/// layout. Empty if that varies or is not known.
std::optional<int64_t> getStride(const nn::LoopNest &nest,
                                 mlir::OpOperand &operand, unsigned loop);

/// The loop that moves along the innermost dimension of the operand, which has
/// its layout. A parallel loop is preferred. -1 if no loop moves it.
int64_t getInnermostLoop(const nn::LoopNest &nest, mlir::OpOperand &operand);

/// The innermost dimension of `value` that is longer than 1, or -1.
int64_t getInnermostDim(mlir::Value value);

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_ACCESSES_H
