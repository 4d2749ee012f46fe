//===- Estimate.cpp - The estimate of a whole design, and its passes ------===//
//
// The passes make each analysis available to `pantile-opt`.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Estimator.h"
#include "pantile/Target/HLS/Passes.h"

namespace pantile::hls {
#define GEN_PASS_DEF_SIZESTREAMSPASS
#define GEN_PASS_DEF_CHECKLEGALITYPASS
#define GEN_PASS_DEF_ESTIMATEPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

FailureOr<Estimate> Estimate::get(ModuleOp design, const Platform &platform) {
  Estimate estimate{estimateProcesses(design, platform.clockNanoseconds)};
  FailureOr<int64_t> cycles = Simulator(estimate.processes, platform).run();
  if (failed(cycles))
    return failure();
  estimate.cycles = *cycles;
  for (const ProcessEstimate &process : estimate.processes) {
    estimate.resources += process.resources;
    estimate.interval = std::max(estimate.interval, process.cycles);
    if (IntegerAttr macs = kMacs.get(process.function))
      estimate.macs += macs.getInt();
    for (const LoopEstimate &loop : process.loops)
      estimate.multipliers += loop.multipliers;
  }
  double bytes = 0;
  for (Type port : getTop(design).getArgumentTypes())
    if (auto type = cast<ChannelType>(port); type.getLink() == Link::Master)
      bytes += static_cast<double>(type.getWords() * type.getBits()) / 8;
  estimate.interval = std::max(estimate.interval, static_cast<int64_t>(bytes / platform.getBytesPerCycle()));
  return estimate;
}

namespace {
struct SizeStreamsPass final : hls::impl::SizeStreamsPassBase<SizeStreamsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(getOperation(), device, clock);
    if (failed(platform))
      return signalPassFailure();
    Simulator(estimateProcesses(getOperation(), clock), *platform).sizeStreams();
  }
};

struct CheckLegalityPass final : hls::impl::CheckLegalityPassBase<CheckLegalityPass> {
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
        emitRemark(loop.pipeline->getLoc()) << "II " << loop.interval << ", limited by " << loop.limit << "; depth "
                                            << loop.depth << ", " << loop.resources.dsp << " DSP";
    emitRemark(getTop(getOperation()).getLoc()) << estimate->cycles << " cycles, interval " << estimate->interval;
  }
};
} // namespace
