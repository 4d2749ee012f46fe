//===- Placement.h - Where the tensors of a kernel lie ----------*- C++ -*-===//
//
// A slice is a box of its source, and a result lies where its destination does.
// What has no destination gets scratch memory for its largest tile. So unlike
// general bufferization this never copies, and it keeps blocked layouts.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_VECTORIZE_PLACEMENT_H
#define PANTILE_LIB_TARGET_CPU_VECTORIZE_PLACEMENT_H

#include "Nest.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace pantile::cpu {

/// Translates values of a tiled kernel on demand, at the builder's position.
class Placement final : public Surroundings {
public:
  /// `entry` is the block being built. It has the same arguments as the kernel.
  Placement(VectorBuilder &builder, mlir::Block *entry)
      : builder(builder), entry(entry) {}

  Index getIndex(mlir::OpFoldResult original);
  llvm::SmallVector<Index>
  getIndices(llvm::ArrayRef<mlir::OpFoldResult> originals);
  void setCounter(mlir::Value original, Index counter) {
    indices[original] = counter;
  }

  mlir::Value getScalar(mlir::Value original) override;
  View getView(mlir::Value tensor) override;
  /// The part of a pad's result that holds its source.
  View getInterior(mlir::tensor::PadOp pad);

  /// The pad whose interior `result` is computed into, if there is one.
  static mlir::tensor::PadOp getEnclosingPad(mlir::Value result);
  /// The value that `tensor` is filled with, or null.
  static mlir::Value getFill(mlir::Value tensor);

private:
  Index computeIndex(mlir::Operation *op);
  Index getSize(nn::Size size);
  llvm::SmallVector<Index> getSizes(mlir::Value tensor);
  View getScratch(mlir::Value result);

  VectorBuilder &builder;
  mlir::Block *entry;
  llvm::DenseMap<mlir::Value, Index> indices;
  llvm::DenseMap<mlir::Attribute, Index> symbols;
  llvm::DenseMap<mlir::Value, View> scratch;
};

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_VECTORIZE_PLACEMENT_H
