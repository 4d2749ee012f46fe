//===- Verifiers.cpp - Invariants of single nn ops ------------------------===//
//
// Most ops are verified by inferring their type again. Here is what that does
// not cover: sources, `nn.index`, and the attributes of narrow products.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

static bool isElementType(Type type) {
  std::optional<ElementType> element =
      type.isIntOrFloat() ? parseElementType(formatElement(type))
                          : std::nullopt;
  return element && fromElementType(type.getContext(), *element) == type;
}

/// Checks the attributes of Narrow.h that types and loop nests are built from.
static LogicalResult verifyNarrowAttributes(Operation *op) {
  if (Attribute sum = op->getAttr(kSumTypeAttr)) {
    if (!isa<ConvOp, MatmulOp, IndexOp>(op) || op->getNumOperands() < 2)
      return op->emitOpError()
             << "is no product, so it cannot have '" << kSumTypeAttr << "'";
    if (auto type = dyn_cast<TypeAttr>(sum);
        !type || !isElementType(type.getValue()))
      return op->emitOpError()
             << "needs an element type in '" << kSumTypeAttr << "'";
  }
  Attribute pad = op->getAttr(kPadValueAttr);
  if (op->getNumOperands() == 0 && (pad || op->hasAttr(kPaddingAttr)))
    return op->emitOpError("has no operand to pad");
  if (pad && (!isa<IntegerAttr, FloatAttr>(pad) ||
              cast<TypedAttr>(pad).getType() !=
                  getElementTypeOrSelf(op->getOperand(0))))
    return emitError(op->getLoc())
           << "the padding needs a value of the type of "
           << formatType(op->getOperand(0).getType());
  return success();
}

LogicalResult pantile::nn::verifyInferredType(Operation *op) {
  if (failed(verifyNarrowAttributes(op)))
    return failure();
  FailureOr<RankedTensorType> inferred =
      cast<InferShapeOpInterface>(op).inferType();
  if (failed(inferred))
    return failure();
  if (*inferred != op->getResult(0).getType())
    return op->emitOpError() << "gives " << formatType(*inferred) << ", not "
                             << formatType(op->getResult(0).getType());
  return success();
}

LogicalResult ParamOp::verify() {
  if (!getType().hasStaticShape())
    return mlir::emitError(getLoc())
           << "parameter '" << getKey() << "' needs a fixed shape, got "
           << formatType(getType());
  return success();
}

LogicalResult RangeOp::verify() {
  if (getType().getRank() > 1 || !getType().getElementType().isInteger(64))
    return emitOpError("gives a scalar or a vector of i64");
  return success();
}

LogicalResult DirectiveOp::verify() {
  if (getNames().size() != getValues().size())
    return emitOpError("needs a value for each name");
  return success();
}

//===----------------------------------------------------------------------===//
// nn.index
//===----------------------------------------------------------------------===//

static Type getElementAsTensor(Value value) {
  return RankedTensorType::get({}, getElementTypeOrSelf(value));
}

static LogicalResult verifyBody(IndexOp op) {
  Block &body = op.getBody().front();
  for (Operation &inner : body)
    if (!isa<MapOp, CastOp, ConstantOp, YieldOp>(inner) ||
        llvm::any_of(inner.getResults(), [](Value result) {
          return result.getType() != getElementAsTensor(result);
        }))
      return emitError(inner.getLoc(), "the body of an op must be elementwise");
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != getElementAsTensor(op))
    return emitError(op.getLoc())
           << "the body must give "
           << formatElement(op.getType().getElementType());
  return success();
}

/// The shape that the map of an input indexes, with any padding.
static FailureOr<Shape> getIndexedShape(IndexOp op, unsigned input) {
  Shape shape = getShape(op.getInputs()[input]);
  auto padding = op->getAttrOfType<DenseI64ArrayAttr>(kPaddingAttr);
  if (!padding || input > 0)
    return shape;
  if (padding.size() != 2 * std::ssize(shape) || !op->hasAttr(kPadValueAttr))
    return op.emitOpError(
        "needs two amounts of padding for each axis, and a value");
  if (llvm::any_of(padding.asArrayRef(),
                   [](int64_t amount) { return amount < 0; }))
    return op.emitOpError("cannot have negative padding");
  for (auto [axis, size] : llvm::enumerate(shape))
    size = size + padding[axis] + padding[axis + shape.size()];
  return shape;
}

/// Checks that no iteration of `loops` reads outside an input.
static LogicalResult verifyAccess(IndexOp op, unsigned number,
                                  ArrayRef<Size> loops) {
  Value input = op.getInputs()[number];
  AffineMap map = cast<AffineMapAttr>(op.getMaps()[number]).getValue();
  FailureOr<Shape> shape = getIndexedShape(op, number);
  if (failed(shape))
    return failure();
  if (map.getNumDims() != loops.size() || map.getNumSymbols() != 0 ||
      map.getNumResults() != shape->size() ||
      op.getBody().getArgument(number).getType() != getElementAsTensor(input))
    return op.emitOpError("has a map or block argument unlike its input");

  auto ranges = llvm::map_to_vector(
      loops, [](Size size) { return Interval{0, size.getMax() - 1}; });
  for (auto [axis, index, size] : llvm::enumerate(map.getResults(), *shape)) {
    Interval range = getInterval(index, ranges, {});
    // A dynamic axis is safe if the index follows the same symbols.
    Size last = getLargestIndex(index, loops).value_or(range.max);
    if (range.min < 0 || (size - last).getMin() < 1)
      return emitError(op.getLoc())
             << "the index into axis " << axis << " of "
             << formatType(input.getType()) << " runs from " << range.min
             << " to " << last.str();
  }
  return success();
}

LogicalResult IndexOp::verifyRegions() {
  Shape loops = getShape(getResult());
  llvm::append_range(loops, getShape(getReductions()));
  if (getLoops().size() != loops.size())
    return emitOpError("needs a name for each loop");
  if (llvm::any_of(loops, [](Size size) { return size.getMin() < 0; }))
    return emitOpError("has a loop whose size can be negative");
  if (getMaps().size() != getInputs().size() ||
      getBody().getNumArguments() != getInputs().size())
    return emitOpError("needs a map and a block argument for each input");
  if (failed(verifyNarrowAttributes(*this)) || failed(verifyBody(*this)))
    return failure();
  for (unsigned input : llvm::seq(getInputs().size()))
    if (failed(verifyAccess(*this, input, loops)))
      return failure();
  return success();
}
