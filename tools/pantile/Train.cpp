//===- Train.cpp - The train command --------------------------------------===//
//
// Progress goes to standard error while that is a terminal, and a line for each
// epoch to standard output.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Report/Page.h"
#include "pantile/Tensor/Npy.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <csignal>

using namespace llvm;
using namespace pantile;
using Clock = std::chrono::steady_clock;

// NOLINTNEXTLINE(*-avoid-non-const-global-variables): a handler sees no other.
static volatile std::sig_atomic_t isInterrupted = 0;

/// The step in progress ends first. A second signal ends the process at once.
static void interrupt(int signal) {
  isInterrupted = 1;
  std::signal(signal, SIG_DFL);
}

static std::string describe(const Metrics &metrics) {
  std::string text = formatv("loss {0}", format("%#.4g", metrics.loss));
  if (metrics.accuracy)
    text += formatv(", accuracy {0:P}", *metrics.accuracy);
  return text;
}

static void drawBar(const Trainer &trainer, int64_t epochs) {
  constexpr int64_t kWidth = 20;
  int64_t filled = kWidth * trainer.getPosition() / trainer.getStepsPerEpoch();
  errs() << formatv("\repoch {0}/{1} [{2}{3}] {4}\x1b[K",
                    trainer.getHistory().size() + 1, epochs,
                    std::string(filled, '#'), std::string(kWidth - filled, '.'),
                    describe(trainer.getRunningMetrics()));
}

/// Of very many epochs, only a hundred or so get a line.
static void printEpoch(const Trainer &trainer, int64_t epochs,
                       Clock::duration elapsed) {
  int64_t number = std::ssize(trainer.getHistory());
  if (number % divideCeilSigned(epochs, 100) != 0 && number != epochs)
    return;
  if (errs().is_displayed())
    errs() << "\r\x1b[K";
  const Epoch &epoch = trainer.getHistory().back();
  outs() << formatv("epoch {0}/{1} at {2:F1} s: {3}", number, epochs,
                    std::chrono::duration<double>(elapsed).count(),
                    describe(epoch.training));
  if (epoch.validation)
    outs() << "; validation " << describe(*epoch.validation);
  outs() << "\n";
  outs().flush();
}

static Error loop(Trainer &trainer, int64_t epochs) {
  using namespace std::chrono_literals;
  std::signal(SIGINT, interrupt);
  std::signal(SIGTERM, interrupt);
  bool hasBar = errs().is_displayed();
  Clock::time_point start = Clock::now(), drawn = start;
  scope_exit clear([&] { errs() << (hasBar ? "\r\x1b[K" : ""); });
  while (!trainer.isDone() && !isInterrupted) {
    if (Error error = trainer.step().takeError())
      return error;
    Clock::time_point now = Clock::now();
    if (trainer.getPosition() == 0) {
      printEpoch(trainer, epochs, now - start);
    } else if (hasBar && now - drawn > 100ms) {
      drawBar(trainer, epochs);
      drawn = now;
    }
  }
  return trainer.save();
}

static void printProfile(const Manifest &manifest,
                         ArrayRef<int64_t> nanoseconds) {
  auto total = static_cast<double>(std::max<int64_t>(sum_of(nanoseconds), 1));
  for (auto [kernel, time] : zip(manifest.steps, nanoseconds))
    outs() << format("%10.3f ms %5.1f%%  ", static_cast<double>(time) / 1e6,
                     100 * static_cast<double>(time) / total)
           << join(kernel.layers, " ") << "\n";
  outs() << format(
      "%10.3f ms in all steps on whole batches, with an arena of %.1f MB\n",
      total / 1e6, static_cast<double>(manifest.arenaBytes) / 1e6);
}

static Error writeCurves(StringRef path, StringRef model,
                         ArrayRef<Epoch> history) {
  report::LineChart losses{"epoch", "loss"}, accuracies{"epoch", "accuracy, %"};
  auto addSeries =
      [&](const std::string &name,
          function_ref<std::optional<Metrics>(const Epoch &)> get) {
        report::Series loss{name}, accuracy{name};
        for (auto [number, epoch] : enumerate(history)) {
          std::optional<Metrics> metrics = get(epoch);
          if (!metrics)
            continue;
          auto x = static_cast<double>(number + 1);
          std::string label =
              formatv("epoch {0}\n{1}", number + 1, describe(*metrics));
          loss.points.push_back({x, metrics->loss, label});
          if (metrics->accuracy)
            accuracy.points.push_back({x, 100 * *metrics->accuracy, label});
        }
        if (!loss.points.empty())
          losses.series.push_back(loss);
        if (!accuracy.points.empty())
          accuracies.series.push_back(accuracy);
      };
  addSeries("training", [](const Epoch &epoch) { return epoch.training; });
  addSeries("validation", [](const Epoch &epoch) { return epoch.validation; });

  report::Page page(("Training of " + model).str());
  page.add("Loss", losses);
  if (!accuracies.series.empty())
    page.add("Accuracy", accuracies);
  return page.write(path);
}

Error pantile::trainCommand(const Options &options, const RunOptions &run,
                            TrainCommandOptions train) {
  train.training.threads = run.threads;
  Expected<Manifest> model = Trainer::describe(options);
  Expected<std::vector<Tensor>> inputs =
      model ? readInputs(*model, run.inputs) : model.takeError();
  Expected<Tensor> labels = inputs ? readNpy(train.labels) : inputs.takeError();
  if (!labels)
    return labels.takeError();
  if (train.stage)
    return Trainer::emit(options, train.training, *inputs, *labels,
                         *train.stage, outs());
  Expected<std::unique_ptr<Trainer>> created =
      Trainer::create(options, train.training, *inputs, *labels);
  if (!created)
    return created.takeError();
  Trainer &trainer = **created;

  const Manifest &manifest = trainer.getStep().getManifest();
  std::vector<int64_t> nanoseconds(manifest.steps.size());
  if (train.profile)
    trainer.getStep().profile(nanoseconds.data());
  Error error = loop(trainer, train.training.epochs);
  if (train.profile)
    printProfile(manifest, nanoseconds);
  if (!error && !trainer.isDone())
    error = createStringError(
        formatv("interrupted after {0} steps of epoch {1}; the weights are "
                "saved, and the same command with --resume goes on",
                trainer.getPosition(), trainer.getHistory().size() + 1));
  if (train.html.empty())
    return error;
  return joinErrors(std::move(error),
                    writeCurves(train.html, model->name, trainer.getHistory()));
}
