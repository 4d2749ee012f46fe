//===- VectorBuilder.h - Vectors of a tensor's elements ---------*- C++ -*-===//
//
// Picks the cheapest way to move the elements under a vector's lanes: a scalar
// for all, one load, a load and a shuffle, or a gather. No access ever touches
// memory outside its tensor, apart from the padding of packed weights.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_VECTORIZE_VECTORBUILDER_H
#define PANTILE_LIB_TARGET_CPU_VECTORIZE_VECTORBUILDER_H

#include "IndexBuilder.h"
#include <map>

namespace pantile::cpu {

/// A box of a tensor, in the flat buffer that holds it.
struct View {
  struct Dim {
    Index size, step;
    /// For a dimension in blocks: their size and step, and where the box
    /// starts.
    int64_t block = 0, blockStep = 0;
    Index start;
  };

  mlir::Value buffer;
  Index base;
  llvm::SmallVector<Dim, 6> dims;

  bool isBlocked() const {
    return llvm::any_of(dims, [](const Dim &dim) { return dim.block > 0; });
  }
};

/// A view, and the element of it that each point of a loop nest uses.
struct Access {
  View view;
  mlir::AffineMap map;
};

/// Consecutive iterations of one loop, side by side in a vector.
struct Lanes {
  /// -1 if there is only one iteration.
  int64_t loop = -1;
  int64_t width = 1;
  /// Only the first this many are real.
  Index active = 1;
};

/// How far each lane's element is from the first lane's address.
struct LaneOffsets {
  llvm::SmallVector<int64_t, 16> fixed;
  /// A vector to add, or null.
  mlir::Value variable;
};

/// A scalar stands for a vector with that value in every lane.
class VectorBuilder : public IndexBuilder {
public:
  using IndexBuilder::IndexBuilder;

  View slice(View view, llvm::ArrayRef<Index> starts,
             llvm::ArrayRef<Index> sizes);
  Index getAddress(const View &view, llvm::ArrayRef<Index> indices);
  Index getAddress(const Access &access, llvm::ArrayRef<Index> point);
  /// How far one step of `loop` moves the address, if that is a constant.
  std::optional<int64_t> getStride(const Access &access, int64_t loop);

  mlir::Value broadcast(mlir::Value value, const Lanes &lanes);
  /// 0, 1, 2, ... as a vector of `index`.
  mlir::Value iota(const Lanes &lanes);
  mlir::Value getMask(const Lanes &lanes);
  /// Adds `steps * step` to `offsets`, where `steps` is a vector of `index`.
  void addOffsets(LaneOffsets &offsets, mlir::Value steps, Index step,
                  const Lanes &lanes);
  /// Adds `lane * step` to `offsets`.
  void addRamp(LaneOffsets &offsets, Index step, const Lanes &lanes);

  mlir::Value load(const Access &access, llvm::ArrayRef<Index> point,
                   const Lanes &lanes);
  mlir::Value load(const View &view, Index address, const LaneOffsets &offsets,
                   Lanes lanes);
  void store(mlir::Value value, const Access &access,
             llvm::ArrayRef<Index> point, const Lanes &lanes);
  /// Equal loads are built once, until this is called.
  void forgetLoads() { loads.clear(); }

  /// Transposes a square of vectors.
  void transpose(llvm::MutableArrayRef<mlir::Value> rows);

private:
  LaneOffsets getOffsets(const Access &access, llvm::ArrayRef<Index> point,
                         const Lanes &lanes);
  mlir::Value getIndexVector(const LaneOffsets &offsets, const View &view,
                             const Lanes &lanes);
  mlir::Value loadRun(mlir::Value buffer, Index address, const Lanes &lanes);

  std::map<llvm::SmallVector<int64_t, 24>, mlir::Value> loads;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> broadcasts;
};

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_VECTORIZE_VECTORBUILDER_H
