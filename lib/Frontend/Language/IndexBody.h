//===- IndexBody.h - The formula of an op -----------------------*- C++ -*-===//
//
// The formula is evaluated like any expression, into a block of its own.
// Indices are affine expressions meanwhile, and each element that is read
// becomes an argument of the block.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_INDEXBODY_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_INDEXBODY_H

#include "Operators.h"

namespace pantile::language {

class IndexBody {
public:
  /// Takes the ops of `emitter` until it is destroyed. `indices` name the
  /// dimensions of a result of `shape`.
  IndexBody(Emitter &emitter, ArrayRef<Identifier> indices,
            ArrayRef<nn::Size> shape);
  IndexBody(const IndexBody &) = delete;
  ~IndexBody();

  /// Adds an index that is reduced. Null after an error.
  Object addIndex(Identifier name);

  /// An element of `tensor`.
  Object read(mlir::Value tensor, ArrayRef<Subscript> subscripts);
  /// These give an index, or a dynamic size, as an i64 scalar.
  mlir::Value getPosition(mlir::AffineExpr index);
  mlir::Value getSize(nn::Size size);

  /// Builds the `nn.index` op in which each iteration has `value`.
  mlir::Value finish(const Formula &formula, mlir::Value value);

  /// How many subscripts are being evaluated.
  int subscriptDepth = 0;

private:
  struct Index {
    Identifier name;
    std::optional<nn::Size> size;
  };
  struct Input {
    /// Null stands for the positions of the one index in `subscripts`.
    mlir::Value tensor;
    llvm::SmallVector<mlir::AffineExpr> subscripts;

    bool operator==(const Input &) const = default;
  };

  mlir::Value getArgument(const Input &input);
  mlir::LogicalResult isolate(mlir::Value &value);
  mlir::LogicalResult inferExactRanges();
  mlir::LogicalResult inferRemainingRanges();
  std::optional<int64_t> findLargestRange(unsigned index) const;

  Emitter &emitter;
  mlir::OpBuilder::InsertPoint outside;
  mlir::Block block;
  /// The first `rank` are those of the result.
  llvm::SmallVector<Index> indices;
  size_t rank;
  /// One for each argument of `block`.
  llvm::SmallVector<Input> inputs;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_INDEXBODY_H
