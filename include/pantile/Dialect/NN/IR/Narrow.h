//===- Narrow.h - Products of narrow operands -------------------*- C++ -*-===//
//
// A model at reduced precision is made of the same ops as any other. These
// attributes say what little more they need.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_NARROW_H
#define PANTILE_DIALECT_NN_IR_NARROW_H

#include "pantile/Dialect/NN/IR/GraphBuilder.h"

namespace pantile::nn {

/// On a product or attention: the name of the precision that a schedule asks
/// for.
inline constexpr llvm::StringLiteral kPrecisionAttr = "nn.precision";
/// On an op or an argument: the least and the largest value to represent, as an
/// array of f32.
inline constexpr llvm::StringLiteral kRangeAttr = "nn.range";
/// On a sum of products of two operands: the element type of the result. The
/// operands may have any others, and are converted to it before they are
/// multiplied.
inline constexpr llvm::StringLiteral kSumTypeAttr = "nn.sum_type";
/// On `nn.conv`, or an `nn.index` with padding: the element around the first
/// operand, in place of zero.
inline constexpr llvm::StringLiteral kPadValueAttr = "nn.pad_value";
/// On `nn.index`: the border around each dimension of the first operand, as the
/// amounts before and then those after.
inline constexpr llvm::StringLiteral kPaddingAttr = "nn.padding";
/// On `nn.attention`: the operands of its products may be rounded to bf16.
inline constexpr llvm::StringLiteral kMayRoundAttr = "nn.may_round";
/// On `nn.param`: a narrower type that holds each of its weights exactly.
inline constexpr llvm::StringLiteral kExactTypeAttr = "nn.exact_type";
/// On `nn.map mul`: the product is rounded, and never joins an addition. So
/// every target gives the same bits.
inline constexpr llvm::StringLiteral kExactAttr = "nn.exact";

/// Builds `product`, an `nn.conv` or an `nn.matmul`, again on operands of other
/// element types. Their shapes must suit it.
mlir::Operation *cloneProduct(mlir::OpBuilder &builder,
                              mlir::Operation *product, mlir::Value lhs,
                              mlir::Value rhs, mlir::Type sumType);

/// Builds an `nn.index` that sums. Its first operand is `padded`, which it
/// reads through `access`, border included.
mlir::Value
buildPaddedIndex(GraphBuilder &graph, mlir::Value padded, const Access &access,
                 llvm::ArrayRef<mlir::Value> others,
                 llvm::ArrayRef<mlir::AffineMap> otherMaps,
                 llvm::ArrayRef<Loop> result, llvm::ArrayRef<Loop> reductions,
                 llvm::function_ref<mlir::Value(mlir::ValueRange)> body);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_NARROW_H
