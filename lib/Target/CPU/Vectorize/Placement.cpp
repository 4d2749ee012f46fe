//===- Placement.cpp - Where the tensors of a kernel lie ------------------===//
//
// Nothing is translated ahead of its use, so an op can be placed inside the pad
// that follows it.
//
//===----------------------------------------------------------------------===//

#include "Placement.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Index Placement::getSize(nn::Size size) {
  if (size.isStatic())
    return size.getStatic();
  SmallVector<Index> values;
  for (nn::SymbolAttr symbol : size.getDynamic().getSymbols()) {
    if (!symbols.contains(symbol))
      symbols[symbol] = builder.declare(builder.makeAtEntry<SymbolOp>(symbol),
                                        {symbol.getMin(), symbol.getMax()});
    values.push_back(symbols[symbol]);
  }
  return builder.evaluate(size.getDynamic().getExpr(), {}, values);
}

Index Placement::computeIndex(Operation *op) {
  auto fold = [&](AffineMap map, Index (IndexBuilder::*pick)(Index, Index)) {
    SmallVector<Index> operands =
        getIndices(getAsOpFoldResult(op->getOperands()));
    std::optional<Index> result;
    for (AffineExpr expr : map.getResults()) {
      Index value = builder.evaluate(
          expr, ArrayRef(operands).take_front(map.getNumDims()),
          ArrayRef(operands).drop_front(map.getNumDims()));
      result = result ? (builder.*pick)(*result, value) : value;
    }
    return *result;
  };
  return TypeSwitch<Operation *, Index>(op)
      .Case([&](SymbolOp symbol) {
        return getSize(nn::Size(symbol.getSymbol()));
      })
      .Case([&](affine::AffineMaxOp max) {
        return fold(max.getMap(), &IndexBuilder::max);
      })
      .Case<affine::AffineApplyOp, affine::AffineMinOp>(
          [&](auto min) { return fold(min.getMap(), &IndexBuilder::min); })
      .Case([&](tensor::DimOp dim) {
        return getSizes(dim.getSource())[*dim.getConstantIndex()];
      })
      .DefaultUnreachable("tiling builds indices from no other op");
}

Index Placement::getIndex(OpFoldResult original) {
  if (std::optional<int64_t> constant = getConstantIntValue(original))
    return *constant;
  auto value = cast<Value>(original);
  auto found = indices.find(value);
  if (found != indices.end() && builder.isVisible(found->second.variable))
    return found->second;
  Index index = computeIndex(value.getDefiningOp());
  return indices[value] = index;
}

SmallVector<Index> Placement::getIndices(ArrayRef<OpFoldResult> originals) {
  return llvm::map_to_vector(originals,
                             [&](OpFoldResult each) { return getIndex(each); });
}

Value Placement::getScalar(Value original) {
  if (auto constant = original.getDefiningOp<arith::ConstantOp>())
    return builder.constant(constant.getValue());
  return builder.materialize(getIndex(original));
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

/// The tensor that `result` is an update of, or null.
static Value getDestination(Value result) {
  Operation *op = result.getDefiningOp();
  if (auto loop = dyn_cast_if_present<scf::ForOp>(op))
    return loop.getInitArgs()[cast<OpResult>(result).getResultNumber()];
  if (auto styled = dyn_cast_if_present<DestinationStyleOpInterface>(op))
    return styled.getDpsInits().front();
  return {};
}

static Value getLoopResult(BlockArgument carried) {
  return cast<scf::ForOp>(carried.getOwner()->getParentOp())
      .getTiedLoopResult(carried);
}

/// Whether `tensor` has no memory yet. Equal ones may have been merged, so each
/// user gets its own.
static bool isFresh(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<tensor::ExtractSliceOp>(op))
    return isFresh(op->getOperand(0));
  if (isa_and_present<linalg::FillOp>(op))
    return isFresh(getDestination(tensor));
  return isa_and_present<tensor::EmptyOp>(op);
}

Value Placement::getFill(Value tensor) {
  while (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    tensor = slice.getSource();
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return fill ? fill.value() : nullptr;
}

tensor::PadOp Placement::getEnclosingPad(Value result) {
  Value destination = getDestination(result);
  if (!result.hasOneUse() || !destination || !isFresh(destination) ||
      result.user_begin()->getBlock() != result.getParentBlock())
    return {};
  return dyn_cast<tensor::PadOp>(*result.user_begin());
}

/// Unlike `tensor.dim`, this adds no use of the tensor.
static SmallVector<OpFoldResult> findSizes(Value tensor) {
  if (auto carried = dyn_cast<BlockArgument>(tensor))
    return findSizes(getLoopResult(carried));
  if (Value destination = getDestination(tensor))
    return findSizes(destination);
  Operation *op = tensor.getDefiningOp();
  OpBuilder beside(op);
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return findSizes(cast.getSource());
  auto pad = dyn_cast<tensor::PadOp>(op);
  if (!pad) {
    ReifiedRankedShapedTypeDims sizes;
    (void)reifyResultShapes(beside, op, sizes);
    return sizes.front();
  }
  // The parts of the sum cancel, which leaves the size of the tile.
  AffineExpr before, inside, after;
  bindDims(op->getContext(), before, inside, after);
  SmallVector<OpFoldResult> sizes = findSizes(pad.getSource());
  for (auto [size, low, high] :
       llvm::zip(sizes, pad.getMixedLowPad(), pad.getMixedHighPad()))
    size = affine::makeComposedFoldedAffineApply(
        beside, op->getLoc(), before + inside + after, {low, size, high});
  return sizes;
}

SmallVector<Index> Placement::getSizes(Value tensor) {
  return getIndices(findSizes(tensor));
}

/// A loop's result has the order of the op that updates it.
static ArrayRef<int64_t> findOrder(Value result) {
  Operation *op = result.getDefiningOp();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return findOrder(
        loop.getYieldedValues()[cast<OpResult>(result).getResultNumber()]);
  return isa<tensor::InsertSliceOp, tensor::CastOp>(op)
             ? findOrder(op->getOperand(0))
             : kOrder.get(op).asArrayRef();
}

View Placement::getScratch(Value result) {
  constexpr int64_t kPageBytes = 4096;
  Operation *owner = result.getDefiningOp();
  SmallVector<Index> sizes = getSizes(result);
  View &view = scratch[result];
  if (!view.buffer) {
    ArrayRef<int64_t> order = findOrder(result);
    int64_t line =
        kLineBytes / nn::getElementBytes(getElementTypeOrSelf(result));
    // The transform may have an epilogue that rounds it.
    auto isTransformed = [](Value value) {
      return value.getDefiningOp() && kToWinograd.get(value.getDefiningOp());
    };
    bool hasPlanes = isTransformed(result) ||
                     (getElementTypeOrSelf(result).isBF16() &&
                      llvm::any_of(owner->getOperands(), isTransformed)) ||
                     llvm::any_of(owner->getUsers(), [](Operation *user) {
                       return kFromWinograd.get(user) != nullptr;
                     });
    view.dims.resize(sizes.size());
    int64_t step = 1;
    for (int64_t dim : llvm::reverse(order)) {
      // Rows start on cache lines. Those that are in use together, such as the
      // points of a Winograd tile, must not all fall into one set of the cache.
      if (step > line)
        step = llvm::alignTo(step, line);
      if (step % (hasPlanes && dim < 2 ? 2 * line
                                       : kPageBytes / kLineBytes * line) ==
          0)
        step += line;
      view.dims[dim].step = step;
      step *= std::max<int64_t>(builder.getRange(sizes[dim]).max, 1);
    }
    view.buffer = builder.makeAtEntry<memref::AllocOp>(
        MemRefType::get(step, getElementTypeOrSelf(result)));
  }
  return builder.slice(view, SmallVector<Index>(sizes.size()), sizes);
}

View Placement::getInterior(tensor::PadOp pad) {
  return builder.slice(getScratch(pad), getIndices(pad.getMixedLowPad()),
                       getSizes(pad.getSource()));
}

View Placement::getView(Value tensor) {
  if (auto carried = dyn_cast<BlockArgument>(tensor))
    return getView(getLoopResult(carried));
  Operation *op = tensor.getDefiningOp();
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return builder.slice(getView(slice.getSource()),
                         getIndices(slice.getMixedOffsets()),
                         getIndices(slice.getMixedSizes()));
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return getView(cast.getSource());
  if (isa<tensor::PadOp>(op))
    return getScratch(tensor);
  if (tensor::PadOp pad = getEnclosingPad(tensor))
    return getInterior(pad);
  if (Value destination = getDestination(tensor))
    return isFresh(destination) ? getScratch(tensor) : getView(destination);

  // An empty tensor that is read only stands for the size of a window.
  View view;
  if (isa<tensor::EmptyOp>(op)) {
    for (Index size : getSizes(tensor))
      view.dims.push_back({size});
    return view;
  }
  auto source = cast<ViewOp>(op);
  LayoutAttr layout = source.getLayout();
  view.buffer = entry->getArgument(
      cast<BlockArgument>(source.getBuffer()).getArgNumber());
  view.base = getSize(layout.getOffset());
  for (auto [size, step] : llvm::zip(getSizes(tensor), layout.getSteps()))
    view.dims.push_back({size, getSize(step)});
  if (layout.isBlocked()) {
    view.dims[layout.getBlockDim()].block = layout.getBlockSize();
    view.dims[layout.getBlockDim()].blockStep = layout.getBlockStep();
  }
  return view;
}
