//===- Scalars.cpp - Scalar arithmetic of the nn dialect ------------------===//
//
// Nothing built here can trap, whatever its operands: vector code also
// computes on lanes that are never stored.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace pantile::nn;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

Type pantile::nn::getScalarType(Type element) {
  if (element.isFloat())
    return element;
  return IntegerType::get(element.getContext(),
                          element.getIntOrFloatBitWidth());
}

Type pantile::nn::getStorageType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : getScalarType(element);
}

static bool isUnsigned(Type element) {
  return element.isUnsignedInteger() || element.isInteger(1);
}

Value ScalarBuilder::constant(TypedAttr value) {
  if (auto integer = dyn_cast<IntegerAttr>(value))
    value =
        IntegerAttr::get(getScalarType(value.getType()), integer.getValue());
  return create<arith::ConstantOp>(value);
}

Value ScalarBuilder::numberLike(Value other, double number) {
  return constant(getScalarAttr(other.getType(), number));
}

Value ScalarBuilder::apply(Function function, Type element,
                           ValueRange operands) {
  if (function == Function::Select)
    return create<arith::SelectOp>(operands[0], operands[1], operands[2]);
  if (!element.isFloat())
    return applyToIntegers(function, isUnsigned(element), operands);
  if (element.getIntOrFloatBitWidth() >= 32)
    return applyToFloats(function, operands);
  // Narrow floats are computed in f32 and rounded once.
  Type wide = builder.getF32Type();
  auto widened = llvm::map_to_vector(
      operands, [&](Value value) { return convert(value, element, wide); });
  Value result = applyToFloats(function, widened);
  return result.getType() == wide ? convert(result, wide, element) : result;
}

Value ScalarBuilder::applyToFloats(Function function, ValueRange operands) {
  Value x = operands.front(), y = operands.back();
  auto compare = [&](CmpFPredicate predicate) {
    return create<arith::CmpFOp>(predicate, x, y);
  };
  // Lets a product and a sum become one fused multiply-add.
  auto contract = arith::FastMathFlags::contract;
  // Either zero may win, which saves instructions. NaN still passes through.
  auto anyZero = arith::FastMathFlags::nsz;
  switch (function) {
    // clang-format off
  case Function::Neg:   return create<arith::NegFOp>(x);
  case Function::Abs:   return create<math::AbsFOp>(x);
  case Function::Floor: return create<math::FloorOp>(x);
  case Function::Ceil:  return create<math::CeilOp>(x);
  case Function::Round: return create<math::RoundEvenOp>(x);
  case Function::Sqrt:  return create<math::SqrtOp>(x);
  case Function::Exp:   return create<math::ExpOp>(x);
  case Function::Log:   return create<math::LogOp>(x);
  case Function::Log1p: return create<math::Log1pOp>(x);
  case Function::Tanh:  return create<math::TanhOp>(x);
  case Function::Erf:   return create<math::ErfOp>(x);
  case Function::Sin:   return create<math::SinOp>(x);
  case Function::Cos:   return create<math::CosOp>(x);
  case Function::Atan:  return create<math::AtanOp>(x);
  case Function::Add:   return create<arith::AddFOp>(x, y, contract);
  case Function::Sub:   return create<arith::SubFOp>(x, y, contract);
  case Function::Mul:   return create<arith::MulFOp>(x, y, contract);
  case Function::Div:   return create<arith::DivFOp>(x, y);
  case Function::Rem:   return create<arith::RemFOp>(x, y);
  case Function::Pow:   return create<math::PowFOp>(x, y);
  case Function::Max:   return create<arith::MaximumFOp>(x, y, anyZero);
  case Function::Min:   return create<arith::MinimumFOp>(x, y, anyZero);
  case Function::Eq:    return compare(CmpFPredicate::OEQ);
  case Function::Ne:    return compare(CmpFPredicate::UNE);
  case Function::Lt:    return compare(CmpFPredicate::OLT);
  case Function::Le:    return compare(CmpFPredicate::OLE);
  case Function::Gt:    return compare(CmpFPredicate::OGT);
  case Function::Ge:    return compare(CmpFPredicate::OGE);
  // clang-format on
  case Function::Sigmoid: {
    Value one = numberLike(x, 1);
    Value decay = create<math::ExpOp>(create<arith::NegFOp>(x));
    return create<arith::DivFOp>(one, create<arith::AddFOp>(one, decay));
  }
  default:
    llvm_unreachable("the verifier admits no other function of floats");
  }
}

Value ScalarBuilder::divideIntegers(Function function, bool isUnsigned,
                                    Value lhs, Value rhs) {
  auto equals = [&](double number) {
    return create<arith::CmpIOp>(CmpIPredicate::eq, rhs,
                                 numberLike(rhs, number));
  };
  Value zero = numberLike(rhs, 0), byZero = equals(0);
  // The least integer divided by -1 traps as well.
  Value byMinusOne = isUnsigned ? byZero : equals(-1);
  Value divisor = create<arith::SelectOp>(
      create<arith::OrIOp>(byZero, byMinusOne), numberLike(rhs, 1), rhs);
  if (function == Function::Rem)
    return isUnsigned ? create<arith::RemUIOp>(lhs, divisor)
                      : create<arith::RemSIOp>(lhs, divisor);
  Value quotient = isUnsigned ? create<arith::DivUIOp>(lhs, divisor)
                              : create<arith::DivSIOp>(lhs, divisor);
  quotient = create<arith::SelectOp>(
      byMinusOne, create<arith::SubIOp>(zero, lhs), quotient);
  return create<arith::SelectOp>(byZero, zero, quotient);
}

Value ScalarBuilder::applyToIntegers(Function function, bool isUnsigned,
                                     ValueRange operands) {
  Value x = operands.front(), y = operands.back();
  auto compare = [&](CmpIPredicate ifSigned, CmpIPredicate ifUnsigned) {
    return create<arith::CmpIOp>(isUnsigned ? ifUnsigned : ifSigned, x, y);
  };
  auto shift = [&](Value shifted) {
    Value width = numberLike(x, x.getType().getIntOrFloatBitWidth());
    return create<arith::SelectOp>(
        create<arith::CmpIOp>(CmpIPredicate::ult, y, width), shifted,
        numberLike(x, 0));
  };
  switch (function) {
    // clang-format off
  case Function::Neg: return create<arith::SubIOp>(numberLike(x, 0), x);
  case Function::Abs: return isUnsigned ? x : create<math::AbsIOp>(x);
  case Function::Not: return create<arith::XOrIOp>(x, numberLike(x, -1));
  case Function::Add: return create<arith::AddIOp>(x, y);
  case Function::Sub: return create<arith::SubIOp>(x, y);
  case Function::Mul: return create<arith::MulIOp>(x, y);
  case Function::And: return create<arith::AndIOp>(x, y);
  case Function::Or:  return create<arith::OrIOp>(x, y);
  case Function::Xor: return create<arith::XOrIOp>(x, y);
  case Function::Eq:  return compare(CmpIPredicate::eq, CmpIPredicate::eq);
  case Function::Ne:  return compare(CmpIPredicate::ne, CmpIPredicate::ne);
  case Function::Lt:  return compare(CmpIPredicate::slt, CmpIPredicate::ult);
  case Function::Le:  return compare(CmpIPredicate::sle, CmpIPredicate::ule);
  case Function::Gt:  return compare(CmpIPredicate::sgt, CmpIPredicate::ugt);
  case Function::Ge:  return compare(CmpIPredicate::sge, CmpIPredicate::uge);
  // clang-format on
  case Function::Div:
  case Function::Rem:
    return divideIntegers(function, isUnsigned, x, y);
  case Function::Max:
    return isUnsigned ? create<arith::MaxUIOp>(x, y)
                      : create<arith::MaxSIOp>(x, y);
  case Function::Min:
    return isUnsigned ? create<arith::MinUIOp>(x, y)
                      : create<arith::MinSIOp>(x, y);
  case Function::ShiftLeft:
    return shift(create<arith::ShLIOp>(x, y));
  case Function::ShiftRight:
    return shift(isUnsigned ? create<arith::ShRUIOp>(x, y)
                            : create<arith::ShRSIOp>(x, y));
  default:
    llvm_unreachable("the verifier admits no other function of integers");
  }
}

Value ScalarBuilder::combine(Combiner combiner, Type element, Value total,
                             Value value) {
  return apply(getFunction(combiner, element), element, {total, value});
}

Value ScalarBuilder::convert(Value value, Type from, Type to) {
  Type result = getScalarType(to);
  if (value.getType() == result)
    return value;
  if (to.isInteger(1))
    return apply(Function::Ne, from, {value, numberLike(value, 0)});
  unsigned fromWidth = from.getIntOrFloatBitWidth();
  unsigned toWidth = to.getIntOrFloatBitWidth();
  // Back ends convert bf16 only to and from f32, and f16 not from f64.
  if ((from.isBF16() && !to.isF32()) || (to.isBF16() && !from.isF32()) ||
      (from.isF64() && to.isF16()))
    return convert(convert(value, from, builder.getF32Type()),
                   builder.getF32Type(), to);
  if (from.isFloat() && to.isFloat()) {
    return fromWidth < toWidth ? create<arith::ExtFOp>(result, value)
                               : create<arith::TruncFOp>(result, value);
  }
  if (from.isFloat()) {
    // Narrow integers wrap as C's do; LLVM would make the overflow poison.
    if (toWidth < 32)
      return create<arith::TruncIOp>(
          result, convert(value, from, builder.getI32Type()));
    return isUnsigned(to) ? create<arith::FPToUIOp>(result, value)
                          : create<arith::FPToSIOp>(result, value);
  }
  if (to.isFloat())
    return isUnsigned(from) ? create<arith::UIToFPOp>(result, value)
                            : create<arith::SIToFPOp>(result, value);
  if (toWidth < fromWidth)
    return create<arith::TruncIOp>(result, value);
  return isUnsigned(from) ? create<arith::ExtUIOp>(result, value)
                          : create<arith::ExtSIOp>(result, value);
}

Value ScalarBuilder::toStorage(Value value) {
  return convert(value, value.getType(), getStorageType(value.getType()));
}

Value ScalarBuilder::fromStorage(Value value, Type element) {
  return convert(value, getStorageType(element), element);
}
