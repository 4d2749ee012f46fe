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

/// Finds the last op outside the task loops that only tasks take slices of, and
/// replaces each slice by an op that computes just that. Returns false if there
/// is none. Going backwards lets each producer see all its slices at once.
bool fuseLastProducer(mlir::RewriterBase &rewriter,
                      mlir::func::FuncOp function);

/// Simplifies the index arithmetic and slices that tiling leaves, so that equal
/// slices are one op, and removes what is dead.
void simplifySlices(mlir::func::FuncOp function);

} // namespace pantile::kernel

#endif // PANTILE_LIB_DIALECT_KERNEL_TRANSFORMS_SLICES_H
