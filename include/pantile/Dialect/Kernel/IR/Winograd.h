//===- Winograd.h - The matrices of Winograd's algorithm --------*- C++ -*-===//
//
// Along one axis, `tile` outputs of a filter `g` over inputs `d` are
// `output * ((filter * g) .* (input * d))`.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_WINOGRAD_H
#define PANTILE_DIALECT_KERNEL_IR_WINOGRAD_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

using Matrix = llvm::SmallVector<llvm::SmallVector<double, 8>, 8>;

struct WinogradMatrices {
  Matrix input;  ///< points x points
  Matrix filter; ///< points x taps
  Matrix output; ///< tile x points
};

WinogradMatrices getWinogradMatrices(WinogradAttr form, unsigned axis);

/// `matrix` as a constant of f32.
mlir::DenseElementsAttr getMatrixAttr(mlir::MLIRContext *context,
                                      const Matrix &matrix);

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_WINOGRAD_H
