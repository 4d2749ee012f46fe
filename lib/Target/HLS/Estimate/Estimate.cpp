//===- Estimate.cpp - The estimate of a whole design, and its passes ------===//
//
// The passes make each analysis available to `pantile-opt`.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Signature.h"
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

static void timeEngine(Estimate &estimate, ModuleOp design,
                       const Platform &platform) {
  func::FuncOp top = getTop(design);
  SmallVector<nn::SymbolAttr> symbols = nn::getSymbols(top);
  auto lengths = top->getAttrOfType<ArrayAttr>(nn::kLengthsAttr);
  size_t given = symbols.size() - (lengths ? lengths.size() : 0);
  SmallVector<int64_t> largest, step;
  for (auto [number, symbol] : llvm::enumerate(symbols)) {
    largest.push_back(number < given ? symbol.getMax() : 0);
    step.push_back(number < given ? symbol.getMin() : symbol.getMax() - 1);
  }
  if (!symbols.empty()) {
    std::vector<ProcessEstimate> scratch = estimate.processes;
    estimate.stepCycles = 0;
    for (const LayerEstimate &layer :
         simulateEngine(design, scratch, platform, step))
      *estimate.stepCycles += layer.cycles;
  }
  estimate.layers =
      simulateEngine(design, estimate.processes, platform, largest);
  for (const LayerEstimate &layer : estimate.layers) {
    estimate.macs += layer.macs;
    estimate.interval = estimate.cycles += layer.cycles;
    estimate.offChipBytes += layer.offChipBytes;
  }
}

FailureOr<Estimate> Estimate::get(ModuleOp design, const Platform &platform) {
  Estimate estimate{estimateProcesses(design, platform)};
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
    if (failed(platform) || failed(checkLegality(getOperation(), *platform)))
      signalPassFailure();
  }
};

struct EstimatePass final : hls::impl::EstimatePassBase<EstimatePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform))
      return signalPassFailure();
    FailureOr<Estimate> estimate = Estimate::get(getOperation(), *platform);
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
