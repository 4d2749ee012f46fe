//===- Checkpoint.cpp - Writing and reading checkpoints -------------------===//
//
// Metrics are a tensor and not text, so they come back bit for bit, NaN too.
//
//===----------------------------------------------------------------------===//

#include "Checkpoint.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::training;

/// `f64[epochs + 1, 4]`: the loss and accuracy of training and of validation
/// for each epoch, then the sums and the position of the current one.
static constexpr StringLiteral kProgressKey = ":progress";
/// Stands for a metric that there is none of. No real one is negative.
static constexpr double kAbsent = -1;

SafetensorsMetadata Checkpoint::getSettings(const TrainOptions &options,
                                            const Samples &samples) {
  const Objective &objective = options.objective;
  auto text = [](double number) {
    return formatv("{0}", format("%.15g", number)).str();
  };
  return {
      {"loss", objective.loss == Loss::SquaredError ? "mse" : "cross-entropy"},
      {"optimizer", objective.optimizer == Optimizer::SGD ? "sgd" : "adam"},
      {"momentum", text(objective.momentum)},
      {"weight decay", text(objective.weightDecay)},
      {"frozen paths", json::fixUTF8(join(objective.frozen, ", "))},
      {"batch", std::to_string(std::min(options.batch, samples.getCount()))},
      {"seed", std::to_string(options.seed)},
      {"order", options.shuffle ? "shuffled" : "as given"},
      {"validation share", text(options.validation)},
      {"hash of the samples", utohexstr(samples.getHash())}};
}

Error Checkpoint::write(StringRef path, SafetensorsMetadata settings) const {
  std::vector<double> progress;
  for (const Epoch &epoch : history)
    for (Metrics metrics :
         {epoch.training, epoch.validation.value_or(Metrics{kAbsent})})
      progress.insert(progress.end(),
                      {metrics.loss, metrics.accuracy.value_or(kAbsent)});
  progress.insert(progress.end(), {totals.loss, totals.accuracy,
                                   static_cast<double>(totals.samples),
                                   static_cast<double>(position)});
  NamedTensors all = tensors;
  all[kProgressKey.str()] = Tensor(
      ElementType::F64, {std::ssize(history) + 1, 4}, progress.data(), nullptr);
  return writeSafetensors(path, all, settings);
}

Expected<Checkpoint> Checkpoint::read(StringRef path,
                                      const SafetensorsMetadata &settings) {
  Checkpoint checkpoint;
  SafetensorsMetadata saved;
  if (Error error = readSafetensors(path, &saved).moveInto(checkpoint.tensors))
    return error;
  Tensor progress = checkpoint.tensors.lookup(kProgressKey.str());
  checkpoint.tensors.erase(kProgressKey.str());
  if (progress.getElementType() != ElementType::F64 ||
      progress.getNumElements() == 0 || progress.getNumElements() % 4 != 0 ||
      !all_of(progress.getValues<double>().take_back(2),
              [](double count) { return count >= 0 && count < 0x1p53; }))
    return createStringError("'" + path + "' is no checkpoint of training");
  for (const auto &[name, value] : settings)
    if (saved[name] != value)
      return createStringError(
          formatv("cannot resume from '{0}': the {1} was '{2}', and is now "
                  "'{3}'",
                  path, name, saved[name], value));

  auto toMetrics = [](double loss, double accuracy) {
    return Metrics{loss, accuracy == kAbsent ? std::nullopt
                                             : std::optional(accuracy)};
  };
  ArrayRef<double> row = progress.getValues<double>();
  for (; row.size() > 4; row = row.drop_front(4))
    checkpoint.history.push_back(
        {toMetrics(row[0], row[1]),
         row[2] == kAbsent ? std::nullopt
                           : std::optional(toMetrics(row[2], row[3]))});
  checkpoint.totals = {row[0], row[1], static_cast<int64_t>(row[2])};
  checkpoint.position = static_cast<int64_t>(row[3]);
  return checkpoint;
}
