//===- QuickCycles.cpp - The search's model of a layer's time -------------===//
//
// Each stage of a tile takes the longer of its iterations and its traffic. The
// first tile passes all stages, and each after it adds the slowest.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

SmallVector<Workload, 2> Workload::getAll(func::FuncOp model) {
  SmallVector<Workload, 2> workloads = {{RunSizes::getLongest(model)}};
  int64_t steps = 0;
  for (nn::SymbolAttr symbol : workloads.front().sizes.symbols)
    steps = std::max(steps, symbol.getMax());
  if (steps > 0 &&
      llvm::any_of(llvm::seq(model.getNumArguments()), [&](unsigned argument) {
        return model.getArgAttr(argument, nn::kStateAttr);
      }))
    workloads.push_back({RunSizes::getStep(model), steps});
  return workloads;
}

namespace {
struct TileCycles {
  double interval, latency;
};
} // namespace

static TileCycles timeTile(const EngineShape &shape, const Schedule &schedule,
                           const RunSizes &run, int64_t missing) {
  constexpr double kSetUp = 40, kDepth = 30;
  auto word = static_cast<double>(shape.getWordBytes());
  double traffic = 0,
         wordCycles = word * 100 / static_cast<double>(shape.bandwidth);
  auto get = [&](const TileValue &value) {
    return static_cast<double>(value.evaluate(run, missing));
  };
  auto count = [&](const Sweep &sweep) {
    return llvm::product_of(llvm::map_range(sweep.trips, get), 1.0);
  };
  auto transfer = [&](double runs, double words) {
    traffic += runs * words * wordCycles;
    return runs * std::max(kPortLatency + words, words * wordCycles);
  };
  auto load = [&](ArrayRef<Fetch> fetches) {
    double cycles = kSetUp, before = traffic;
    for (const Fetch &fetch : fetches) {
      double runs = count(fetch.runs),
             words = std::ceil(get(fetch.runBytes) / word);
      transfer(runs, words);
      cycles += runs * (kPortLatency + words);
    }
    return std::max(cycles, traffic - before);
  };
  double inputs = load(schedule.inputs), operands = load(schedule.operands);
  double weights = transfer(1, get(schedule.blocks) *
                                   static_cast<double>(schedule.blockWords));
  double store = transfer(1, get(schedule.resultBytes) / word);
  double reduce = kSetUp + std::max(weights, kDepth + count(schedule.reduce));
  double finish = kSetUp + std::max(store, kDepth + count(schedule.finish));
  return {std::max({inputs, operands, reduce, finish, traffic}),
          std::max(std::max(inputs + reduce, operands) + finish, traffic)};
}

double hls::guessCycles(const Layer &layer, const EngineShape &shape,
                        const Schedule &schedule, const RunSizes &run) {
  int64_t tiles = run.evaluate(schedule.tiles), rows = 1;
  for (nn::Size size : ArrayRef(layer.sizes).take_front(schedule.split))
    rows *= run.evaluate(size);
  if (tiles * rows == 0)
    return 0;
  TileCycles last = timeTile(shape, schedule, run,
                             tiles * schedule.tile -
                                 run.evaluate(layer.sizes[schedule.split])),
             first = tiles == 1 ? last : timeTile(shape, schedule, run, 0);
  return first.latency - first.interval +
         static_cast<double>(rows) *
             (first.interval * static_cast<double>(tiles - 1) + last.interval);
}
