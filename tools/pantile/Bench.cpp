//===- Bench.cpp - pantile bench ------------------------------------------===//
//
// Times a model through its C interface, on buffers that are allocated once.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Tensor/Random.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include <chrono>

using namespace llvm;
using namespace pantile;

/// Each dynamic size is at its bound. Integers are zero, which is a valid
/// index.
static Expected<std::vector<Tensor>> makeInputs(const Manifest &manifest) {
  std::vector<Tensor> inputs;
  for (const Manifest::Port &port : manifest.inputs) {
    Expected<Tensor> tensor = Tensor::allocate(port.type, port.maxShape);
    if (!tensor)
      return tensor.takeError();
    if (isFloat(port.type))
      fillNormal(*tensor, 0, 1, inputs.size());
    inputs.push_back(*tensor);
  }
  return inputs;
}

static double getMedian(MutableArrayRef<double> samples) {
  sort(samples);
  return samples[samples.size() / 2];
}

/// Returns the milliseconds of a run, for each sample taken in `seconds`.
static std::vector<double> measure(function_ref<void()> run, double seconds) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  // A sample is long enough for the clock's own cost not to count.
  constexpr double kShortestSample = 0.05;
  constexpr size_t kFewestSamples = 3;
  std::vector<double> samples;
  Clock::time_point start = Clock::now();
  for (int repeats = 1;
       samples.size() < kFewestSamples ||
       Milliseconds(Clock::now() - start).count() < 1000 * seconds;) {
    Clock::time_point before = Clock::now();
    for (int repeat = 0; repeat < repeats; ++repeat)
      run();
    double elapsed = Milliseconds(Clock::now() - before).count();
    if (elapsed < kShortestSample)
      repeats *= 2;
    else
      samples.push_back(elapsed / repeats);
  }
  return samples;
}

/// The median milliseconds of each step.
static std::vector<double> profile(CpuModel &model, function_ref<void()> run,
                                   double seconds) {
  size_t count = model.getManifest().steps.size();
  std::vector<int64_t> nanoseconds(count);
  std::vector<std::vector<double>> samples(count);
  model.profile(nanoseconds.data());
  measure(
      [&] {
        run();
        for (auto [step, time] : zip(samples, nanoseconds))
          step.push_back(static_cast<double>(std::exchange(time, 0)) / 1e6);
      },
      seconds);
  model.profile(nullptr);
  std::vector<double> medians;
  for (std::vector<double> &step : samples)
    medians.push_back(getMedian(step));
  return medians;
}

Error pantile::benchCommand(Options options, const RunOptions &run,
                            const BenchOptions &bench) {
  if (options.weights.empty() && !sys::fs::is_directory(options.model))
    options.weights = kRandomWeights;
  Expected<std::unique_ptr<Model>> loaded = load(options, run.threads);
  if (!loaded)
    return loaded.takeError();
  if (!(*loaded)->getManifest().device.empty())
    return createStringError(
        "bench times CPU code, and this is an FPGA design");
  auto &model = static_cast<CpuModel &>(**loaded);
  const Manifest &manifest = model.getManifest();
  Expected<std::vector<Tensor>> tensors =
      run.inputs.files.empty() ? makeInputs(manifest)
                               : readInputs(manifest, run.inputs);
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
  measure(once, bench.seconds / 5);
  std::vector<double> samples = measure(once, bench.seconds);
  double median = getMedian(samples);
  std::vector<double> steps = bench.profile
                                  ? profile(model, once, bench.seconds)
                                  : std::vector<double>();

  if (bench.json) {
    json::Object report{{"name", manifest.name},
                        {"median_ms", median},
                        {"min_ms", samples.front()},
                        {"max_ms", samples.back()},
                        {"samples", samples.size()}};
    json::Array kernels;
    for (auto [step, time] : zip(manifest.steps, steps))
      kernels.push_back(json::Object{
          {"kernel", step.kernel}, {"layers", step.layers}, {"ms", time}});
    if (bench.profile)
      report["kernels"] = std::move(kernels);
    outs() << formatv("{0:2}\n", json::Value(std::move(report)));
    return Error::success();
  }
  for (auto [step, time] : zip(manifest.steps, steps))
    outs() << format("%9.4f ms %5.1f%%  ", time, 100 * time / median)
           << join(step.layers, " ") << "\n";
  outs() << manifest.name
         << format(": median %.4g ms, from %.4g to %.4g in %zu samples\n",
                   median, samples.front(), samples.back(), samples.size());
  return Error::success();
}
