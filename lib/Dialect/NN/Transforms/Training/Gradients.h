//===- Gradients.h - The rules of differentiation ---------------*- C++ -*-===//
//
// Each rule takes the gradient of an op's result, and gives that of one
// operand.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_GRADIENTS_H
#define PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_GRADIENTS_H

#include "pantile/Dialect/NN/IR/GraphBuilder.h"

namespace pantile::nn {

/// Chooses the rule for `operand`. The gradient is null if it is zero wherever
/// it exists. Of composite ops, only softmax and normalisation have a rule.
mlir::FailureOr<mlir::Value> getOperandGradient(GraphBuilder &graph,
                                                mlir::OpOperand &operand,
                                                mlir::Value gradient);

/// Has the shape of the op's result, and is null if the gradient is zero
/// wherever it exists. On scalars it builds only what `nn.index` may hold.
mlir::FailureOr<mlir::Value> getMapGradient(GraphBuilder &graph, MapOp op,
                                            unsigned operand,
                                            mlir::Value gradient);

/// Whether `getNestGradient` knows what an iteration of `op` computes.
bool hasNestGradient(mlir::Operation *op);

/// Derives the gradient from the op's loops and access maps. It is null as
/// that of a map is.
mlir::FailureOr<mlir::Value> getNestGradient(GraphBuilder &graph,
                                             LoopNestOpInterface op,
                                             unsigned operand,
                                             mlir::Value gradient);

/// The inverse of a slice: zeros of `size` along `axis`, with the elements of
/// `input` at `start`, `start + step` and so on.
mlir::Value spread(GraphBuilder &graph, mlir::Value input, int64_t axis,
                   int64_t start, int64_t step, int64_t size);

/// The sizes of a tensor that has no dynamic one.
inline llvm::ArrayRef<int64_t> getSizes(mlir::Value value) {
  return llvm::cast<mlir::ShapedType>(value.getType()).getShape();
}

/// Pads with a number, or crops where an amount is negative.
inline mlir::Value padWith(GraphBuilder &graph, mlir::Value input,
                           llvm::ArrayRef<int64_t> before,
                           llvm::ArrayRef<int64_t> after, double value = 0) {
  if (!input)
    return {};
  return graph.pad(input, before, after,
                   getScalarAttr(mlir::getElementTypeOrSelf(input), value));
}

/// Takes off a border.
inline mlir::Value unpad(GraphBuilder &graph, mlir::Value input,
                         llvm::ArrayRef<int64_t> before,
                         llvm::ArrayRef<int64_t> after) {
  return padWith(graph, input, llvm::map_to_vector(before, std::negate()),
                 llvm::map_to_vector(after, std::negate()));
}

/// `value` where `condition` holds, and zero elsewhere.
inline mlir::Value keepWhere(GraphBuilder &graph, mlir::Value condition,
                             mlir::Value value) {
  return graph.map(Function::Select,
                   {condition, value, graph.scalarLike(value, 0)});
}

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_TRANSFORMS_TRAINING_GRADIENTS_H
