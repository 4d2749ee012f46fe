//===- NNDialect.cpp - The nn dialect and its attributes ------------------===//
//
// Registration, and the syntax of attributes.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "pantile/Dialect/NN/IR/NN.h"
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

/// Checks that a size has the form that `Size` keeps its own in.
static LogicalResult verifySize(function_ref<InFlightDiagnostic()> emitError,
                                ArrayRef<SymbolAttr> symbols, AffineExpr expr) {
  for (auto [position, symbol] : llvm::enumerate(symbols))
    if (!expr.isFunctionOfSymbol(position) ||
        (position > 0 && symbols[position - 1].getName() >= symbol.getName()))
      return emitError()
             << "a size must list the symbols that it uses, sorted by name";
  WalkResult walk = expr.walk([](AffineExpr part) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add ||
        part.getKind() == AffineExprKind::Mul)
      return WalkResult::advance();
    auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
    return WalkResult(success(divisor && divisor.getValue() > 0));
  });
  if (walk.wasInterrupted())
    return emitError() << "a size can be divided only by a positive constant";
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
  auto emitError = [&] { return parser.emitError(parser.getNameLoc()); };
  if (parser.parseAffineExpr(scope, expr) || parser.parseGreater() ||
      failed(verifySize(emitError, symbols, expr)))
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
