//===- Estimate.cpp - The estimate of a whole design, and its passes ------===//
//
// The passes make each analysis available to `pantile-opt`.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Estimator.h"
#include "pantile/Target/HLS/Passes.h"

namespace pantile::hls {
#define GEN_PASS_DEF_SETINTERVALSPASS
#define GEN_PASS_DEF_SIZESTREAMSPASS
#define GEN_PASS_DEF_CHECKLEGALITYPASS
#define GEN_PASS_DEF_ESTIMATEPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static LogicalResult timeDataflow(Estimate &estimate, ModuleOp design,
                                  const Platform &platform) {
  FailureOr<int64_t> cycles = Simulator(estimate.processes, platform).run();
  if (failed(cycles))
    return failure();
  estimate.cycles = *cycles;
  for (const ProcessEstimate &process : estimate.processes) {
    estimate.interval = std::max(estimate.interval, process.cycles);
    if (IntegerAttr macs = kMacs.get(process.function))
      estimate.macs += macs.getInt();
  }
  for (Type port : getTop(design).getArgumentTypes())
    if (auto type = cast<ChannelType>(port); type.getLink() == Link::Master)
      estimate.offChipBytes += type.getWords() * type.getBits() / 8;
  estimate.interval =
      std::max(estimate.interval,
               static_cast<int64_t>(static_cast<double>(estimate.offChipBytes) /
                                    platform.getBytesPerCycle()));
  return success();
}

int64_t hls::getCycles(ArrayRef<LayerEstimate> layers) {
  return llvm::sum_of(llvm::map_range(
      layers, [](const LayerEstimate &each) { return each.cycles; }));
}

int64_t hls::getOffChipBytes(ArrayRef<LayerEstimate> layers) {
  return llvm::sum_of(llvm::map_range(
      layers, [](const LayerEstimate &each) { return each.offChipBytes; }));
}

static void timeEngine(Estimate &estimate, ModuleOp design,
                       const Platform &platform) {
  func::FuncOp top = getTop(design);
  RunSizes longest = RunSizes::getLongest(top);
  if (!longest.symbols.empty()) {
    std::vector<ProcessEstimate> scratch = estimate.processes;
    estimate.lastStep =
        simulateEngine(design, scratch, platform, RunSizes::getStep(top));
    estimate.firstStep = simulateEngine(
        design, scratch, platform, RunSizes::getStep(top, /*isLast=*/false));
  }
  estimate.layers =
      simulateEngine(design, estimate.processes, platform, longest);
  for (const LayerEstimate &layer : estimate.layers)
    estimate.macs += layer.macs;
  estimate.interval = estimate.cycles = getCycles(estimate.layers);
  estimate.offChipBytes = getOffChipBytes(estimate.layers);
}

FailureOr<Estimate> Estimate::get(ModuleOp design,
                                  std::vector<ProcessEstimate> processes,
                                  const Platform &platform) {
  Estimate estimate{std::move(processes)};
  estimate.resources = getResources(estimate.processes);
  for (const ProcessEstimate &process : estimate.processes)
    for (const LoopEstimate &loop : process.loops)
      estimate.multipliers += loop.multipliers;
  if (isEngine(design))
    timeEngine(estimate, design, platform);
  else if (failed(timeDataflow(estimate, design, platform)))
    return failure();
  return estimate;
}

namespace {
struct SetIntervalsPass final
    : hls::impl::SetIntervalsPassBase<SetIntervalsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform))
      return signalPassFailure();
    getOperation().walk([&](PipelineOp pipeline) {
      pipeline.setInterval(LoopEstimate::get(pipeline, *platform).interval);
    });
  }
};

struct SizeStreamsPass final : hls::impl::SizeStreamsPassBase<SizeStreamsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform))
      return signalPassFailure();
    Simulator(estimateProcesses(getOperation(), *platform), *platform)
        .sizeStreams();
  }
};

struct CheckLegalityPass final
    : hls::impl::CheckLegalityPassBase<CheckLegalityPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform) || failed(checkStructure(getOperation())) ||
        failed(checkProcesses(getOperation(),
                              estimateProcesses(getOperation(), *platform),
                              *platform)))
      signalPassFailure();
  }
};

struct EstimatePass final : hls::impl::EstimatePassBase<EstimatePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform))
      return signalPassFailure();
    FailureOr<Estimate> estimate =
        Estimate::get(getOperation(),
                      estimateProcesses(getOperation(), *platform), *platform);
    if (failed(estimate))
      return signalPassFailure();
    for (const ProcessEstimate &process : estimate->processes)
      for (const LoopEstimate &loop : process.loops)
        emitRemark(loop.pipeline->getLoc())
            << "II " << loop.interval << ", limited by " << loop.limit
            << "; depth " << loop.depth << ", " << loop.resources.dsp << " DSP";
    emitRemark(getTop(getOperation()).getLoc())
        << estimate->cycles << " cycles, interval " << estimate->interval;
  }
};
} // namespace
