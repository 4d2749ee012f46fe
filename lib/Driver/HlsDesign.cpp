//===- HlsDesign.cpp - From a graph to a design that fits -----------------===//
//
// Dataflow comes first, since all its layers work at once and nothing but
// inputs and results leaves the chip. The engine takes what that cannot.
//
//===----------------------------------------------------------------------===//

#include "HlsDesign.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Conversion/LinalgToHLS/KernelNest.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Target/HLS/Passes.h"
#include "pantile/Target/HLS/Plan.h"

using namespace mlir;
using namespace pantile;

FailureOr<hls::Platform> pantile::getPlatform(Session &session) {
  const Options &options = session.options;
  if (options.externalWeights || options.precision == Precision::BF16)
    return session.report(llvm::createStringError(
        Twine(options.externalWeights ? "--external-weights"
                                      : "--precision bf16") +
        " applies only to --target cpu"));
  llvm::Expected<hls::Device> device = hls::Device::get(options.device);
  if (!device)
    return session.report(device.takeError());
  return hls::Platform::get(
      *device, options.clockNanoseconds,
      {options.dsp.value_or(-1), -1, -1, options.lut.value_or(-1), -1});
}

FailureOr<OwningOpRef<ModuleOp>>
pantile::lowerForHls(Session &session, Stage last, bool streamsAttention,
                     std::vector<hls::Port> &ports) {
  using Function = func::FuncOp;
  auto run = [&](Stage stage,
                 const std::function<void(OpPassManager &)> &addPasses) {
    return stage > last ||
           succeeded(session.run(*session.module, {stage, addPasses}));
  };
  if (!run(Stage::NN,
           [&](OpPassManager &passes) {
             OpPassManager &model = passes.nest<Function>();
             model.addPass(
                 hls::createStreamAttentionPass({.online = streamsAttention}));
             model.addPass(nn::createDecomposePass());
             if (session.options.optimize)
               model.addPass(createCSEPass());
             model.addPass(hls::createLegalizeGraphPass());
           }) ||
      !run(Stage::Layout, [](OpPassManager &passes) {
        passes.addNestedPass<Function>(
            kernel::createAssignLayoutsPass({.streaming = true}));
        passes.addPass(kernel::createHoistWeightsPass());
      }))
    return failure();
  if (last <= Stage::Layout)
    return OwningOpRef<ModuleOp>();
  OwningOpRef<ModuleOp> prepare = session.takePrepare();
  func::FuncOp model = hls::getTop(*session.module);
  ports.clear();
  for (auto [tensor, value] :
       llvm::zip(session.signature.inputs, model.getArguments()))
    ports.push_back({tensor, kernel::getLayout(value), /*isOutput=*/false});
  for (auto [tensor, value] :
       llvm::zip(session.signature.outputs, model.front().back().getOperands()))
    ports.push_back({tensor, kernel::getLayout(value), /*isOutput=*/true});
  if (!run(Stage::Scheduled,
           [](OpPassManager &passes) {
             passes.addNestedPass<Function>(hls::createGroupEpiloguesPass());
           }) ||
      !run(Stage::Linalg, [](OpPassManager &passes) {
        passes.addPass(createConvertNNToLinalgPass());
        passes.addNestedPass<Function>(kernel::createFuseElementwisePass());
      }))
    return failure();
  return prepare;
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
        graph(std::move(session.module)) {}
  FailureOr<Design> run();

private:
  LogicalResult formKernels(bool streamsAttention);
  /// Of the graph, it knows only some of the reasons.
  std::optional<Need> needsEngine(ModuleOp module);
  std::optional<Need> needsStreams();
  using Convert = function_ref<std::unique_ptr<Pass>()>;
  /// Converts the session's kernels. Afterwards `excess` says whether they fit.
  LogicalResult attempt(std::unique_ptr<Pass> conversion);
  /// Plans for less and less, until the design fits.
  LogicalResult
  shrink(function_ref<LogicalResult(ModuleOp, const hls::Platform &)> plan,
         Convert convert);
  LogicalResult makeDataflow();
  LogicalResult makeEngine();
  LogicalResult makePipeline();
  LogicalResult refuseExcess();

  Session &session;
  const Options &options;
  const hls::Platform &platform;
  OwningOpRef<ModuleOp> graph, kernels;
  Design design;
  std::vector<hls::ProcessEstimate> processes;
  std::optional<hls::Resources::Kind> excess;
};
} // namespace

LogicalResult Designer::formKernels(bool streamsAttention) {
  session.module = graph->clone();
  FailureOr<OwningOpRef<ModuleOp>> prepare =
      lowerForHls(session, Stage::Linalg, streamsAttention, design.ports);
  if (failed(prepare))
    return failure();
  design.prepare = std::move(*prepare);
  kernels = std::move(session.module);
  return success();
}

std::optional<Need> Designer::needsEngine(ModuleOp module) {
  func::FuncOp model = hls::getTop(module);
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
  module.walk([&](linalg::GenericOp op) {
    if (kernel::RequestAttr request = kernel::kRequest.get(op);
        request && (request.getTile() || request.getOrder()))
      need = {request.getSource(), "a 'tile' or an 'order'"};
  });
  NameLoc asked = kernel::kArchitecture.get(module);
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

LogicalResult Designer::attempt(std::unique_ptr<Pass> conversion) {
  if (failed(session.run(*session.module,
                         {Stage::HLS, [&](OpPassManager &passes) {
                            passes.addPass(std::move(conversion));
                            passes.addNestedPass<func::FuncOp>(createCSEPass());
                          }})))
    return failure();
  processes = hls::estimateProcesses(*session.module, platform);
  for (hls::ProcessEstimate &process : processes)
    for (hls::LoopEstimate &loop : process.loops)
      loop.pipeline.setInterval(loop.interval);
  // Streams only add to a design, so one that is too large needs no simulation.
  if (!hls::isEngine(*session.module) &&
      !hls::getResources(processes).findExcess(platform.budget)) {
    hls::Simulator(processes, platform).sizeStreams();
    hls::recountConnections(processes);
  }
  excess = hls::getResources(processes).findExcess(platform.budget);
  return success();
}

LogicalResult Designer::shrink(
    function_ref<LogicalResult(ModuleOp, const hls::Platform &)> plan,
    Convert convert) {
  constexpr int kMostAttempts = 12;
  // At `-O0` nothing is to spare, so nothing is unrolled.
  hls::Platform aim = platform;
  if (!options.optimize)
    aim.budget = {.uram = platform.budget.uram};
  for (int count = 0; count < kMostAttempts; ++count) {
    session.module = kernels->clone();
    if (failed(plan(*session.module, aim)) || failed(attempt(convert())))
      return failure();
    if (!excess || aim.budget.*excess->amount == 0)
      break;
    // The aim falls ever faster, since the design changes in steps.
    int64_t budget = platform.budget.*excess->amount,
            over = hls::getResources(processes).*excess->amount - budget;
    int64_t &amount = aim.budget.*excess->amount;
    amount = std::max<int64_t>(amount - over - (budget << count) / 200, 0);
  }
  return success();
}

LogicalResult Designer::makeDataflow() {
  return shrink(hls::planDataflow, [&] {
    return createConvertLinalgToDataflowPass({options.axis});
  });
}

LogicalResult Designer::makeEngine() {
  return shrink(hls::planEngine,
                [] { return createConvertLinalgToEnginePass(); });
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
    session.module = kernels->clone();
    if (failed(attempt(
            createConvertLinalgToPipelinePass({options.axis, interval}))))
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
    // A buffer has the location of the layer that sets its size.
    int64_t most = 0;
    for (auto buffer :
         hls::getRegion(*session.module)->getOps<hls::PingPongOp>())
      if (int64_t words = buffer.getType().getNumElements(); words > most)
        std::tie(most, location) = std::pair(words, buffer.getLoc());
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

static int64_t getWeightBits(ModuleOp kernels) {
  DenseSet<Value> seen;
  int64_t bits = 0;
  for (const hls::KernelNest &nest : hls::KernelNest::getAll(kernels))
    for (const hls::Source &source : nest.sources)
      if (source.prepared && seen.insert(source.buffer).second)
        bits += source.extent * hls::getBits(source.getStoredType());
  return bits;
}

FailureOr<Design> Designer::run() {
  constexpr int64_t kBlockBits = 16384, kLutBits = 32;
  bool streamsAttention =
      options.goal != Goal::Latency && !needsEngine(*graph) &&
      !hls::getTop(*graph).getOps<nn::AttentionOp>().empty();
  if (failed(formKernels(streamsAttention)))
    return failure();
  std::optional<Need> engine = needsEngine(*kernels), streams = needsStreams();
  if (engine && streams)
    return emitError(engine->location)
           << engine->reason << " needs the tiled engine, which "
           << streams->reason << " rules out";
  if (hls::getTop(*kernels).getOps<func::CallOp>().empty())
    return emitError(hls::getTop(*kernels).getLoc(),
                     "an FPGA design needs a result");
  bool isOnChip =
      streams || (!engine && getWeightBits(*kernels) <=
                                 platform.budget.bram18 * kBlockBits +
                                     platform.budget.lut * kLutBits);
  if (isOnChip &&
      failed(options.goal == Goal::Latency ? makePipeline() : makeDataflow()))
    return failure();
  if ((!isOnChip || (excess && !streams)) &&
      ((streamsAttention && failed(formKernels(false))) ||
       failed(makeEngine())))
    return failure();
  if (excess)
    return refuseExcess();
  if (failed(hls::checkStructure(*session.module)) ||
      failed(hls::checkProcesses(*session.module, processes, platform)))
    return failure();
  FailureOr<hls::Estimate> estimate =
      hls::Estimate::get(*session.module, std::move(processes), platform);
  if (failed(estimate))
    return failure();
  design.estimate = std::move(*estimate);
  return std::move(design);
}

FailureOr<Design> pantile::makeDesign(Session &session,
                                      const hls::Platform &platform) {
  return Designer(session, platform).run();
}
