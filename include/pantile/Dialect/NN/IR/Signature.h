//===- Signature.h - What a model takes and gives ---------------*- C++ -*-===//
//
// Lowering turns a model's tensors into flat buffers, so what its callers must
// know is read from the graph first.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_SIGNATURE_H
#define PANTILE_DIALECT_NN_IR_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Dialect/NN/IR/NN.h"
#include "pantile/Tensor/Tensor.h"

namespace pantile::nn {

struct Port {
  std::string name;
  ElementType element;
  Shape shape;
};

struct Signature {
  /// Reads a function of the nn dialect.
  static Signature get(mlir::func::FuncOp model);

  std::string name;
  llvm::SmallVector<Port> inputs, outputs;
  llvm::SmallVector<SymbolAttr> symbols;
  /// For each length of a state that grows: its symbol, and its size after a
  /// run.
  llvm::SmallVector<std::pair<SymbolAttr, Size>> lengths;
};

/// The symbols of a model: those that callers pass, in order, then the lengths
/// of its states.
llvm::SmallVector<SymbolAttr> getSymbols(mlir::func::FuncOp model);

/// Whether an operand of a model's `return` is a state that grows in place.
bool isGrowingState(mlir::OpOperand &result);

ElementType toElementType(mlir::Type element);
mlir::Type fromElementType(mlir::MLIRContext *context, ElementType element);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_SIGNATURE_H
