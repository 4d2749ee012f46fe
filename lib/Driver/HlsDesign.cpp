//===- HlsDesign.cpp - From kernels to a design that fits -----------------===//
//
// Dataflow comes first, since all its layers work at once and nothing but
// inputs and results leaves the chip. The engine takes what that cannot.
//
//===----------------------------------------------------------------------===//

#include "HlsDesign.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Target/HLS/Passes.h"

using namespace mlir;
using namespace pantile;

FailureOr<hls::Platform> pantile::getPlatform(Session &session) {
  const Options &options = session.options;
  llvm::Expected<hls::Device> device = hls::Device::get(options.device);
  if (!device)
    return session.report(device.takeError());
  return hls::Platform::get(
      *device, options.clockNanoseconds,
      {options.dsp.value_or(-1), -1, -1, options.lut.value_or(-1), -1});
}

namespace {
/// A reason why a model needs one architecture.
struct Need {
  Location location;
  std::string reason;
};

class Designer {
public:
  Designer(Session &session, const hls::Platform &platform)
      : session(session), options(session.options), platform(platform),
        kernels(std::move(session.module)) {}
  FailureOr<hls::Estimate> run();

private:
  std::optional<Need> needsEngine();
  std::optional<Need> needsStreams();
  /// Converts a copy of the kernels. Afterwards `excess` says whether it fits.
  LogicalResult attempt(function_ref<void(OpPassManager &)> addPasses);
  /// Plans for less and less, until the design fits.
  LogicalResult shrink(
      function_ref<void(OpPassManager &, const hls::Resources &aim)> addPasses);
  LogicalResult makeDataflow();
  LogicalResult makeEngine();
  LogicalResult makePipeline();
  LogicalResult refuseExcess();

  Session &session;
  const Options &options;
  const hls::Platform &platform;
  OwningOpRef<ModuleOp> kernels;
  std::vector<hls::ProcessEstimate> processes;
  std::optional<hls::Resources::Kind> excess;
};
} // namespace

std::optional<Need> Designer::needsEngine() {
  func::FuncOp model = hls::getTop(*kernels);
  for (BlockArgument argument : model.getArguments())
    if (model.getArgAttr(argument.getArgNumber(), nn::kStateAttr))
      return Need{argument.getLoc(), "state"};
  if (!session.signature.symbols.empty())
    return Need{model.getLoc(),
                "the dynamic size '" +
                    session.signature.symbols.front().getName().str() +
                    "', unless --shape fixes it,"};
  for (auto check : model.getOps<kernel::CheckOp>())
    return Need{check.getLoc(), "a lookup whose indices must be checked"};
  std::optional<Need> need;
  kernels->walk([&](linalg::GenericOp op) {
    if (kernel::RequestAttr request = kernel::kRequest.get(op);
        request && (request.getTile() || request.getOrder()))
      need = {request.getSource(), "a 'tile' or an 'order'"};
  });
  NameLoc asked = kernel::kArchitecture.get(*kernels);
  return asked && asked.getName() == "engine"
             ? Need{asked.getChildLoc(), "this directive"}
             : need;
}

std::optional<Need> Designer::needsStreams() {
  Location model = hls::getTop(*kernels).getLoc();
  if (options.axis || options.goal == Goal::Latency)
    return Need{model, options.axis ? "--io axis" : "--goal latency"};
  if (NameLoc asked = kernel::kArchitecture.get(*kernels);
      asked && asked.getName() == "dataflow")
    return Need{asked.getChildLoc(), "architecture(dataflow)"};
  if (kernels
          ->walk([](Operation *op) {
            return WalkResult(success(!kernel::kInterval.get(op)));
          })
          .wasInterrupted())
    return Need{model, "a 'pipeline' directive"};
  return std::nullopt;
}

LogicalResult Designer::attempt(function_ref<void(OpPassManager &)> addPasses) {
  session.module = kernels->clone();
  if (failed(session.run(*session.module,
                         {Stage::HLS, [&](OpPassManager &passes) {
                            addPasses(passes);
                            passes.addNestedPass<func::FuncOp>(createCSEPass());
                            passes.addPass(hls::createSetIntervalsPass(
                                {options.device, options.clockNanoseconds}));
                          }})))
    return failure();
  processes = hls::estimateProcesses(*session.module, platform);
  // Streams only add to a design, so one that is too large needs no simulation.
  if (!hls::isEngine(*session.module) &&
      !hls::getResources(processes).findExcess(platform.budget)) {
    hls::Simulator(processes, platform).sizeStreams();
    processes = hls::estimateProcesses(*session.module, platform);
  }
  excess = hls::getResources(processes).findExcess(platform.budget);
  return success();
}

LogicalResult Designer::shrink(
    function_ref<void(OpPassManager &, const hls::Resources &)> addPasses) {
  constexpr int kMostAttempts = 12;
  // At `-O0` nothing is to spare, so nothing is unrolled.
  hls::Resources aim = options.optimize ? platform.budget : hls::Resources();
  for (int count = 0; count < kMostAttempts; ++count) {
    if (failed(attempt([&](OpPassManager &passes) { addPasses(passes, aim); })))
      return failure();
    if (!excess || aim.*excess->amount == 0)
      break;
    // The aim falls ever faster, since the design changes in steps.
    int64_t budget = platform.budget.*excess->amount,
            over = hls::getResources(processes).*excess->amount - budget;
    aim.*excess->amount = std::max<int64_t>(
        aim.*excess->amount - over - (budget << count) / 200, 0);
  }
  return success();
}

LogicalResult Designer::makeDataflow() {
  return shrink([&](OpPassManager &passes, const hls::Resources &aim) {
    passes.addPass(hls::createPlanDataflowPass(
        {options.device, options.clockNanoseconds, aim.dsp, aim.bram18,
         aim.uram, aim.lut, aim.ff}));
    passes.addPass(createConvertLinalgToDataflowPass({options.axis}));
  });
}

LogicalResult Designer::makeEngine() {
  return shrink([&](OpPassManager &passes, const hls::Resources &aim) {
    passes.addPass(hls::createPlanEnginePass(
        {options.device, options.clockNanoseconds, aim.dsp, aim.bram18,
         platform.budget.uram, aim.lut, aim.ff}));
    passes.addPass(createConvertLinalgToEnginePass());
  });
}

LogicalResult Designer::makePipeline() {
  constexpr int64_t kMostPoints = 16384, kLongestInterval = 1024;
  int64_t points = 0;
  std::vector<hls::KernelNest> nests = hls::KernelNest::getAll(*kernels);
  for (const hls::KernelNest &nest : nests) {
    // A lookup chooses among all the elements of its source.
    int64_t choices = 1;
    for (const hls::Source &source : nest.sources)
      choices += source.address ? 0 : source.extent / 64;
    if ((points += llvm::product_of(nest.sizes) * choices) > kMostPoints)
      return emitError(nest.kernel->getLoc())
             << "--goal latency unrolls the whole model, and takes at most "
             << kMostPoints << " operations; with '" << nn::getPath(nest.kernel)
             << "' there are " << points;
  }
  for (int64_t interval = 1; interval <= kLongestInterval;) {
    if (failed(attempt([&](OpPassManager &passes) {
          passes.addPass(
              createConvertLinalgToPipelinePass({options.axis, interval}));
        })))
      return failure();
    const hls::LoopEstimate &loop = processes.front().loops.front();
    if (!excess && loop.multipliers <= hls::kMostMultipliers)
      break;
    int64_t needed = !excess
                         ? 0
                         : loop.interval *
                               (hls::getResources(processes).*excess->amount) /
                               (platform.budget.*excess->amount + 1);
    interval = std::max({needed, loop.interval + 1, loop.interval * 9 / 8});
  }
  return success();
}

LogicalResult Designer::refuseExcess() {
  auto amount = excess->amount;
  auto largest =
      llvm::max_element(processes, [&](const auto &a, const auto &b) {
        return a.resources.*amount < b.resources.*amount;
      });
  Location location = largest->function.getLoc();
  std::string cause =
      " alone takes " + std::to_string(largest->resources.*amount);
  if (hls::isEngine(*session.module)) {
    // The buffers are as large as the layer that needs the most makes them.
    std::vector<hls::Layer> layers = *hls::Layer::getAll(*kernels);
    std::vector<hls::Schedule> schedules = *hls::scheduleLayers(
        layers, hls::EngineShape::get(hls::kEngine.get(*session.module)));
    auto most = llvm::max_element(schedules, [](const auto &a, const auto &b) {
      return a.getBufferWords() < b.getBufferWords();
    });
    location = layers[most - schedules.begin()].nest.kernel.getLoc();
    cause = " needs the engine's largest buffers";
  }
  return emitError(location)
         << "the smallest design needs an estimated "
         << hls::getResources(processes).*amount << " " << excess->name.upper()
         << ", and " << platform.device.name << " can give "
         << platform.budget.*amount
         << (nn::getPath(location).empty()
                 ? ""
                 : "; '" + nn::getPath(location).str() + "'" + cause);
}

static int64_t getWeightBits(func::FuncOp model) {
  int64_t bits = 0;
  for (auto [number, type] : llvm::enumerate(model.getArgumentTypes()))
    if (auto buffer = cast<MemRefType>(type);
        model.getArgAttr(number, kernel::kPreparedAttr))
      bits += buffer.getNumElements() * buffer.getElementTypeBitWidth();
  return bits;
}

FailureOr<hls::Estimate> Designer::run() {
  constexpr int64_t kBlockBits = 16384, kLutBits = 32;
  std::optional<Need> engine = needsEngine(), streams = needsStreams();
  if (engine && streams)
    return emitError(engine->location)
           << engine->reason << " needs the tiled engine, which "
           << streams->reason << " rules out";
  if (hls::getTop(*kernels).getOps<func::CallOp>().empty())
    return emitError(hls::getTop(*kernels).getLoc(),
                     "an FPGA design needs a result");
  bool isOnChip =
      streams || (!engine && getWeightBits(hls::getTop(*kernels)) <=
                                 platform.budget.bram18 * kBlockBits +
                                     platform.budget.lut * kLutBits);
  if (isOnChip &&
      failed(options.goal == Goal::Latency ? makePipeline() : makeDataflow()))
    return failure();
  if ((!isOnChip || (excess && !streams)) && failed(makeEngine()))
    return failure();
  if (excess)
    return refuseExcess();
  if (failed(hls::checkLegality(*session.module, platform)))
    return failure();
  return hls::Estimate::get(*session.module, platform);
}

FailureOr<hls::Estimate> pantile::makeDesign(Session &session,
                                             const hls::Platform &platform) {
  return Designer(session, platform).run();
}
