//===- NNDialect.cpp - The nn dialect, its attributes and helpers ---------===//
//
// Registration, attribute syntax, and the small queries declared in NN.h.
//
//===----------------------------------------------------------------------===//

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "pantile/Dialect/NN/IR/NN.h"
#include "pantile/Support/Limits.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile::nn;

#include "pantile/Dialect/NN/IR/NNDialect.cpp.inc"
#include "pantile/Dialect/NN/IR/NNEnums.cpp.inc"
#include "pantile/Dialect/NN/IR/NNInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "pantile/Dialect/NN/IR/NNAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/NN/IR/NNOps.cpp.inc"

void NNDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pantile/Dialect/NN/IR/NNAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "pantile/Dialect/NN/IR/NNOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

LogicalResult SymbolAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef name, int64_t min, int64_t max) {
  if (min < 0 || max < min)
    return emitError() << "size '" << name
                       << "' has an empty or negative range";
  return success();
}

/// size ::= `<` (string `in` integer `to` integer),+ `:` affine-expr `>`
Attribute SizeAttr::parse(AsmParser &parser, Type) {
  MLIRContext *context = parser.getContext();
  SmallVector<SymbolAttr> symbols;
  auto parseSymbol = [&]() -> ParseResult {
    std::string name;
    int64_t min = 0, max = 0;
    SMLoc start = parser.getCurrentLocation();
    if (parser.parseString(&name) || parser.parseKeyword("in") ||
        parser.parseInteger(min) || parser.parseKeyword("to") ||
        parser.parseInteger(max))
      return failure();
    symbols.push_back(parser.getChecked<SymbolAttr>(start, context,
                                                    StringRef(name), min, max));
    return success(symbols.back() != nullptr);
  };
  if (parser.parseLess() || parser.parseCommaSeparatedList(parseSymbol) ||
      parser.parseColon())
    return {};

  SmallVector<std::pair<StringRef, AffineExpr>> scope;
  for (unsigned position : llvm::seq(symbols.size()))
    scope.emplace_back(StringAttr::get(context, "s" + Twine(position)),
                       getAffineSymbolExpr(position, context));
  AffineExpr expr;
  if (parser.parseAffineExpr(scope, expr) || parser.parseGreater())
    return {};
  return get(context, symbols, expr);
}

void SizeAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getSymbols(), printer, [&](SymbolAttr symbol) {
    printer.printString(symbol.getName());
    printer << " in " << symbol.getMin() << " to " << symbol.getMax();
  });
  printer.getStream() << " : " << getExpr() << ">";
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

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
  while (auto view = value.getDefiningOp<ViewOpInterface>())
    value = view->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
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

LogicalResult pantile::nn::verifyInferredType(Operation *op) {
  FailureOr<RankedTensorType> inferred =
      cast<InferShapeOpInterface>(op).inferType();
  if (failed(inferred))
    return failure();
  if (*inferred != op->getResult(0).getType())
    return op->emitOpError() << "gives " << formatType(*inferred) << ", not "
                             << formatType(op->getResult(0).getType());
  return success();
}

SmallVector<int64_t> LoopNest::getBounds() const {
  return llvm::map_to_vector(
      loops, [](const Loop &loop) { return loop.size.getMax(); });
}
