//===- HlsFlow.cpp - From a graph to an HLS project -----------------------===//
//
// The testbench's expected values come from the CPU at `-O0`.
//
//===----------------------------------------------------------------------===//

#include "HlsFlow.h"
#include "CpuFlow.h"

#include "mlir/Transforms/Passes.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Target/HLS/Passes.h"
#include "pantile/Target/HLS/Project.h"
#include "pantile/Tensor/Random.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

namespace {
class HlsModel final : public Model {
public:
  HlsModel(Manifest manifest, StringRef directory, bool isTemporary)
      : Model(std::move(manifest)), directory(directory),
        isTemporary(isTemporary) {}
  ~HlsModel() override {
    if (isTemporary)
      (void)llvm::sys::fs::remove_directories(directory);
  }

  llvm::Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs) override {
    if (auto sizes = getManifest().findSizes(inputs); !sizes)
      return sizes.takeError();
    std::vector<Tensor> outputs;
    for (const Manifest::Port &port : getManifest().outputs) {
      llvm::Expected<Tensor> output =
          Tensor::allocate(port.type, port.maxShape);
      if (!output)
        return output.takeError();
      outputs.push_back(*output);
    }
    if (llvm::Error error =
            hls::simulate(directory, getManifest().name, inputs, outputs))
      return error;
    return outputs;
  }

private:
  std::string directory;
  bool isTemporary;
};
} // namespace

static FailureOr<hls::Platform> getPlatform(Session &session) {
  const Options &options = session.options;
  llvm::Expected<hls::Device> device = hls::Device::get(options.device);
  if (!device)
    return session.report(device.takeError());
  hls::Platform platform{*device, options.clockNanoseconds, device->getBudget()};
  platform.budget.dsp = std::min(options.dsp.value_or(platform.budget.dsp), device->resources.dsp);
  platform.budget.lut = std::min(options.lut.value_or(platform.budget.lut), device->resources.lut);
  return platform;
}

static LogicalResult runPhases(Session &session, ArrayRef<Phase> phases, Stage last) {
  return failure(llvm::any_of(phases, [&](const Phase &phase) { return phase.stage <= last && failed(session.run(*session.module, phase)); }));
}

static LogicalResult layOut(Session &session, Stage last) {
  using Function = func::FuncOp;
  return runPhases(session, {session.getGraphPhase(),
       {Stage::NN, [](OpPassManager &passes) { passes.addNestedPass<Function>(hls::createLegalizeGraphPass()); }},
       {Stage::Layout, [](OpPassManager &passes) {
          passes.addNestedPass<Function>(kernel::createAssignLayoutsPass({.streaming = true}));
          passes.addPass(kernel::createHoistWeightsPass());
        }}}, last);
}

static LogicalResult formKernels(Session &session, Stage last) {
  using Function = func::FuncOp;
  return runPhases(session, {{Stage::Scheduled, [](OpPassManager &passes) { passes.addNestedPass<Function>(hls::createGroupEpiloguesPass()); }},
       {Stage::Linalg, [](OpPassManager &passes) {
          passes.addPass(createConvertNNToLinalgPass());
          passes.addNestedPass<Function>(kernel::createFuseElementwisePass());
        }}}, last);
}

/// Replaces the session's kernels by a design that fits.
static FailureOr<hls::Estimate> design(Session &session, const hls::Platform &platform) {
  constexpr int kMostAttempts = 12;
  const Options &options = session.options;
  OwningOpRef<ModuleOp> kernels = std::move(session.module);
  // At `-O0` nothing is to spare, so nothing is unrolled.
  hls::Resources aim = options.optimize ? platform.budget : hls::Resources();
  for (int attempt = 1, stalls = 0;; ++attempt) {
    session.module = kernels->clone();
    if (failed(session.run(*session.module, {Stage::HLS, [&](OpPassManager &passes) {
          passes.addPass(hls::createPlanDataflowPass({options.device, options.clockNanoseconds, aim.dsp, aim.bram18, aim.lut, aim.ff}));
          passes.addPass(createConvertLinalgToHLSPass({options.axis}));
          passes.addNestedPass<func::FuncOp>(createCSEPass());
        }})))
      return failure();
    // Streams only add to a design, so one that is far too large needs no simulation.
    hls::Estimate estimate{hls::estimateProcesses(*session.module, platform.clockNanoseconds)};
    for (const hls::ProcessEstimate &process : estimate.processes)
      estimate.resources += process.resources;
    if (!estimate.resources.findExcess(platform.budget)) {
      hls::Simulator(estimate.processes, platform).sizeStreams();
      FailureOr<hls::Estimate> sized = hls::Estimate::get(*session.module, platform);
      if (failed(sized) || failed(hls::checkLegality(*session.module, platform)))
        return failure();
      estimate = std::move(*sized);
    }
    std::optional<hls::Resources::Kind> excess = estimate.resources.findExcess(platform.budget);
    if (!excess)
      return estimate;

    auto amount = excess->amount;
    int64_t over = estimate.resources.*amount - platform.budget.*amount;
    if (attempt < kMostAttempts && aim.*amount > 0) {
      // The aim falls ever faster, since the design changes in steps.
      aim.*amount = std::max<int64_t>(aim.*amount - over - (platform.budget.*amount << stalls++) / 200, 0);
      continue;
    }
    auto largest = llvm::max_element(estimate.processes, [&](const auto &a, const auto &b) { return a.resources.*amount < b.resources.*amount; });
    return emitError(largest->function.getLoc())
           << "the design needs an estimated " << estimate.resources.*amount << " " << excess->name.upper() << ", and "
           << platform.device.name << " can give " << platform.budget.*amount << "; '" << nn::getPath(largest->function)
           << "' alone takes " << largest->resources.*amount;
  }
}

LogicalResult pantile::emitForHls(Session &session, Stage stage, raw_ostream &stream) {
  if (stage >= Stage::Tiled && stage != Stage::HLS)
    return session.report(llvm::createStringError("that stage exists only for --target cpu"));
  if (failed(layOut(session, stage)))
    return failure();
  OwningOpRef<ModuleOp> prepare = stage > Stage::Layout ? session.takePrepare() : nullptr;
  if (failed(formKernels(session, stage)))
    return failure();
  if (stage == Stage::HLS)
    if (FailureOr<hls::Platform> platform = getPlatform(session); failed(platform) || failed(design(session, *platform)))
      return failure();
  printModule(*session.module, stream);
  return success();
}

/// Needs the graph with its layouts.
static std::vector<hls::Port> getPorts(Session &session) {
  func::FuncOp model = hls::getTop(*session.module);
  std::vector<hls::Port> ports;
  for (auto [tensor, value] : llvm::zip(session.signature.inputs, model.getArguments()))
    ports.push_back({tensor, kernel::getLayout(value), {}, /*isOutput=*/false});
  for (auto [tensor, value] : llvm::zip(session.signature.outputs, model.front().back().getOperands()))
    ports.push_back({tensor, kernel::getLayout(value), {}, /*isOutput=*/true});
  return ports;
}

static llvm::Error addSamples(Options options, MutableArrayRef<hls::Port> ports) {
  options.target = Target::CPU;
  options.optimize = false;
  std::vector<Tensor> tensors;
  for (const hls::Port &port : llvm::make_filter_range(ports, [](const hls::Port &each) { return !each.isOutput; })) {
    llvm::Expected<Tensor> input = Tensor::allocate(port.tensor.element, nn::getMaxShape(port.tensor.shape));
    if (!input)
      return input.takeError();
    fillNormal(*input, 0, 1, tensors.size());
    tensors.push_back(*input);
  }
  llvm::Expected<std::unique_ptr<Model>> oracle = load(options, /*threads=*/1);
  llvm::Expected<std::vector<Tensor>> outputs = oracle ? (*oracle)->run(tensors) : oracle.takeError();
  if (!outputs)
    return outputs.takeError();
  llvm::append_range(tensors, *outputs);
  for (auto [port, tensor] : llvm::zip_equal(ports, tensors))
    port.sample = tensor;
  return llvm::Error::success();
}

static Manifest getManifest(Session &session) {
  Manifest manifest = Manifest::get(session.signature);
  manifest.device = StringRef(session.options.device).lower();
  return manifest;
}

LogicalResult pantile::compileForHls(Session &session, StringRef directory) {
  FailureOr<hls::Platform> platform = getPlatform(session);
  if (failed(platform) || failed(session.readWeights()) || failed(layOut(session, Stage::Layout)))
    return failure();
  OwningOpRef<ModuleOp> prepare = session.takePrepare();
  cpu::WeightLayout layout = cpu::WeightLayout::get(&prepare->front());
  std::vector<hls::Port> ports = getPorts(session);
  if (failed(formKernels(session, Stage::Linalg)))
    return failure();
  FailureOr<hls::Estimate> estimate = design(session, *platform);
  if (failed(estimate))
    return failure();
  FailureOr<Tensor> weights = runPrepare(session, *prepare, layout);
  if (failed(weights) || failed(session.report(addSamples(session.options, ports))))
    return failure();

  for (auto [port, type] : llvm::zip_equal(ports, hls::getTop(*session.module).getArgumentTypes()))
    port.channel = cast<hls::ChannelType>(type);
  hls::Project project{session.signature.name, *platform, *session.module, std::move(*estimate), std::move(ports)};
  layout.offsets.push_back(layout.bytes);
  for (auto [start, end] : llvm::zip(layout.offsets, llvm::drop_begin(layout.offsets)))
    project.weights.push_back(weights->getBytes().slice(start, end - start));
  llvm::Expected<OutputDirectory> output = OutputDirectory::create(directory);
  return failure(
      failed(session.report(output ? hls::writeProject(*output, project)
                                   : output.takeError())) ||
      failed(session.report(
          output->write(Manifest::kFileName, getManifest(session).toJson()))) ||
      failed(session.report(output->commit())));
}

FailureOr<std::unique_ptr<Model>> pantile::loadForHls(Session &session) {
  SmallString<128> directory;
  if (std::error_code code =
          llvm::sys::fs::createUniqueDirectory("pantile", directory))
    return session.report(llvm::createFileError(directory, code));
  std::unique_ptr<Model> model = std::make_unique<HlsModel>(
      getManifest(session), directory, /*isTemporary=*/true);
  if (failed(compileForHls(session, directory)))
    return failure();
  return model;
}

std::unique_ptr<Model> pantile::openProject(Manifest manifest,
                                            StringRef directory) {
  return std::make_unique<HlsModel>(std::move(manifest), directory,
                                    /*isTemporary=*/false);
}
