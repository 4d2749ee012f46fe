//===- Constness.h - Which values depend only on weights --------*- C++ -*-===//
//
// Such a value is computed once, when the model is compiled, so a pass may
// spend any work on it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_CONSTNESS_H
#define PANTILE_DIALECT_NN_IR_CONSTNESS_H

#include "pantile/Dialect/NN/IR/NN.h"

namespace pantile::nn {

/// Remembers its answers, so a pass that erases an op must `forget` it.
class Constness {
public:
  /// Whether `value` depends on no input and on no dynamic size.
  bool isConstant(mlir::Value value);
  void forget(mlir::Operation *op) { known.erase(op); }

private:
  llvm::DenseMap<mlir::Operation *, bool> known;
};

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_CONSTNESS_H
