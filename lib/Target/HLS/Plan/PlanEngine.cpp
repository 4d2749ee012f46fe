//===- PlanEngine.cpp - Choose the size of an engine ----------------------===//
//
// An engine's IR is small, so each candidate is built and given to the
// estimator. Resources grow with the array's depth, which is therefore found by
// bisection.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include "pantile/Target/HLS/Estimator.h"
#include "pantile/Target/HLS/Passes.h"
#include "pantile/Target/HLS/Plan.h"

namespace pantile::hls {
#define GEN_PASS_DEF_PLANENGINEPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

namespace {
class Planner {
public:
  Planner(func::FuncOp model, ArrayRef<Layer> layers, const Platform &platform)
      : model(model), layers(layers), platform(platform),
        array(findArrayLayer(layers)), workloads(Workload::getAll(model)) {}
  FailureOr<EngineShape> plan();

private:
  /// Keeps the engine if it is the best so far. Returns false if it is known
  /// not to fit.
  bool consider(EngineShape shape);
  void searchDepth(EngineShape shape);

  func::FuncOp model;
  ArrayRef<Layer> layers;
  const Platform &platform;
  const Layer *array;
  SmallVector<Workload, 2> workloads;
  /// What the user's `unroll` asks of the array. 0 for nothing.
  int64_t askedWidth = 0, askedDepth = 0;
  std::optional<EngineShape> best;
  double least = HUGE_VAL;
  /// The nearest miss, by its largest share of a budget.
  std::pair<double, EngineShape> smallest = {HUGE_VAL, {}};
  /// Why the last schedule failed. A user's directive may suit another shape.
  std::optional<Diagnostic> refusal;
};
} // namespace

bool Planner::consider(EngineShape shape) {
  ScopedDiagnosticHandler handler(model.getContext(),
                                  [&](Diagnostic &diagnostic) {
                                    if (!refusal)
                                      refusal = std::move(diagnostic);
                                  });
  FailureOr<std::vector<Schedule>> schedules =
      scheduleLayers(layers, workloads, shape);
  if (failed(schedules))
    return false;
  double cycles = 0;
  for (const Schedule &schedule : *schedules)
    cycles += schedule.cycles;
  if (cycles >= least)
    return true;
  OwningOpRef<ModuleOp> design = ModuleOp::create(model.getLoc());
  buildEngine(*design, model, layers, *schedules, shape);
  std::vector<ProcessEstimate> processes = estimateProcesses(*design, platform);
  Resources total = getResources(processes);
  int64_t adders = 0;
  for (const ProcessEstimate &process : processes)
    for (const LoopEstimate &loop : process.loops)
      adders += loop.adders;
  // Adders move a row of lanes at a time.
  Platform margin = platform;
  if (total.dsp > platform.budget.dsp)
    margin.budget.lut -=
        shape.lanes *
        withGlue(getCore(CoreKind::FabricAdder, platform).resources).lut / 2;
  std::optional<int64_t> moved = fitAdders(total, adders, margin);
  shape.fabricAdders = moved.value_or(adders);

  double share = 0;
  for (Resources::Kind kind : Resources::getKinds())
    share = std::max(share,
                     static_cast<double>(total.*kind.amount) /
                         static_cast<double>(platform.budget.*kind.amount + 1));
  if (share < smallest.first)
    smallest = {share, shape};
  // More hardware must earn its place.
  cycles *= 1 + 0.02 * share;
  if (moved && cycles < least)
    std::tie(best, least) = std::pair(shape, cycles);
  return moved.has_value();
}

void Planner::searchDepth(EngineShape shape) {
  if (!array || askedDepth > 0) {
    shape.depth = std::max<int64_t>(askedDepth, 1);
    return (void)consider(shape);
  }
  // A float product takes three DSPs at least.
  int64_t products = platform.budget.dsp;
  if (array->product->kind == Product::Bytes && !platform.device.isSeries7())
    products *= 2;
  else if (array->product->factors[1].value.getType().isFloat())
    products /= 3;
  int64_t fits = 0,
          most = std::min(shape.getWordBytes() / array->getInput().getBytes(),
                          std::min(products, kMostMultipliers / 2) /
                              shape.getArrayWidth());
  double macs = 0;
  for (const Workload &workload : workloads)
    for (const Layer &layer : layers)
      if (layer.product)
        macs += static_cast<double>(workload.count) *
                static_cast<double>(
                    workload.sizes.evaluate(nn::getProduct(layer.sizes)));
  auto canWin = [&](int64_t depth) {
    return macs / static_cast<double>(depth * shape.getArrayWidth()) < least;
  };
  most = std::max<int64_t>(most, shape.parts == 1);
  for (shape.depth = most; fits < most && canWin(most);
       shape.depth = (fits + most + 1) / 2) {
    if (consider(shape))
      fits = shape.depth;
    else
      most = shape.depth - 1;
  }
  // A depth that divides the reductions can beat a larger one.
  for (shape.depth = fits - 1; shape.depth > 0 && canWin(shape.depth);
       --shape.depth)
    if (fits - shape.depth <= 3 || shape.depth % 8 == 0 ||
        llvm::isPowerOf2_64(shape.depth))
      consider(shape);
}

FailureOr<EngineShape> Planner::plan() {
  for (const Layer &layer : layers) {
    kernel::RequestAttr request = layer.nest.getRequest();
    if (!layer.product || !request || !request.getUnroll())
      continue;
    auto get = [&](size_t loop) {
      return layer.origins[loop] < 0 ? 0
                                     : request.getUnroll()[layer.origins[loop]];
    };
    askedWidth = get(layer.rank - 1);
    askedDepth = get(layer.depthLoop);
  }
  // Lanes, the width of the datapaths and the words of a buffer, from large to
  // small.
  constexpr std::array<int64_t, 3> kSizes[] = {
      {16, 16, 8192}, {16, 16, 4096}, {16, 8, 4096}, {16, 4, 4096},
      {16, 2, 4096},  {16, 1, 4096},  {16, 8, 1024}, {16, 4, 1024},
      {16, 2, 512},   {8, 4, 4096},   {8, 2, 8192},  {8, 2, 2048},
      {8, 1, 512},    {4, 2, 4096},   {4, 1, 2048},  {4, 1, 128}};
  for (auto [lanes, width, capacity] : kSizes) {
    for (int64_t parts = array ? 8 : 1; parts > 0; parts /= 2) {
      EngineShape shape{
          .lanes = lanes,
          .parts = parts,
          .width = width,
          .reduceWidth = width,
          .capacity = capacity,
          .operandCapacity = capacity,
          .uram = platform.budget.uram,

          .bandwidth = std::max<int64_t>(
              std::llround(100 * platform.getBytesPerCycle()), 1)};
      if ((askedWidth != 0 && askedWidth != shape.getArrayWidth()) ||
          4 * askedDepth > shape.getWordBytes() ||
          (parts > 1 && !fitsArray(*array, shape)))
        continue;
      searchDepth(shape);
      if (workloads.size() == 1)
        continue;
      // A single step is bound by its traffic and by latency. So its reductions
      // keep up with a port, its stages start at once, and its many short
      // operands get one block RAM's depth.
      shape.reduceWidth = lanes;

      shape.sharesProducts = false;
      shape.operandCapacity = std::min<int64_t>(capacity, 512);
      for (shape.fold = 2; shape.fold <= 4; shape.fold *= 2)
        searchDepth(shape);
    }
  }
  if (best || !std::isinf(smallest.first))
    return best.value_or(smallest.second);
  // No array has the size that is asked for, which the schedule of any will
  // say.
  if (!refusal)
    consider(EngineShape());
  model.getContext()->getDiagEngine().emit(std::move(*refusal));
  return failure();
}

LogicalResult hls::planEngine(ModuleOp kernels, const Platform &platform) {
  FailureOr<std::vector<Layer>> layers = Layer::getAll(kernels);
  if (failed(layers))
    return failure();
  describeHardware(kernels, platform);
  FailureOr<EngineShape> shape =
      Planner(getTop(kernels), *layers, platform).plan();
  if (failed(shape))
    return failure();
  kEngine.set(kernels, shape->toAttribute(kernels.getContext()));
  return success();
}

namespace {
struct PlanEnginePass final : hls::impl::PlanEnginePassBase<PlanEnginePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(
        getOperation(), device, clock, Resources{dsp, bram18, uram, lut, ff});
    if (failed(platform) || failed(planEngine(getOperation(), *platform)))
      signalPassFailure();
  }
};
} // namespace
