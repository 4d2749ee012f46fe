//===- Model.h - A function that holds a graph ------------------*- C++ -*-===//
//
// An op's verifier sees only that op. Passes on a graph also rely on how the
// function around it is made, which both frontends see to.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_MODEL_H
#define PANTILE_DIALECT_NN_IR_MODEL_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace pantile::nn {

/// The first function of `module`, which must have one. Passes add theirs after
/// it.
inline mlir::func::FuncOp getModel(mlir::ModuleOp module) {
  return *module.getOps<mlir::func::FuncOp>().begin();
}

/// Checks that `model` is one block of graph ops on tensors within the limits,
/// and that its attributes have the forms that NN.h gives them. Its ops must
/// have been verified.
mlir::LogicalResult verifyModel(mlir::func::FuncOp model);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_MODEL_H
