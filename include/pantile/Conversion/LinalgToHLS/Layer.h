//===- Layer.h - A kernel as numbers that an engine can run -----*- C++ -*-===//
//
// Whatever a kernel's body is given, be it an address, a bound or a position,
// is linear in the loops. So kernels with equal bodies differ only in numbers.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_CONVERSION_LINALGTOHLS_LAYER_H
#define PANTILE_CONVERSION_LINALGTOHLS_LAYER_H

#include "pantile/Conversion/LinalgToHLS/KernelNest.h"

namespace pantile::hls {

/// `base` plus a step for each point of each loop.
struct Linear {
  nn::Size base;
  llvm::SmallVector<int64_t> steps;
};

/// Holds where `0 <= index < size`.
struct Guard {
  Linear index;
  nn::Size size;
};

struct Operand {
  Source source;
  /// In bytes from the start of its buffer.
  Linear address;
  /// Numbers of the body's guards. Unless all hold, the element is padding.
  llvm::SmallVector<unsigned, 2> guards;

  int64_t getBytes() const { return getBits(source.element) / 8; }
};

/// The reduction or the epilogue, with all that it is given.
struct Body {
  mlir::linalg::GenericOp op;
  /// The one of which a word of results needs the most comes first.
  llvm::SmallVector<Operand, 2> operands;
  llvm::SmallVector<Guard, 2> guards;
  /// The value of each `linalg.index`.
  llvm::SmallVector<std::pair<mlir::Value, Linear>, 0> positions;
  llvm::SmallVector<Source, 0> lookups;

  /// Whether neighbouring points of `loop` can be the lanes of a vector: each
  /// operand is then read from one word.
  bool hasLanesAlong(size_t loop) const;
};

struct Layer {
  /// One for each call in the model. An index that cannot be made linear is
  /// rewritten as a lookup.
  static mlir::FailureOr<std::vector<Layer>> getAll(mlir::ModuleOp module);

  /// The choice among the datapaths lies on the way of each sum.
  int64_t getSeparation() const { return nest.getSeparation() + 2; }
  /// The operands of `product`. The scale may be null.
  const Operand &getInput() const { return *find(product->factors[0]); }
  const Operand &getWeight() const { return *find(product->factors[1]); }
  const Operand *getScale() const {
    return product->scale ? find(*product->scale) : nullptr;
  }
  const Operand *find(Product::Factor factor) const;

  KernelNest nest;
  /// The result's loops in the order of memory, then the reduction's.
  /// Neighbours that every index takes as one loop are merged, and the last of
  /// the result's moves by one element.
  nn::Shape sizes;
  /// The kernel's loop that each began as, or -1.
  llvm::SmallVector<int64_t> origins;
  size_t rank = 0;
  /// The reduction loop along which the first operand is contiguous, if any is.
  size_t depthLoop = 0;
  Body reduction, epilogue;
  Operand result;

  /// Only if an array can make it: of an input and then a weight that the
  /// result's last loop moves.
  std::optional<Product> product;
  /// Equal for layers whose products can share an array, and for those whose
  /// reductions or epilogues have the same ops.
  std::vector<const void *> productKey, reductionKey, epilogueKey;
  /// Equal for layers that differ only in where they read and write, and in
  /// which dynamic sizes they have. Kinds are numbered from 0 as they appear.
  size_t kind = 0;
};

/// Appends the ops that lead to `value` to `key`, so that equal keys mean equal
/// hardware. `describe` appends what tells one leaf from another, and returns
/// true if the op's attributes do not matter.
void appendKey(mlir::Value value, std::vector<const void *> &key,
               llvm::function_ref<bool(mlir::Value)> describe);
/// A number as a part of a key.
inline const void *toKey(int64_t number) {
  return reinterpret_cast<const void *>(
      number); // NOLINT(performance-no-int-to-ptr)
}

} // namespace pantile::hls

#endif // PANTILE_CONVERSION_LINALGTOHLS_LAYER_H
