//===- KernelNest.cpp - A kernel as loops and addresses -------------------===//
//
// Padding, indexing maps and layouts fold into one address for each source.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/KernelNest.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

/// Undoes `kernel::materializeSize`.
static nn::Size getSize(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  Operation *op = cast<Value>(size).getDefiningOp();
  if (auto symbol = dyn_cast<kernel::SymbolOp>(op))
    return nn::Size(symbol.getSymbol());
  auto convert = [&](auto &self, AffineExpr expr) -> nn::Size {
    if (auto constant = dyn_cast<AffineConstantExpr>(expr))
      return constant.getValue();
    if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
      return getSize(op->getOperand(symbol.getPosition()));
    auto binary = cast<AffineBinaryOpExpr>(expr);
    nn::Size lhs = self(self, binary.getLHS()),
             rhs = self(self, binary.getRHS());
    switch (expr.getKind()) {
    case AffineExprKind::Add:
      return lhs + rhs;
    case AffineExprKind::Mul:
      return lhs * rhs;
    case AffineExprKind::Mod:
      return lhs - lhs.floorDiv(rhs.getStatic()) * rhs;
    case AffineExprKind::CeilDiv:
      return lhs.ceilDiv(rhs.getStatic());
    default:
      return lhs.floorDiv(rhs.getStatic());
    }
  };
  return convert(convert,
                 cast<affine::AffineApplyOp>(op).getMap().getResult(0));
}

static nn::Size getDimension(Value tensor, unsigned dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return type.getDimSize(dim);
  Operation *op = tensor.getDefiningOp();
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return getDimension(pad.getSource(), dim) +
           (pad.getStaticLow()[dim] + pad.getStaticHigh()[dim]);
  if (auto computed = dyn_cast<DestinationStyleOpInterface>(op))
    return getDimension(computed.getDpsInits().front(), dim);
  auto view = dyn_cast<kernel::ViewOp>(op);
  ValueRange sizes = view ? view.getDynamicSizes()
                          : cast<tensor::EmptyOp>(op).getDynamicSizes();
  return getSize(sizes[type.getDynamicDimIndex(dim)]);
}

/// A boolean is widened to the byte that holds it.
static TypedAttr getConstant(Value value) {
  if (auto widened = value.getDefiningOp<arith::ExtUIOp>())
    return IntegerAttr::get(value.getType(),
                            !matchPattern(widened.getIn(), m_Zero()));
  return value.getDefiningOp<arith::ConstantOp>().getValue();
}

SmallVector<AffineExpr> Source::getGuards() const {
  SmallVector<AffineExpr> guards;
  for (const Bound &bound : bounds) {
    if (bound.before)
      guards.push_back(bound.index);
    if (bound.after)
      guards.push_back(bound.size.getStatic() - 1 - bound.index);
  }
  return guards;
}

Type Source::getStoredType() const {
  auto mask =
      prepared && element.isInteger(8) && bounds.empty() && value.hasOneUse()
          ? dyn_cast<arith::AndIOp>(*value.user_begin())
          : nullptr;
  return mask && getConstantIntValue(mask.getRhs()) == -16
             ? IntegerType::get(element.getContext(), 4)
             : element;
}

/// Empty if `tensor` is computed in the kernel. `map` is null for a lookup.
static std::optional<Source> getSource(Value tensor, AffineMap map,
                                       func::CallOp call) {
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  auto view = (pad ? pad.getSource() : tensor).getDefiningOp<kernel::ViewOp>();
  if (!view)
    return std::nullopt;
  Source source{.buffer = call.getOperand(
                    cast<BlockArgument>(view.getBuffer()).getArgNumber()),
                .extent = view.getBuffer().getType().getNumElements(),
                .element = view.getType().getElementType(),
                .layout = view.getLayout()};
  if (auto argument = dyn_cast<BlockArgument>(source.buffer))
    if (auto number =
            call->getParentOfType<func::FuncOp>().getArgAttrOfType<IntegerAttr>(
                argument.getArgNumber(), kernel::kPreparedAttr))
      source.prepared = number.getInt();
  if (!map)
    return source;

  nn::Size offset = source.layout.getOffset();
  source.address = getAffineConstantExpr(
      offset.isStatic() ? offset.getStatic() : 0, map.getContext());
  for (auto [dim, step] : llvm::enumerate(source.layout.getSteps())) {
    int64_t before = pad ? pad.getStaticLow()[dim] : 0,
            after = pad ? pad.getStaticHigh()[dim] : 0;
    AffineExpr index = map.getResult(dim) - before;
    if (before > 0 || after > 0)
      source.bounds.push_back(
          {index, getDimension(view, dim), before > 0, after > 0});
    source.address = source.address + index * step.getStatic();
  }
  if (pad)
    source.padding = getConstant(pad.getConstantPaddingValue());
  return source;
}

void KernelNest::addSources(linalg::GenericOp op, func::CallOp call) {
  auto add = [&](Value tensor, Value value, AffineMap map) {
    if (std::optional<Source> source = getSource(tensor, map, call)) {
      source->isInEpilogue = op == epilogue;
      source->value = value;
      sources.push_back(*source);
    }
  };
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.payloadUsesValueFromOperand(input))
      add(input->get(), op.getMatchingBlockArgument(input),
          op.getMatchingIndexingMap(input));
  for (auto lookup : op.getBody()->getOps<tensor::ExtractOp>())
    add(lookup.getTensor(), lookup, {});
}

KernelNest::KernelNest(func::FuncOp kernel, func::CallOp call)
    : kernel(kernel) {
  for (auto op : kernel.getOps<linalg::GenericOp>())
    reduction = std::exchange(epilogue, op);
  rank = epilogue.getNumLoops();
  linalg::LinalgOp main = reduction ? reduction : epilogue;
  for (unsigned loop : llvm::seq(main.getNumLoops())) {
    SmallVector<std::pair<Value, unsigned>> uses;
    main.mapIterationSpaceDimToAllOperandDims(loop, uses);
    loops.push_back(getDimension(uses.back().first, uses.back().second));
  }
  sizes = nn::getMaxShape(loops);
  if (reduction)
    addSources(reduction, call);
  addSources(epilogue, call);
  result = *getSource(
      epilogue.getDpsInits().front(),
      AffineMap::getMultiDimIdentityMap(rank, kernel.getContext()), call);
  resultOrder = result.layout.getOrder(ArrayRef(loops).take_front(rank));

  reductionOrder = llvm::to_vector(llvm::seq<int64_t>(rank, std::ssize(sizes)));
  const Source *lead = llvm::find_if(
      sources, [](const Source &s) { return s.address && !s.prepared; });
  auto getStep = [&](int64_t loop) {
    SmallVector<nn::Interval> ranges(sizes.size(), {0, 0});
    ranges[loop].max = 1;
    nn::Interval moved = lead == sources.end()
                             ? nn::Interval{0, 0}
                             : nn::getInterval(lead->address, ranges, {});
    return std::tuple(sizes[loop] > 1, moved.min - moved.max, loop);
  };
  llvm::sort(reductionOrder,
             [&](int64_t a, int64_t b) { return getStep(a) < getStep(b); });
}

std::vector<KernelNest> KernelNest::getAll(ModuleOp module) {
  SymbolTable kernels(module);
  std::vector<KernelNest> nests;
  for (auto call : getTop(module).getOps<func::CallOp>())
    nests.emplace_back(kernels.lookup<func::FuncOp>(call.getCallee()), call);
  return nests;
}

Value hls::getYielded(linalg::GenericOp op) {
  return op.getBody()->getTerminator()->getOperand(0);
}

int64_t KernelNest::getMacs() const {
  Operation *combiner = reduction ? getCombiner() : nullptr;
  return combiner && isa_and_present<arith::MulFOp, arith::MulIOp>(
                         combiner->getOperand(1).getDefiningOp())
             ? llvm::product_of(sizes)
             : 0;
}

kernel::RequestAttr KernelNest::getRequest() const {
  kernel::RequestAttr request =
      kernel::kRequest.get(reduction ? reduction : epilogue);
  return request && request.shapesLoops() ? request : nullptr;
}

TypedAttr KernelNest::getIdentity() const {
  return getConstant(
      reduction->getOperands().back().getDefiningOp<linalg::FillOp>().value());
}

Operation *KernelNest::getCombiner() const {
  Operation *op = getYielded(reduction).getDefiningOp();
  return op->getOperand(0) == op->getBlock()->getArguments().back() ? op
                                                                    : nullptr;
}

static std::optional<Product::Factor> getFactor(const KernelNest &nest,
                                                Value value) {
  Value origin = value;
  while (Operation *op = origin.getDefiningOp()) {
    if (!isa<CastOpInterface>(op) &&
        !(isa<arith::AndIOp>(op) &&
          matchPattern(op->getOperand(1), m_Constant())))
      return std::nullopt;
    origin = op->getOperand(0);
  }
  for (auto [number, source] : llvm::enumerate(nest.sources))
    if (source.value == origin)
      return Product::Factor{value, number};
  return std::nullopt;
}

std::optional<Product> KernelNest::getProduct() const {
  if (getMacs() == 0 || getSoftmax() ||
      !isa<arith::AddFOp, arith::AddIOp>(getCombiner()) ||
      getBits(getYielded(reduction).getType()) != 32)
    return std::nullopt;
  Operation *multiply = getCombiner()->getOperand(1).getDefiningOp();
  std::optional<Product::Factor> scale;
  if (auto inner = multiply->getOperand(0).getDefiningOp<arith::MulFOp>()) {
    scale = getFactor(*this, std::exchange(multiply, inner)->getOperand(1));
    if (!scale)
      return std::nullopt;
  }
  auto first = getFactor(*this, multiply->getOperand(0)),
       second = getFactor(*this, multiply->getOperand(1));
  if (!first || !second)
    return std::nullopt;
  for (auto [input, weight] : {std::pair(*first, *second), {*second, *first}})
    if (auto code = weight.value.getDefiningOp<arith::SIToFPOp>();
        code && code.getIn().getType().isInteger(8) &&
        sources[weight.source].prepared)
      return Product{
          Product::Mixed, {input, {code.getIn(), weight.source}}, scale};
  if (scale)
    return std::nullopt;
  auto isByte = [](Value factor) {
    Operation *op = factor.getDefiningOp();
    return isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) &&
           op->getOperand(0).getType().isInteger(8);
  };
  bool hasBytes = llvm::all_of(multiply->getOperands(), isByte) &&
                  llvm::any_of(multiply->getOperands(), [](Value factor) {
                    return factor.getDefiningOp<arith::ExtSIOp>();
                  });
  return Product{hasBytes ? Product::Bytes : Product::Plain, {*first, *second}};
}

int64_t KernelNest::getSeparation() const {
  IntegerAttr planned = kSumSeparation.get(kernel->getParentOp());
  // An online softmax also scales the sum on its way round.
  return (planned ? planned.getInt() : kSeparation) * (getSoftmax() ? 3 : 2) /
         2;
}
