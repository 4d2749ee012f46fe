//===- ExpandMath.cpp - Replace math functions by polynomials -------------===//
//
// Upstream's approximations serve where they are accurate and fast enough. The
// exponential is the inner loop of softmax and of most activations, so it has a
// shorter one here.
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
/// Builds formulas on scalars or vectors of f32.
class Formulas {
public:
  explicit Formulas(Operation *op) : builder(op->getLoc(), op) {}

  Value exp(Value x);
  Value pow(Value base, Value exponent);
  /// `x` less a whole multiple of `period`. In f32 the digits would cancel.
  template <typename Rounding>
  Value reduce(Value x, function_ref<Value(Value)> getPeriod);
  Value number(Value like, double value);
  Value widen(Value x) {
    return make<arith::ExtFOp>(withElement(x, builder.getF64Type()), x);
  }

private:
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

  ImplicitLocOpBuilder builder;
};
} // namespace

Value Formulas::number(Value like, double value) {
  return constant(like.getType(),
                  builder.getFloatAttr(getElementTypeOrSelf(like), value));
}

/// exp(x) is 2^n * exp(r) with r in [0, ln 2). The clamps let n reach the
/// exponents of zero and of infinity, and they pass NaN on. Results below the
/// normal range become zero.
Value Formulas::exp(Value x) {
  // A minimax fit with a relative error below 1e-7, highest power first.
  static constexpr double kCoefficients[] = {
      0.0116697577, 0.0390620742, 0.167555187, 0.499870783, 1.00000596, 1};
  auto anyZero = arith::FastMathFlags::nsz;
  x = make<arith::MaximumFOp>(x, number(x, -87.9), anyZero);
  x = make<arith::MinimumFOp>(x, number(x, 89), anyZero);
  Value n = make<math::FloorOp>(
      make<arith::MulFOp>(x, number(x, std::numbers::log2e)));
  // The first part of ln 2 is short enough for its product to be exact.
  constexpr double kLn2High = 355.0 / 512;
  Value r = multiplyAdd(n, number(x, -kLn2High), x);
  r = multiplyAdd(n, number(x, kLn2High - std::numbers::ln2), r);
  Value polynomial = number(x, kCoefficients[0]);
  for (double coefficient : llvm::drop_begin(kCoefficients))
    polynomial = multiplyAdd(polynomial, r, number(x, coefficient));

  // Adding 2^23 leaves the biased exponent in the lowest bits.
  Type bits = withElement(x, builder.getI32Type());
  Value biased = make<arith::BitcastOp>(
      bits, make<arith::AddFOp>(n, number(x, 0x1p23 + 127)));
  Value power = make<arith::ShLIOp>(
      biased, constant(bits, builder.getI32IntegerAttr(23)));
  return make<arith::MulFOp>(polynomial,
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
      one, exp(make<arith::MulFOp>(exponent, make<math::LogOp>(size))));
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

template <typename Rounding>
Value Formulas::reduce(Value x, function_ref<Value(Value)> getPeriod) {
  Value wide = widen(x), period = getPeriod(wide);
  Value turns = make<Rounding>(make<arith::DivFOp>(wide, period));
  Value rest = make<arith::SubFOp>(wide, make<arith::MulFOp>(turns, period));
  // An infinite period leaves a finite number as it is.
  Value isWithin =
      make<arith::CmpFOp>(CmpFPredicate::OEQ, turns, number(wide, 0));
  return make<arith::SelectOp>(isWithin, x,
                               make<arith::TruncFOp>(x.getType(), rest));
}

static WalkResult expand(Operation *op) {
  if (!isa<math::ExpOp, math::LogOp, math::Log1pOp, math::TanhOp, math::ErfOp,
           math::SinOp, math::CosOp, math::AtanOp, math::PowFOp, arith::RemFOp>(
          op))
    return WalkResult::advance();
  Value x = op->getOperand(0), y = op->getOperands().back();
  if (!getElementTypeOrSelf(x).isF32())
    return emitError(op->getLoc())
           << "'" << pantile::nn::getPath(op) << "' needs the function '"
           << op->getName().stripDialect()
           << "', which is not available for f64; cast to f32 first";
  Formulas formulas(op);
  if (isa<math::SinOp, math::CosOp>(op))
    op->setOperand(0, formulas.reduce<math::RoundEvenOp>(x, [&](Value wide) {
      return formulas.number(wide, 2 * std::numbers::pi);
    }));
  Value expanded = TypeSwitch<Operation *, Value>(op)
                       .Case([&](math::ExpOp) { return formulas.exp(x); })
                       .Case([&](math::PowFOp) { return formulas.pow(x, y); })
                       .Case([&](arith::RemFOp) {
                         return formulas.reduce<math::TruncOp>(
                             x, [&](Value) { return formulas.widen(y); });
                       })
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
