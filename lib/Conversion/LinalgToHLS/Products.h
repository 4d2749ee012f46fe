//===- Products.h - Sums of narrow products ---------------------*- C++ -*-===//
//
// A DSP is far wider than a byte, and a float core takes five of them and some
// 280 LUTs. Both architectures build their narrow products here.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_LINALGTOHLS_PRODUCTS_H
#define PANTILE_LIB_CONVERSION_LINALGTOHLS_PRODUCTS_H

#include "FunctionBuilder.h"

namespace pantile::hls {

/// The sums of the products of `shared` with each of two rows, with one DSP for
/// two products. The factors are those of `Product::Bytes`.
std::array<mlir::Value, 2>
multiplyInPairs(FunctionBuilder &builder, llvm::ArrayRef<mlir::Value> shared,
                std::array<llvm::ArrayRef<mlir::Value>, 2> rows);

/// Floats as integers in one unit, which is the last bit of the largest. Their
/// products with bytes then take one DSP each, and are added in it.
class AlignedFloats {
public:
  AlignedFloats(FunctionBuilder &builder, llvm::ArrayRef<mlir::Value> floats);
  /// The sum of their products with signed `bytes`, as an f32. It is NaN if one
  /// of them is not finite.
  mlir::Value multiply(llvm::ArrayRef<mlir::Value> bytes) const;

private:
  FunctionBuilder &builder;
  llvm::SmallVector<mlir::Value> integers;
  /// The low bits that a sum drops to fit 32, and what its last bit is then
  /// worth.
  int64_t dropped;
  mlir::Value unit;
};

/// The byte of a weight, from what `Source::getStoredType` keeps of it.
mlir::Value restoreByte(FunctionBuilder &builder, mlir::Value stored);

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_PRODUCTS_H
