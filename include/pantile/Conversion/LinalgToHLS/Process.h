//===- Process.h - A kernel as a streaming process --------------*- C++ -*-===//
//
// A stream carries a buffer's elements in the order of their addresses. What a
// process must hold of an input then follows from its access's address alone: a
// few rows for a convolution, one token for a linear layer, and all of it for a
// transposition. The planner and the generator share this geometry.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_CONVERSION_LINALGTOHLS_PROCESS_H
#define PANTILE_CONVERSION_LINALGTOHLS_PROCESS_H

#include "pantile/Conversion/LinalgToHLS/KernelNest.h"
#include <map>

namespace pantile::hls {

/// How a process keeps one source.
struct Holding {
  enum Kind : uint8_t {
    /// Each word is used as it arrives, by the iteration that writes a result.
    Passing,
    /// A circular buffer of `capacity` words. `lead` words are loaded before
    /// the first phase, and `rate` during each.
    Window,
    Rom
  } kind;
  /// The elements in a word of its stream.
  int64_t width = 1;
  int64_t capacity = 0, lead = 0, rate = 0;
  /// A window of the whole source has no words to wait for, and so may count
  /// its phases by its own number of loops.
  std::optional<size_t> phaseLoops;
  /// The distinct distances from the first unrolled read's address. A ROM has a
  /// bank for each. A window has enough copies of each lane to serve them all.
  llvm::SmallVector<int64_t> offsets;
  int64_t copies = 1;
  /// If the copies would each be read for every `copies`th run of this many
  /// words, they hold only those runs. Otherwise 0.
  int64_t run = 0;

  /// Of one bank.
  int64_t getWords() const { return run > 0 ? capacity / copies : capacity; }
};

/// One way to build a process.
struct Shape {
  llvm::SmallVector<int64_t> unroll, trips;
  /// The loops in the order of their nesting. The first `phaseLoops` count
  /// phases. The last `interleaved` are result loops that run inside the
  /// reduction, so that `sums` accumulators take turns.
  llvm::SmallVector<int64_t> order;
  size_t phaseLoops = 0, interleaved = 0;
  int64_t sums = 1;
  /// Whether all result loops run inside the reduction. That takes a sum for
  /// each result, but can start before any input is whole.
  bool isReductionOutermost = false;
  /// Idle iterations of the first loop in a phase, which give loading time.
  int64_t slack = 0;
  /// The elements in a word of the result, and the products in each of its
  /// sums.
  int64_t width = 1, depth = 1;
  int64_t phases = 1, phaseSteps = 1, reductionSteps = 1, interval = 1;
  llvm::SmallVector<Holding> holdings;

  int64_t getLead() const;
  int64_t getCycles() const {
    return getLead() + phases * phaseSteps * interval;
  }
};

/// A kernel whose sizes are fixed.
class Process : public KernelNest {
public:
  explicit Process(KernelNest nest) : KernelNest(std::move(nest)) {}

  /// Every unrolling that can be built, with at most `most` points at once.
  std::vector<llvm::SmallVector<int64_t>> listUnrollings(int64_t most);
  /// Empty if the unrolled reads of some source do not keep their distances, or
  /// the results do not form words.
  std::optional<Shape> getShape(llvm::ArrayRef<int64_t> unroll,
                                bool isReductionOutermost);
  /// The unrolled results that share the terms of one softmax.
  int64_t countSoftmaxRows(const Shape &shape) const;

  /// Results whose products can share DSPs: they differ only in `loops`, of
  /// which `factor` is no function. `count` of them take the same factors.
  struct Sharing {
    size_t factor = 0;
    llvm::SmallVector<int64_t> loops;
    int64_t count = 1;
  };
  /// The count is 1 unless a DSP can make two of these products.
  Sharing getSharing(const Shape &shape) const;

  /// How many neighbouring terms of a mixed product are added as integers. They
  /// have the same scale. 0 for any other reduction, or if that gains nothing.
  int64_t countAlignedTerms(const Shape &shape) const;

  /// The unrolled points, as offsets along each loop, with the result's loops
  /// changing slowest.
  llvm::SmallVector<llvm::SmallVector<int64_t>>
  getPoints(llvm::ArrayRef<int64_t> unroll) const;
  /// `expr` at an unrolled point, in terms of the counters of the loops.
  mlir::AffineExpr atPoint(mlir::AffineExpr expr,
                           llvm::ArrayRef<int64_t> unroll,
                           llvm::ArrayRef<int64_t> point) const;
  /// The number of counter values that `expr` depends on, and their flat
  /// number.
  std::pair<int64_t, mlir::AffineExpr> countWords(mlir::AffineExpr expr,
                                                  const Shape &shape) const;

private:
  std::optional<Holding> getHolding(const Source &source,
                                    const Shape &shape) const;
  /// Sets the schedule of a window for the shape's phases.
  void slide(size_t source, const Shape &shape, Holding &holding);
  /// Lets a window of the whole source fill while the process computes.
  void overlap(const Source &source, const Shape &shape,
               Holding &holding) const;
  /// How far one iteration of each loop moves the source. Empty if that varies.
  llvm::SmallVector<int64_t> getSteps(const Source &source,
                                      const Shape &shape) const;
  int64_t findRun(const Source &source, const Shape &shape,
                  const Holding &holding) const;
  Shape choosePhases(Shape shape);

  std::map<std::tuple<size_t, size_t, int64_t>, Holding> windows;
};

} // namespace pantile::hls

#endif // PANTILE_CONVERSION_LINALGTOHLS_PROCESS_H
