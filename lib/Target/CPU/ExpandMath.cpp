//===- ExpandMath.cpp - Replace math functions by polynomials -------------===//
//
// Upstream's approximations serve where they are accurate and fast enough. The
// exponential is the inner loop of softmax and of most activations, so it has a
// shorter one here. Upstream has none for f64, which gets plain series.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "pantile/Dialect/NN/IR/NN.h"
#include "pantile/Target/CPU/Passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include <numbers>

namespace pantile::cpu {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using arith::CmpFPredicate;

namespace {
/// Builds formulas on scalars or vectors of floats.
class Formulas {
public:
  explicit Formulas(Operation *op) : builder(op->getLoc(), op) {}

  Value exp(Value x);
  Value log(Value x);
  Value pow(Value base, Value exponent);
  /// These are for f64 alone.
  Value log1p(Value x);
  Value tanh(Value x);
  /// These are for f32 alone. Their products are exact in f64, so no digits
  /// cancel however large `x` is. The first gives `x` less whole turns.
  Value reduceAngle(Value x);
  Value remainder(Value x, Value y);

private:
  Value number(Value like, double value);
  Value widen(Value x) {
    return make<arith::ExtFOp>(withElement(x, builder.getF64Type()), x);
  }
  template <typename Op, typename... Args>
  Value make(Args... args) {
    return Op::create(builder, args...);
  }
  static Type withElement(Value like, Type element) {
    auto vector = dyn_cast<VectorType>(like.getType());
    return vector ? vector.clone(element) : element;
  }
  Value constant(Type type, TypedAttr scalar) {
    auto vector = dyn_cast<VectorType>(type);
    return make<arith::ConstantOp>(
        vector ? TypedAttr(DenseElementsAttr::get(vector, Attribute(scalar)))
               : scalar);
  }
  Value multiplyAdd(Value a, Value b, Value c) {
    auto contract = arith::FastMathFlags::contract;
    return make<arith::AddFOp>(make<arith::MulFOp>(a, b, contract), c,
                               contract);
  }

  /// `coefficients` start with that of the highest power.
  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = number(x, coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = multiplyAdd(sum, x, number(x, coefficient));
    return sum;
  }
  /// NaN passes through.
  Value clamp(Value x, double least, double most) {
    auto anyZero = arith::FastMathFlags::nsz;
    return make<arith::MinimumFOp>(
        make<arith::MaximumFOp>(x, number(x, least), anyZero), number(x, most),
        anyZero);
  }

  Value integer(Value like, int64_t value) {
    return constant(withElement(like, builder.getI64Type()),
                    builder.getI64IntegerAttr(value));
  }
  Value compare(CmpFPredicate predicate, Value x, double bound) {
    return make<arith::CmpFOp>(predicate, x, number(x, bound));
  }
  /// `exp(x) - 1` in f64, for `x` up to `ln(2) / 2` in size.
  Value growth(Value x);
  Value expOfDouble(Value x);

  ImplicitLocOpBuilder builder;
};
} // namespace

Value Formulas::number(Value like, double value) {
  return constant(like.getType(),
                  builder.getFloatAttr(getElementTypeOrSelf(like), value));
}

Value Formulas::growth(Value x) {
  Value sum = number(x, 1);
  for (int power = 13; power > 1; --power)
    sum = multiplyAdd(make<arith::MulFOp>(x, number(x, 1.0 / power)), sum,
                      number(x, 1));
  return make<arith::MulFOp>(x, sum);
}

Value Formulas::expOfDouble(Value x) {
  x = clamp(x, -746, 710);
  Value n = make<math::RoundEvenOp>(
      make<arith::MulFOp>(x, number(x, std::numbers::log2e)));
  // ln 2 to 32 bits, and what remains of it.
  Value r = multiplyAdd(n, number(x, -0x1.62e42feep-1), x);
  r = multiplyAdd(n, number(x, -0x1.a39ef35793c76p-33), r);
  Value result = make<arith::AddFOp>(growth(r), number(x, 1));
  // In two steps, 2^n reaches both infinity and the subnormal numbers.
  Value half = make<math::FloorOp>(make<arith::MulFOp>(n, number(x, 0.5)));
  for (Value part : {half, make<arith::SubFOp>(n, half)}) {
    Value biased = make<arith::BitcastOp>(
        withElement(x, builder.getI64Type()),
        make<arith::AddFOp>(part, number(x, 0x1p52 + 1023)));
    result = make<arith::MulFOp>(
        result, make<arith::BitcastOp>(
                    x.getType(), make<arith::ShLIOp>(biased, integer(x, 52))));
  }
  return result;
}

/// With x = 2^n * m and m near 1, log(m) is 2 * atanh((m - 1) / (m + 1)).
Value Formulas::log(Value x) {
  if (getElementTypeOrSelf(x).isF32())
    return make<math::LogOp>(x);
  Value isTiny = compare(CmpFPredicate::OLT, x, 0x1p-1000);
  Value bits = make<arith::BitcastOp>(
      withElement(x, builder.getI64Type()),
      make<arith::SelectOp>(isTiny, make<arith::MulFOp>(x, number(x, 0x1p100)),
                            x));
  Value least = integer(x, std::bit_cast<int64_t>(std::numbers::sqrt2 / 2));
  Value power =
      make<arith::ShRSIOp>(make<arith::SubIOp>(bits, least), integer(x, 52));
  Value m = make<arith::BitcastOp>(
      x.getType(),
      make<arith::SubIOp>(bits, make<arith::ShLIOp>(power, integer(x, 52))));
  Value n = make<arith::SubFOp>(
      make<arith::SIToFPOp>(x.getType(), power),
      make<arith::SelectOp>(isTiny, number(x, 100), number(x, 0)));
  Value s = make<arith::DivFOp>(make<arith::SubFOp>(m, number(x, 1)),
                                make<arith::AddFOp>(m, number(x, 1)));
  Value square = make<arith::MulFOp>(s, s), sum = number(x, 0);
  for (int odd = 21; odd > 0; odd -= 2)
    sum = multiplyAdd(sum, square, number(x, 2.0 / odd));
  Value result =
      multiplyAdd(n, number(x, std::numbers::ln2), make<arith::MulFOp>(s, sum));
  result = make<arith::SelectOp>(compare(CmpFPredicate::OLT, x, HUGE_VAL),
                                 result, x);
  result = make<arith::SelectOp>(compare(CmpFPredicate::OEQ, x, 0),
                                 number(x, -HUGE_VAL), result);
  return make<arith::SelectOp>(compare(CmpFPredicate::OLT, x, 0),
                               number(x, NAN), result);
}

/// The quotient makes up for what `1 + x` has rounded away.
Value Formulas::log1p(Value x) {
  Value sum = make<arith::AddFOp>(x, number(x, 1));
  Value result = make<arith::MulFOp>(
      log(sum), make<arith::DivFOp>(x, make<arith::SubFOp>(sum, number(x, 1))));
  Value isItself = make<arith::OrIOp>(compare(CmpFPredicate::OEQ, sum, 1),
                                      compare(CmpFPredicate::OEQ, x, HUGE_VAL));
  return make<arith::SelectOp>(isItself, x, result);
}

Value Formulas::tanh(Value x) {
  Value power = make<arith::MulFOp>(make<math::AbsFOp>(x), number(x, -2));
  Value decay = make<arith::SelectOp>(
      compare(CmpFPredicate::OGT, power, -std::numbers::ln2 / 2), growth(power),
      make<arith::SubFOp>(exp(power), number(x, 1)));
  return make<math::CopySignOp>(
      make<arith::DivFOp>(decay, make<arith::AddFOp>(decay, number(x, 2))), x);
}

/// exp(x) is 2^n * exp(r) with r in [0, ln 2). The clamps let n reach the
/// exponents of zero and of infinity, and they pass NaN on. Results below the
/// normal range become zero.
Value Formulas::exp(Value x) {
  if (getElementTypeOrSelf(x).isF64())
    return expOfDouble(x);
  // A minimax fit with a relative error below 1e-7.
  static constexpr double kCoefficients[] = {
      0.0116697577, 0.0390620742, 0.167555187, 0.499870783, 1.00000596, 1};
  x = clamp(x, -87.9, 89);
  Value n = make<math::FloorOp>(
      make<arith::MulFOp>(x, number(x, std::numbers::log2e)));
  // The first part of ln 2 is short enough for its product to be exact.
  constexpr double kLn2High = 355.0 / 512;
  Value r = multiplyAdd(n, number(x, -kLn2High), x);
  r = multiplyAdd(n, number(x, kLn2High - std::numbers::ln2), r);
  // Adding 2^23 leaves the biased exponent in the lowest bits.
  Type bits = withElement(x, builder.getI32Type());
  Value biased = make<arith::BitcastOp>(
      bits, make<arith::AddFOp>(n, number(x, 0x1p23 + 127)));
  Value power = make<arith::ShLIOp>(
      biased, constant(bits, builder.getI32IntegerAttr(23)));
  return make<arith::MulFOp>(polynomial(r, kCoefficients),
                             make<arith::BitcastOp>(x.getType(), power));
}

Value Formulas::pow(Value base, Value exponent) {
  auto compare = [&](CmpFPredicate predicate, Value lhs, Value rhs) {
    return make<arith::CmpFOp>(predicate, lhs, rhs);
  };
  auto hasFraction = [&](Value x) {
    return compare(CmpFPredicate::UNE, x, make<math::FloorOp>(x));
  };
  Value zero = number(base, 0), one = number(base, 1);
  Value size = make<math::AbsFOp>(base);
  Value magnitude = make<arith::SelectOp>(
      make<arith::AndIOp>(compare(CmpFPredicate::OEQ, size, one),
                          compare(CmpFPredicate::ORD, exponent, exponent)),
      one, exp(make<arith::MulFOp>(exponent, log(size))));
  Value isOdd = hasFraction(make<arith::MulFOp>(exponent, number(base, 0.5)));
  Value ifNegative = make<arith::SelectOp>(
      hasFraction(exponent),
      make<arith::SelectOp>(
          compare(CmpFPredicate::OEQ, size, number(base, HUGE_VAL)), magnitude,
          number(base, std::numeric_limits<double>::quiet_NaN())),
      make<arith::SelectOp>(isOdd, make<arith::NegFOp>(magnitude), magnitude));
  Value result = make<arith::SelectOp>(compare(CmpFPredicate::OLT, base, zero),
                                       ifNegative, magnitude);
  Value isOne = make<arith::OrIOp>(compare(CmpFPredicate::OEQ, exponent, zero),
                                   compare(CmpFPredicate::OEQ, base, one));
  return make<arith::SelectOp>(isOne, one, result);
}

/// Payne and Hanek's method, with every part of 1 / (2 pi) and so no branch.
Value Formulas::reduceAngle(Value x) {
  // Each part has 29 bits, and `x` has 24. The rest gives under 1024 turns.
  static constexpr double kTurnsPerRadian[] = {0x1.45f306dp-3, 0x1.9391054p-32,
                                               0x1.4fe13abp-61,
                                               0x1.d1f534dp-90},
                          kRest = 0x1.b81b6c52b3279p-119;
  auto getFraction = [&](Value turns) {
    return make<arith::SubFOp>(turns, make<math::RoundEvenOp>(turns));
  };
  Value wide = widen(x), turns = make<arith::MulFOp>(wide, number(wide, kRest));
  for (double part : kTurnsPerRadian)
    turns = make<arith::AddFOp>(
        turns, getFraction(make<arith::MulFOp>(wide, number(wide, part))));
  return make<arith::TruncFOp>(
      x.getType(), make<arith::MulFOp>(getFraction(turns),
                                       number(wide, 2 * std::numbers::pi)));
}

/// Long division, with 28 bits to a digit. Ten digits hold any quotient of two
/// f32. A digit may be negative, so it need only be nearly right.
Value Formulas::remainder(Value x, Value y) {
  constexpr int kDigits = 10, kDigitBits = 28;
  Value size = widen(make<math::AbsFOp>(x)),
        period = widen(make<math::AbsFOp>(y));
  Value inverse = make<arith::DivFOp>(number(size, 1), period), rest = size;
  for (int place = kDigits - 1; place >= 0; --place) {
    double weight = std::ldexp(1, place * kDigitBits);
    Value digit = make<math::RoundEvenOp>(make<arith::MulFOp>(
        rest, make<arith::MulFOp>(inverse, number(size, 1 / weight))));
    rest = multiplyAdd(
        digit, make<arith::MulFOp>(period, number(size, -weight)), rest);
  }
  rest = make<arith::SelectOp>(compare(CmpFPredicate::OLT, rest, 0),
                               make<arith::AddFOp>(rest, period), rest);
  // An infinite period leaves a finite number as it is.
  return make<arith::SelectOp>(
      make<arith::CmpFOp>(CmpFPredicate::OLT, size, period), x,
      make<math::CopySignOp>(make<arith::TruncFOp>(x.getType(), rest), x));
}

static WalkResult expand(Operation *op) {
  if (!isa<math::ExpOp, math::LogOp, math::Log1pOp, math::TanhOp, math::ErfOp,
           math::SinOp, math::CosOp, math::AtanOp, math::PowFOp, arith::RemFOp>(
          op))
    return WalkResult::advance();
  Value x = op->getOperand(0), y = op->getOperands().back();
  Formulas formulas(op);
  if (!getElementTypeOrSelf(x).isF32()) {
    Value series = TypeSwitch<Operation *, Value>(op)
                       .Case([&](math::ExpOp) { return formulas.exp(x); })
                       .Case([&](math::LogOp) { return formulas.log(x); })
                       .Case([&](math::Log1pOp) { return formulas.log1p(x); })
                       .Case([&](math::TanhOp) { return formulas.tanh(x); })
                       .Case([&](math::PowFOp) { return formulas.pow(x, y); })
                       .Default(Value());
    if (!series)
      return emitError(op->getLoc())
             << "'" << pantile::nn::getPath(op) << "' needs the function '"
             << op->getName().stripDialect()
             << "', which is not available for f64; cast to f32 first";
    IRRewriter(op).replaceOp(op, series);
    return WalkResult::advance();
  }
  if (isa<math::SinOp, math::CosOp>(op))
    op->setOperand(0, formulas.reduceAngle(x));
  Value expanded =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](math::ExpOp) { return formulas.exp(x); })
          .Case([&](math::PowFOp) { return formulas.pow(x, y); })
          .Case([&](arith::RemFOp) { return formulas.remainder(x, y); })
          .Default(Value());
  if (expanded)
    IRRewriter(op).replaceOp(op, expanded);
  return WalkResult::advance();
}

namespace {
struct ExpandMathPass final
    : pantile::cpu::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    if (getOperation().walk(expand).wasInterrupted())
      return signalPassFailure();
    SmallVector<Operation *> functions;
    getOperation().walk([&](Operation *op) {
      if (isa_and_present<math::MathDialect>(op->getDialect()))
        functions.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(patterns,
                                                [](StringRef) { return true; });
    (void)applyOpPatternsGreedily(
        functions, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
  }
};
} // namespace
