//===- Tuner.h - Search for a faster schedule by measuring ------*- C++ -*-===//
//
// The search starts from the compiler's own plan, and times each layer in its
// place in the model, where its caches and its neighbours are the real ones.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_TUNER_H
#define PANTILE_DRIVER_TUNER_H

#include "pantile/Driver/Driver.h"

namespace pantile {

struct TuneOptions {
  /// No trial starts that would end later than this.
  double seconds = 60;
  /// Zero is one for each core.
  int threads = 0;
  /// Gives the inputs that are timed, and on which accuracy is checked.
  std::function<llvm::Expected<std::vector<Tensor>>(const Manifest &)>
      getInputs;
  /// If set, this is told the trials so far, and the share of time they save.
  std::function<void(double elapsed, int64_t trials, double saved)> progress;
  /// If set, this gives the seconds of a step in place of the clock.
  std::function<double(const Manifest::Step &)> timeStep;
};

struct Tuning {
  /// What was found for a set of equal layers.
  struct Gain {
    std::vector<std::string> layers;
    /// Their op and types, and what follows their selectors in the schedule.
    std::string op, directives;
    /// The plan of the first one's kernels.
    std::string planBefore, planAfter;
    /// Of all their kernels.
    double secondsBefore = 0, secondsAfter = 0;
  };

  /// A `schedule` block, to apply after those that the options name.
  std::string schedule;
  std::vector<Gain> gains;
  /// Of a whole run. All times are from runs that had no part in the search.
  double secondsBefore = 0, secondsAfter = 0;
  /// A trial is one schedule for one set of equal layers.
  int64_t trials = 0;
  /// Whether the search ran out of things to try, and not out of time.
  bool isComplete = false;
};

llvm::Expected<Tuning> tune(const Options &options, const TuneOptions &request);

} // namespace pantile

#endif // PANTILE_DRIVER_TUNER_H
