//===- CompiledStep.h - A training step in this process ---------*- C++ -*-===//
//
// A step is compiled for one size of batch, so that all its sizes are
// constants.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_TRAINING_COMPILEDSTEP_H
#define PANTILE_LIB_DRIVER_TRAINING_COMPILEDSTEP_H

#include "Samples.h"
#include "pantile/Dialect/NN/Transforms/Training.h"
#include "pantile/Driver/Model.h"
#include "pantile/Driver/Trainer.h"

namespace pantile::training {

/// Sums over samples.
struct Totals {
  double loss = 0, accuracy = 0;
  int64_t samples = 0;
};

class CompiledStep {
public:
  /// Without `learns` it only measures. If `weights` is not null, it gets the
  /// values that the parameters start from.
  static llvm::Expected<CompiledStep>
  create(Options options, const TrainOptions &training, Samples &samples,
         int64_t size, bool learns, NamedTensors *weights = nullptr);

  static llvm::Error emit(Options options, const TrainOptions &training,
                          ShapeOverrides shapes, Stage stage,
                          llvm::raw_ostream &stream);

  /// A tensor for each slot, in the slot's order of dimensions: a copy of the
  /// one in `values`, or zeros if there is none.
  llvm::Expected<std::vector<Tensor>> pack(const NamedTensors &values) const;
  /// The inverse of `pack`.
  llvm::Expected<NamedTensors> unpack(llvm::ArrayRef<Tensor> tensors) const;

  /// Runs on `rows`, and adds their results to `totals`. Only a step that
  /// measures takes fewer than its size. Gives false, and leaves `next` as it
  /// was, if a step that learns meets a loss that is not finite.
  llvm::Expected<bool> run(const Samples &samples, llvm::ArrayRef<int64_t> rows,
                           float rate, uint32_t seed,
                           llvm::ArrayRef<Tensor> now,
                           llvm::ArrayRef<Tensor> next, Totals &totals);

  CpuModel &getModel() { return static_cast<CpuModel &>(*model); }
  llvm::ArrayRef<nn::Slot> getSlots() const { return step.slots; }
  bool hasClasses() const { return step.classes > 0; }
  int64_t getSize() const { return std::ssize(losses); }

private:
  std::unique_ptr<Model> model;
  nn::Step step;
  std::vector<Tensor> batch;
  std::vector<float> losses, accuracies;
  std::vector<void *> buffers;
};

} // namespace pantile::training

#endif // PANTILE_LIB_DRIVER_TRAINING_COMPILEDSTEP_H
