//===- Work.h - The arithmetic of an op -------------------------*- C++ -*-===//
//
// An op's FLOPs are the trips of its loop nest times the scalar operations of
// one iteration, so a new op, or a user's own, is counted with no edit here.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_ANALYSIS_WORK_H
#define PANTILE_ANALYSIS_WORK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Dialect/NN/IR/NN.h"

namespace pantile::analysis {

/// The values that the dynamic sizes have in one run.
class Sizes {
public:
  /// The sizes that callers pass are at their bounds, or with `isUnit` at 1.
  /// The states that grow are empty.
  explicit Sizes(mlir::func::FuncOp model, bool isUnit = false);

  void set(nn::SymbolAttr symbol, int64_t value) { values[symbol] = value; }

  int64_t get(nn::Size size) const;
  llvm::SmallVector<int64_t> getShape(mlir::Value value) const;
  llvm::SmallVector<int64_t> getTrips(const nn::LoopNest &nest) const;
  double getElements(mlir::Value value) const;
  double getBytes(mlir::Value value) const;

private:
  llvm::DenseMap<mlir::Attribute, int64_t> values;
};

/// The product of `sizes`, which may be beyond any integer.
double getVolume(llvm::ArrayRef<int64_t> sizes);

struct Work {
  double flops = 0, macs = 0;
};

/// Arithmetic and comparisons of elements count, on integers too, and a
/// function such as `exp` counts as one. Conversions, selections, operations on
/// bits and the arithmetic of indices do not.
Work countWork(mlir::Operation *op, const Sizes &sizes);

void registerWorkModels(mlir::DialectRegistry &registry);

} // namespace pantile::analysis

#include "pantile/Analysis/Work.h.inc"

#endif // PANTILE_ANALYSIS_WORK_H
