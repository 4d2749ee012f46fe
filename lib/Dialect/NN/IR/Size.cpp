//===- Size.cpp - Sizes that may depend on run-time symbols ---------------===//
//
// Every dynamic size is kept simplified, with its symbols sorted by name, so
// equal sizes are the same attribute.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Size.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

#include "Factors.h"

using namespace mlir;
using namespace pantile::nn;

/// Large enough to break the limit on tensors, and far from `kDynamic`.
static constexpr int64_t kSaturated = int64_t{1} << 62;

static int64_t saturate(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, -kSaturated, kSaturated));
}

Interval pantile::nn::getInterval(AffineExpr expr, ArrayRef<Interval> dims,
                                  ArrayRef<Interval> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue(), constant.getValue()};
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];

  auto binary = cast<AffineBinaryOpExpr>(expr);
  Interval lhs = getInterval(binary.getLHS(), dims, symbols);
  Interval rhs = getInterval(binary.getRHS(), dims, symbols);
  auto overCorners = [&](auto function) {
    auto [min, max] =
        std::minmax({function(lhs.min, rhs.min), function(lhs.min, rhs.max),
                     function(lhs.max, rhs.min), function(lhs.max, rhs.max)});
    return Interval{min, max};
  };
  if (expr.getKind() == AffineExprKind::Add)
    return overCorners([](__int128 a, int64_t b) { return saturate(a + b); });
  if (expr.getKind() == AffineExprKind::Mul)
    return overCorners([](__int128 a, int64_t b) { return saturate(a * b); });
  if (rhs.min <= 0)
    return {-kSaturated, kSaturated};
  if (expr.getKind() == AffineExprKind::FloorDiv)
    return overCorners(llvm::divideFloorSigned<int64_t, int64_t>);
  if (expr.getKind() == AffineExprKind::CeilDiv)
    return overCorners(llvm::divideCeilSigned<int64_t, int64_t>);
  return {0, lhs.min < 0 ? rhs.max - 1 : std::min(lhs.max, rhs.max - 1)};
}

//===----------------------------------------------------------------------===//
// Size
//===----------------------------------------------------------------------===//

Size::Size(SymbolAttr symbol)
    : dynamic(SizeAttr::get(symbol.getContext(), symbol,
                            getAffineSymbolExpr(0, symbol.getContext()))) {}

Size Size::get(Attribute attribute) {
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getInt();
  Size size;
  size.dynamic = cast<SizeAttr>(attribute);
  return size;
}

Attribute Size::toAttribute(MLIRContext *context) const {
  if (dynamic)
    return dynamic;
  return Builder(context).getI64IntegerAttr(constant);
}

SymbolAttr Size::getSymbol() const {
  if (dynamic && isa<AffineSymbolExpr>(dynamic.getExpr()))
    return dynamic.getSymbols().front();
  return {};
}

Interval Size::getRange() const {
  if (!dynamic)
    return {constant, constant};
  auto ranges = llvm::map_to_vector(dynamic.getSymbols(), [](SymbolAttr s) {
    return Interval{s.getMin(), s.getMax()};
  });
  return getInterval(dynamic.getExpr(), {}, ranges);
}

Size Size::simplify(AffineExpr expr, ArrayRef<SymbolAttr> symbols) {
  MLIRContext *context = expr.getContext();
  if (expr.isPureAffine())
    expr = simplifyAffineExpr(expr, 0, symbols.size());
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  SmallVector<SymbolAttr> used;
  SmallVector<AffineExpr> renumbered;
  for (auto [position, symbol] : llvm::enumerate(symbols)) {
    renumbered.push_back(getAffineSymbolExpr(used.size(), context));
    if (expr.isFunctionOfSymbol(position))
      used.push_back(symbol);
  }
  return get(SizeAttr::get(context, used, expr.replaceSymbols(renumbered)));
}

Size Size::combine(AffineExprKind kind, Size lhs, Size rhs) {
  MLIRContext *context = (lhs.dynamic ? lhs : rhs).dynamic.getContext();
  SmallVector<SymbolAttr> symbols;
  for (SizeAttr side : {lhs.dynamic, rhs.dynamic})
    if (side)
      llvm::append_range(symbols, side.getSymbols());
  llvm::sort(symbols, [](SymbolAttr a, SymbolAttr b) {
    return a.getName() < b.getName();
  });
  symbols.erase(llvm::unique(symbols), symbols.end());

  auto toExpr = [&](Size size) {
    if (size.isStatic())
      return getAffineConstantExpr(size.constant, context);
    return size.dynamic.getExpr().replaceSymbols(
        llvm::map_to_vector(size.dynamic.getSymbols(), [&](SymbolAttr symbol) {
          return getAffineSymbolExpr(
              llvm::find(symbols, symbol) - symbols.begin(), context);
        }));
  };
  return simplify(getAffineBinaryOpExpr(kind, toExpr(lhs), toExpr(rhs)),
                  symbols);
}

namespace pantile::nn {
Size operator+(Size lhs, Size rhs) {
  if (lhs.isStatic() && rhs.isStatic())
    return saturate(__int128{lhs.constant} + rhs.constant);
  return Size::combine(AffineExprKind::Add, lhs, rhs);
}

Size operator*(Size lhs, Size rhs) {
  if (lhs.isStatic() && rhs.isStatic())
    return saturate(__int128{lhs.constant} * rhs.constant);
  if (lhs.isStatic() || rhs.isStatic())
    return Size::combine(AffineExprKind::Mul, lhs, rhs);
  Factors factors({lhs, rhs});
  Size product = factors.terms.front();
  for (Size term : llvm::drop_begin(factors.terms))
    product = Size::combine(AffineExprKind::Mul, product, term);
  return product * factors.constant;
}
} // namespace pantile::nn

Size Size::floorDiv(int64_t divisor) const {
  if (isStatic())
    return llvm::divideFloorSigned(constant, divisor);
  return combine(AffineExprKind::FloorDiv, *this, divisor);
}

Size Size::ceilDiv(int64_t divisor) const {
  return (*this + (divisor - 1)).floorDiv(divisor);
}

static Size evaluate(AffineExpr expr, ArrayRef<Size> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Size lhs = evaluate(binary.getLHS(), symbols);
  Size rhs = evaluate(binary.getRHS(), symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::FloorDiv:
    return lhs.floorDiv(rhs.getStatic());
  case AffineExprKind::CeilDiv:
    return lhs.ceilDiv(rhs.getStatic());
  default:
    return lhs - lhs.floorDiv(rhs.getStatic()) * rhs;
  }
}

Size Size::substitute(function_ref<Size(SymbolAttr)> valueOf) const {
  if (isStatic())
    return *this;
  return evaluate(dynamic.getExpr(),
                  llvm::map_to_vector(dynamic.getSymbols(), valueOf));
}

static std::string format(AffineExpr expr, ArrayRef<SymbolAttr> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return std::to_string(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()].getName().str();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto operand = [&](AffineExpr side) {
    std::string text = format(side, symbols);
    return isa<AffineBinaryOpExpr>(side) ? "(" + text + ")" : text;
  };
  if (expr.getKind() == AffineExprKind::Add) {
    std::string lhs = format(binary.getLHS(), symbols);
    std::string rhs = format(binary.getRHS(), symbols);
    return rhs[0] == '-' ? lhs + " - " + rhs.substr(1) : lhs + " + " + rhs;
  }
  std::string lhs = operand(binary.getLHS()), rhs = operand(binary.getRHS());
  if (expr.getKind() == AffineExprKind::Mul)
    return rhs == "-1" ? "-" + lhs : rhs + " * " + lhs;
  return lhs + (expr.getKind() == AffineExprKind::Mod ? " % " : " / ") + rhs;
}

std::string Size::str() const {
  return isStatic() ? std::to_string(constant)
                    : format(dynamic.getExpr(), dynamic.getSymbols());
}

//===----------------------------------------------------------------------===//
// Shapes and types
//===----------------------------------------------------------------------===//

Shape pantile::nn::getShape(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  auto dynamic = dyn_cast_if_present<ArrayAttr>(tensor.getEncoding());
  unsigned next = 0;
  Shape shape;
  for (int64_t size : tensor.getShape())
    shape.push_back(ShapedType::isDynamic(size) ? Size::get(dynamic[next++])
                                                : Size(size));
  return shape;
}

Shape pantile::nn::getShape(ArrayAttr sizes) {
  return llvm::map_to_vector<4>(sizes, Size::get);
}

ArrayAttr pantile::nn::getShapeAttr(MLIRContext *context,
                                    ArrayRef<Size> shape) {
  return ArrayAttr::get(context, llvm::map_to_vector(shape, [&](Size size) {
                          return size.toAttribute(context);
                        }));
}

SmallVector<int64_t> pantile::nn::getMaxShape(ArrayRef<Size> shape) {
  return llvm::map_to_vector(shape, [](Size size) { return size.getMax(); });
}

Size pantile::nn::getProduct(ArrayRef<Size> sizes) {
  Size product = 1;
  for (Size size : sizes)
    product = product * size;
  return product;
}

RankedTensorType pantile::nn::getTensorType(ArrayRef<Size> shape,
                                            Type element) {
  SmallVector<int64_t> sizes;
  SmallVector<Attribute> dynamic;
  for (Size size : shape) {
    sizes.push_back(size.isStatic() ? size.getStatic() : ShapedType::kDynamic);
    if (!size.isStatic())
      dynamic.push_back(size.getDynamic());
  }
  return RankedTensorType::get(
      sizes, element,
      dynamic.empty() ? nullptr
                      : ArrayAttr::get(element.getContext(), dynamic));
}

bool pantile::nn::hasValidShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return false;
  if (tensor.hasStaticShape())
    return !tensor.getEncoding();
  auto sizes = dyn_cast_if_present<ArrayAttr>(tensor.getEncoding());
  return sizes && sizes.size() == tensor.getNumDynamicDims() &&
         llvm::all_of(sizes, llvm::IsaPred<SizeAttr>);
}

int64_t pantile::nn::getElementBytes(Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

int64_t pantile::nn::getMaxBytes(Type type) {
  Size bytes = getElementBytes(cast<ShapedType>(type).getElementType());
  for (Size size : getShape(type))
    bytes = bytes * size.getMax();
  return bytes.getStatic();
}

std::string pantile::nn::formatElement(Type element) {
  if (element.isInteger(1))
    return "bool";
  StringRef kind = element.isBF16()              ? "bf"
                   : element.isFloat()           ? "f"
                   : element.isUnsignedInteger() ? "u"
                                                 : "i";
  return (kind + Twine(element.getIntOrFloatBitWidth())).str();
}

std::string pantile::nn::formatShape(ArrayRef<Size> shape) {
  auto sizes = llvm::map_range(shape, [](Size size) { return size.str(); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

std::string pantile::nn::formatType(Type type) {
  Shape shape = getShape(type);
  std::string element = formatElement(cast<ShapedType>(type).getElementType());
  return shape.empty() ? element : element + formatShape(shape);
}

std::optional<Size> pantile::nn::getLargestIndex(AffineExpr index,
                                                 ArrayRef<Size> loops) {
  if (!isRising(index))
    return std::nullopt;
  auto last = llvm::map_to_vector(loops, [](Size size) { return size - 1; });
  auto symbols = llvm::map_to_vector(
      llvm::seq<unsigned>(loops.size()), [&](unsigned position) {
        return getAffineSymbolExpr(position, index.getContext());
      });
  return evaluate(index.replaceDims(symbols), last);
}

bool pantile::nn::isRising(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return true;
  if (index.getKind() == AffineExprKind::Add)
    return isRising(binary.getLHS()) && isRising(binary.getRHS());
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return index.getKind() != AffineExprKind::Mod && factor &&
         factor.getValue() > 0 && isRising(binary.getLHS());
}
