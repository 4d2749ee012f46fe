//===- Size.h - Sizes that may depend on run-time symbols -------*- C++ -*-===//
//
// MLIR's `?` says neither which size a dimension has nor how large it can be.
// A `Size` says both, and shapes in the nn dialect are lists of them.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_SIZE_H
#define PANTILE_DIALECT_NN_IR_SIZE_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "pantile/Dialect/NN/IR/NNEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "pantile/Dialect/NN/IR/NNAttributes.h.inc"

namespace pantile::nn {

/// The integers from `min` to `max`, both included.
struct Interval {
  int64_t min, max;
};

/// Bounds `expr` given bounds on its dimensions and symbols. The result is
/// exact when each of them appears once, and saturates instead of overflowing.
Interval getInterval(mlir::AffineExpr expr, llvm::ArrayRef<Interval> dims,
                     llvm::ArrayRef<Interval> symbols);

/// An integer, or an expression in symbols. Arithmetic on constants saturates,
/// so an overflow shows as a tensor beyond the size limit.
class Size {
public:
  Size(int64_t constant = 0) : constant(constant) {}
  explicit Size(SymbolAttr symbol);
  /// Reads an `IntegerAttr` or a `SizeAttr`.
  static Size get(mlir::Attribute attribute);
  mlir::Attribute toAttribute(mlir::MLIRContext *context) const;

  bool isStatic() const { return !dynamic; }
  int64_t getStatic() const {
    assert(isStatic() && "the size is dynamic");
    return constant;
  }
  /// The expression, which is null for a static size.
  SizeAttr getDynamic() const { return dynamic; }
  /// The symbol, if the size is nothing more than one.
  SymbolAttr getSymbol() const;

  Interval getRange() const;
  int64_t getMin() const { return getRange().min; }
  int64_t getMax() const { return getRange().max; }

  /// Replaces each symbol by the size that `valueOf` gives it.
  Size substitute(llvm::function_ref<Size(SymbolAttr)> valueOf) const;

  /// The divisor is positive.
  Size floorDiv(int64_t divisor) const;
  Size ceilDiv(int64_t divisor) const;

  /// Spells the size as a model would: `2 * T + 1`.
  std::string str() const;

  friend Size operator+(Size lhs, Size rhs);
  friend Size operator*(Size lhs, Size rhs);
  friend Size operator-(Size lhs, Size rhs) { return lhs + rhs * -1; }
  /// True only if the sizes are equal for all values of the symbols.
  friend bool operator==(Size lhs, Size rhs) {
    return lhs.dynamic == rhs.dynamic && lhs.constant == rhs.constant;
  }
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM looks for this name.
  friend llvm::hash_code hash_value(Size size) {
    return llvm::hash_combine(size.constant, size.dynamic);
  }

private:
  static Size simplify(mlir::AffineExpr expr,
                       llvm::ArrayRef<SymbolAttr> symbols);
  static Size combine(mlir::AffineExprKind kind, Size lhs, Size rhs);

  int64_t constant = 0;
  SizeAttr dynamic;
};

using Shape = llvm::SmallVector<Size, 4>;

/// Whether `index` never falls as any of its dimensions rises.
bool isRising(mlir::AffineExpr index);
/// The last value of a rising `index` over loops of the given sizes.
std::optional<Size> getLargestIndex(mlir::AffineExpr index,
                                    llvm::ArrayRef<Size> loops);

Shape getShape(mlir::Type type);
inline Shape getShape(mlir::Value value) { return getShape(value.getType()); }
Shape getShape(mlir::ArrayAttr sizes);
mlir::ArrayAttr getShapeAttr(mlir::MLIRContext *context,
                             llvm::ArrayRef<Size> shape);
/// The shape with each size at its upper bound.
llvm::SmallVector<int64_t> getMaxShape(llvm::ArrayRef<Size> shape);
Size getProduct(llvm::ArrayRef<Size> sizes);

/// No size of `shape` may be a negative constant.
mlir::RankedTensorType getTensorType(llvm::ArrayRef<Size> shape,
                                     mlir::Type element);

/// Whether `type` is a tensor whose encoding has a size for each `?`.
bool hasValidShape(mlir::Type type);

/// The bytes that one element takes in memory. A boolean takes one.
int64_t getElementBytes(mlir::Type element);
/// The bytes of a dense tensor with each size at its upper bound.
int64_t getMaxBytes(mlir::Type type);

/// Spells types as a model would: `bool`, `[T, 8]`, `f32[T, 8]`.
std::string formatElement(mlir::Type element);
std::string formatShape(llvm::ArrayRef<Size> shape);
std::string formatType(mlir::Type type);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_SIZE_H
