//===- KernelNest.h - A kernel as loops and addresses -----------*- C++ -*-===//
//
// Every architecture builds its hardware from this one reading of a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_CONVERSION_LINALGTOHLS_KERNELNEST_H
#define PANTILE_CONVERSION_LINALGTOHLS_KERNELNEST_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "pantile/Dialect/HLS/IR/HLS.h"

namespace pantile::hls {

/// Iterations between two updates of a sum, and between a write to a buffer and
/// the nearest read of the same place. An f32 adder's loop needs this many.
inline constexpr int64_t kSeparation = 8;

/// An index that can lie in the padding before or after its dimension.
struct Bound {
  mlir::AffineExpr index;
  nn::Size size;
  bool before, after;
};

/// A tensor that a kernel reads.
struct Source {
  /// The model's buffer that holds it, and the elements of that.
  mlir::Value buffer;
  int64_t extent;
  mlir::Type element;
  /// The result of `@prepare` that it is, if it is a weight.
  std::optional<int64_t> prepared;
  bool isInEpilogue;
  /// The block argument that it gives, or else the `tensor.extract`.
  mlir::Value value;
  kernel::LayoutAttr layout;
  /// In the kernel's loops, without the layout's offset if that is dynamic.
  /// Null for a lookup, which may read anywhere.
  mlir::AffineExpr address;
  /// Outside any of these, the element is `padding`.
  llvm::SmallVector<Bound, 2> bounds;
  mlir::TypedAttr padding;

  /// The bounds as expressions that must not be negative. Sizes must be fixed.
  llvm::SmallVector<mlir::AffineExpr> getGuards() const;
  /// `element`, or `i4` for a weight whose body masks off the low half of each
  /// byte.
  mlir::Type getStoredType() const;
};

/// The term of a sum, where that multiplies two sources.
struct Product {
  /// A value of the body that is one source, converted or masked.
  struct Factor {
    mlir::Value value;
    size_t source;
  };
  enum Kind : uint8_t {
    Plain,
    /// Two bytes, of which one or both have a sign.
    Bytes,
    /// An f32 and then a weight's signed byte, taken before it becomes an f32.
    Mixed
  };

  Kind kind;
  std::array<Factor, 2> factors;
  /// What a mixed product is multiplied by in its turn.
  std::optional<Factor> scale;
};

/// A kernel of at most one reduction and the elementwise op after it.
class KernelNest {
public:
  /// `call` is the model's call of `kernel`. All strides must be fixed.
  KernelNest(mlir::func::FuncOp kernel, mlir::func::CallOp call);

  /// One for each call in the model.
  static std::vector<KernelNest> getAll(mlir::ModuleOp module);

  /// With each size at its bound.
  int64_t getMacs() const;
  /// What the user's schedule asks. Null if nothing.
  kernel::RequestAttr getRequest() const;
  /// Null unless the reduction is the second product of attention.
  mlir::BoolAttr getSoftmax() const {
    return reduction ? kernel::kSoftmax.get(reduction) : nullptr;
  }
  /// The value that a sum starts from.
  mlir::TypedAttr getIdentity() const;
  /// The op that joins the sum, as its first operand, with a term. Null if the
  /// reduction has another form, and so cannot be a tree.
  mlir::Operation *getCombiner() const;
  /// Empty unless the reduction is a sum of products, in 32 bits.
  std::optional<Product> getProduct() const;
  /// The fewest iterations between two updates of one sum.
  int64_t getSeparation() const;

  mlir::func::FuncOp kernel;
  /// The first is null if the kernel has no reduction.
  mlir::linalg::GenericOp reduction, epilogue;
  nn::Shape loops;
  /// The bound of each loop.
  llvm::SmallVector<int64_t> sizes;
  unsigned rank;
  /// The result's loops in the order of memory, and the reduction's in that of
  /// its first input that is no weight.
  llvm::SmallVector<int64_t> resultOrder, reductionOrder;
  llvm::SmallVector<Source, 4> sources;
  Source result;

private:
  void addSources(mlir::linalg::GenericOp op, mlir::func::CallOp call);
};

/// The value that the body of `op` yields.
mlir::Value getYielded(mlir::linalg::GenericOp op);

} // namespace pantile::hls

#endif // PANTILE_CONVERSION_LINALGTOHLS_KERNELNEST_H
