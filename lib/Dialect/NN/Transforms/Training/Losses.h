//===- Losses.h - How far a model's results are from the labels -*- C++ -*-===//
//
// Each loss also gives its own gradient, in the closed form that neither
// overflows nor cancels.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_LOSSES_H
#define PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_LOSSES_H

#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Support/Objective.h"

namespace pantile::nn {

struct Score {
  /// Vectors of f32 with an element for each sample.
  mlir::Value losses, accuracies;
  /// Where backpropagation starts, and the gradient of the mean loss there.
  mlir::Value start, gradient;
};

/// The type of the labels for a batch. Fails if the loss does not suit
/// `result`.
mlir::FailureOr<mlir::RankedTensorType> getLabelType(Loss loss,
                                                     mlir::Value result);

/// `labels` has the type that `getLabelType` gives.
Score buildLoss(GraphBuilder &graph, Loss loss, mlir::Value result,
                mlir::Value labels);

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_LOSSES_H
