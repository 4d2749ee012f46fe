//===- Folder.h - Values that are known during import -----------*- C++ -*-===//
//
// ONNX computes shapes with ordinary operators. They become ordinary ops, and
// when an operator needs one of its inputs as numbers, those ops are
// interpreted. Afterwards they are dead.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_FOLDER_H
#define PANTILE_LIB_FRONTEND_ONNX_FOLDER_H

#include "pantile/Dialect/NN/IR/NN.h"
#include "pantile/Tensor/Tensor.h"

namespace pantile::onnx {

/// Whether `lhs <= rhs`, if that is the same for all run-time sizes.
std::optional<bool> isAtMost(nn::Size lhs, nn::Size rhs);

/// The elements of a tensor in host memory.
mlir::DenseElementsAttr toAttribute(mlir::MLIRContext *context,
                                    const Tensor &tensor);

/// An `IntegerAttr` of any type, or a `SizeAttr`. Too large a value saturates.
nn::Size toSize(mlir::Attribute element);

/// Remembers its answers, so no op that it has seen may be erased.
class Folder {
public:
  /// The most elements that a tensor may have and still be worked out.
  static constexpr int64_t kLargest = 1 << 14;

  struct Known {
    /// In row-major order. An integer that depends on run-time sizes is a
    /// `SizeAttr`, or null if it is no affine function of them.
    std::vector<mlir::Attribute> elements;
    bool readsWeights = false;
  };

  explicit Folder(const NamedTensors &weights) : weights(weights) {}

  /// Null if `value` depends on an input, or is too large.
  const Known *fold(mlir::Value value);

private:
  std::unique_ptr<Known> evaluate(mlir::Operation *op);

  const NamedTensors &weights;
  llvm::DenseMap<mlir::Value, std::unique_ptr<Known>> known;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_FOLDER_H
