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
public:
  /// What a layer asks of a stage.
  struct Task {
    const Sweep &sweep;
    const Body &body;
    /// The loop that the elements of an operand's word lie along, and how many
    /// of them an iteration takes.
    size_t laneLoop;
    int64_t points;
    /// The elements of the word that it makes.
    int64_t lanes;
    /// Layers share a variant if these are equal, and the ops that lead to
    /// `result` are. That is null if the stage makes no copy of the body.
    std::vector<const void *> key;
    mlir::Value result;
  };
  /// The layers that share a copy of a body. It is built from the first.
  struct Variant {
    const Layer &getLayer() const { return jobs.front()->layer; }
    const Schedule &getSchedule() const { return jobs.front()->schedule; }

    llvm::SmallVector<const Job *> jobs;
    /// For each of them, the constants of its body.
    llvm::SmallVector<llvm::SmallVector<mlir::arith::ConstantOp>> constants;
  };

  /// `getTask` gives nothing for a layer that does not use the stage.
  Datapath(StageBuilder &builder, const Connections &connections,
           llvm::function_ref<std::optional<Task>(const Job &)> getTask);

  /// `body` gets the values of `cursors`.
  void walk(llvm::SmallVector<StageBuilder::Cursor> cursors,
            llvm::function_ref<void(mlir::ValueRange)> body);
  int64_t getGranule(const StageBuilder::GetCursor &getCursor) const;
  void readOperands();
  /// Whether the layer is one of these variants'.
  mlir::Value isActive(llvm::ArrayRef<const Variant *> members);
  llvm::SmallVector<mlir::Value> buildLanes(
      int64_t count,
      llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value lane)>
          body);
  /// The word whose lanes `build` gives for the layer's variant. Variants with
  /// equally many lanes share their cores, unless they read a port.
  mlir::Value buildShared(
      llvm::ArrayRef<const Variant *> members,
      llvm::function_ref<mlir::Value(const Variant &, mlir::Value lane)> build);
  /// Whether guard `number` holds in `lane`. It does for a layer that has none.
  mlir::Value isInside(size_t number, mlir::Value lane);
  /// Copies the variant's body as far as `result`. Its other input is
  /// `incoming`.
  mlir::Value compute(const Variant &variant, mlir::Value result,
                      mlir::Value incoming, mlir::Value lane);

  StageBuilder &builder;
  const Program &program;
  const Connections &connections;
  /// What `readOperands` has read.
  llvm::SmallVector<mlir::Value> words;
  std::vector<Variant> variants;

private:
  /// Null for a layer that does not use the stage.
  const Task *find(const Job &job) const;
  const Sweep *getSweep(const Job &job) const {
    return find(job) ? &find(job)->sweep : nullptr;
  }
  void addVariant(const Job &job,
                  std::map<std::vector<const void *>, size_t> &numbers);
  mlir::Value lookUp(const Job &job, const Source &source,
                     mlir::ValueRange indices);
  mlir::Value getConstant(const Variant &variant, size_t number);
  /// `lane` for the layers in which the form that `getForm` gives moves along
  /// it.
  mlir::Value
  moveAlong(const llvm::Twine &label, mlir::Value lane,
            llvm::function_ref<const Linear *(const Body &)> getForm);

  /// These two have an entry for each job.
  std::vector<std::optional<Task>> tasks;
  std::vector<size_t> variantOf;
  mlir::ValueRange addresses, guards, positions;
};

/// The multipliers in which weights stand still, while the next set shifts in.
class Array {
public:
  /// Declares its registers, and takes the first set.
  Array(Datapath &datapath, const Datapath::Variant &variant);

  /// A word of sums of products for each part. `left` terms of the reduction
  /// remain.
  llvm::SmallVector<mlir::Value> multiply(mlir::Value left);
  /// Takes a word of the next set early in a pass, and changes sets at its end.
  void advance(mlir::Value step, mlir::Value lastStep);

private:
  void takeWord();
  void switchSets();
  mlir::Value convert(Product::Factor factor, mlir::Value element);
  llvm::SmallVector<mlir::Value> readInputs(mlir::Value left);

  Datapath &datapath;
  StageBuilder &builder;
  const Datapath::Variant &variant;
  const Layer &layer;
  int64_t setWords;
  /// The words of a set, or 0 in a layer that does not use the array.
  mlir::Value wordsToTake;
  mlir::Value current, next;
};

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_DATAPATH_H
