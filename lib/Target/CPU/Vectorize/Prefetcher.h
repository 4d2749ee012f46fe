//===- Prefetcher.h - Fetch weights before they are needed ------*- C++ -*-===//
//
// The hardware stops at each page, and fetches only while a panel is first
// read. So the code asks for the next panel all the while that one is in use.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_VECTORIZE_PREFETCHER_H
#define PANTILE_LIB_TARGET_CPU_VECTORIZE_PREFETCHER_H

#include "Nest.h"

namespace pantile::cpu {

class Prefetcher {
public:
  /// `weights` are packed in blocks. Each instruction takes `depth` terms.
  Prefetcher(VectorBuilder &builder, const Nest &nest, const Access &weights,
             int64_t depth);

  /// Whether `loop` moves from one panel to another.
  bool changesPanel(int64_t loop) const {
    return weights.map.isFunctionOfDim(loop);
  }
  /// Starts on the panel at `point`, which the parallel loops `inner` share.
  void startPanel(llvm::ArrayRef<Index> point, llvm::ArrayRef<int64_t> inner);
  /// Fetches one step's share of the next panel, if a panel has been started.
  void emitStep();

  /// How many steps ahead to fetch weights that are used once.
  int64_t getLead() const;
  /// Fetches all that the step at `point` reads.
  void fetchStep(llvm::ArrayRef<Index> point);

private:
  Index findNextPanel(llvm::ArrayRef<Index> point, Index start, Index elements);
  void fetch(Index address, int64_t bytes);

  VectorBuilder &builder;
  const Nest &nest;
  const Access &weights;
  int64_t depth, elementBytes, stepElements;
  /// Holds the position of the next prefetch.
  mlir::Value cursor;
  Index advance;
  int64_t bytesPerStep = 0;
};

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_VECTORIZE_PREFETCHER_H
