//===- FollowerTiles.cpp - Register tiles that follow from layout ---------===//
//
// An op that is no contraction is bound by memory, so it walks memory in order
// and needs only enough accumulators to hide their latency.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// The loop along which a copy must read, if it writes along another.
static std::optional<int64_t> findTransposedLoop(Operation *op,
                                                 const nn::LoopNest &nest,
                                                 const RegisterTile &tile) {
  if (!isa<nn::CopyOp>(op) || tile.lanes < 4 || nn::getSplat(op->getOperand(0)))
    return std::nullopt;
  OpOperand &input = op->getOpOperand(0);
  int64_t loop = getInnermostLoop(nest, input);
  if (loop < 0 || loop == tile.vector || getStride(nest, input, loop) != 1 ||
      nest.loops[loop].size.getMax() * 4 < tile.lanes)
    return std::nullopt;
  return loop;
}

RegisterTile cpu::chooseFollowerTile(nn::LoopNestOpInterface op,
                                     const Machine &machine) {
  nn::LoopNest nest = op.getLoopNest();
  SmallVector<int64_t> sizes = nest.getBounds();
  Value result = op->getResult(0);
  LayoutAttr layout = getLayout(result);
  RegisterTile tile{.vector = getInnermostDim(result),
                    .order = layout.getOrder(nn::getShape(result))};
  if (nest.hasReduction() && op->getNumOperands() > 0 &&
      !nn::getSplat(op->getOperand(0))) {
    int64_t loop = getInnermostLoop(nest, op->getOpOperand(0));
    if (loop >= 0 &&
        (!nest.isReduction(loop) ||
         getElementTypeOrSelf(result).getIntOrFloatBitWidth() >= 32))
      tile.vector = loop;
  }
  if (tile.vector >= 0)
    tile.lanes = getLanes(machine, sizes[tile.vector]);
  // Four times as many bytes fit a register.
  if (isa<nn::PoolOp>(*op) && getElementTypeOrSelf(result).isInteger(8) &&
      tile.vector >= 0 && sizes[tile.vector] % (4 * machine.lanes) == 0)
    tile.lanes = 4 * machine.lanes;
  if (layout.isBlocked()) {
    // Each block is written from its start to its end.
    tile.block = layout.getBlockSize();
    tile.lanes = std::min(tile.lanes, tile.block & -tile.block);
  }

  if (nest.hasReduction()) {
    constexpr int64_t kAccumulators = 8;
    if (tile.vector >= 0)
      tile.vectors = std::clamp<int64_t>(sizes[tile.vector] / tile.lanes, 1, 4);
    for (int64_t loop : tile.order)
      if (loop != tile.vector && sizes[loop] > 1)
        tile.rows = {loop};
    tile.height = tile.rows.empty() ? 1 : kAccumulators / tile.vectors;
  } else if (std::optional<int64_t> loop = findTransposedLoop(op, nest, tile)) {
    tile.rows = {*loop};
    tile.height = tile.lanes;
  }

  for (int64_t loop : llvm::seq<int64_t>(nest.rank, sizes.size()))
    if (loop != tile.vector)
      tile.order.push_back(loop);
  if (tile.vector >= nest.rank)
    tile.order.push_back(tile.vector);
  tile.unroll = chooseUnrolling(nest, tile);
  return tile;
}
