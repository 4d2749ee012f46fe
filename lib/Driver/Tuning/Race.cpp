//===- Race.cpp - Time two builds of a model against each other -----------===//
//
// Every step is timed, so one race tries a schedule on each layer at once.
//
//===----------------------------------------------------------------------===//

#include "Race.h"
#include "llvm/ADT/StringExtras.h"
#include <chrono>
#include <map>

using namespace llvm;
using namespace pantile;
using namespace pantile::tuning;

/// The same code varies by about this much with where its data lies.
static constexpr double kSmallestGain = 0.02;
/// The share of the rounds that must be won.
static constexpr double kFewestWins = 0.8;

/// Returns the seconds of each step in one run.
static std::vector<double> timeRound(CpuModel &model, ArrayRef<void *> buffers,
                                     ArrayRef<int64_t> sizes) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kShortest(300);
  auto repeat = [&] {
    int runs = 0;
    for (Clock::time_point end = Clock::now() + kShortest;
         runs == 0 || Clock::now() < end; ++runs) {
      model.reset();
      cantFail(model.run(buffers, sizes));
    }
    return runs;
  };
  // The other build has had the caches, and its threads may still spin.
  repeat();
  std::vector<int64_t> nanoseconds(model.getManifest().steps.size());
  model.profile(nanoseconds.data());
  int runs = repeat();
  model.profile(nullptr);
  std::vector<double> seconds;
  seconds.reserve(nanoseconds.size());
  for (int64_t time : nanoseconds)
    seconds.push_back(static_cast<double>(time) / 1e9 / runs);
  return seconds;
}

Race::Race(CpuModel &before, CpuModel &after, Workload &workload, int rounds,
           const TuneOptions &options)
    : sides{{{before.getManifest().steps}, {after.getManifest().steps}}} {
  SmallVector<void *> buffers;
  for (Tensor &tensor : concat<Tensor>(workload.inputs, workload.outputs))
    buffers.push_back(tensor.getMutableBytes().data());
  for (int turn : seq(2 * rounds)) {
    // Each goes first in every other round.
    bool isAfter = (turn + turn / 2) % 2;
    Side &side = sides[isAfter];
    if (options.timeStep)
      append_range(side.rounds.emplace_back(),
                   map_range(side.steps, options.timeStep));
    else
      side.rounds.push_back(
          timeRound(isAfter ? after : before, buffers, workload.sizes));
  }
  for (const Side &side : sides)
    for (const Manifest::Step &step : side.steps)
      for (const std::string &layer : step.layers)
        fused.unionSets(step.layers.front(), layer);
}

static double getMedian(std::vector<double> samples) {
  sort(samples);
  return samples[samples.size() / 2];
}

Race::Verdict Race::compare(StepFilter counts) const {
  std::array<std::vector<double>, 2> totals;
  for (auto [side, sums] : zip(sides, totals)) {
    sums.resize(side.rounds.size());
    for (auto [number, step] : enumerate(side.steps))
      if (counts(step))
        for (auto [sum, round] : zip(sums, side.rounds))
          sum += round[number];
  }
  double wins = 0;
  for (auto [before, after] : zip(totals[0], totals[1]))
    wins += after < before;
  Verdict verdict{getMedian(totals[0]), getMedian(totals[1])};
  verdict.isFaster =
      verdict.after < (1 - kSmallestGain) * verdict.before &&
      wins >= kFewestWins * static_cast<double>(totals[0].size());
  return verdict;
}

bool Race::touches(const Manifest::Step &step, StringRef layer) const {
  return !step.layers.empty() && fused.isEquivalent(step.layers.front(), layer);
}

Race::Verdict Race::judge(ArrayRef<std::string> layers) const {
  return compare([&](const Manifest::Step &step) {
    return any_of(layers,
                  [&](StringRef layer) { return touches(step, layer); });
  });
}

Race::Verdict Race::judgeWhole() const {
  return compare([](const Manifest::Step &) { return true; });
}

std::vector<std::string> Race::findChanged() const {
  std::map<std::pair<std::vector<std::string>, std::string>, int> surplus;
  for (auto [number, side] : enumerate(sides))
    for (const Manifest::Step &step : side.steps)
      surplus[{step.layers, step.schedule}] += number == 0 ? 1 : -1;
  std::vector<std::string> layers;
  for (const auto &[kernel, count] : surplus)
    if (count != 0)
      append_range(layers, kernel.first);
  return layers;
}

std::string Race::describe(const std::string &layer, bool isAfter) const {
  SmallVector<StringRef> plans;
  const Side &side = sides[isAfter];
  for (auto [step, seconds] : zip(side.steps, side.rounds.front()))
    if (seconds > 0 && touches(step, layer))
      plans.push_back(step.schedule);
  return join(plans, " + ");
}
