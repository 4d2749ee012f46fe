//===- Queries.cpp - Paths, constants and shapes of a graph ---------------===//
//
// The small functions of NN.h, which frontends, passes and back ends all use.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/NN.h"
#include "pantile/Dialect/NN/IR/Views.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile::nn;

Location pantile::nn::withPath(StringRef path, Location source) {
  return NameLoc::get(StringAttr::get(source.getContext(), path), source);
}

StringRef pantile::nn::getPath(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().getValue() : "";
}

void pantile::nn::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

Function pantile::nn::getFunction(Combiner combiner, Type element) {
  static constexpr Function kNumbers[] = {Function::Add, Function::Mul,
                                          Function::Max, Function::Min};
  static constexpr Function kBooleans[] = {Function::Or, Function::And,
                                           Function::Or, Function::And};
  return (element.isInteger(1) ? kBooleans
                               : kNumbers)[static_cast<int>(combiner)];
}

unsigned pantile::nn::getArity(Function function) {
  return function < Function::Add ? 1 : function < Function::Select ? 2 : 3;
}

TypedAttr pantile::nn::getScalarAttr(Type element, double value) {
  if (element.isFloat())
    return FloatAttr::get(element, value);
  if (element.isInteger(1))
    return BoolAttr::get(element.getContext(), value != 0);
  APSInt integer(element.getIntOrFloatBitWidth(), element.isUnsignedInteger());
  bool isExact = false;
  APFloat(value).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
  return IntegerAttr::get(element, integer);
}

TypedAttr pantile::nn::getIdentity(Combiner combiner, Type element) {
  // Conversion to an integer type saturates, which gives its extremes.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
  case Combiner::Sum:
    return getScalarAttr(element, 0);
  case Combiner::Product:
    return getScalarAttr(element, 1);
  case Combiner::Max:
    return getScalarAttr(element, element.isInteger(1) ? 0 : -kInfinity);
  case Combiner::Min:
    return getScalarAttr(element, kInfinity);
  }
  llvm_unreachable("unknown combiner");
}

TypedAttr pantile::nn::getSplat(Value value) {
  auto constant = getViewed(value).getDefiningOp<ConstantOp>();
  if (!constant || !constant.getValue().isSplat())
    return {};
  return cast<TypedAttr>(constant.getValue().getSplatValue<Attribute>());
}

bool pantile::nn::isSplat(Value value, double number) {
  TypedAttr splat = getSplat(value);
  return splat && splat == getScalarAttr(splat.getType(), number);
}

std::optional<Shape> pantile::nn::broadcastShapes(ArrayRef<Size> lhs,
                                                  ArrayRef<Size> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Shape shape(lhs);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(rhs))) {
    if (size == 1)
      size = other;
    else if (other != 1 && other != size)
      return std::nullopt;
  }
  return shape;
}

bool pantile::nn::sharesHeads(Size queryHeads, Size keyHeads) {
  return queryHeads.isStatic() && keyHeads.isStatic() &&
         keyHeads.getStatic() > 1 &&
         queryHeads.getStatic() > keyHeads.getStatic() &&
         queryHeads.getStatic() % keyHeads.getStatic() == 0;
}

FailureOr<RankedTensorType> pantile::nn::getCheckedType(Location location,
                                                        ArrayRef<Size> shape,
                                                        Type element) {
  if (static_cast<int64_t>(shape.size()) > limits::kRank)
    return emitError(location) << "a tensor has " << shape.size()
                               << " dimensions; the limit is " << limits::kRank;
  // An empty tensor counts by its other sizes, which strides multiply.
  Size bytes = getElementBytes(element);
  for (Size size : shape) {
    if (size.getMin() < 0)
      return emitError(location)
             << "shape " << formatShape(shape)
             << (size.isStatic() ? " has" : " can have") << " a negative size";
    bytes = bytes * std::max<int64_t>(size.getMax(), 1);
  }
  if (bytes.getStatic() > limits::kTensorBytes)
    return emitError(location)
           << "tensor " << formatElement(element) << formatShape(shape)
           << " is larger than the limit of " << (limits::kTensorBytes >> 30)
           << " GiB";
  return getTensorType(shape, element);
}

SmallVector<int64_t> LoopNest::getBounds() const {
  return llvm::map_to_vector(
      loops, [](const Loop &loop) { return loop.size.getMax(); });
}
