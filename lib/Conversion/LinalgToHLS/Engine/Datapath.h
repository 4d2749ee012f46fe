//===- Datapath.h - A stage of an engine that computes ----------*- C++ -*-===//
//
// Each is one pipeline. It reads a word of each operand, and then takes the
// copy of the body that the layer needs.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_DATAPATH_H
#define PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_DATAPATH_H

#include "Builders.h"

namespace pantile::hls {

/// What the reduce and finish stages have in common.
class Datapath {
protected:
  Datapath(StageBuilder &builder, const Connections &connections,
           bool isFinish);

  /// The layers that share a copy of a body. It is built from the first.
  struct Variant {
    llvm::SmallVector<const Job *> jobs;
    /// For each of them, the constants of its body.
    llvm::SmallVector<llvm::SmallVector<mlir::arith::ConstantOp>> constants;
  };

  const Sweep *getSweep(const Job &job) const {
    return isFinish                              ? &job.schedule.finish
           : job.schedule.unit == Schedule::None ? nullptr
                                                 : &job.schedule.reduce;
  }
  const Body &getBody(const Job &job) const {
    return isFinish ? job.layer.epilogue : job.layer.reduction;
  }
  /// The loop that the lanes of an operand lie along.
  size_t getLaneLoop(const Job &job) const {
    return isFinish || job.schedule.unit == Schedule::Across
               ? job.layer.rank - 1
               : job.layer.depthLoop;
  }

  /// `body` gets the values of `cursors`.
  void walk(llvm::SmallVector<StageBuilder::Cursor> cursors,
            llvm::function_ref<void(mlir::ValueRange)> body);
  void readOperands();
  mlir::Value isActive(const Variant &variant);
  /// Chains a branch for each variant, which replaces `words`.
  llvm::SmallVector<mlir::Value> dispatch(
      llvm::SmallVector<mlir::Value> words,
      llvm::function_ref<llvm::SmallVector<mlir::Value>(const Variant &)> body);
  llvm::SmallVector<mlir::Value> buildLanes(
      int64_t count,
      llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value lane)>
          body);
  /// Whether guard `number` holds in `lane`. It does for a layer that has none.
  mlir::Value isInside(size_t number, mlir::Value lane);
  /// Copies the variant's body as far as `result`. Its other input is
  /// `incoming`.
  mlir::Value compute(const Variant &variant, mlir::Value result,
                      mlir::Value incoming, mlir::Value lane);
  mlir::Value shift(mlir::Value low, mlir::Value high, mlir::Value bytes,
                    int64_t granule);

  StageBuilder &builder;
  const Program &program;
  const Connections &connections;
  llvm::SmallVector<mlir::Value> words;
  std::vector<Variant> variants;

private:
  void addVariant(const Job &job,
                  std::map<std::vector<const void *>, size_t> &numbers);
  mlir::Value lookUp(const Source &source, mlir::ValueRange indices);
  mlir::Value getConstant(const Variant &variant, size_t number);
  /// `lane` for the layers in which the form that `getForm` gives moves along
  /// it.
  mlir::Value
  moveAlong(const llvm::Twine &label, mlir::Value lane,
            llvm::function_ref<const Linear *(const Body &)> getForm);
  static StageBuilder::GetCursor
  getListed(llvm::SmallVector<Sweep::Cursor, 0> Sweep::*list, size_t number);

  bool isFinish;
  llvm::DenseMap<const Job *, size_t> variantOf;
  mlir::ValueRange addresses, guards, positions;
};

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_DATAPATH_H
