//===- Trainer.cpp - The loop around the step -----------------------------===//
//
// Each tensor that learns has two copies, which trade places after a step. A
// step whose loss is not finite writes neither, so the other copy then still
// holds the last weights whose loss was.
//
//===----------------------------------------------------------------------===//

#include "../Session.h"
#include "Checkpoint.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace llvm;
using namespace pantile;
using namespace pantile::training;

namespace {
/// Each use of the seed has a stream of its own.
enum Stream : uint8_t { kSplit, kOrder, kNoise };

class CpuTrainer final : public Trainer {
public:
  CpuTrainer(const TrainOptions &options, Samples samples)
      : options(options), samples(std::move(samples)) {
    epochs = options.epochs;
  }
  Error start(const Options &compiling);

  Expected<double> step() override;
  Error save() override;
  Expected<NamedTensors> getWeights() const override {
    return full.unpack(ArrayRef(now).take_front(weightCount));
  }
  Metrics getRunningMetrics() const override { return getMeans(totals); }

  CpuModel &getStep() override { return full.getModel(); }

private:
  Error split();
  Error compile(const Options &compiling, NamedTensors &weights);
  Error resume(NamedTensors &values);
  void startEpoch();
  Error finishEpoch();
  Expected<Metrics> validate();
  /// Fails, and goes back a step, if a weight is not finite.
  Error checkWeights();
  Error giveUp(StringRef what);
  Metrics getMeans(const Totals &sums) const;
  uint64_t getSeed(Stream stream) const {
    return mix(mix(options.seed, stream), history.size());
  }

  TrainOptions options;
  Samples samples;
  /// The samples to learn from, the same in this epoch's order, and the others.
  std::vector<int64_t> kept, order, heldOut;
  CompiledStep full;
  std::optional<CompiledStep> last, measure;
  /// The weights come first, and then what the optimiser remembers.
  std::vector<Tensor> now, next;
  size_t weightCount = 0;
  SafetensorsMetadata settings;
  Totals totals;
  bool hasAccuracy = false, hasStepped = false, hasGivenUp = false;
};
} // namespace

//===----------------------------------------------------------------------===//
// Starting
//===----------------------------------------------------------------------===//

static Error checkOptions(const Options &compiling,
                          const TrainOptions &options) {
  const Objective &objective = options.objective;
  auto isAmount = [](double number) {
    return number >= 0 && std::isfinite(static_cast<float>(number));
  };
  std::pair<bool, const char *> rules[] = {
      {compiling.target == Target::CPU && compiling.precision == Precision::F32,
       "training runs on the CPU in f32; compile its weights for another "
       "target or precision"},
      {options.batch > 0, "the batch must be positive"},
      {options.epochs > 0, "the number of epochs must be positive"},
      {options.threads >= 0, "the number of threads cannot be negative"},
      {all_of(ArrayRef{options.rate, options.rateDecay, objective.momentum,
                       objective.weightDecay},
              isAmount),
       "the rate, its decay, the momentum and the weight decay must be finite "
       "and not negative"},
      {objective.optimizer == Optimizer::SGD || objective.momentum == 0,
       "only SGD takes a momentum"},
      {options.validation >= 0 && options.validation < 1,
       "the validation share must be at least 0 and below 1"},
      {!options.resume || !options.output.empty(),
       "resuming needs the output that the checkpoint lies beside"}};
  for (auto [holds, message] : rules)
    if (!holds)
      return createStringError(message);

  // An output that cannot be written is better found before the work.
  if (options.output.empty())
    return Error::success();
  StringRef folder = sys::path::parent_path(options.output);
  std::error_code code =
      sys::fs::is_directory(options.output)
          ? std::make_error_code(std::errc::is_a_directory)
          : sys::fs::access(folder.empty() ? "." : folder + "/.",
                            sys::fs::AccessMode::Write);
  return code ? createFileError(options.output, code) : Error::success();
}

Error CpuTrainer::split() {
  int64_t count = samples.getCount();
  int64_t held = std::llround(options.validation * static_cast<double>(count));
  if (options.validation > 0 && (held == 0 || held == count))
    return createStringError(
        formatv("a validation share of {0} leaves none of the {1} samples to "
                "{2}",
                format("%g", options.validation), count,
                held == 0 ? "validate on" : "train on"));
  append_range(kept, seq(count));
  if (options.shuffle)
    shuffle(kept, getSeed(kSplit));
  heldOut.assign(kept.end() - held, kept.end());
  kept.resize(count - held);
  return Error::success();
}

Error CpuTrainer::compile(const Options &compiling, NamedTensors &weights) {
  int64_t count = std::ssize(kept), batch = std::min(options.batch, count);
  stepsPerEpoch = divideCeilSigned(count, batch);
  auto create = [&](int64_t size, bool learns, NamedTensors *start = nullptr) {
    return CompiledStep::create(compiling, options, samples, size, learns,
                                start);
  };
  if (Error error = create(batch, true, &weights).moveInto(full))
    return error;
  weightCount = weights.size();
  hasAccuracy = full.hasClasses() || samples.hasBinaryLabels();

  if (count % batch != 0) {
    if (Error error = create(count % batch, true).moveInto(last))
      return error;
    if (last->getSlots() != full.getSlots())
      return createStringError(
          "the model's parameters change with the size of the batch");
  }
  if (heldOut.empty())
    return Error::success();
  if (Error error =
          create(std::min(batch, std::ssize(heldOut)), false).moveInto(measure))
    return error;
  for (const nn::Slot &slot : measure->getSlots())
    if (!weights.contains(slot.key))
      return createStringError("'" + slot.key +
                               "' is declared only when 'training' is false, "
                               "so there is no value to validate with");
  return Error::success();
}

Error CpuTrainer::resume(NamedTensors &values) {
  std::string path = getCheckpointPath(options.output);
  Expected<Checkpoint> checkpoint = Checkpoint::read(path, settings);
  if (!checkpoint)
    return checkpoint.takeError();
  if (checkpoint->position >= stepsPerEpoch ||
      checkpoint->tensors.size() != full.getSlots().size() ||
      any_of(full.getSlots(), [&](const nn::Slot &slot) {
        return !checkpoint->tensors.contains(slot.key);
      }))
    return createStringError("cannot resume from '" + path +
                             "': it was written for another model");
  values = checkpoint->tensors;
  history = checkpoint->history;
  position = checkpoint->position;
  totals = checkpoint->totals;
  return Error::success();
}

Error CpuTrainer::start(const Options &compiling) {
  NamedTensors values;
  if (Error error = split())
    return error;
  if (Error error = compile(compiling, values))
    return error;
  if (!options.output.empty())
    settings = Checkpoint::getSettings(options, samples);
  if (Error error = options.resume ? resume(values) : Error::success())
    return error;
  if (Error error = full.pack(values).moveInto(now))
    return error;
  if (Error error = full.pack({}).moveInto(next))
    return error;
  for (auto [slot, own, other] : zip(full.getSlots(), now, next))
    if (!slot.isUpdated)
      other = own;
  startEpoch();
  return Error::success();
}

Expected<Manifest> Trainer::describe(const Options &options) {
  Session session(options);
  if (session.isOnnx())
    return createStringError(
        "only a .pnt model can be trained: an ONNX graph does not say which of "
        "its tensors learn, or how it acts in training");
  if (failed(session.import()))
    return session.finish(mlir::failure());
  return Manifest::get(session.signature);
}

static Expected<Samples> check(const Options &options,
                               const TrainOptions &training,
                               ArrayRef<Tensor> inputs, const Tensor &labels) {
  if (Error error = checkOptions(options, training))
    return error;
  Expected<Manifest> model = Trainer::describe(options);
  return model ? Samples::create(*model, inputs, labels) : model.takeError();
}

Error Trainer::emit(const Options &options, const TrainOptions &training,
                    ArrayRef<Tensor> inputs, const Tensor &labels, Stage stage,
                    raw_ostream &stream) {
  Expected<Samples> samples = check(options, training, inputs, labels);
  if (!samples)
    return samples.takeError();
  return CompiledStep::emit(
      options, training,
      samples->getShapes(std::min(training.batch, samples->getCount())), stage,
      stream);
}

Expected<std::unique_ptr<Trainer>> Trainer::create(const Options &options,
                                                   const TrainOptions &training,
                                                   ArrayRef<Tensor> inputs,
                                                   const Tensor &labels) {
  Expected<Samples> samples = check(options, training, inputs, labels);
  if (!samples)
    return samples.takeError();
  auto trainer = std::make_unique<CpuTrainer>(training, std::move(*samples));
  if (Error error = trainer->start(options))
    return error;
  return trainer;
}

//===----------------------------------------------------------------------===//
// Steps and epochs
//===----------------------------------------------------------------------===//

Metrics CpuTrainer::getMeans(const Totals &sums) const {
  auto count = static_cast<double>(std::max<int64_t>(sums.samples, 1));
  return {sums.loss / count,
          hasAccuracy ? std::optional(sums.accuracy / count) : std::nullopt};
}

void CpuTrainer::startEpoch() {
  order = kept;
  if (options.shuffle)
    shuffle(order, getSeed(kOrder));
}

Expected<double> CpuTrainer::step() {
  if (hasGivenUp)
    return createStringError("training has stopped, and cannot go on");
  ArrayRef<int64_t> rows = ArrayRef(order)
                               .drop_front(position * full.getSize())
                               .take_front(full.getSize());
  double rate = options.rate * std::pow(options.rateDecay, history.size());
  Totals own;
  Expected<bool> isFinite =
      (std::ssize(rows) == full.getSize() ? full : *last)
          .run(samples, rows, static_cast<float>(rate),
               static_cast<uint32_t>(mix(getSeed(kNoise), position)), now, next,
               own);
  if (!isFinite)
    return createStringError(formatv("in step {0} of epoch {1}: {2}",
                                     position + 1, history.size() + 1,
                                     toString(isFinite.takeError())));
  ++position;
  if (!*isFinite)
    return giveUp("the loss");
  std::swap(now, next);
  hasStepped = true;
  totals = {totals.loss + own.loss, totals.accuracy + own.accuracy,
            totals.samples + own.samples};
  if (Error error =
          position == stepsPerEpoch ? finishEpoch() : Error::success())
    return error;
  return getMeans(own).loss;
}

Expected<Metrics> CpuTrainer::validate() {
  Expected<NamedTensors> weights = getWeights();
  Expected<std::vector<Tensor>> packed =
      weights ? measure->pack(*weights) : weights.takeError();
  if (!packed)
    return packed.takeError();
  Totals sums;
  while (sums.samples < std::ssize(heldOut)) {
    ArrayRef<int64_t> rows = ArrayRef(heldOut)
                                 .drop_front(sums.samples)
                                 .take_front(measure->getSize());
    if (Error error =
            measure->run(samples, rows, 0, 0, *packed, {}, sums).takeError())
      return createStringError("in validation: " + toString(std::move(error)));
  }
  return getMeans(sums);
}

Error CpuTrainer::finishEpoch() {
  if (Error error = checkWeights())
    return error;
  Epoch epoch{getMeans(totals)};
  if (Error error =
          measure ? validate().moveInto(epoch.validation) : Error::success()) {
    hasGivenUp = true;
    return error;
  }
  history.push_back(epoch);
  position = 0;
  totals = {};
  startEpoch();
  return save();
}

//===----------------------------------------------------------------------===//
// Saving
//===----------------------------------------------------------------------===//

static bool isFinite(const Tensor &tensor) {
  if (tensor.getElementType() == ElementType::F32) {
    bool isBad = false;
    for (float value : tensor.getValues<float>())
      isBad |= !std::isfinite(value);
    return !isBad;
  }
  return all_of(seq(tensor.getNumElements()), [&](int64_t index) {
    return std::isfinite(tensor.getAsDouble(index));
  });
}

Error CpuTrainer::checkWeights() {
  for (auto [slot, tensor] : zip(full.getSlots().take_front(weightCount), now))
    if (slot.isUpdated && !isFinite(tensor))
      return giveUp("'" + slot.key + "'");
  return Error::success();
}

Error CpuTrainer::giveUp(StringRef what) {
  hasGivenUp = true;
  std::string message = formatv("{0} is not finite in step {1} of epoch {2}",
                                what, position, history.size() + 1);
  if (!hasStepped)
    return createStringError(
        message + ", before any update; check the samples and the weights");
  std::swap(now, next);
  message += "; check the samples, or lower the learning rate";
  if (options.output.empty())
    return createStringError(message);
  Expected<NamedTensors> weights = getWeights();
  if (Error error = weights ? writeSafetensors(options.output, *weights)
                            : weights.takeError())
    return joinErrors(createStringError(message), std::move(error));
  return createStringError(message +
                           ". The last weights with a finite loss are in '" +
                           options.output + "'");
}

Error CpuTrainer::save() {
  if (hasGivenUp)
    return createStringError("training has stopped, and cannot be saved");
  if (options.output.empty())
    return Error::success();
  if (Error error = checkWeights())
    return error;
  Checkpoint checkpoint{{}, history, position, totals};
  if (Error error = full.unpack(now).moveInto(checkpoint.tensors))
    return error;
  // The checkpoint comes first: it alone is enough to make the weights again.
  if (Error error =
          checkpoint.write(getCheckpointPath(options.output), settings))
    return error;
  while (checkpoint.tensors.size() > weightCount)
    checkpoint.tensors.pop_back();
  return writeSafetensors(options.output, checkpoint.tensors);
}
