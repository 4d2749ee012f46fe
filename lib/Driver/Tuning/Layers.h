//===- Layers.h - What the tuner can change, and how ------------*- C++ -*-===//
//
// The tuner speaks to the compiler only in directives, so what it measures is
// what it writes.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_TUNING_LAYERS_H
#define PANTILE_LIB_DRIVER_TUNING_LAYERS_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Driver/Manifest.h"
#include "pantile/Target/CPU/Machine.h"

namespace pantile::tuning {

/// A layer's directives. An empty one leaves its decision to the compiler.
struct Choice {
  std::string algorithm, layout, registers, tiles, fuse;

  std::string toString() const;
};

/// Layers that are alike and have the same kernel, and so are tuned as one.
struct Layer {
  llvm::SmallVector<std::string> paths;
  /// The op and its types.
  std::string description;
  nn::LoopNest nest;
  bool isAttention = false, isContraction = false, isPairable = false;
  /// Its rows and columns. Empty if Winograd's algorithm does not apply.
  llvm::SmallVector<int64_t, 2> largestWinogradTile;
};

/// What the compiler has made of a layer.
struct LayerPlan {
  /// The kernel with the layer's last reduction.
  int64_t kernel = 0;
  /// Whether another layer reduces before it in that kernel, and after it.
  bool hasProducer = false, hasConsumer = false;
  /// The rows and columns of its Winograd tile, if it has one.
  llvm::SmallVector<int64_t, 2> winograd;
  bool isPaired = false;
  /// Null unless it is a contraction.
  kernel::RegistersAttr registers;
  /// How many rows its register tiles share among them.
  int64_t rows = 1;
  /// The loops that are cut into tasks, outermost first, with their steps.
  llvm::SmallVector<std::pair<int64_t, int64_t>> cuts;
};

/// The layers of a simplified model that a selector can single out, and that
/// the user has not scheduled. `manifest` is that of the model, compiled.
std::vector<Layer> findLayers(mlir::func::FuncOp model,
                              const Manifest &manifest);

/// The plan of each path of a scheduled model that has a reduction.
llvm::StringMap<LayerPlan> readPlans(mlir::func::FuncOp model);

/// The choices that differ from `choice` in one decision, the most promising
/// first. `plan` is what `choice` gives. The compiler may refuse some.
std::vector<Choice> listMoves(const Layer &layer, const Choice &choice,
                              const LayerPlan &plan,
                              const cpu::Machine &machine);

} // namespace pantile::tuning

#endif // PANTILE_LIB_DRIVER_TUNING_LAYERS_H
