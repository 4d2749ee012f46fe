//===- Program.h - A lowered model as tables --------------------*- C++ -*-===//
//
// The compiler's side of Runtime/Program.h: the calls of a model, with the
// place of each buffer.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_CPU_PROGRAM_H
#define PANTILE_TARGET_CPU_PROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "pantile/Analysis/Row.h"
#include "pantile/Runtime/Program.h"

namespace pantile::cpu {

/// Where the results of `@prepare` lie in the one block that holds them all.
struct WeightLayout {
  /// Reads the results of `@prepare`, which must have their layouts.
  static WeightLayout get(mlir::Operation *prepare);

  /// Adds to the fingerprint the numbers that the code of `models` will hold.
  /// Calibration and an ONNX file's scalars make those depend on the weights.
  void addConstants(mlir::ModuleOp models);

  llvm::SmallVector<int64_t> offsets;
  int64_t bytes = 0;
  /// Differs between two layouts whose weights cannot be exchanged.
  int64_t fingerprint = 0;
};

struct Program {
  /// Reads a module whose arenas are planned.
  static Program get(mlir::ModuleOp module, const WeightLayout &weights);

  struct Step {
    /// Empty for a check.
    std::string kernel;
    runtime::StepKind kind;
    int64_t firstBinding;
    /// The paths of the layers that it computes, the main one first.
    llvm::SmallVector<std::string> layers;
    /// Left for the caller, as only the graph can tell. Its producers are
    /// steps.
    analysis::Row counts;
  };
  /// A tensor in the arena, with the first and the last step that use it.
  struct Buffer {
    std::string layer;
    int64_t offset, bytes, first, last;
  };

  std::vector<Step> steps;
  std::vector<runtime::Binding> bindings;
  int64_t unitStepCount = 0;
  /// Of all but the unit steps.
  std::vector<Buffer> arena;
  int64_t arenaBytes = 0, scratchBytes = 0, fixedStateBytes = 0,
          growingStateBytes = 0;
  WeightLayout weights;
};

} // namespace pantile::cpu

#endif // PANTILE_TARGET_CPU_PROGRAM_H
