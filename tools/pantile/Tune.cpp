//===- Tune.cpp - pantile tune --------------------------------------------===//
//
// The schedule goes to a file or to standard output, and all that is said of it
// to standard error, so the output can be given to `--schedule` as it is.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "pantile/Driver/Tuner.h"
#include "pantile/Support/OutputDirectory.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::report;

static json::Value describe(const Tuning &tuning) {
  json::Array gains;
  for (const Tuning::Gain &gain : tuning.gains)
    gains.push_back(json::Object{{"layers", toJson(gain.layers)},
                                 {"op", json::fixUTF8(gain.op)},
                                 {"directives", gain.directives},
                                 {"plan_before", gain.planBefore},
                                 {"plan_after", gain.planAfter},
                                 {"before_ms", gain.secondsBefore * 1e3},
                                 {"after_ms", gain.secondsAfter * 1e3}});
  return json::Object{{"schedule", tuning.schedule},
                      {"gains", std::move(gains)},
                      {"before_ms", tuning.secondsBefore * 1e3},
                      {"after_ms", tuning.secondsAfter * 1e3},
                      {"trials", tuning.trials},
                      {"complete", tuning.isComplete}};
}

static void printSummary(const Tuning &tuning) {
  Table table{{"layers", "before", "after", "directives"}};
  for (const Tuning::Gain &gain : tuning.gains)
    table.rows.push_back(
        {listLayers(gain.layers), formatQuantity(gain.secondsBefore, "s"),
         formatQuantity(gain.secondsAfter, "s"), gain.directives});
  table.footer.push_back({"whole model",
                          formatQuantity(tuning.secondsBefore, "s"),
                          formatQuantity(tuning.secondsAfter, "s"), ""});
  if (tuning.gains.empty())
    errs() << "nothing beat the compiler's own schedule\n";
  else
    table.print(errs());
  errs() << tuning.trials << " trials"
         << (tuning.isComplete ? ", and none is left\n"
                               : "; more --seconds would allow more\n");
}

/// A search should not end in a file that cannot be written, or in the model's.
static Error checkOutput(StringRef output, const Options &options) {
  StringRef folder = sys::path::parent_path(output);
  if (std::error_code code = sys::fs::access(folder.empty() ? "." : folder,
                                             sys::fs::AccessMode::Write);
      code && !sys::fs::exists(output))
    return createFileError(output, code);
  auto isOutput = [&](const std::string &file) {
    return sys::fs::equivalent(file, output);
  };
  if (isOutput(options.model) || isOutput(options.weights) ||
      any_of(options.schedules, isOutput))
    return createStringError(
        "'" + output +
        "' is one of the files that tune reads; name another with -o");
  return Error::success();
}

Error pantile::tuneCommand(Options options, const RunOptions &run,
                           const TuneCommandOptions &command) {
  if (options.weights.empty())
    options.weights = kRandomWeights;
  if (!run.output.empty())
    if (Error error = checkOutput(run.output, options))
      return error;
  TuneOptions request{.seconds = command.seconds, .threads = run.threads};
  request.getInputs = [&](const Manifest &manifest) {
    return readOrMakeInputs(manifest, run.inputs);
  };
  bool isTerminal = errs().is_displayed();
  double shown = 0;
  request.progress = [&](double elapsed, int64_t trials, double saved) {
    // A log gets a line now and then.
    constexpr double kLogSeconds = 10;
    if (!isTerminal && elapsed < shown + kLogSeconds)
      return;
    shown = elapsed;
    errs() << formatv("tuning: {0:F0} of {1:F0} s, {2} trials, {3:P1} saved{4}",
                      elapsed, command.seconds, trials, saved,
                      isTerminal ? "\r" : "\n");
  };
  Expected<Tuning> tuning = tune(options, request);
  if (isTerminal && shown > 0)
    errs() << "\n";
  if (!tuning)
    return tuning.takeError();

  auto print = [&](raw_ostream &stream) { stream << tuning->schedule; };
  if (!run.output.empty())
    if (Error error = writeFileAtomically(run.output, print))
      return error;
  if (command.json) {
    outs() << formatv("{0:2}\n", describe(*tuning));
    return Error::success();
  }
  printSummary(*tuning);
  if (run.output.empty())
    print(outs());
  return Error::success();
}
