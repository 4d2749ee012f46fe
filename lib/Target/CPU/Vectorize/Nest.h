//===- Nest.h - A loop nest, ready for code generation ----------*- C++ -*-===//
//
// By now tiles and scratch memory are settled: what is left of a linalg op is
// loop sizes, views and a scalar body.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_VECTORIZE_NEST_H
#define PANTILE_LIB_TARGET_CPU_VECTORIZE_NEST_H

#include "VectorBuilder.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::cpu {

inline constexpr int64_t kLineBytes = 64;

/// Gives the values that a body takes from outside.
class Surroundings {
public:
  virtual ~Surroundings() = default;
  virtual mlir::Value getScalar(mlir::Value original) = 0;
  virtual View getView(mlir::Value tensor) = 0;
};

/// The scalar code of one iteration.
struct Body {
  /// Null passes the first input on, or else the value that comes in.
  mlir::Block *block = nullptr;
  /// What each block argument reads. Those without get the value that comes in:
  /// the accumulator or, in an epilogue, the finished reduction.
  llvm::SmallVector<std::optional<Access>, 3> inputs;
};

struct Nest {
  llvm::SmallVector<Index> sizes;
  unsigned rank;
  kernel::RegistersAttr registers;
  Body body;
  /// The scalar that accumulators start from. If null, a reduction goes on from
  /// what `result` holds.
  mlir::Value start;
  Body epilogue;
  Access result;
  /// Whether the body is meant for a dot instruction.
  bool isDot = false;
};

/// One point of a nest.
struct Point {
  llvm::SmallVector<Index> exact;
  /// The same with the rows of a register tile counted on past the end of their
  /// innermost loop. Where rows follow each other in memory this gives the same
  /// address without a division.
  llvm::SmallVector<Index> unwrapped;

  void set(int64_t loop, Index position) {
    exact[loop] = unwrapped[loop] = position;
  }
};

/// Runs bodies on vectors.
class BodyEmitter {
public:
  BodyEmitter(VectorBuilder &builder, Surroundings &surroundings)
      : builder(builder), surroundings(surroundings) {}

  /// Builds what `result` needs of the body, or else what the body yields.
  mlir::Value emit(const Body &body, mlir::Value incoming, const Point &point,
                   const Lanes &lanes, mlir::Value result = {});
  /// Applies the epilogue of `nest` to `value`, and stores the result.
  void finish(const Nest &nest, mlir::Value value, const Point &point,
              const Lanes &lanes);
  /// Builds `op` again on other operands, of which any may be a vector.
  mlir::Value widen(mlir::Operation *op, mlir::ValueRange operands,
                    const Lanes &lanes);

  llvm::ArrayRef<Index> locate(const Access &access, const Point &point) const {
    return contiguous.contains(&access) ? point.unwrapped : point.exact;
  }
  /// The accesses for which a point's unwrapped form is right.
  llvm::SmallPtrSet<const Access *, 4> contiguous;

private:
  VectorBuilder &builder;
  Surroundings &surroundings;
};

/// Calls `body` for each run of at most `vectors` vectors of a loop, with its
/// first position and the lanes of each vector. It may be called several times
/// to build the remainders.
void forEachVectorRun(
    VectorBuilder &builder, int64_t loop, Index size, int64_t width,
    int64_t vectors,
    llvm::function_ref<void(Index, llvm::ArrayRef<Lanes>)> body);

/// The one generator: any nest, as register tiles.
void emitRegisterTiles(VectorBuilder &builder, Surroundings &surroundings,
                       const Nest &nest);

/// The elements of each operand that a dot instruction takes in a lane. 0 if
/// they do not lie as it needs them.
int64_t findDotDepth(VectorBuilder &builder, const Nest &nest);
/// Adds one instruction's terms to `sum`.
mlir::Value emitDot(VectorBuilder &builder, const BodyEmitter &bodies,
                    const Nest &nest, mlir::Value sum, const Point &point,
                    const Lanes &lanes);

/// Winograd's transforms, one axis at a time. The nest's body is not used.
void emitToWinograd(VectorBuilder &builder, Surroundings &surroundings,
                    const Nest &nest, kernel::WinogradAttr form);
void emitFromWinograd(VectorBuilder &builder, Surroundings &surroundings,
                      const Nest &nest, kernel::WinogradAttr form);

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_VECTORIZE_NEST_H
