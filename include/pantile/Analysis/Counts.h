//===- Counts.h - FLOPs and bytes of layers and kernels ---------*- C++ -*-===//
//
// A layer is the ops that share a path, and a kernel the ops that were fused.
// Both are counted alike: what crosses the border of the group is its traffic.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_ANALYSIS_COUNTS_H
#define PANTILE_ANALYSIS_COUNTS_H

#include "pantile/Analysis/Row.h"
#include "pantile/Analysis/Work.h"

namespace pantile::analysis {

/// A row for each layer that works towards a result at run time. Views do
/// nothing, and what depends only on weights is done when the model is
/// compiled.
std::vector<Row> countLayers(mlir::func::FuncOp model, const Sizes &sizes);

/// The elements of all parameters that can be trained, each counted once.
double countParameters(mlir::func::FuncOp model);

/// A row for each kernel of a planned model, in the order that they run.
std::vector<Row> countKernels(mlir::func::FuncOp model, const Sizes &sizes);

/// Counts for the tiles of the kernel that has `ops`, and for caches of the
/// given bytes.
TileTraffic countTiles(llvm::ArrayRef<mlir::Operation *> ops,
                       const Sizes &sizes, llvm::ArrayRef<int64_t> caches);

} // namespace pantile::analysis

#endif // PANTILE_ANALYSIS_COUNTS_H
