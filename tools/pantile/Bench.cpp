//===- Bench.cpp - pantile bench ------------------------------------------===//
//
// Times a model through its C interface, on buffers that are allocated once.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "pantile/Support/OutputDirectory.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include <chrono>

using namespace llvm;
using namespace pantile;

static double getMedian(MutableArrayRef<double> samples) {
  sort(samples);
  return samples[samples.size() / 2];
}

namespace {
using Clock = std::chrono::steady_clock;

/// In seconds.
struct Samples {
  std::vector<double> runs;
  /// For each profiled run, the time of each step of the manifest.
  std::vector<std::vector<double>> profiles;
};
} // namespace

static double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Profiled runs take turns with plain ones, so that both see the same machine.
static Samples measure(CpuModel &model, function_ref<void()> run,
                       double seconds, bool profiles) {
  // A sample is long enough for the clock's own cost not to count.
  constexpr double kShortestSample = 50e-6;
  constexpr size_t kFewestSamples = 3;
  std::vector<int64_t> nanoseconds(profiles ? model.getManifest().steps.size()
                                            : 0);
  Samples samples;

  Clock::time_point start = Clock::now();
  for (int repeats = 1; samples.runs.size() < kFewestSamples ||
                        getSecondsSince(start) < seconds;) {
    Clock::time_point before = Clock::now();
    for (int repeat = 0; repeat < repeats; ++repeat)
      run();
    double elapsed = getSecondsSince(before);
    if (elapsed < kShortestSample) {
      repeats *= 2;
      continue;
    }
    samples.runs.push_back(elapsed / repeats);
    if (!profiles)
      continue;
    model.profile(nanoseconds.data());
    for (int repeat = 0; repeat < repeats; ++repeat)
      run();
    model.profile(nullptr);
    std::vector<double> &steps = samples.profiles.emplace_back();
    for (int64_t &time : nanoseconds)
      steps.push_back(static_cast<double>(std::exchange(time, 0)) / 1e9 /
                      repeats);
  }
  return samples;
}

/// The time of each step includes one reading of the clock.
static double getClockSeconds() {
  std::vector<double> samples(1000);
  for (double &sample : samples)
    sample = getSecondsSince(Clock::now());
  return getMedian(samples);
}

static Profile getProfile(Samples &samples, const Manifest &manifest,
                          ArrayRef<int64_t> sizes) {
  bool isUnit = manifest.unitSteps > 0 &&
                all_of(sizes, [](int64_t size) { return size == 1; });
  size_t end = manifest.steps.size(),
         split = end - std::min<size_t>(manifest.unitSteps, end);
  Profile profile{.seconds = getMedian(samples.runs)};
  profile.hasCounts =
      isUnit || equal(sizes, manifest.sizes,
                      [](int64_t size, const Manifest::DynamicSize &declared) {
                        return size == declared.max;
                      });
  // Each step's own median would leave out stalls that a median run has.
  sort(samples.profiles,
       [](const auto &a, const auto &b) { return sum_of(a) < sum_of(b); });
  size_t skipped = samples.profiles.size() * 2 / 5;
  auto middle =
      ArrayRef(samples.profiles).drop_front(skipped).drop_back(skipped);
  double clock = getClockSeconds();
  for (size_t step = isUnit ? split : 0; step < (isUnit ? end : split);
       ++step) {
    double total = 0;
    for (const std::vector<double> &run : middle)
      total += run[step];
    profile.steps.emplace_back(
        step,
        std::max(total / static_cast<double>(middle.size()) - clock, 1e-9));
  }
  return profile;
}

static Error writeFiles(const Profile &profile, const Manifest &manifest,
                        ArrayRef<analysis::Roofline> machines, StringRef trace,
                        StringRef html) {
  if (!trace.empty())
    if (Error error = writeFileAtomically(trace, [&](raw_ostream &stream) {
          stream << getTrace(profile, manifest) << "\n";
        }))
      return error;
  return html.empty() ? Error::success()
                      : getPage(profile, manifest, machines).write(html);
}

Error pantile::benchCommand(Options options, const RunOptions &run,
                            const BenchOptions &bench,
                            const ReportOptions &report) {
  constexpr char kNotForFpga[] =
      "bench times CPU code, and this is an FPGA design";
  if (options.target != Target::CPU)
    return createStringError(kNotForFpga);
  if (options.weights.empty() && !sys::fs::is_directory(options.model))
    options.weights = kRandomWeights;
  Expected<std::unique_ptr<Model>> loaded = load(options, run.threads);
  if (!loaded)
    return loaded.takeError();
  if (!(*loaded)->getManifest().device.empty())
    return createStringError(kNotForFpga);
  auto &model = static_cast<CpuModel &>(**loaded);
  const Manifest &manifest = model.getManifest();
  Expected<std::vector<Tensor>> tensors =
      readOrMakeInputs(manifest, run.inputs);
  Expected<std::vector<Tensor>> outputs =
      tensors ? model.run(*tensors) : tensors.takeError();
  if (!outputs)
    return outputs.takeError();
  SmallVector<int64_t> sizes = cantFail(manifest.findSizes(*tensors));
  append_range(*tensors, *outputs);
  SmallVector<void *> buffers;
  for (Tensor &tensor : *tensors)
    buffers.push_back(tensor.getMutableBytes().data());

  auto once = [&] {
    model.reset();
    cantFail(model.run(buffers, sizes));
  };
  bool profiles = bench.profile || !bench.trace.empty() || !report.html.empty();
  if (profiles && StringRef(manifest.cpu).contains(','))
    return createStringError(
        "a library for several CPUs cannot be profiled; compile it for one");
  measure(model, once, bench.seconds / 5, /*profiles=*/false);
  Samples samples =
      measure(model, once, bench.seconds * (profiles ? 2 : 1), profiles);
  double median = getMedian(samples.runs) * 1e3,
         least = samples.runs.front() * 1e3, most = samples.runs.back() * 1e3;
  Profile profile;
  std::vector<analysis::Roofline> machines;
  if (profiles) {
    profile = getProfile(samples, manifest, sizes);
    if (Error error =
            getMachines(options, report, run.threads).moveInto(machines))
      return error;
    if (Error error =
            writeFiles(profile, manifest, machines, bench.trace, report.html))
      return error;
  }

  if (report.json) {
    json::Object result{{"name", manifest.name},
                        {"median_ms", median},
                        {"min_ms", least},
                        {"max_ms", most},
                        {"samples", samples.runs.size()}};
    if (bench.profile) {
      result["kernels"] = toJson(profile, manifest, machines.front());
      result["machines"] = toJson(machines);
    }
    outs() << formatv("{0:2}\n", json::Value(std::move(result)));
    return Error::success();
  }
  if (bench.profile) {
    getTable(profile, manifest, machines.front()).print(outs());
    outs() << (profile.hasCounts
                   ? describeMachine(machines.front())
                   : "FLOPs and bytes are known only for sizes at their "
                     "bounds; fix these sizes with --shape to see rates")
           << "\n";
  }
  outs() << manifest.name
         << format(": median %.4g ms, from %.4g to %.4g in %zu samples\n",
                   median, least, most, samples.runs.size());
  return Error::success();
}
