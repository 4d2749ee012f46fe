//===- RunSizes.h - The runs that a design is judged by ---------*- C++ -*-===//
//
// A language model spends its time on two kinds of run: a prompt, and the
// single tokens after it. The planner and the estimator look at the same two.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_HLS_IR_RUNSIZES_H
#define PANTILE_DIALECT_HLS_IR_RUNSIZES_H

#include "pantile/Dialect/HLS/IR/HLS.h"

namespace pantile::hls {

/// A value for each dynamic size of a model, or of its design's top function.
struct RunSizes {
  /// The sizes that a caller gives are at their bounds, and states are empty.
  static RunSizes getLongest(mlir::func::FuncOp model);
  /// Those sizes are at their least. States are all but full, or else empty.
  static RunSizes getStep(mlir::func::FuncOp model, bool isLast = true);

  int64_t evaluate(nn::Size size) const;

  llvm::SmallVector<nn::SymbolAttr> symbols;
  llvm::SmallVector<int64_t> values;
};

} // namespace pantile::hls

#endif // PANTILE_DIALECT_HLS_IR_RUNSIZES_H
