//===- IndexBuilder.cpp - Index arithmetic that knows its values ----------===//
//
// Facts are kept for the variable part of an index. The constant part is added
// last, where it becomes an instruction's displacement.
//
//===----------------------------------------------------------------------===//

#include "IndexBuilder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

/// Beyond this many, the values of an index are not listed.
static constexpr size_t kMostValues = 1024;

Value IndexBuilder::constant(TypedAttr value) {
  Value &result = constants[value];
  if (!result)
    result = makeAtEntry<arith::ConstantOp>(value);
  return result;
}

bool IndexBuilder::isVisible(Value value) const {
  return !value ||
         value.getParentRegion()->isAncestor(getInsertionBlock()->getParent());
}

Index IndexBuilder::declare(Value value, nn::Interval range) {
  facts[value] = {range};
  return range.min == range.max ? Index(range.min) : Index(value);
}

IndexBuilder::Facts IndexBuilder::getFacts(Index index) const {
  if (index.isConstant())
    return {{index.constant, index.constant}, index.constant, {index.constant}};
  constexpr int64_t kUnknown = int64_t{1} << 61;
  auto found = facts.find(index.variable);
  Facts known =
      found == facts.end() ? Facts{{-kUnknown, kUnknown}} : found->second;
  known.range = {known.range.min + index.constant,
                 known.range.max + index.constant};
  known.alignment = std::gcd(known.alignment, index.constant);
  for (int64_t &value : known.values)
    value += index.constant;
  return known;
}

nn::Interval IndexBuilder::getRange(Index index) const {
  return getFacts(index).range;
}

int64_t IndexBuilder::getAlignment(Index index) const {
  return getFacts(index.variable).alignment;
}

SmallVector<int64_t> IndexBuilder::getValues(Index index) const {
  return SmallVector<int64_t>(getFacts(index).values);
}

Value IndexBuilder::materialize(Index index) {
  if (!index.isConstant() && index.constant == 0)
    return index.variable;
  Value offset = constant(getIndexAttr(index.constant));
  if (index.isConstant())
    return offset;
  Value &sum = built[{TypeID::get<arith::AddIOp>(), index.variable, offset}];
  if (!sum || !isVisible(sum)) {
    sum = make<arith::AddIOp>(index.variable, offset);
    Facts known = getFacts(index);
    facts[sum] = std::move(known);
  }
  return sum;
}

template <typename Op>
Index IndexBuilder::combine(Index lhs, Index rhs, nn::Interval range,
                            int64_t alignment,
                            int64_t (*function)(int64_t, int64_t)) {
  Facts known{range, alignment};
  SmallVector<int64_t> lefts = getValues(lhs), rights = getValues(rhs);
  if (lefts.size() * rights.size() <= kMostValues)
    for (int64_t left : lefts)
      for (int64_t right : rights)
        known.values.push_back(function(left, right));
  if (!known.values.empty()) {
    llvm::sort(known.values);
    known.values.erase(llvm::unique(known.values), known.values.end());
    known.range = {known.values.front(), known.values.back()};
    known.alignment = 0;
    for (int64_t value : known.values)
      known.alignment = std::gcd(known.alignment, value);
  }
  if (known.range.min == known.range.max)
    return known.range.min;

  Value left = materialize(lhs), right = materialize(rhs);
  Value &result = built[{TypeID::get<Op>(), left, right}];
  if (!result || !isVisible(result)) {
    result = make<Op>(left, right);
    facts[result] = std::move(known);
  }
  return result;
}

/// The range of a binary operation, from those of its operands.
static nn::Interval bound(AffineExprKind kind, nn::Interval lhs,
                          nn::Interval rhs, MLIRContext *context) {
  return nn::getInterval(getAffineBinaryOpExpr(kind,
                                               getAffineSymbolExpr(0, context),
                                               getAffineSymbolExpr(1, context)),
                         {}, {lhs, rhs});
}

Index IndexBuilder::add(Index lhs, Index rhs) {
  Index sum = lhs.isConstant() ? rhs.variable : lhs.variable;
  if (!lhs.isConstant() && !rhs.isConstant())
    sum = combine<arith::AddIOp>(lhs.variable, rhs.variable,
                                 bound(AffineExprKind::Add,
                                       getRange(lhs.variable),
                                       getRange(rhs.variable), getContext()),
                                 std::gcd(getAlignment(lhs), getAlignment(rhs)),
                                 [](int64_t a, int64_t b) { return a + b; });
  sum.constant += lhs.constant + rhs.constant;
  return sum;
}

Index IndexBuilder::mul(Index lhs, Index rhs) {
  if (lhs.isConstant())
    std::swap(lhs, rhs);
  if (lhs.isConstant() || rhs == 0)
    return lhs.constant * rhs.constant;
  if (rhs == 1)
    return lhs;
  if (lhs.constant != 0)
    return add(mul(lhs.variable, rhs), mul(rhs, lhs.constant));
  return combine<arith::MulIOp>(
      lhs, rhs,
      bound(AffineExprKind::Mul, getRange(lhs), getRange(rhs), getContext()),
      getAlignment(lhs) * std::abs(getFacts(rhs).alignment),
      [](int64_t a, int64_t b) { return a * b; });
}

Index IndexBuilder::div(Index lhs, Index rhs) {
  if (rhs == 1)
    return lhs;
  int64_t whole = 0, alignment = 1;
  if (rhs.isConstant()) {
    // Only multiples of what divides both can change the quotient.
    int64_t common = std::gcd(getAlignment(lhs), rhs.constant);
    whole = llvm::divideFloorSigned(lhs.constant, rhs.constant);
    lhs.constant = (lhs.constant - whole * rhs.constant) / common * common;
    if (lhs.isConstant())
      return whole;
    if (common == rhs.constant)
      alignment = getAlignment(lhs) / common;
  }
  nn::Interval divisor = getRange(rhs);
  nn::Interval range =
      bound(AffineExprKind::FloorDiv, getRange(lhs),
            {std::max<int64_t>(divisor.min, 1), divisor.max}, getContext());
  auto floorDiv = [](int64_t a, int64_t b) {
    return b > 0 ? llvm::divideFloorSigned(a, b) : 0;
  };
  return add(
      getRange(lhs).min >= 0
          ? combine<arith::DivUIOp>(lhs, rhs, range, alignment, floorDiv)
          : combine<arith::FloorDivSIOp>(lhs, rhs, range, alignment, floorDiv),
      whole);
}

Index IndexBuilder::mod(Index lhs, Index rhs) {
  int64_t rest = 0, common = 1;
  if (rhs.isConstant()) {
    common = std::gcd(getAlignment(lhs), rhs.constant);
    rest = llvm::mod(lhs.constant, common);
    if (common == rhs.constant)
      return rest;
    lhs.constant = llvm::mod(lhs.constant - rest, rhs.constant);
  }
  if (getRange(lhs).min < 0)
    return add(sub(lhs, mul(div(lhs, rhs), rhs)), rest);
  if (getRange(lhs).max < getRange(rhs).min)
    return add(lhs, rest);
  return add(combine<arith::RemUIOp>(
                 lhs, rhs, {0, getRange(rhs).max - common}, common,
                 [](int64_t a, int64_t b) { return b > 0 ? a % b : 0; }),
             rest);
}

Index IndexBuilder::min(Index lhs, Index rhs) {
  nn::Interval left = getRange(lhs), right = getRange(rhs);
  if (left.max <= right.min || right.max <= left.min)
    return left.max <= right.min ? lhs : rhs;
  return combine<arith::MinSIOp>(
      lhs, rhs, {std::min(left.min, right.min), std::min(left.max, right.max)},
      std::gcd(getFacts(lhs).alignment, getFacts(rhs).alignment),
      [](int64_t a, int64_t b) { return std::min(a, b); });
}

Index IndexBuilder::max(Index lhs, Index rhs) {
  nn::Interval left = getRange(lhs), right = getRange(rhs);
  if (left.max <= right.min || right.max <= left.min)
    return left.max <= right.min ? rhs : lhs;
  return combine<arith::MaxSIOp>(
      lhs, rhs, {std::max(left.min, right.min), std::max(left.max, right.max)},
      std::gcd(getFacts(lhs).alignment, getFacts(rhs).alignment),
      [](int64_t a, int64_t b) { return std::max(a, b); });
}

Index IndexBuilder::lookup(Index key, ArrayRef<int64_t> keys,
                           ArrayRef<int64_t> results) {
  if (llvm::all_equal(results))
    return results.front();
  Value chosen = materialize(results.front());
  for (auto [match, result] : llvm::drop_begin(llvm::zip(keys, results)))
    chosen = make<arith::SelectOp>(make<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                       materialize(key),
                                                       materialize(match)),
                                   materialize(result), chosen);
  facts[chosen] = {{*llvm::min_element(results), *llvm::max_element(results)},
                   std::reduce(results.begin(), results.end(), int64_t{0},
                               std::gcd<int64_t, int64_t>)};
  return chosen;
}

Index IndexBuilder::evaluate(AffineExpr expr, ArrayRef<Index> dims,
                             ArrayRef<Index> symbols) {
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return number.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = evaluate(binary.getLHS(), dims, symbols);
  Index rhs = evaluate(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return add(lhs, rhs);
  case AffineExprKind::Mul:
    return mul(lhs, rhs);
  case AffineExprKind::FloorDiv:
    return div(lhs, rhs);
  case AffineExprKind::CeilDiv:
    return div(add(lhs, add(rhs, -1)), rhs);
  default:
    return mod(lhs, rhs);
  }
}

Values IndexBuilder::loop(Index from, Index to, int64_t step, ValueRange values,
                          function_ref<Values(Index, ValueRange)> body) {
  nn::Interval first = getRange(from), end = getRange(to);
  if (end.max <= first.min)
    return values;
  if (end.min > first.max && end.max <= first.min + step)
    return body(from, values);

  auto op =
      make<scf::ForOp>(materialize(from), materialize(to), materialize(step),
                       values, [](OpBuilder &, Location, Value, ValueRange) {});
  int64_t last = from.isConstant()
                     ? first.min + (end.max - 1 - first.min) / step * step
                     : end.max - 1;
  Index counter = declare(op.getInductionVar(), {first.min, last});
  facts[op.getInductionVar()].alignment =
      std::gcd(getFacts(from).alignment, step);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  make<scf::YieldOp>(body(counter, op.getRegionIterArgs()));
  return op.getResults();
}

void IndexBuilder::loop(Index from, Index to, int64_t step,
                        function_ref<void(Index)> body) {
  loop(from, to, step, {}, [&](Index counter, ValueRange) {
    body(counter);
    return Values();
  });
}

void IndexBuilder::enumerate(Index counter, int64_t to, int64_t step) {
  if (counter.isConstant() || to > step * static_cast<int64_t>(kMostValues))
    return;
  SmallVector<int64_t, 4> &values = facts[counter.variable].values;
  values.clear();
  for (int64_t value = 0; value < to; value += step)
    values.push_back(value - counter.constant);
}

void IndexBuilder::when(arith::CmpIPredicate predicate, Index lhs, Index rhs,
                        function_ref<void()> body) {
  SmallVector<int64_t> lefts = getValues(lhs), rights = getValues(rhs);
  bool canHold = lefts.empty() || rights.size() != 1, canFail = canHold;
  for (int64_t left : canHold ? ArrayRef<int64_t>() : lefts)
    (arith::applyCmpPredicate(predicate, APInt(64, left, true),
                              APInt(64, rights.front(), true))
         ? canHold
         : canFail) = true;
  if (!canFail)
    return body();
  if (!canHold)
    return;
  auto op = make<scf::IfOp>(
      TypeRange(),
      make<arith::CmpIOp>(predicate, materialize(lhs), materialize(rhs)),
      /*addThenBlock=*/true, /*addElseBlock=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.thenBlock());
  body();
  make<scf::YieldOp>();
}
