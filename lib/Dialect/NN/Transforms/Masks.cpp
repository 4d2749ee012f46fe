//===- Masks.cpp - What an attention mask holds ---------------------------===//
//
// A small interpreter follows positions through the comparisons that build a
// mask.
//
//===----------------------------------------------------------------------===//

#include "Masks.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

std::optional<double> nn::getNumber(Attribute attribute) {
  if (auto number = dyn_cast_if_present<FloatAttr>(attribute))
    return number.getValueAsDouble();
  if (auto number = dyn_cast_if_present<IntegerAttr>(attribute))
    return number.getValue().roundToDouble(
        !number.getType().isInteger(1) &&
        !number.getType().isUnsignedInteger());
  return std::nullopt;
}

namespace {
/// Works out what a tensor holds, as a function of the query and the key that
/// its last two dimensions stand for.
class MaskReader {
public:
  MaskReader(Size queries, Size keys) : queries(queries), keys(keys) {}
  std::optional<Halves> getHalves(Value value, int depth = 12);

private:
  /// `query * q + key * k + constant`.
  struct Plane {
    int64_t query = 0, key = 0;
    Size constant;
  };

  std::optional<Plane> getPlane(Value value, int depth);
  std::optional<Halves> compare(MapOp op, int depth);
  std::optional<Halves> readElements(ConstantOp op);

  Size queries, keys;
};
} // namespace

/// Looks through views that add or repeat leading dimensions.
static Value skipViews(Value value) {
  auto trailing = [](Value each) {
    return Shape(ArrayRef(getShape(each)).take_back(2));
  };
  while (Operation *op = value.getDefiningOp()) {
    if (!isa<BroadcastOp, ReshapeOp>(op) ||
        trailing(op->getOperand(0)) != trailing(value))
      break;
    value = op->getOperand(0);
  }
  return value;
}

std::optional<MaskReader::Plane> MaskReader::getPlane(Value value, int depth) {
  if (auto number = dyn_cast_if_present<IntegerAttr>(getSplat(value)))
    return Plane{0, 0, number.getValue().getSExtValue()};
  Shape shape = getShape(value);
  Value source = value;
  while (auto reshape = source.getDefiningOp<ReshapeOp>())
    source = reshape.getInput();
  if (auto range = source.getDefiningOp<RangeOp>()) {
    Size count = getProduct(shape), start = Size::get(range.getStart());
    if (count == 1)
      return Plane{0, 0, start};
    if (shape.back() == count)
      return Plane{0, 1, start};
    if (shape.size() > 1 && shape.end()[-2] == count)
      return Plane{1, 0, start};
  }
  auto op = skipViews(value).getDefiningOp<MapOp>();
  if (depth == 0 || !op ||
      (op.getFunction() != Function::Add && op.getFunction() != Function::Sub))
    return std::nullopt;
  auto lhs = getPlane(op.getInputs()[0], depth - 1),
       rhs = getPlane(op.getInputs()[1], depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  int64_t sign = op.getFunction() == Function::Add ? 1 : -1;
  return Plane{lhs->query + sign * rhs->query, lhs->key + sign * rhs->key,
               lhs->constant + rhs->constant * sign};
}

std::optional<Halves> MaskReader::compare(MapOp op, int depth) {
  auto lhs = getPlane(op.getInputs()[0], depth),
       rhs = getPlane(op.getInputs()[1], depth);
  if (!lhs || !rhs)
    return std::nullopt;
  Function function = op.getFunction();
  if (function == Function::Gt || function == Function::Ge)
    std::swap(lhs, rhs);
  // The op is now `key * k + query * q <= limit`.
  int64_t query = lhs->query - rhs->query, key = lhs->key - rhs->key;
  Size limit = rhs->constant - lhs->constant -
               (function == Function::Lt || function == Function::Gt ? 1 : 0);
  if (key == 1 && query == -1 && limit == keys - queries)
    return Halves{1, 0};
  if (key == -1 && query == 1 && limit == queries - keys - 1)
    return Halves{0, 1};
  return std::nullopt;
}

std::optional<Halves> MaskReader::readElements(ConstantOp op) {
  if (!queries.isStatic() || !keys.isStatic() || op.getType().getRank() < 2 ||
      op.getType().getShape().take_back(2) !=
          ArrayRef{queries.getStatic(), keys.getStatic()})
    return std::nullopt;
  int64_t rows = queries.getStatic(), columns = keys.getStatic(), position = 0;
  std::optional<double> seen, hidden;
  for (Attribute element : op.getValue().getValues<Attribute>()) {
    bool isSeen =
        position % columns <= position / columns % rows + columns - rows;
    std::optional<double> &half = isSeen ? seen : hidden;
    if (std::exchange(half, getNumber(element)).value_or(*getNumber(element)) !=
        *half)
      return std::nullopt;
    ++position;
  }
  return seen && hidden ? std::optional(Halves{*seen, *hidden}) : std::nullopt;
}

std::optional<Halves> MaskReader::getHalves(Value value, int depth) {
  if (std::optional<double> number = getNumber(getSplat(value)))
    return Halves{*number, *number};
  Operation *op = skipViews(value).getDefiningOp();
  if (auto constant = dyn_cast_if_present<ConstantOp>(op))
    return readElements(constant);
  if (depth == 0 || !isa_and_present<MapOp, CastOp>(op))
    return std::nullopt;
  auto map = dyn_cast<MapOp>(op);
  if (map && map.getFunction() >= Function::Lt &&
      map.getFunction() <= Function::Ge)
    return compare(map, depth);

  SmallVector<double> seen, hidden;
  for (Value operand : op->getOperands()) {
    std::optional<Halves> halves = getHalves(operand, depth - 1);
    if (!halves)
      return std::nullopt;
    seen.push_back(halves->first);
    hidden.push_back(halves->second);
  }
  auto evaluate = [&](ArrayRef<double> x) -> std::optional<double> {
    if (!map)
      return getNumber(getScalarAttr(cast<CastOp>(op).getTo(), x[0]));
    switch (map.getFunction()) {
      // clang-format off
    case Function::Not: return getElementTypeOrSelf(value).isInteger(1) ? std::optional<double>(x[0] == 0) : std::nullopt;
    case Function::Eq: return x[0] == x[1];
    case Function::Ne: return x[0] != x[1];
    case Function::Sub: return x[0] - x[1];
    case Function::Mul: return x[0] * x[1];
    case Function::Select: return x[0] != 0 ? x[1] : x[2];
    default: return std::nullopt;
      // clang-format on
    }
  };
  auto first = evaluate(seen), second = evaluate(hidden);
  return first && second ? std::optional(Halves{*first, *second})
                         : std::nullopt;
}

std::optional<Halves> nn::readHalves(Value mask, Size queries, Size keys) {
  return MaskReader(queries, keys).getHalves(mask);
}
