//===- Factors.h - A size as a product --------------------------*- C++ -*-===//
//
// MLIR has no normal form for a product of symbols. This is one, so that the
// elements of a shape count the same in whatever order its sizes come.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_IR_FACTORS_H
#define PANTILE_LIB_DIALECT_NN_IR_FACTORS_H

#include "pantile/Dialect/NN/IR/Size.h"

namespace pantile::nn {

struct Factors {
  /// Takes the product of `sizes` apart.
  explicit Factors(llvm::ArrayRef<Size> sizes);

  /// The size that `divisor` multiplies to give this product, if there is one.
  std::optional<Size> divide(const Factors &divisor) const;

  Size constant = 1;
  /// Dynamic, and sorted. None is a product or a multiple of another size.
  Shape terms;

private:
  void add(Size size);
};

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_IR_FACTORS_H
