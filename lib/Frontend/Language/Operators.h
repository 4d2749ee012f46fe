//===- Operators.h - What operators do to values ----------------*- C++ -*-===//
//
// Numbers, sizes and lists are worked out at compile time. As soon as a tensor
// takes part, the others become tensors and an op is emitted.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_OPERATORS_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_OPERATORS_H

#include "Emitter.h"

namespace pantile::language {

/// Applies a scalar function, elementwise if an operand is a tensor.
Object applyFunction(Emitter &emitter, nn::Function function,
                     ArrayRef<Object> operands);
Object applyUnary(Emitter &emitter, TokenKind op, Position position,
                  const Object &operand);
Object applyBinary(Emitter &emitter, TokenKind op, Position position,
                   const Object &lhs, const Object &rhs);

/// The element type that PyTorch would compute `operands` in. They are numeric.
mlir::Type getCommonElement(Emitter &emitter, ArrayRef<Object> operands);
/// A numeric `object` as a tensor of `element`. Null after an error.
mlir::Value toTensor(Emitter &emitter, const Object &object,
                     mlir::Type element);
/// A number or a boolean as an `element`. Null after an error.
mlir::TypedAttr toAttribute(Emitter &emitter, const Object &object,
                            mlir::Type element);

/// What stands between two commas of a subscript. An index is in `start`, and a
/// part that a slice leaves out is none.
struct Subscript {
  SubscriptKind kind;
  Object start, stop, step;
};

/// `base[subscripts]`, for a tensor or a list.
Object applySubscripts(Emitter &emitter, Position position, const Object &base,
                       ArrayRef<Subscript> subscripts);

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_OPERATORS_H
