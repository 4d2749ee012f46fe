//===- EngineSimulator.cpp - When each stage works on each tile -----------===//
//
// An engine's control is index arithmetic on tables, so it can be run without
// data. That gives each stage's time and traffic for each tile. A stage then
// starts once its buffers are ready, and no tile ends before the memory has had
// the time to move it.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include "pantile/Target/HLS/Estimator.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

namespace {
struct Work {
  void add(const Work &other, int64_t times = 1) {
    cycles += other.cycles * times;
    bytes += other.bytes * times;
  }
  int64_t cycles = 0, bytes = 0;
};

/// How far the tiles of a layer have come.
struct Timeline {
  explicit Timeline(size_t processes)
      : starts(processes), ends(processes), lastEnds(processes),
        earlierEnds(processes) {}
  Work getWork() const { return {*llvm::max_element(ends), bytes}; }

  /// When each process started and ended this tile, and ended the two before
  /// it.
  SmallVector<int64_t> starts, ends, lastEnds, earlierEnds;
  int64_t bytes = 0;
};

class Interpreter {
public:
  Interpreter(ModuleOp design, MutableArrayRef<ProcessEstimate> processes,
              const Platform &platform);
  std::vector<LayerEstimate> run(func::FuncOp top, const RunSizes &sizes);

private:
  struct Link {
    size_t writer, reader;
    bool isBuffer;
  };

  Work run(Block &block);
  Work run(Operation *op);
  Work runPipeline(const LoopEstimate &loop, Block &body, int64_t trips);
  Work runTiles(scf::ForOp loop);
  /// Adds one tile to `timeline`. It stands for `times` in the processes'
  /// cycles.
  void runTile(Timeline &timeline, int64_t times);
  /// Empty for what depends on data or on an iteration.
  std::optional<int64_t> compute(Operation *op) const;
  int64_t get(Value value) const { return values.lookup(value); }

  SymbolTable functions;
  MutableArrayRef<ProcessEstimate> processes;
  const Platform &platform;
  SmallVector<Link> links;
  DenseMap<Operation *, const LoopEstimate *> pipelines;
  DenseMap<Value, int64_t> values;
  /// What the stages' counters hold, by their array and their place in it.
  DenseMap<std::pair<Value, int64_t>, int64_t> registers;
};
} // namespace

Interpreter::Interpreter(ModuleOp design,
                         MutableArrayRef<ProcessEstimate> processes,
                         const Platform &platform)
    : functions(design), processes(processes), platform(platform) {
  DenseMap<Value, size_t> writers;
  for (auto [number, process] : llvm::enumerate(processes)) {
    for (const LoopEstimate &loop : process.loops)
      pipelines[loop.pipeline->getParentOp()] = &loop;
    for (Value connection : process.call.getOperands())
      if (isa_and_present<StreamOp, PingPongOp>(connection.getDefiningOp()))
        if (auto [entry, isNew] = writers.try_emplace(connection, number);
            !isNew)
          links.push_back(
              {entry->second, number, isa<MemRefType>(connection.getType())});
  }
}

std::optional<int64_t> Interpreter::compute(Operation *op) const {
  if (auto load = dyn_cast<memref::LoadOp>(op);
      load && load.getType().isInteger())
    return registers.lookup({load.getMemref(), get(load.getIndices().front())});
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isIntOrIndex() ||
      !llvm::all_of(op->getOperands(),
                    [&](Value operand) { return values.contains(operand); }))
    return std::nullopt;
  auto at = [&](unsigned operand) { return get(op->getOperand(operand)); };
  return TypeSwitch<Operation *, std::optional<int64_t>>(op)
      .Case([](arith::ConstantOp constant) {
        return getConstantIntValue(constant.getValue());
      })
      .Case([&](TableOp table) { return table.getValues()[at(0)]; })
      .Case([&](arith::IndexCastOp) { return at(0); })
      .Case([&](arith::AddIOp) { return at(0) + at(1); })
      .Case([&](arith::SubIOp) { return at(0) - at(1); })
      .Case([&](arith::MulIOp) { return at(0) * at(1); })
      .Case([&](arith::AndIOp) { return at(0) & at(1); })
      .Case([&](arith::ShRSIOp) { return at(0) >> at(1); })
      .Case([&](arith::MaxSIOp) { return std::max(at(0), at(1)); })
      .Case([&](arith::SelectOp) { return at(0) ? at(1) : at(2); })
      .Case([&](arith::CmpIOp compare) {
        return arith::applyCmpPredicate(compare.getPredicate(),
                                        APInt(64, at(0), true),
                                        APInt(64, at(1), true));
      })
      .Case([&](affine::AffineApplyOp apply) {
        auto symbols =
            llvm::map_to_vector(apply.getOperands(), [&](Value each) {
              return getAffineConstantExpr(get(each), op->getContext());
            });
        return cast<AffineConstantExpr>(
                   apply.getMap().getResult(0).replaceSymbols(symbols))
            .getValue();
      })
      .Default(std::nullopt);
}

Work Interpreter::runPipeline(const LoopEstimate &loop, Block &body,
                              int64_t trips) {
  // A word that is not part of a burst holds its port for this long. It is a
  // guess.
  constexpr int64_t kSingleCycles = 4;
  if (trips <= 0)
    return {.cycles = 1};
  int64_t bytes = 0, interval = loop.interval;
  bool isBurst = isa<scf::ForOp>(body.getParentOp());
  for (Value channel :
       body.getParent()->getParentOfType<func::FuncOp>().getArguments()) {
    auto port = dyn_cast<ChannelType>(channel.getType());
    for (Operation *access : channel.getUsers()) {
      if (!port || !port.isPort() || !body.findAncestorOpInBlock(*access))
        continue;
      bool happens = true;
      for (auto branch = access->getParentOfType<scf::IfOp>(); branch;
           branch = branch->getParentOfType<scf::IfOp>())
        if (auto compare = branch.getCondition().getDefiningOp<arith::CmpIOp>())
          if (std::optional<int64_t> other =
                  getConstantIntValue(compare.getRhs());
              other && values.contains(compare.getLhs()) &&
              compare.getPredicate() == arith::CmpIPredicate::eq)
            happens &= get(compare.getLhs()) == *other;
      bytes += happens ? port.getBits() / 8 : 0;
      interval += happens && !isBurst ? kSingleCycles : 0;
    }
  }
  return {getLoopCycles(trips, interval, loop.depth) + kLoopOverhead +
              (bytes > 0 ? kPortLatency : 0),
          bytes * trips};
}

Work Interpreter::run(Operation *op) {
  constexpr int64_t kProductCycles = 3;
  if (auto call = dyn_cast<func::CallOp>(op)) {
    Block &body = functions.lookup<func::FuncOp>(call.getCallee()).front();
    for (auto [argument, operand] :
         llvm::zip(body.getArguments(), call.getOperands()))
      if (argument.getType().isIndex())
        values[argument] = int64_t{get(operand)};
    Work work = run(body);
    // Reading the tables, and the handshakes.
    work.cycles += 8;
    // Products with multipliers of their own start together, in two rounds at
    // most.
    if (body.getOps<ShareOp>().empty())
      work.cycles -=
          kProductCycles *
          std::max<int64_t>(
              llvm::count_if(body, llvm::IsaPred<arith::MulIOp>) - 2, 0);
    return work;
  }
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return get(branch.getCondition()) ? run(*branch.thenBlock()) : Work();
  if (isa<ReadOp, WriteOp>(op)) {
    auto type = cast<ChannelType>(op->getOperand(0).getType());
    return type.isPort() ? Work{kPortLatency, type.getBits() / 8} : Work{1};
  }
  if (auto store = dyn_cast<memref::StoreOp>(op);
      store && store.getValue().getType().isInteger())
    registers[{store.getMemref(), get(store.getIndices().front())}] =
        get(store.getValue());
  if (!isa<scf::ForOp, WalkOp>(op)) {
    if (std::optional<int64_t> value = compute(op))
      values[op->getResult(0)] = *value;
    return {isa<arith::MulIOp>(op) ? kProductCycles : 0};
  }

  Block &body = op->getRegion(0).front();
  auto walk = dyn_cast<WalkOp>(op);
  int64_t trips = walk ? 1 : get(cast<scf::ForOp>(op).getUpperBound());
  for (Value level : walk ? ValueRange(walk.getTrips()) : ValueRange())
    trips *= get(level);
  if (const LoopEstimate *loop = pipelines.lookup(op))
    return runPipeline(*loop, body, trips);
  if (!body.getOps<DataflowOp>().empty())
    return runTiles(cast<scf::ForOp>(op));
  // The iterations of other loops differ only in their addresses.
  for (auto [number, argument] : llvm::enumerate(body.getArguments()))
    values[argument] = walk ? get(walk.getStarts()[number]) : 0;

  Work work;
  work.add(run(body), trips);

  return work;
}

Work Interpreter::run(Block &block) {
  Work work;
  for (Operation &op : block)
    work.add(run(&op));
  return work;
}

void Interpreter::runTile(Timeline &timeline, int64_t times) {
  auto &[starts, ends, lastEnds, earlierEnds, bytes] = timeline;
  auto toCycles = [&](int64_t count) {
    return static_cast<int64_t>(static_cast<double>(count) /
                                platform.getBytesPerCycle());
  };
  earlierEnds = std::exchange(lastEnds, ends);
  SmallVector<int64_t> traffic;
  for (auto [number, process] : llvm::enumerate(processes)) {
    Work work = run(process.call);
    bytes += work.bytes;
    process.cycles += work.cycles * times;
    traffic.push_back(toCycles(work.bytes));
    int64_t start = lastEnds[number],
            end = work.bytes > 0 ? toCycles(bytes) : 0;
    int64_t busy = std::max(work.cycles, traffic.back());
    for (const Link &link : links) {
      if (link.writer == number)
        start = std::max(start, link.isBuffer
                                    ? earlierEnds[link.reader]
                                    : lastEnds[link.reader] - kPortLatency);
      if (link.reader != number)
        continue;
      start = std::max(start,
                       link.isBuffer ? ends[link.writer] : starts[link.writer]);
      if (link.isBuffer)
        continue;
      // A stream is short, so its words leave the memory only as they are
      // taken.
      end = std::max(end, ends[link.writer] + 1);
      busy = std::max(busy, traffic[link.writer]);
    }
    starts[number] = start;
    ends[number] = std::max(end, start + busy);
  }
}

/// Where the work repeats, the second span of tiles stands for most of the
/// rest.
Work Interpreter::runTiles(scf::ForOp loop) {
  constexpr int64_t kLeastSpan = 8;
  int64_t count = get(loop.getUpperBound()), period = count;
  if (IntegerAttr number = kPeriod.get(loop))
    period = get(loop->getBlock()->getArgument(number.getInt()));
  if (count == 0)
    return {};
  int64_t span = period * llvm::divideCeilSigned(kLeastSpan, period),
          skipped = std::max<int64_t>(count / span - 2, 0);
  Timeline timeline(processes.size());
  Work total;
  for (int64_t tile : llvm::seq(count - skipped * span)) {
    values[loop.getInductionVar()] = tile;
    if (tile == span)
      total.add(timeline.getWork(), -skipped);
    runTile(timeline, tile / span == 1 ? 1 + skipped : 1);
    if (tile + 1 == 2 * span)
      total.add(timeline.getWork(), skipped);
  }
  total.add(timeline.getWork());
  return total;
}

std::vector<LayerEstimate> Interpreter::run(func::FuncOp top,
                                            const RunSizes &sizes) {
  for (auto [argument, size] : llvm::zip(
           top.getArguments().take_back(sizes.values.size()), sizes.values))
    values[argument] = size;
  scf::ForOp loop = *top.getOps<scf::ForOp>().begin();
  for (Operation &op : top.front())
    if (&op != loop)
      run(&op);
  std::vector<LayerEstimate> layers;
  ArrayAttr descriptions = kLayers.get(top);
  for (int64_t layer : llvm::seq(get(loop.getUpperBound()))) {
    values[loop.getInductionVar()] = layer;
    Work work = run(*loop.getBody());
    layers.push_back({loop.getLoc(), 0, work.cycles, work.bytes});
    if (!descriptions)
      continue;
    auto description = cast<ArrayAttr>(descriptions[layer]);
    layers.back().location = cast<LocationAttr>(description[0]);
    layers.back().macs = sizes.evaluate(nn::Size::get(description[1]));
  }
  return layers;
}

std::vector<LayerEstimate>
hls::simulateEngine(ModuleOp design, MutableArrayRef<ProcessEstimate> processes,
                    const Platform &platform, const RunSizes &sizes) {
  return Interpreter(design, processes, platform).run(getTop(design), sizes);
}
