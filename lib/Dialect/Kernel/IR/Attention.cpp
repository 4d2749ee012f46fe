//===- Attention.cpp - Tiling of kernel.attention -------------------------===//
//
// A tile of the result needs its own queries and all keys of its heads.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

using namespace mlir;
using namespace pantile::kernel;

LogicalResult AttentionOp::verify() {
  if (getInputs().size() < 3 || getInputs().size() > 4 ||
      getMaps().size() != getInputs().size())
    return emitOpError(
        "needs queries, keys, values and perhaps a mask, each with a map");
  for (auto [number, input] : llvm::enumerate(getInputs()))
    if (getMap(number).getNumDims() != getType().getRank() + 2 ||
        getMap(number).getNumResults() !=
            cast<ShapedType>(input.getType()).getRank())
      return emitOpError("has a map unlike its input");
  return success();
}

LogicalResult
AttentionOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInit()));
  return success();
}

SmallVector<utils::IteratorType> AttentionOp::getLoopIteratorTypes() {
  return SmallVector<utils::IteratorType>(getType().getRank(),
                                          utils::IteratorType::parallel);
}

SmallVector<Range> AttentionOp::getIterationDomain(OpBuilder &builder) {
  return llvm::map_to_vector(
      tensor::getMixedSizes(builder, getLoc(), getInit()),
      [&](OpFoldResult size) {
        return Range{builder.getIndexAttr(0), size, builder.getIndexAttr(1)};
      });
}

FailureOr<TilingResult>
AttentionOp::getTiledImplementation(OpBuilder &builder,
                                    ArrayRef<OpFoldResult> offsets,
                                    ArrayRef<OpFoldResult> sizes) {
  Location loc = getLoc();
  unsigned rank = getType().getRank();
  AffineExpr first, second;
  bindDims(getContext(), first, second);
  SmallVector<Operation *> slices;
  auto slice = [&](Value whole, AffineMap map) -> Value {
    SmallVector<OpFoldResult> lengths =
        tensor::getMixedSizes(builder, loc, whole);
    SmallVector<OpFoldResult> starts(lengths.size(), builder.getIndexAttr(0));
    for (auto [index, start, length] :
         llvm::zip(map.getResults(), starts, lengths)) {
      for (unsigned loop : llvm::seq(rank)) {
        if (!index.isFunctionOfDim(loop))
          continue;
        AffineExpr position = builder.getAffineDimExpr(loop);
        start = affine::makeComposedFoldedAffineApply(
            builder, loc, index.replace(position, first), {offsets[loop]});
        length = affine::makeComposedFoldedAffineApply(
            builder, loc, index.replace(position, first - 1) + 1,
            {sizes[loop]});
      }
    }
    slices.push_back(tensor::ExtractSliceOp::create(
        builder, loc, whole, starts, lengths,
        SmallVector<OpFoldResult>(starts.size(), builder.getIndexAttr(1))));
    return slices.back()->getResult(0);
  };

  SmallVector<Value> operands = {
      slice(getInit(), builder.getMultiDimIdentityMap(rank)),
      getValueOrCreateConstantIndexOp(builder, loc,
                                      affine::makeComposedFoldedAffineApply(
                                          builder, loc, first + second,
                                          {getDiagonal(), offsets[rank - 2]}))};
  for (auto [number, input] : llvm::enumerate(getInputs()))
    operands.push_back(slice(input, getMap(number)));
  Operation *tile =
      mlir::clone(builder, *this, operands.front().getType(), operands);
  return TilingResult{{tile}, {tile->getResult(0)}, slices};
}

LogicalResult AttentionOp::getResultTilePosition(
    OpBuilder &, unsigned, ArrayRef<OpFoldResult> offsets,
    ArrayRef<OpFoldResult> sizes, SmallVector<OpFoldResult> &resultOffsets,
    SmallVector<OpFoldResult> &resultSizes) {
  resultOffsets.assign(offsets);
  resultSizes.assign(sizes);
  return success();
}

FailureOr<TilingResult>
AttentionOp::generateResultTileValue(OpBuilder &builder, unsigned,
                                     ArrayRef<OpFoldResult> offsets,
                                     ArrayRef<OpFoldResult> sizes) {
  return getTiledImplementation(builder, offsets, sizes);
}
