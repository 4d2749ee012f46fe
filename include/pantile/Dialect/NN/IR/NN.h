//===- NN.h - The nn dialect ------------------------------------*- C++ -*-===//
//
// The graph that both frontends produce and both back ends start from.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_NN_H
#define PANTILE_DIALECT_NN_IR_NN_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "pantile/Dialect/NN/IR/NNDialect.h.inc"
#include "pantile/Dialect/NN/IR/NNInterfaces.h"

#define GET_OP_CLASSES
#include "pantile/Dialect/NN/IR/NNOps.h.inc"

namespace pantile::nn {

/// On each argument and result of a model: its name, a string.
inline constexpr llvm::StringLiteral kNameAttr = "nn.name";
/// On a model: its `SymbolAttr`s, in the order that callers pass them.
inline constexpr llvm::StringLiteral kSymbolsAttr = "nn.symbols";
/// On an argument and on a result of a model: the number of the state that they
/// are the old and the new value of. They follow the inputs and the outputs.
inline constexpr llvm::StringLiteral kStateAttr = "nn.state";
/// On a model: a pair for each length of a state that grows. The first is the
/// symbol for what it holds before a run, and the second its size after.
inline constexpr llvm::StringLiteral kLengthsAttr = "nn.lengths";
/// On a module: globs for checkpoint keys that need no parameter.
inline constexpr llvm::StringLiteral kIgnoreAttr = "nn.ignore";

/// A location that also gives an op its path in the model.
mlir::Location withPath(llvm::StringRef path, mlir::Location source);
/// The path of an op or argument at `location`. Empty if it has none.
llvm::StringRef getPath(mlir::Location location);
inline llvm::StringRef getPath(mlir::Operation *op) {
  return getPath(op->getLoc());
}

/// Erases the ops of `block` that have no effect and no user.
void eraseDeadOps(mlir::Block &block);

unsigned getArity(Function function);
/// The function that is one step of a reduction of `element`s.
Function getFunction(Combiner combiner, mlir::Type element);

/// The attribute of type `element` that is nearest to `value`.
mlir::TypedAttr getScalarAttr(mlir::Type element, double value);
/// The element that leaves a reduction by `combiner` unchanged.
mlir::TypedAttr getIdentity(Combiner combiner, mlir::Type element);
/// The one element of `value`, if it is a constant, however it was broadcast
/// or reshaped. Otherwise null.
mlir::TypedAttr getSplat(mlir::Value value);
/// Whether every element of `value` is the constant `number`.
bool isSplat(mlir::Value value, double number);

/// The shape that two shapes broadcast to, as in NumPy.
std::optional<Shape> broadcastShapes(llvm::ArrayRef<Size> lhs,
                                     llvm::ArrayRef<Size> rhs);

/// Whether each of `keyHeads` serves a group of several query heads.
bool sharesHeads(Size queryHeads, Size keyHeads);

/// Checks a shape against the limits on rank and bytes, and that no size can
/// be negative.
mlir::FailureOr<mlir::RankedTensorType>
getCheckedType(mlir::Location location, llvm::ArrayRef<Size> shape,
               mlir::Type element);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_NN_H
