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

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include <map>

namespace pantile::hls {

/// Iterations between two updates of a sum, and between a write to a buffer and
/// the nearest read of the same place. A float adder's loop needs this many.
inline constexpr int64_t kSeparation = 8;

/// A tensor that a kernel reads.
struct Source {
  /// The kernel's argument that holds it, and the elements of that.
  unsigned buffer;
  int64_t extent;
  mlir::Type element;
  /// The result of `@prepare` that it is, if it is a weight.
  std::optional<int64_t> prepared;
  bool isInEpilogue;
  /// The block argument that it gives, or else the `tensor.extract`.
  mlir::Value value;
  kernel::LayoutAttr layout;
  /// In the kernel's loops. Null for a lookup, which may read anywhere.
  mlir::AffineExpr address;
  /// Unless all of these are at least zero, the element is `padding`.
  llvm::SmallVector<mlir::AffineExpr> guards;
  mlir::TypedAttr padding;
};

/// How a process keeps one source.
struct Holding {
  enum Kind : uint8_t {
    /// Each word is used as it arrives, by the iteration that writes a result.
    Passing,
    /// A circular buffer of `capacity` words. `lead` words are loaded before the
    /// first phase, and `rate` during each.
    Window,
    Rom
  } kind;
  /// The elements in a word of its stream.
  int64_t width = 1;
  int64_t capacity = 0, lead = 0, rate = 0;
  /// The distinct distances from the first unrolled read's address. A ROM has a
  /// bank for each. A window has enough copies of each lane to serve them all.
  llvm::SmallVector<int64_t> offsets;
  int64_t copies = 1;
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
  /// Idle iterations of the first loop in a phase, which give loading time.
  int64_t slack = 0;
  /// The elements in a word of the result, and the products in each of its sums.
  int64_t width = 1, depth = 1;
  int64_t phases = 1, phaseSteps = 1, reductionSteps = 1, interval = 1;
  llvm::SmallVector<Holding> holdings;

  int64_t getLead() const;
  int64_t getCycles() const { return getLead() + phases * phaseSteps * interval; }
};

/// A kernel of at most one reduction and the elementwise op after it.
class Process {
public:
  /// `call` is the model's call of `kernel`.
  Process(mlir::func::FuncOp kernel, mlir::func::CallOp call);

  /// Every unrolling that can be built, with at most `most` points at once.
  std::vector<llvm::SmallVector<int64_t>> listUnrollings(int64_t most);
  /// Empty if the unrolled reads of some source do not keep their distances, or
  /// the results do not form words.
  std::optional<Shape> getShape(llvm::ArrayRef<int64_t> unroll);

  /// The unrolled points, as offsets along each loop, with the result's loops
  /// changing slowest. With `resultsOnly`, those of the reduction stay at zero.
  llvm::SmallVector<llvm::SmallVector<int64_t>> getPoints(llvm::ArrayRef<int64_t> unroll,
                                                         bool resultsOnly) const;
  /// `expr` at an unrolled point, in terms of the counters of the loops.
  mlir::AffineExpr atPoint(mlir::AffineExpr expr, llvm::ArrayRef<int64_t> unroll,
                           llvm::ArrayRef<int64_t> point) const;
  /// The number of counter values that `expr` depends on, and their flat number.
  std::pair<int64_t, mlir::AffineExpr> countWords(mlir::AffineExpr expr, const Shape &shape) const;
  int64_t getMacs() const;

  mlir::func::FuncOp kernel;
  /// The first is null if the kernel has no reduction.
  mlir::linalg::GenericOp reduction, epilogue;
  llvm::SmallVector<int64_t> sizes;
  unsigned rank;
  /// The result's loops in the order of memory, and the reduction's.
  llvm::SmallVector<int64_t> resultOrder, reductionOrder;
  mlir::AffineExpr resultAddress;
  int64_t resultExtent;
  llvm::SmallVector<Source> sources;

private:
  void addSources(mlir::linalg::GenericOp op, mlir::func::CallOp call);
  std::optional<Holding> getHolding(const Source &source, const Shape &shape) const;
  /// Sets the schedule of a window for the shape's phases.
  void slide(size_t source, const Shape &shape, Holding &holding);

  std::map<std::tuple<size_t, size_t, int64_t>, Holding> windows;
};

} // namespace pantile::hls

#endif // PANTILE_CONVERSION_LINALGTOHLS_PROCESS_H
