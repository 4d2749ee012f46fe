//===- Machines.cpp - The rooflines of machines ---------------------------===//
//
// The host is measured by compiling and profiling a small model. So its roofs
// are ones that generated code reaches, at any precision and vector width.
//
//===----------------------------------------------------------------------===//

#include "../CpuFlow.h"
#include "pantile/Dialect/NN/IR/Model.h"
#include "pantile/Driver/Analyze.h"
#include "pantile/Frontend/Language/Language.h"
#include "pantile/Target/CPU/Machine.h"
#include "pantile/Target/HLS/Costs.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Threading.h"

using namespace llvm;
using namespace pantile;
using analysis::Roofline;

/// A product whose weights stay in cache, and a sum over more than any cache.
static constexpr char kProbe[] = R"(
model probe(x: f32[{0}, 512], memory: f32[{1}, 16384]) -> (y, total) {{
  (x |> arithmetic: linear(512, bias=false)), (memory |> reading: sum(axes=1))
})";

static Expected<std::unique_ptr<Model>> compileProbe(const Options &given,
                                                     int threads) {
  Expected<cpu::Machine> machine = cpu::Machine::get(given.cpu);
  if (!machine)
    return machine.takeError();
  if (machine->isArm())
    return createStringError("this machine's roofline says nothing of '" +
                             given.cpu + "'; name another with --machine");
  int64_t cores = hardware_concurrency(threads).compute_thread_count();
  // A machine with more cores also has more cache.
  int64_t bytes = std::clamp<int64_t>(cores << 24, 8 * machine->l3, 1 << 30);
  Options options{.weights = kRandomWeights.str(),
                  .precision = given.precision,
                  .cpu = given.cpu};
  Session session(options);
  session.assumesRanges = true;
  SourceMgr sources;
  sources.AddNewSourceBuffer(
      MemoryBuffer::getMemBufferCopy(
          formatv(kProbe, 768 * cores, bytes >> 16).str(), "probe"),
      SMLoc());
  session.module = importLanguage(sources, &session.context, {});
  session.signature = nn::Signature::get(nn::getModel(*session.module));
  mlir::FailureOr<std::unique_ptr<Model>> loaded = loadForCpu(session, threads);
  if (failed(loaded))
    return session.finish(failure());
  return std::move(*loaded);
}

static void fillPages(MutableArrayRef<char> data) {
  // Pages that were never written are all one page, which stays in cache.
  constexpr size_t kChunk = 8 << 20;
  parallelFor(0, divideCeil(data.size(), kChunk), [&](size_t chunk) {
    MutableArrayRef<char> part =
        data.drop_front(chunk * kChunk).take_front(kChunk);
    std::memset(part.data(), 0x3c, part.size());
  });
}

static Expected<Roofline> measureHost(const Options &options, int threads) {
  Expected<std::unique_ptr<Model>> loaded = compileProbe(options, threads);
  if (!loaded)
    return loaded.takeError();
  auto &model = static_cast<CpuModel &>(**loaded);
  const Manifest &manifest = model.getManifest();

  std::vector<Tensor> tensors;
  SmallVector<void *> buffers;
  for (const Manifest::Port &port :
       concat<const Manifest::Port>(manifest.inputs, manifest.outputs)) {
    Expected<Tensor> tensor = Tensor::allocate(port.type, port.maxShape);
    if (!tensor)
      return tensor.takeError();
    fillPages(tensor->getMutableBytes());
    buffers.push_back(tensor->getMutableBytes().data());
    tensors.push_back(*tensor);
  }

  // Whatever else the machine does only slows a run, so the best one counts.
  constexpr int kRuns = 12;
  Roofline host{"host"};
  for (int run = 0; run < kRuns; ++run) {
    std::vector<int64_t> nanoseconds(manifest.steps.size());
    model.profile(nanoseconds.data());
    if (Error error = model.run(buffers, {}))
      return error;
    for (auto [step, time] : zip(manifest.steps, nanoseconds)) {
      double rate = 1e9 / static_cast<double>(std::max<int64_t>(time, 1));
      host.flopsPerSecond = std::max(host.flopsPerSecond, step.flops * rate);
      if (is_contained(step.layers, "reading"))
        host.bytesPerSecond = std::max(host.bytesPerSecond, step.bytes * rate);
    }
  }
  return host;
}

/// The tensor cores' dense rates; f32 is their TF32.
static Roofline getA100(Precision precision) {
  double teraflops = precision == Precision::F32    ? 156
                     : precision == Precision::BF16 ? 312
                                                    : 624;
  return {"a100", teraflops * 1e12, 1935e9};
}

/// Every DSP multiplies in every cycle, and the fabric adds.
static Roofline getFpga(const hls::Device &device, const Options &options) {
  bool isFloat = options.precision != Precision::Int8;
  hls::Core multiplier = hls::getCore(
      isFloat ? hls::CoreKind::Multiplier : hls::CoreKind::IntegerMultiplier,
      hls::Platform{device, options.clockNanoseconds});
  int64_t multipliers = std::max<int64_t>(
      options.dsp.value_or(device.resources.dsp) / multiplier.resources.dsp, 1);
  multipliers *= isFloat || device.isSeries7() ? 1 : 2;
  return {device.name,
          2e9 * static_cast<double>(multipliers) / options.clockNanoseconds,
          device.gigabytesPerSecond * 1e9};
}

Expected<Roofline> pantile::getRoofline(StringRef name, Options options,
                                        int threads, bool assumesRanges) {
  // Where only the weights are narrow, they are widened before they are
  // multiplied.
  if (options.precision == Precision::Int4 ||
      (options.precision == Precision::Int8 && !assumesRanges &&
       options.calibration.files.empty()))
    options.precision = Precision::F32;
  if (name.equals_insensitive("host"))
    return measureHost(options, threads);
  if (name.equals_insensitive("a100"))
    return getA100(options.precision);
  Expected<hls::Device> device = hls::Device::get(name);
  if (device)
    return getFpga(*device, options);
  if (name.ends_with_insensitive(".json"))
    return device.takeError();
  return createStringError("--machine takes host, a100 or an FPGA: " +
                           toString(device.takeError()));
}
