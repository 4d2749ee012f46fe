//===- Race.h - Time two builds of a model against each other ---*- C++ -*-===//
//
// They run in turns, so a machine whose speed drifts slows both alike.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_TUNING_RACE_H
#define PANTILE_LIB_DRIVER_TUNING_RACE_H

#include "pantile/Driver/Tuner.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include <array>

namespace pantile::tuning {

/// The tensors that every build runs on.
struct Workload {
  std::vector<Tensor> inputs, outputs;
  llvm::SmallVector<int64_t> sizes;
};

class Race {
public:
  struct Verdict {
    /// Medians, in seconds.
    double before = 0, after = 0;
    /// Whether the second build gains more than noise would explain.
    bool isFaster = false;
  };

  /// Both must have run on `workload` before, and must outlive the race.
  Race(CpuModel &before, CpuModel &after, Workload &workload, int rounds,
       const TuneOptions &options);

  /// Compares the kernels that hold `layers`, and all that the builds fuse with
  /// any part of those.
  Verdict judge(llvm::ArrayRef<std::string> layers) const;
  Verdict judgeWhole() const;
  /// The layers of the kernels that only one build has.
  std::vector<std::string> findChanged() const;
  /// The plans of the kernels that `judge` compares, in one of the builds.
  std::string describe(const std::string &layer, bool isAfter) const;

private:
  using StepFilter = llvm::function_ref<bool(const Manifest::Step &)>;
  Verdict compare(StepFilter counts) const;
  bool touches(const Manifest::Step &step, llvm::StringRef layer) const;

  struct Side {
    llvm::ArrayRef<Manifest::Step> steps;
    /// For each round, the seconds of each step.
    std::vector<std::vector<double>> rounds;
  };
  std::array<Side, 2> sides;
  llvm::EquivalenceClasses<llvm::StringRef> fused;
};

} // namespace pantile::tuning

#endif // PANTILE_LIB_DRIVER_TUNING_RACE_H
