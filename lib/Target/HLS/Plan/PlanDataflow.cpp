//===- PlanDataflow.cpp - Choose how far to unroll each process -----------===//
//
// The search uses a quick model of each process, with the estimator's formulas.
// The driver then estimates the design itself, and plans again for less if the
// streams and the logic between processes do not fit.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Process.h"
#include "pantile/Target/HLS/Costs.h"
#include "pantile/Target/HLS/Passes.h"
#include "pantile/Target/HLS/Plan.h"

namespace pantile::hls {
#define GEN_PASS_DEF_PLANDATAFLOWPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

/// Larger bodies and wider words take Vitis hours, or fail.
static constexpr int64_t kMostPoints = 1024, kWidestWord = 128;

namespace {
/// One way to build a process.
struct Option {
  Shape shape;
  bool sparesLuts = false;
  Resources resources;
  /// Its float adders, all of which `resources` counts as made of DSPs.
  int64_t adders = 0;
  double depth = 0;
};

struct Stage {
  Process process;
  /// For each source, the stage that writes it. -1 for a port or a weight.
  SmallVector<int> producers;
  /// From the slowest to the fastest.
  std::vector<Option> options;
};

using Choice = SmallVector<size_t>;

class Planner {
public:
  explicit Planner(const Platform &platform) : platform(platform) {}

  LogicalResult addStage(KernelNest nest);
  void plan();

private:
  Option describe(const Process &process, Shape shape, bool sparesLuts) const;
  double getUsage(const Resources &resources) const;
  /// The adders that must leave the DSPs. Empty if the choice does not fit.
  std::optional<int64_t> fit(const Choice &choice, Resources &total) const;
  double getLatency(const Choice &choice) const;
  /// Lower is better. Infinite if the choice does not fit.
  double score(const Choice &choice) const;
  Choice balance() const;
  void improve(Choice &choice) const;

  const Platform &platform;
  /// How much a share of the block RAM counts against one of another resource.
  double blockWeight = 1;
  std::vector<Stage> stages;
  DenseMap<Value, int> writers;
};
} // namespace

//===----------------------------------------------------------------------===//
// Options
//===----------------------------------------------------------------------===//

Option Planner::describe(const Process &process, Shape shape,
                         bool sparesLuts) const {
  Option option{.sparesLuts = sparesLuts};
  auto addBody = [&](linalg::GenericOp op, int64_t copies) {
    for (Operation &scalar : op.getBody()->without_terminator()) {
      // A tree has one adder fewer than leaves, and needs another only to go
      // on.
      bool combines = op == process.reduction &&
                      scalar.getNextNode()->hasTrait<OpTrait::IsTerminator>();
      int64_t count =
          copies - (combines && shape.reductionSteps == 1 ? shape.width : 0);
      count = llvm::divideCeilSigned(count, shape.interval);
      Core core = getCore(&scalar, platform);
      option.resources += core.resources * static_cast<double>(count);
      option.adders += isa<arith::AddFOp, arith::SubFOp>(scalar) ? count : 0;
      option.depth += static_cast<double>(
          core.latency * (combines ? llvm::Log2_64_Ceil(shape.depth) + 1 : 1));
    }
  };
  auto addCores = [&](CoreKind kind, int64_t count) {
    count = llvm::divideCeilSigned(count, shape.interval);
    option.resources +=
        getCore(kind, platform).resources * static_cast<double>(count);
    option.adders += kind == CoreKind::Adder ? count : 0;
    option.depth += static_cast<double>(getCore(kind, platform).latency);
  };
  int64_t points = shape.width * shape.depth,
          carried = shape.reductionSteps > 1;
  if (int64_t terms = process.countAlignedTerms(shape)) {
    constexpr int64_t kLutsToAlign = 140;
    Product product = *process.getProduct();
    int64_t sums = points / terms;
    addCores(CoreKind::IntegerMultiplier, points);
    addCores(CoreKind::Converter, sums);
    addCores(CoreKind::Multiplier, product.scale ? 2 * sums : sums);
    addCores(CoreKind::Adder, sums - (1 - carried) * shape.width);
    option.resources.lut +=
        kLutsToAlign *
        std::ssize(shape.holdings[product.factors[0].source].offsets);
    option.depth += static_cast<double>(terms);
  } else if (process.reduction) {
    addBody(process.reduction, points);
    int64_t sharers = process.getSharing(shape).count;
    option.resources.dsp -= points / sharers * (sharers / 2) / shape.interval;
  }
  addBody(process.epilogue, shape.width);
  if (int64_t rows = process.countSoftmaxRows(shape)) {
    int64_t scores = rows * (shape.depth + carried);
    addCores(CoreKind::Exponential, scores);
    addCores(CoreKind::Adder, 2 * scores);
    addCores(CoreKind::Comparator, scores);
    addCores(CoreKind::Divider, rows);
    addCores(CoreKind::Multiplier, shape.width * (1 + carried) + rows);
  }

  constexpr int64_t kBits = 32, kShallowFifo = 32;
  if (shape.reductionSteps > 1)
    option.resources +=
        getBankCost(chooseStorage(shape.sums), shape.sums, kBits) *
        static_cast<double>(shape.width);
  for (auto [source, holding] : llvm::zip(process.sources, shape.holdings)) {
    int64_t banks = holding.kind == Holding::Rom ? std::ssize(holding.offsets)
                    : holding.kind == Holding::Window
                        ? holding.copies * holding.width
                        : 0;
    if (banks > 0 && (holding.kind != Holding::Rom || holding.capacity > 1))
      option.resources +=
          getBankCost(chooseStorage(holding.getWords(), sparesLuts),
                      holding.getWords(), getBits(source.getStoredType())) *
          static_cast<double>(banks);
    if (holding.kind != Holding::Rom)
      option.resources += getFifoCost(kShallowFifo, holding.width * kBits) * 2;
  }
  option.resources += getFifoCost(kShallowFifo, shape.width * kBits) * 2;
  option.resources = withGlue(option.resources);
  option.shape = std::move(shape);
  return option;
}

double Planner::getUsage(const Resources &resources) const {
  double usage = 0;
  for (Resources::Kind kind : Resources::getKinds())
    usage += (kind.amount == &Resources::bram18 ? blockWeight : 1) *
             static_cast<double>(resources.*kind.amount) /
             static_cast<double>(platform.budget.*kind.amount + 1);
  return usage;
}

LogicalResult Planner::addStage(KernelNest nest) {
  Stage stage{Process(std::move(nest))};
  Process &process = stage.process;
  for (const Source &source : process.sources)
    stage.producers.push_back(writers.lookup_or(source.buffer, -1));
  writers[process.result.buffer] = static_cast<int>(stages.size());

  std::vector<SmallVector<int64_t>> unrollings =
      process.listUnrollings(kMostPoints);
  kernel::RequestAttr request = process.getRequest();
  if (request && request.getUnroll())
    unrollings = {
        llvm::map_to_vector(request.getUnroll().asArrayRef(),
                            [](int64_t f) { return std::max<int64_t>(f, 1); })};
  std::vector<Option> all;
  // With the reduction outermost, every sum and every input is held.
  constexpr int64_t kMostSums = 1 << 17;
  bool mayHoldAll = process.reduction && process.result.extent <= kMostSums &&
                    llvm::count(stage.producers, -1) > 1 &&
                    llvm::count_if(process.sources, [](const Source &each) {
                      return !each.prepared && !each.isInEpilogue;
                    }) > 1;
  for (ArrayRef<int64_t> unroll : unrollings) {
    for (bool isReductionOutermost : {false, true}) {
      if (llvm::product_of(unroll) > 4 * kMostPoints ||
          (isReductionOutermost && !mayHoldAll))
        continue;
      std::optional<Shape> shape =
          process.getShape(unroll, isReductionOutermost);
      if (shape &&
          (request || (shape->width <= kWidestWord &&
                       llvm::all_of(shape->holdings, [](const Holding &each) {
                         return each.width <= kWidestWord;
                       }))))
        for (bool sparesLuts : {false, true})
          all.push_back(describe(process, *shape, sparesLuts));
    }
  }
  if (all.empty())
    return emitError(request.getSource())
           << "'" << nn::getPath(process.kernel)
           << "' cannot be unrolled so: factors must divide their loops, fill "
              "the result's innermost dimensions first, and multiply to at "
              "most "
           << 4 * kMostPoints;

  // An option stays unless another is as fast and takes no more of anything.
  llvm::sort(all, [&](const Option &a, const Option &b) {
    return std::tuple(a.shape.getCycles(), getUsage(a.resources),
                      a.shape.unroll, a.shape.isReductionOutermost,
                      a.sparesLuts) <
           std::tuple(b.shape.getCycles(), getUsage(b.resources),
                      b.shape.unroll, b.shape.isReductionOutermost,
                      b.sparesLuts);
  });
  for (Option &option : all)
    if (llvm::all_of(stage.options, [&](const Option &faster) {
          return faster.resources.findExcess(option.resources);
        }))
      stage.options.push_back(std::move(option));
  std::ranges::reverse(stage.options);
  stages.push_back(std::move(stage));
  return success();
}

//===----------------------------------------------------------------------===//
// Search
//===----------------------------------------------------------------------===//

std::optional<int64_t> Planner::fit(const Choice &choice,
                                    Resources &total) const {
  int64_t adders = 0;
  for (auto [stage, number] : llvm::zip(stages, choice)) {
    total += stage.options[number].resources;
    adders += stage.options[number].adders;
  }
  return fitAdders(total, adders, platform);
}

/// Each stream is taken to flow evenly from its first word to its last.
double Planner::getLatency(const Choice &choice) const {
  struct Flow {
    double first, last;
  };
  double portRate = std::min(16.0, platform.getBytesPerCycle() / 8),
         latency = 0;
  SmallVector<Flow, 64> flows;
  for (auto [stage, number] : llvm::zip(stages, choice)) {
    const Option &option = stage.options[number];
    const Shape &shape = option.shape;
    auto body = static_cast<double>(shape.getCycles() - shape.getLead());
    double start = 0, end = 0;
    for (auto [source, holding, producer] :
         llvm::zip(stage.process.sources, shape.holdings, stage.producers)) {
      if (source.prepared)
        continue;
      auto extent = static_cast<double>(source.extent);
      Flow flow = producer >= 0
                      ? flows[producer]
                      : Flow{kPortLatency, kPortLatency + extent / portRate};
      double share = std::min(
          static_cast<double>(holding.lead * holding.width) / extent, 1.0);
      start = std::max(start, flow.first +
                                  std::max(share * (flow.last - flow.first),
                                           static_cast<double>(holding.lead)));
      // What is left to do once the last word has come.
      double tail = share * body;
      if (holding.phaseLoops) {
        int64_t phases = 1;
        for (int64_t loop :
             ArrayRef(shape.order).take_front(*holding.phaseLoops))
          phases *= shape.trips[loop];
        tail = body * (1 - (1 - share) * extent /
                               static_cast<double>(holding.width *
                                                   holding.rate * phases));
      }
      end = std::max(end, flow.last + tail);
    }
    double first = start + option.depth +
                   static_cast<double>((shape.reductionSteps - 1) * shape.sums *
                                       shape.interval);
    flows.push_back({first, std::max(end, start + body) + option.depth});
    latency = std::max(
        {latency, flows.back().last,
         first + static_cast<double>(stage.process.result.extent) / portRate});
  }
  return latency;
}

double Planner::score(const Choice &choice) const {
  Resources total;
  return fit(choice, total) ? getLatency(choice) * (1 + 0.004 * getUsage(total))
                            : HUGE_VAL;
}

/// The best design in which every stage takes the least it can to meet one
/// time. If none fits, the smallest.
Choice Planner::balance() const {
  auto meet = [&](double cycles) {
    return llvm::map_to_vector(stages, [&](const Stage &stage) {
      auto rank = [&](const Option &option) {
        return std::pair(
            std::max(static_cast<double>(option.shape.getCycles()), cycles),
            getUsage(option.resources));
      };
      return static_cast<size_t>(
          llvm::min_element(stage.options,
                            [&](const Option &a, const Option &b) {
                              return rank(a) < rank(b);
                            }) -
          stage.options.begin());
    });
  };
  Choice best = meet(HUGE_VAL);
  double least = score(best);
  for (double cycles = getLatency(best); cycles > 1; cycles *= 0.95)
    if (Choice choice = meet(cycles); score(choice) < least)
      std::tie(best, least) = std::pair(choice, score(choice));
  return best;
}

/// Changes one stage at a time, and in a small design two.
void Planner::improve(Choice &choice) const {
  constexpr size_t kReach = 32, kMostForPairs = 16;
  double least = score(choice);
  for (bool hasImproved = !std::isinf(least);
       std::exchange(hasImproved, false);) {
    Choice best = choice;
    auto consider = [&](const Choice &trial) {
      if (double value = score(trial); value < least * 0.9999)
        std::tie(best, least, hasImproved) = std::tuple(trial, value, true);
    };
    for (auto [first, stage] : llvm::enumerate(stages)) {
      Choice trial = choice;
      for (trial[first] = 0; trial[first] < stage.options.size();
           ++trial[first]) {
        consider(trial);
        if (trial[first] <= choice[first] ||
            trial[first] > choice[first] + kReach ||
            stages.size() > kMostForPairs)
          continue;
        for (size_t second : llvm::seq(stages.size())) {
          if (second == first)
            continue;
          Choice pair = trial;
          size_t end =
              std::min(choice[second] + kReach, stages[second].options.size());
          for (pair[second] = choice[second] - std::min(choice[second], kReach);
               pair[second] < end; ++pair[second])
            consider(pair);
        }
      }
    }
    choice = best;
  }
}

void Planner::plan() {
  Choice choice = balance();
  improve(choice);
  // A second search spends block RAM freely, which pays where LUTs run out.
  blockWeight = 0.02;
  Choice other = balance();
  improve(other);
  blockWeight = 1;
  if (score(other) < score(choice))
    choice = other;
  Resources total;
  int64_t fabric = fit(choice, total).value_or(0);
  for (auto [stage, number] : llvm::zip(stages, choice)) {
    const Option &option = stage.options[number];
    Builder builder(stage.process.kernel);
    kUnroll.set(stage.process.kernel,
                builder.getDenseI64ArrayAttr(option.shape.unroll));
    kSparesLuts.set(stage.process.kernel,
                    option.sparesLuts ? builder.getUnitAttr() : nullptr);
    kReductionOutermost.set(
        stage.process.kernel,
        option.shape.isReductionOutermost ? builder.getUnitAttr() : nullptr);
    int64_t moved = std::min(fabric, option.adders);
    if (moved > 0)
      kFabricAdders.set(
          stage.process.kernel,
          builder.getI64IntegerAttr(moved * option.shape.interval));
    fabric -= moved;
  }
}

LogicalResult hls::planDataflow(ModuleOp kernels, const Platform &platform) {
  describeHardware(kernels, platform);
  Planner planner(platform);
  for (KernelNest &nest : KernelNest::getAll(kernels))
    if (failed(planner.addStage(std::move(nest))))
      return failure();
  planner.plan();
  return success();
}

namespace {
struct PlanDataflowPass final
    : hls::impl::PlanDataflowPassBase<PlanDataflowPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Platform> platform = getPlatform(
        getOperation(), device, clock, Resources{dsp, bram18, uram, lut, ff});
    if (failed(platform) || failed(planDataflow(getOperation(), *platform)))
      signalPassFailure();
  }
};
} // namespace
