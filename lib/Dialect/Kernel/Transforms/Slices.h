//===- Slices.h - Computing only the slices that are read -------*- C++ -*-===//
//
// What tiling and producer fusion share.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_KERNEL_TRANSFORMS_SLICES_H
#define PANTILE_LIB_DIALECT_KERNEL_TRANSFORMS_SLICES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace pantile::kernel {

/// Replaces each slice of `producer`, a linalg op or a pad, by an op of the same
/// kind that computes just that slice. Returns the new ops.
llvm::SmallVector<mlir::Operation *> computeSlices(mlir::RewriterBase &rewriter,
                                                   mlir::Operation *producer);

/// Simplifies the index arithmetic and slices that tiling leaves, so that equal
/// slices are one op, and removes what is dead.
void simplifySlices(mlir::func::FuncOp function);

} // namespace pantile::kernel

#endif // PANTILE_LIB_DIALECT_KERNEL_TRANSFORMS_SLICES_H
