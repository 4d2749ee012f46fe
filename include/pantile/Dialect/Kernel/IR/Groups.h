//===- Groups.h - The ops that form each kernel -----------------*- C++ -*-===//
//
// Questions about a planned graph that planning, lowering and analysis must all
// answer alike.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_GROUPS_H
#define PANTILE_DIALECT_KERNEL_IR_GROUPS_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "llvm/ADT/MapVector.h"

namespace pantile::kernel {

/// The ops of each kernel of `model`, by its root, in the order that they run.
llvm::MapVector<mlir::Operation *, llvm::SmallVector<mlir::Operation *>>
getKernels(mlir::func::FuncOp model);

/// The op that a kernel goes by: the one with the most iterations.
mlir::Operation *findMainOp(llvm::ArrayRef<mlir::Operation *> ops);

/// Whether the result of `op`, which is not the root of its kernel, stays in
/// registers until its only user takes it.
bool staysInRegisters(mlir::Operation *op);

/// What `value` becomes once every concatenation has grown it in place.
mlir::Value getGrown(mlir::Value value);

/// Whether `value` is an argument that `@prepare` computes from the weights.
bool isPrepared(mlir::Value value);

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_GROUPS_H
