//===- Trainer.h - Training a model on tensors in memory --------*- C++ -*-===//
//
// The step is compiled code. This is the loop around it: batches, epochs,
// validation and checkpoints. Like the rest of the driver, it prints nothing.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_TRAINER_H
#define PANTILE_DRIVER_TRAINER_H

#include "pantile/Driver/Model.h"
#include "pantile/Driver/Options.h"
#include "pantile/Support/Objective.h"

namespace pantile {

struct TrainOptions {
  Objective objective;
  double rate = 1e-3;
  /// The rate is multiplied by this after each epoch.
  double rateDecay = 1;
  /// More than there are samples is all of them.
  int64_t batch = 32;
  int64_t epochs = 1;
  /// Decides the initial weights, the split, the order of samples and dropout.
  uint64_t seed = 0;
  bool shuffle = true;
  /// The share of the samples that is held out.
  double validation = 0;
  /// The file for the weights. If it is empty, nothing is written.
  std::string output;
  /// Whether to go on from the checkpoint beside `output`.
  bool resume = false;
  /// Zero is one for each core.
  int threads = 0;
};

/// Means over some samples.
struct Metrics {
  double loss = 0;
  /// Empty unless the labels are classes, or all 0 or 1.
  std::optional<double> accuracy;
};

struct Epoch {
  /// Taken as the epoch went, each batch before its update.
  Metrics training;
  /// Taken after the epoch.
  std::optional<Metrics> validation;
};

class Trainer {
public:
  /// The inputs and outputs that the model declares.
  static llvm::Expected<Manifest> describe(const Options &options);

  /// Checks the samples and compiles the step. The first dimension of each
  /// tensor counts the samples. They are not copied if they have the model's
  /// types, and must not change while the trainer lives.
  static llvm::Expected<std::unique_ptr<Trainer>>
  create(const Options &options, const TrainOptions &training,
         llvm::ArrayRef<Tensor> inputs, const Tensor &labels);
  /// Prints the IR of the step after `stage`.
  static llvm::Error emit(const Options &options, const TrainOptions &training,
                          llvm::ArrayRef<Tensor> inputs, const Tensor &labels,
                          Stage stage, llvm::raw_ostream &stream);
  virtual ~Trainer() = default;

  /// The file that `resume` reads.
  static std::string getCheckpointPath(llvm::StringRef output) {
    return output.str() + ".checkpoint";
  }

  bool isDone() const { return std::ssize(history) >= epochs; }
  /// Learns from the next batch, and returns its loss before that. After the
  /// last of an epoch it also validates and saves. If the loss is not finite it
  /// fails, goes back to the last weights whose loss was, and writes those; no
  /// step can follow that.
  virtual llvm::Expected<double> step() = 0;
  /// Writes the weights and the checkpoint, each atomically.
  virtual llvm::Error save() = 0;
  /// A copy of every parameter and buffer, by checkpoint key.
  virtual llvm::Expected<NamedTensors> getWeights() const = 0;

  /// The code of a step on a whole batch, to profile it or to read its sizes.
  virtual CpuModel &getStep() = 0;

  /// The epochs that are complete, those before a resumption too.
  llvm::ArrayRef<Epoch> getHistory() const { return history; }
  /// The steps taken in the current epoch, and their metrics.
  int64_t getPosition() const { return position; }
  virtual Metrics getRunningMetrics() const = 0;
  int64_t getStepsPerEpoch() const { return stepsPerEpoch; }

protected:
  std::vector<Epoch> history;
  int64_t epochs = 0, position = 0, stepsPerEpoch = 0;
};

} // namespace pantile

#endif // PANTILE_DRIVER_TRAINER_H
