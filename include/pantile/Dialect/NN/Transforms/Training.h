//===- Training.h - Gradients and the training step -------------*- C++ -*-===//
//
// Training is a rewrite of the graph. What it adds are ordinary ops, which the
// rest of the compiler plans like any others.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_TRAINING_H
#define PANTILE_DIALECT_NN_TRANSFORMS_TRAINING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Support/Objective.h"

namespace pantile::nn {

/// Given the `gradient` of something with respect to `result`, builds its
/// gradient with respect to each of `sources`. That is null for a source that
/// none reaches. Each new op has the path of the op that it comes from, with
/// `.gradient` appended.
mlir::FailureOr<llvm::SmallVector<mlir::Value>>
backpropagate(mlir::OpBuilder &builder, mlir::Value result,
              mlir::Value gradient, llvm::ArrayRef<mlir::Value> sources);

/// A tensor that the caller of a step keeps from one run to the next.
struct Slot {
  /// A checkpoint key, or the name of something that the optimiser remembers.
  std::string key;
  /// Dimension `i` of the argument is dimension `order[i]` of the tensor.
  llvm::SmallVector<int64_t> order;
  int64_t bytes = 0;
  /// Whether the step gives its next value.
  bool isUpdated = false;

  friend bool operator==(const Slot &, const Slot &) = default;
};

/// What the caller of a step needs beside its signature.
struct Step {
  llvm::SmallVector<Slot> slots;
  /// What labels must be below, or 0 if they are no classes.
  int64_t classes = 0;
};

/// Rewrites `model`, whose sizes are fixed, to run on one batch.
///
/// It then takes its inputs, the labels, the learning rate, a seed for its
/// noise, and each slot. It gives each sample's loss, each sample's accuracy,
/// and with `learns` the next value of each slot that is updated. If a loss is
/// not finite, a check ends the run before any slot is written.
mlir::FailureOr<Step> buildStep(mlir::func::FuncOp model,
                                const Objective &objective, bool learns);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_TRANSFORMS_TRAINING_H
