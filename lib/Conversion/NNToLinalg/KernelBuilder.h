//===- KernelBuilder.h - One group of nn ops as a function ------*- C++ -*-===//
//
// Every op becomes a `linalg.generic` straight from its loop nest.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_NNTOLINALG_KERNELBUILDER_H
#define PANTILE_LIB_CONVERSION_NNTOLINALG_KERNELBUILDER_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile {

struct FormedKernel {
  /// Private, and not yet in a module.
  mlir::func::FuncOp function;
  /// What the caller passes.
  llvm::SmallVector<mlir::Value> buffers;
};

/// Builds the kernel of `ops`, whose last is the root. `getBuffer` gives the
/// caller's buffer for the root's result and for each value from outside.
FormedKernel
buildKernel(llvm::StringRef name, mlir::Location location,
            llvm::ArrayRef<mlir::Operation *> ops,
            llvm::function_ref<mlir::Value(mlir::Value)> getBuffer);

/// The same for an ordered op, as loops over its buffers.
FormedKernel
buildOrderedKernel(llvm::StringRef name, mlir::Operation *op,
                   llvm::function_ref<mlir::Value(mlir::Value)> getBuffer);

} // namespace pantile

#endif // PANTILE_LIB_CONVERSION_NNTOLINALG_KERNELBUILDER_H
