//===- Folding.cpp - Arithmetic at compile time ---------------------------===//
//
// Integers are exact: they round down as in Python, and an overflow is an
// error.
//
//===----------------------------------------------------------------------===//

#include "Folding.h"
#include "pantile/Support/Limits.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <cmath>

using namespace mlir;
using namespace pantile;
using namespace pantile::language;
using nn::Function;
using nn::Size;
using enum nn::Function;

static bool isComparison(Function function) {
  return function >= Eq && function <= Ge;
}

template <typename T>
static bool compare(Function function, T lhs, T rhs) {
  switch (function) {
  case Eq:
    return lhs == rhs;
  case Ne:
    return lhs != rhs;
  case Lt:
    return lhs < rhs;
  case Le:
    return lhs <= rhs;
  case Gt:
    return lhs > rhs;
  default:
    return lhs >= rhs;
  }
}

/// Exact however large the quotient, and with the sign of the divisor.
static double getRemainder(double x, double y) {
  double rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/// A unary function ignores `y`.
static std::optional<Object> foldFloats(Function function, double x, double y) {
  if (isComparison(function))
    return compare(function, x, y);
  // clang-format off
  switch (function) {
  case Neg: return -x;
  case Abs: return std::abs(x);
  case Floor: return std::floor(x);
  case Ceil: return std::ceil(x);
  case Round: return std::nearbyint(x);
  case Sqrt: return std::sqrt(x);
  case Exp: return std::exp(x);
  case Log: return std::log(x);
  case Log1p: return std::log1p(x);
  case Tanh: return std::tanh(x);
  case Erf: return std::erf(x);
  case Sin: return std::sin(x);
  case Cos: return std::cos(x);
  case Atan: return std::atan(x);
  case Sigmoid: return 1 / (1 + std::exp(-x));
  case Add: return x + y;
  case Sub: return x - y;
  case Mul: return x * y;
  case Div: return x / y;
  case Rem: return getRemainder(x, y);
  case Pow: return std::pow(x, y);
  case Max: return std::isnan(x) || x > y ? x : y;
  case Min: return std::isnan(x) || x < y ? x : y;
  default: return std::nullopt;
  }
  // clang-format on
}

static std::optional<int64_t> checkedPower(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1 && exponent > 2)
    exponent = 2 - exponent % 2;
  std::optional<int64_t> power = 1;
  for (; power && exponent > 0; --exponent)
    power = llvm::checkedMul(*power, base);
  return power;
}

static std::optional<Object> foldIntegers(Emitter &emitter, Function function,
                                          int64_t x, int64_t y) {
  auto checked = [&](std::optional<int64_t> result) -> Object {
    // Without the lowest integer, every negation and division fits.
    if (!result || *result == INT64_MIN)
      return emitter.error() << "the result does not fit in 64 bits";
    return *result;
  };
  if (isComparison(function))
    return compare(function, x, y);
  if ((function == Div || function == Rem) && y == 0)
    return Object(emitter.error() << "division by zero");
  if (function == Pow && y >= 0)
    return checked(checkedPower(x, y));
  // clang-format off
  switch (function) {
  case Neg: return -x;
  case Abs: return std::abs(x);
  case Floor: case Ceil: case Round: return x;
  case Add: return checked(llvm::checkedAdd(x, y));
  case Sub: return checked(llvm::checkedSub(x, y));
  case Mul: return checked(llvm::checkedMul(x, y));
  case Div: return llvm::divideFloorSigned(x, y);
  case Rem: return x % y != 0 && (x < 0) != (y < 0) ? x % y + y : x % y;
  case Max: return std::max(x, y);
  case Min: return std::min(x, y);
  default:
    return foldFloats(function, static_cast<double>(x), static_cast<double>(y));
  }
  // clang-format on
}

static LogicalResult checkTerms(Emitter &emitter, AffineExpr expr) {
  int64_t terms = 0;
  expr.walk([&](AffineExpr) { ++terms; });
  if (terms > limits::kNestingDepth)
    return emitter.error() << "the expression has more than the limit of "
                           << limits::kNestingDepth << " terms";
  // Such arithmetic is slow, because each result is simplified.
  return emitter.spend(50 * terms);
}

/// The answer, if it is the same for all values of the symbols.
static std::optional<bool> compareSizes(Function function, Size lhs, Size rhs) {
  nn::Interval gap = (lhs - rhs).getRange();
  bool answer = compare<int64_t>(function, gap.min, 0);
  if (answer != compare<int64_t>(function, gap.max, 0) ||
      (gap.min < 0 && gap.max > 0))
    return std::nullopt;
  return answer;
}

static Object emitUndecided(Emitter &emitter, const Object &lhs,
                            const Object &rhs) {
  return emitter.error() << "cannot compare " << lhs.str() << " with "
                         << rhs.str()
                         << " at compile time: the answer depends on a "
                            "dynamic size";
}

static std::optional<Object> foldSizes(Emitter &emitter, Function function,
                                       Size x, Size y) {
  auto checked = [&](Size result) -> Object {
    // That is where the arithmetic of sizes saturates.
    nn::Interval range = result.getRange();
    if (std::max(-range.min, range.max) >= int64_t{1} << 62)
      return emitter.error() << "a dynamic size must stay below 2 ** 62";
    if (!result.isStatic() &&
        failed(checkTerms(emitter, result.getDynamic().getExpr())))
      return {};
    return result;
  };
  if (isComparison(function)) {
    std::optional<bool> answer = compareSizes(function, x, y);
    return answer ? Object(*answer) : emitUndecided(emitter, x, y);
  }
  switch (function) {
  case Neg:
    return x * -1;
  case Add:
    return checked(x + y);
  case Sub:
    return checked(x - y);
  case Mul:
    return checked(x * y);
  case Div:
  case Rem: {
    if (!y.isStatic() || y.getStatic() < 1)
      return Object(emitter.error()
                    << "cannot divide " << x.str() << " by " << y.str()
                    << ": with a dynamic size, the divisor must be a positive "
                       "constant");
    Size quotient = x.floorDiv(y.getStatic());
    return checked(function == Div ? quotient : x - quotient * y);
  }
  case Max:
  case Min:
    if (compareSizes(Ge, x, y) == true)
      return function == Max ? x : y;
    if (compareSizes(Le, x, y) == true)
      return function == Max ? y : x;
    return emitUndecided(emitter, x, y);
  default:
    return std::nullopt;
  }
}

/// Keeps to what is affine. The rest is computed as data.
static std::optional<Object> foldIndices(Emitter &emitter, Function function,
                                         const Object &lhs, const Object &rhs) {
  auto toIndex = [&](const Object &object) {
    if (object.isInteger())
      return emitter.builder.getAffineConstantExpr(object.getInteger());
    return object.is<AffineExpr>() ? object.get<AffineExpr>() : AffineExpr();
  };
  AffineExpr x = toIndex(lhs), y = toIndex(rhs), result;
  if (!x || !y)
    return std::nullopt;
  if (function == Neg)
    result = -x;
  else if (function == Add || function == Sub)
    result = function == Add ? x + y : x - y;
  else if (function == Mul && (lhs.isInteger() || rhs.isInteger()))
    result = x * y;
  else if ((function == Div || function == Rem) && rhs.isInteger() &&
           rhs.getInteger() > 0)
    result = function == Div ? x.floorDiv(y) : x % y;
  else
    return std::nullopt;
  return failed(checkTerms(emitter, result)) ? Object() : Object(result);
}

template <typename T>
static bool holdSame(const Object &lhs, const Object &rhs) {
  return lhs.is<T>() && rhs.is<T>() && lhs.get<T>() == rhs.get<T>();
}

/// Nothing if that depends on a dynamic size.
static std::optional<bool> areEqual(const Object &lhs, const Object &rhs) {
  if (lhs.is<Size>() && rhs.is<Size>())
    return compareSizes(Eq, lhs.getSize(), rhs.getSize());
  if (lhs.isNumber() && rhs.isNumber())
    return lhs.getNumber() == rhs.getNumber();
  if (!lhs.isList() || !rhs.isList())
    return (lhs.isNone() && rhs.isNone()) || holdSame<bool>(lhs, rhs) ||
           holdSame<StringRef>(lhs, rhs) || holdSame<Type>(lhs, rhs) ||
           holdSame<Value>(lhs, rhs) ||
           holdSame<const FunctionDecl *>(lhs, rhs);
  if (lhs.getItems().size() != rhs.getItems().size())
    return false;
  std::optional<bool> result = true;
  for (auto [left, right] : llvm::zip_equal(lhs.getItems(), rhs.getItems())) {
    std::optional<bool> same = areEqual(left, right);
    if (same == false)
      return false;
    if (!same)
      result = std::nullopt;
  }
  return result;
}

static Object repeat(Emitter &emitter, const Object &list, int64_t count) {
  count = list.getItems().empty() ? 0 : count;
  if (failed(emitter.spend(
          llvm::checkedMul(std::max<int64_t>(count, 0), list.getList().weight)
              .value_or(INT64_MAX))))
    return {};
  std::vector<Object> items;
  for (; count > 0; --count)
    llvm::append_range(items, list.getItems());
  return emitter.makeList(std::move(items));
}

/// Operands of which one at least is not numeric.
static std::optional<Object> foldOthers(Emitter &emitter, Function function,
                                        const Object &lhs, const Object &rhs) {
  if (function == Eq || function == Ne) {
    if (lhs.isList() && failed(emitter.spend(lhs.getList().weight)))
      return Object();
    std::optional<bool> same = areEqual(lhs, rhs);
    return same ? Object(*same == (function == Eq))
                : emitUndecided(emitter, lhs, rhs);
  }
  if (function == Add && lhs.isList() && rhs.isList()) {
    std::vector<Object> items = lhs.getItems();
    llvm::append_range(items, rhs.getItems());
    return emitter.makeList(std::move(items));
  }
  if (function == Mul && (lhs.isInteger() || rhs.isInteger()) &&
      (lhs.isList() || rhs.isList()))
    return lhs.isList() ? repeat(emitter, lhs, rhs.getInteger())
                        : repeat(emitter, rhs, lhs.getInteger());
  return std::nullopt;
}

std::optional<Object> language::fold(Emitter &emitter, Function function,
                                     ArrayRef<Object> operands) {
  if (function == Select) {
    if (!operands[0].is<bool>() || !operands[1].isNumber() ||
        !operands[2].isNumber())
      return std::nullopt;
    return operands[operands[0].get<bool>() ? 1 : 2];
  }
  const Object &lhs = operands.front(), &rhs = operands.back();
  if (!lhs.isNumeric() || !rhs.isNumeric())
    return foldOthers(emitter, function, lhs, rhs);
  if (lhs.isInteger() && rhs.isInteger())
    return foldIntegers(emitter, function, lhs.getInteger(), rhs.getInteger());
  if (lhs.isNumber() && rhs.isNumber())
    return foldFloats(function, lhs.getNumber(), rhs.getNumber());
  if (lhs.is<Size>() && rhs.is<Size>())
    return foldSizes(emitter, function, lhs.getSize(), rhs.getSize());
  if (!lhs.is<bool>() || !rhs.is<bool>())
    return foldIndices(emitter, function, lhs, rhs);

  bool x = lhs.get<bool>(), y = rhs.get<bool>();
  if (function == Not)
    return !x;
  if (function == And || function == Or)
    return function == And ? x && y : x || y;
  if (isComparison(function))
    return compare(function, x, y);
  return std::nullopt;
}
