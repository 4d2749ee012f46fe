//===- Passes.h - Passes that carry out a plan ------------------*- C++ -*-===//
//
// Layout, tiling and fusion, which both back ends share.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_H
#define PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"

/// On a product of the graph: it is planned for `kernel-pair-products`.
inline constexpr Annotation<mlir::UnitAttr> kPaired{"kernel.paired"};

inline constexpr llvm::StringLiteral kProbeName = "probe.winograd";

/// The features that a product takes and gives.
struct ProductShape {
  int64_t inputs, outputs;
};
/// Empty unless `kernel-pair-products` can rewrite `op`.
std::optional<ProductShape> getPairableShape(mlir::Operation *op);

/// The most outputs along each axis that one of Winograd's tiles can give.
int64_t getLargestWinogradTile(nn::ConvOp conv);
/// Whether Winograd's algorithm can compute `conv`.
inline bool admitsWinograd(nn::ConvOp conv) {
  return getLargestWinogradTile(conv) > 1;
}

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_H
