//===- Factors.cpp - A size as a product ----------------------------------===//
//
// Sums are not multiplied out, since the range of `(H - 2) * (W - 2)` is exact
// and that of its four terms is not.
//
//===----------------------------------------------------------------------===//

#include "Factors.h"

using namespace mlir;
using namespace pantile::nn;

Factors::Factors(ArrayRef<Size> sizes) {
  for (Size size : sizes)
    add(size);
  auto spelt = llvm::map_to_vector(
      terms, [](Size term) { return std::pair(term.str(), term); });
  llvm::sort(spelt, llvm::less_first());
  llvm::copy(llvm::make_second_range(spelt), terms.begin());
}

void Factors::add(Size size) {
  SizeAttr dynamic = size.getDynamic();
  if (!dynamic) {
    constant = constant * size;
    return;
  }
  AffineExpr expr = dynamic.getExpr();
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    // The addition drops the symbols that only the other side has.
    for (AffineExpr side : {product.getLHS(), product.getRHS()})
      add(Size::get(
              SizeAttr::get(expr.getContext(), dynamic.getSymbols(), side)) +
          0);
    return;
  }
  // A multiple of a sum has been multiplied out: `4 * (T + 2)` is `4 * T + 8`.
  int64_t common = expr.getLargestKnownDivisor();
  if (common > 1 && size.floorDiv(common) * common == size) {
    add(common);
    add(size.floorDiv(common));
    return;
  }
  terms.push_back(size);
}

std::optional<Size> Factors::divide(const Factors &divisor) const {
  Shape rest = terms;
  for (Size term : divisor.terms) {
    auto *match = llvm::find(rest, term);
    if (match == rest.end())
      return std::nullopt;
    rest.erase(match);
  }
  int64_t whole = constant.getStatic(), part = divisor.constant.getStatic();
  if (part <= 0 || whole % part != 0)
    return std::nullopt;
  return getProduct(rest) * (whole / part);
}
