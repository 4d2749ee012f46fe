//===- KernelDialect.cpp - The kernel dialect -----------------------------===//
//
// Registration, layouts, and the ops that tie tensors to memory.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

#include "pantile/Dialect/Kernel/IR/KernelDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "pantile/Dialect/Kernel/IR/KernelAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/Kernel/IR/KernelOps.cpp.inc"

void KernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "pantile/Dialect/Kernel/IR/KernelAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "pantile/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

static ParseResult parseSize(AsmParser &parser, nn::Size &size) {
  int64_t constant = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(constant);
      parsed.has_value()) {
    size = constant;
    return *parsed;
  }
  nn::SizeAttr dynamic;
  if (parser.parseAttribute(dynamic))
    return failure();
  size = nn::Size::get(dynamic);
  return success();
}

static void printSize(AsmPrinter &printer, nn::Size size) {
  if (size.isStatic())
    printer << size.getStatic();
  else
    printer.printAttribute(size.getDynamic());
}

/// layout ::= `<` `[` size,* `]` (`+` size)?
///            (`block` integer `by` integer `step` integer)? `>`
Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  nn::Strides strides;
  int64_t dim = -1, size = 0, step = 0;
  if (parser.parseLess() ||
      parser.parseCommaSeparatedList(
          AsmParser::Delimiter::Square,
          [&] { return parseSize(parser, strides.steps.emplace_back()); }) ||
      (succeeded(parser.parseOptionalPlus()) &&
       parseSize(parser, strides.offset)) ||
      (succeeded(parser.parseOptionalKeyword("block")) &&
       (parser.parseInteger(dim) || parser.parseKeyword("by") ||
        parser.parseInteger(size) || parser.parseKeyword("step") ||
        parser.parseInteger(step))) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), strides.offset, strides.steps, dim, size,
             step);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << "<[";
  llvm::interleaveComma(getSteps(), printer,
                        [&](nn::Size step) { printSize(printer, step); });
  printer << "]";
  if (getOffset() != 0)
    printSize(printer << " + ", getOffset());
  if (isBlocked())
    printer << " block " << getBlockDim() << " by " << getBlockSize()
            << " step " << getBlockStep();
  printer << ">";
}

SmallVector<int64_t> LayoutAttr::getOrder(ArrayRef<nn::Size> shape) const {
  auto distance = [&](int64_t dim) {
    nn::Size step = getSteps()[dim];
    return shape[dim] == 1 || step == 0 ? INT64_MAX : std::abs(step.getMax());
  };
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(distance(b), a) < std::pair(distance(a), b);
  });
  return order;
}

int64_t LayoutAttr::getExtent(ArrayRef<nn::Size> shape) const {
  SmallVector<int64_t> bounds = nn::getMaxShape(shape);
  if (llvm::is_contained(bounds, 0))
    return 0;
  if (isBlocked())
    return llvm::divideCeil(bounds[getBlockDim()], getBlockSize()) *
           getBlockStep();
  int64_t last = getOffset().getMax();
  for (auto [bound, step] : llvm::zip(bounds, getSteps()))
    last += (bound - 1) * std::max<int64_t>(step.getMax(), 0);
  return last + 1;
}

LayoutAttr kernel::getLayout(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return kLayout.get(value.getDefiningOp());
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto layout = function.getArgAttrOfType<LayoutAttr>(argument.getArgNumber(),
                                                      kLayout.name);
  if (layout)
    return layout;
  return function.getArgAttr(argument.getArgNumber(), nn::kStateAttr)
             ? getBoundedLayout(value)
             : getDenseLayout(value.getContext(), nn::getShape(value));
}

LayoutAttr kernel::getBoundedLayout(Value value, ArrayRef<int64_t> order) {
  SmallVector<int64_t> bounds = nn::getMaxShape(nn::getShape(value));
  return getDenseLayout(value.getContext(),
                        nn::Shape(bounds.begin(), bounds.end()), order);
}

LayoutAttr kernel::getDenseLayout(MLIRContext *context,
                                  ArrayRef<nn::Size> shape,
                                  ArrayRef<int64_t> order) {
  nn::Strides strides{0, nn::Shape(shape.size())};
  nn::Size step = 1;
  for (size_t position : llvm::reverse(llvm::seq(shape.size()))) {
    size_t dim = order.empty() ? position : order[position];
    strides.steps[dim] = step;
    step = step * shape[dim];
  }
  return LayoutAttr::get(context, strides);
}

//===----------------------------------------------------------------------===//
// Schedules and ops
//===----------------------------------------------------------------------===//

LogicalResult TilingAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayAttr names, DenseI64ArrayAttr loops,
                                 DenseI64ArrayAttr steps) {
  if (loops.size() != steps.size() || std::ssize(names) != loops.size() ||
      llvm::any_of(steps.asArrayRef(), [](int64_t step) { return step < 1; }))
    return emitError() << "each loop needs a name and a positive step";
  return success();
}

LogicalResult ViewOp::verify() {
  if (getDynamicSizes().size() != getType().getNumDynamicDims() ||
      std::ssize(getLayout().getSteps()) != getType().getRank())
    return emitOpError("needs a size for each `?` and a step for each axis");
  return success();
}

LogicalResult ViewOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(
      getMixedValues(getType().getShape(), getDynamicSizes(), builder));
  return success();
}

OpFoldResult kernel::materializeSize(OpBuilder &builder, Location location,
                                     nn::Size size) {
  if (size.isStatic())
    return builder.getIndexAttr(size.getStatic());
  SmallVector<OpFoldResult> symbols;
  for (nn::SymbolAttr symbol : size.getDynamic().getSymbols())
    symbols.push_back(SymbolOp::create(builder, location, symbol).getResult());
  return affine::makeComposedFoldedAffineApply(
      builder, location,
      AffineMap::get(0, symbols.size(), size.getDynamic().getExpr()), symbols);
}
