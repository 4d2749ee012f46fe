//===- Prefetcher.cpp - Fetch weights before they are needed --------------===//
//
// Weights lie in the order that they are used. Each tile that shares a panel
// fetches its share of the next, which spreads the traffic evenly over the
// arithmetic.
//
//===----------------------------------------------------------------------===//

#include "Prefetcher.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

/// With no reuse to hide behind, this far ahead is enough.
static constexpr int64_t kLeadBytes = 4096;

Prefetcher::Prefetcher(VectorBuilder &builder, const Nest &nest,
                       const Access &weights, int64_t depth)
    : builder(builder), nest(nest), weights(weights), depth(depth),
      elementBytes(
          nn::getElementBytes(getElementTypeOrSelf(weights.view.buffer))),
      stepElements(
          nest.registers.getLanes() * nest.registers.getVectors() * depth *
          llvm::count_if(
              nest.body.inputs, [&](const std::optional<Access> &input) {
                return input && input->view.buffer == weights.view.buffer;
              })) {}

/// How far the next panel is from this one, which has `elements` from `start`
/// on. A part of a reduction goes through all blocks, and then back to the
/// first.
Index Prefetcher::findNextPanel(ArrayRef<Index> point, Index start,
                                Index elements) {
  int64_t vector = nest.registers.getVector();
  const View::Dim &dim = *llvm::find_if(
      weights.view.dims, [](const View::Dim &each) { return each.block > 0; });
  bool isPart =
      builder.getRange(elements).max < dim.blockStep &&
      builder.getRange(nest.sizes[vector]).max > dim.block &&
      llvm::all_of(llvm::seq<int64_t>(nest.rank), [&](int64_t loop) {
        return loop == vector || nest.sizes[loop] == 1 || !changesPanel(loop);
      });
  if (!isPart)
    return builder.max(elements, kLeadBytes / elementBytes);
  Index passed = builder.div(point[vector], dim.block);
  Index isLastBlock = builder.div(
      builder.add(passed, 1), builder.ceilDiv(nest.sizes[vector], dim.block));
  Index hasMoreParts =
      builder.min(builder.mod(builder.add(start, elements), dim.blockStep), 1);
  Index afterLast = builder.sub(
      elements, builder.mul(hasMoreParts, builder.mul(passed, dim.blockStep)));
  return builder.add(
      dim.blockStep,
      builder.mul(isLastBlock, builder.sub(afterLast, dim.blockStep)));
}

void Prefetcher::startPanel(ArrayRef<Index> point, ArrayRef<int64_t> inner) {
  Index points = 1, elements = stepElements;
  for (int64_t loop : inner)
    points = builder.mul(points, builder.max(nest.sizes[loop], 1));
  for (Index size :
       ArrayRef(nest.sizes).drop_front(nest.rank).drop_back(depth > 1 ? 1 : 0))
    elements = builder.mul(elements, size);
  Index tiles = builder.ceilDiv(points, nest.registers.getHeight());
  advance = builder.div(builder.add(tiles, stepElements - 1), tiles);
  bytesPerStep = llvm::divideCeilSigned(stepElements * elementBytes,
                                        builder.getRange(tiles).max);

  Index start = builder.getAddress(weights, point),
        lead = kLeadBytes / elementBytes,
        isShared = builder.min(builder.add(tiles, -1), 1);
  Index distance = builder.add(
      lead,
      builder.mul(isShared,
                  builder.sub(findNextPanel(point, start, elements), lead)));
  cursor = builder.makeAtEntry<memref::AllocaOp>(
      MemRefType::get({}, builder.getIndexType()));
  builder.make<memref::StoreOp>(
      builder.materialize(builder.add(start, distance)), cursor);
}

void Prefetcher::emitStep() {
  if (!cursor)
    return;
  Index position = builder.make<memref::LoadOp>(cursor).getResult();
  fetch(position, bytesPerStep);
  builder.make<memref::StoreOp>(
      builder.materialize(builder.add(position, advance)), cursor);
}

int64_t Prefetcher::getLead() const {
  return llvm::divideCeilSigned(kLeadBytes, stepElements * elementBytes);
}

void Prefetcher::fetchStep(ArrayRef<Index> point) {
  fetch(builder.getAddress(weights, point), stepElements * elementBytes);
}

void Prefetcher::fetch(Index address, int64_t bytes) {
  constexpr unsigned kIntoL1 = 3;
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes)
    builder.make<memref::PrefetchOp>(
        weights.view.buffer,
        builder.materialize(builder.add(address, offset / elementBytes)),
        /*isWrite=*/false, kIntoL1, /*isDataCache=*/true);
}
