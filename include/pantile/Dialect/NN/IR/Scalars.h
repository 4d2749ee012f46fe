//===- Scalars.h - Scalar arithmetic of the nn dialect ----------*- C++ -*-===//
//
// The meaning of each `nn::Function`, in the arith and math dialects.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_SCALARS_H
#define PANTILE_DIALECT_NN_IR_SCALARS_H

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "pantile/Dialect/NN/IR/NN.h"

namespace pantile::nn {

/// The type that arithmetic on `element` has: the same, without a sign.
mlir::Type getScalarType(mlir::Type element);
/// The type that `element` has in memory, where a boolean is a byte.
mlir::Type getStorageType(mlir::Type element);

/// Values have scalar types. The `element` types beside them tell the sign.
class ScalarBuilder {
public:
  ScalarBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : builder(builder), location(location) {}

  mlir::Value constant(mlir::TypedAttr value);
  /// `element` is that of the operands, apart from the condition of `Select`.
  mlir::Value apply(Function function, mlir::Type element,
                    mlir::ValueRange operands);
  /// One step of a reduction. Booleans sum by `or`.
  mlir::Value combine(Combiner combiner, mlir::Type element, mlir::Value total,
                      mlir::Value value);
  /// As `nn.cast` does. A float that an integer cannot hold gives any value.
  mlir::Value convert(mlir::Value value, mlir::Type from, mlir::Type to);

  /// Between a scalar and its form in memory, which differ only for booleans.
  mlir::Value toStorage(mlir::Value value);
  mlir::Value fromStorage(mlir::Value value, mlir::Type element);

private:
  template <typename Op, typename... Args>
  mlir::Value create(Args... args) {
    return Op::create(builder, location, args...);
  }
  mlir::Value applyToFloats(Function function, mlir::ValueRange operands);
  mlir::Value applyToIntegers(Function function, bool isUnsigned,
                              mlir::ValueRange operands);
  mlir::Value divideIntegers(Function function, bool isUnsigned,
                             mlir::Value lhs, mlir::Value rhs);
  mlir::Value numberLike(mlir::Value other, double number);

  mlir::OpBuilder &builder;
  mlir::Location location;
};

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_SCALARS_H
