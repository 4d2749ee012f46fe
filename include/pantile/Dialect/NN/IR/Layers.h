//===- Layers.h - Layers that both frontends need ---------------*- C++ -*-===//
//
// Formulas over the graph builder. Like its methods, they give null after an
// error and for a null input.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_LAYERS_H
#define PANTILE_DIALECT_NN_IR_LAYERS_H

#include "pantile/Dialect/NN/IR/GraphBuilder.h"

namespace pantile::nn {

/// With `ceilMode` a window may hang over the end, if it starts before the
/// padding there.
mlir::Value maxPool(GraphBuilder &graph, mlir::Value input,
                    llvm::ArrayRef<int64_t> size, const Window &window,
                    bool ceilMode);

/// The same for the sum of each window.
mlir::Value sumPool(GraphBuilder &graph, mlir::Value input,
                    llvm::ArrayRef<int64_t> size, const Window &window,
                    bool ceilMode);

/// With `countPadding` the padding counts as zeros. What hangs over it through
/// `ceilMode` never counts.
mlir::Value averagePool(GraphBuilder &graph, mlir::Value input,
                        llvm::ArrayRef<int64_t> size, const Window &window,
                        bool ceilMode, bool countPadding);

/// Samples `axis` at `positions`, a vector of floats, on the line between the
/// two nearest elements. A position outside the axis takes the element at its
/// end.
mlir::Value interpolate(GraphBuilder &graph, mlir::Value input, int64_t axis,
                        mlir::Value positions);

/// Where element `i` of a resized axis comes from, as in PyTorch.
enum class ResizeMode : uint8_t {
  /// From element `floor(i / scale)`.
  Nearest,
  /// From position `(i + 0.5) / scale - 0.5`.
  Linear,
  /// From evenly spaced positions that include both ends.
  LinearCorners,
};

/// Gives `axis` a new `size`. `scale` defaults to the ratio of the sizes.
mlir::Value resize(GraphBuilder &graph, mlir::Value input, int64_t axis,
                   Size size, ResizeMode mode,
                   std::optional<double> scale = std::nullopt);

/// The two factors of the op's result: its input less the mean, and the inverse
/// of the deviation.
std::pair<mlir::Value, mlir::Value> getStandardization(GraphBuilder &graph,
                                                       NormalizeOp op);

/// Puts `dilation - 1` zeros between neighbours along `axis`.
mlir::Value dilate(GraphBuilder &graph, mlir::Value input, int64_t axis,
                   int64_t dilation);

/// Uniform f32 values in `[0, 1)` for a step of training. They are a hash of
/// the step's seed, the builder's path and each element's position.
mlir::Value drawNoise(GraphBuilder &graph, llvm::ArrayRef<Size> shape);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_LAYERS_H
