//===- Pipelines.cpp - The interval, depth and size of each pipeline ------===//
//
// Ops start as soon as their operands are ready. The interval is the longest that
// the directive, the ports of a bank, or a value carried round the loop allows.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "pantile/Target/HLS/Estimator.h"
#include <map>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static Storage getStorage(Value array) {
  if (auto ram = array.getDefiningOp<RamOp>())
    return ram.getStorage();
  auto rom = array.getDefiningOp<RomOp>();
  return rom ? rom.getStorage() : Storage::Block;
}

static std::string getLabel(Value array) {
  auto label = array.getDefiningOp() ? array.getDefiningOp()->getAttrOfType<StringAttr>("label") : nullptr;
  return "'" + (label ? label.str() : "array") + "'";
}

static bool dependsOn(Value value, Value counter) {
  Operation *op = value.getDefiningOp();
  return value == counter || (op && llvm::any_of(op->getOperands(), [&](Value each) { return dependsOn(each, counter); }));
}

namespace {
class Scheduler {
public:
  Scheduler(LoopEstimate &estimate, double clock) : estimate(estimate), clock(clock) {}

  void add(Operation *op);
  void finish();

private:
  struct Timing {
    int64_t ready = 0;
    /// For each array, the longest time since a load from it that this depends on.
    llvm::SmallMapVector<Value, int64_t, 2> since;
  };

  void require(int64_t interval, const std::string &reason);
  void countAccess(Value array, ValueRange indices);
  /// The iterations until `store` next writes the same place. 0 if it never does.
  int64_t getDistance(memref::StoreOp store) const;

  LoopEstimate &estimate;
  double clock;
  DenseMap<Value, Timing> timings;
  /// Uses of each bank, and of each channel.
  DenseMap<Value, std::map<SmallVector<int64_t>, int64_t>> accesses;
  /// Ops that can share a core, and what one takes.
  llvm::MapVector<std::tuple<OperationName, Type, Attribute>, std::pair<int64_t, Resources>> cores;
  Resources logic;
};
} // namespace

void Scheduler::require(int64_t interval, const std::string &reason) {
  if (interval > estimate.interval)
    std::tie(estimate.interval, estimate.limit) = std::pair(interval, reason);
}

void Scheduler::countAccess(Value array, ValueRange indices) {
  constexpr int64_t kPorts = 2;
  if (getStorage(array) == Storage::Registers)
    return;
  // An unknown bank could be any.
  auto bank = llvm::map_to_vector(indices.drop_front(), [](Value index) { return getConstantIntValue(index).value_or(-1); });
  auto &banks = accesses[array];
  ++banks[bank];
  bool isKnown = !llvm::is_contained(bank, -1);
  int64_t unknown = 0, most = isKnown ? banks[bank] : 0;
  if (!isKnown || banks.begin()->first.empty() || banks.begin()->first.front() < 0) {
    for (auto &[other, count] : banks) {
      if (llvm::is_contained(other, -1))
        unknown += count;
      else if (!isKnown)
        most = std::max(most, count);
    }
  }
  require(llvm::divideCeilSigned(most + unknown, kPorts), "the ports of " + getLabel(array));
}

int64_t Scheduler::getDistance(memref::StoreOp store) const {
  int64_t distance = 1;
  for (affine::AffineForOp loop : llvm::reverse(estimate.loops)) {
    int64_t trips = loop.getConstantUpperBound();
    if (trips > 1 && llvm::none_of(store.getIndices(), [&](Value index) { return dependsOn(index, loop.getInductionVar()); }))
      return distance;
    distance *= trips;
  }
  return 0;
}

void Scheduler::add(Operation *op) {
  Timing timing;
  for (Value operand : op->getOperands()) {
    auto found = timings.find(operand);
    if (found == timings.end())
      continue;
    timing.ready = std::max(timing.ready, found->second.ready);
    for (auto [array, since] : found->second.since)
      timing.since[array] = std::max(timing.since[array], since);
  }
  Core core = getCore(op, clock);
  auto load = dyn_cast<memref::LoadOp>(op);
  auto store = dyn_cast<memref::StoreOp>(op);
  if (load || store) {
    Value array = load ? load.getMemref() : store.getMemref();
    countAccess(array, load ? load.getIndices() : store.getIndices());
    core.latency = getStorage(array) == Storage::Registers ? 0 : 1;
    if (load && !array.getDefiningOp<RomOp>())
      timing.since.try_emplace(array, 0);
  } else if (isa<ReadOp, WriteOp>(op)) {
    core.latency = 1;
    require(++accesses[op->getOperand(0)][{}], "one word a cycle on a channel");
  } else if (op->getNumResults() == 1 && (op->getResult(0).getType().isFloat() || core.resources.dsp > 0) &&
             core.latency > 0) {
    auto &[count, resources] = cores[{op->getName(), op->getResult(0).getType(), kFabric.get(op)}];
    ++count;
    resources = core.resources;
  } else {
    logic += core.resources;
  }

  timing.ready += core.latency;
  for (int64_t &since : llvm::make_second_range(timing.since))
    since += core.latency;
  estimate.depth = std::max(estimate.depth, timing.ready + 1);
  if (store && timing.since.contains(store.getMemref()))
    if (int64_t distance = getDistance(store))
      require(llvm::divideCeilSigned(timing.since[store.getMemref()], distance),
              "the sum carried through " + getLabel(store.getMemref()));
  for (Value result : op->getResults())
    timings[result] = timing;
}

void Scheduler::finish() {
  estimate.resources = logic;
  for (auto &[key, uses] : cores) {
    int64_t instances = llvm::divideCeilSigned(uses.first, estimate.interval);
    estimate.resources += uses.second * static_cast<double>(instances);
    if (std::get<0>(key).getStringRef() == arith::MulFOp::getOperationName())
      estimate.multipliers += instances;
  }
  // The counters and their tests.
  estimate.resources += Resources{.lut = 40, .ff = 20} * static_cast<double>(estimate.loops.size());
}

LoopEstimate LoopEstimate::get(PipelineOp pipeline, double clockNanoseconds) {
  LoopEstimate estimate{.pipeline = pipeline, .limit = "nothing"};
  for (auto loop = pipeline.getParentOp(); loop; loop = dyn_cast<affine::AffineForOp>(loop->getParentOp())) {
    estimate.loops.insert(estimate.loops.begin(), loop);
    estimate.trips *= loop.getConstantUpperBound();
  }
  Scheduler scheduler(estimate, clockNanoseconds);
  pipeline->getBlock()->walk<WalkOrder::PreOrder>([&](Operation *op) { scheduler.add(op); });
  if (auto asked = static_cast<int64_t>(pipeline.getInterval()); asked > estimate.interval)
    std::tie(estimate.interval, estimate.limit) = std::pair(asked, estimate.interval > 1 ? estimate.limit : "its directive");
  scheduler.finish();
  return estimate;
}

static Resources getArrayCost(Value array) {
  auto type = cast<MemRefType>(array.getType());
  // One word of weights is constants in the logic.
  if (array.getDefiningOp<RomOp>() && type.getDimSize(0) == 1)
    return {};
  return getBankCost(getStorage(array), type.getDimSize(0), type.getElementTypeBitWidth()) *
         static_cast<double>(type.getNumElements() / type.getDimSize(0));
}

std::vector<ProcessEstimate> hls::estimateProcesses(ModuleOp design, double clockNanoseconds) {
  SymbolTable functions(design);
  std::vector<ProcessEstimate> processes;
  for (auto call : getTop(design).getOps<func::CallOp>()) {
    ProcessEstimate process{call, functions.lookup<func::FuncOp>(call.getCallee())};
    llvm::SmallSetVector<Value, 4> written;
    process.function.walk([&](Operation *op) {
      if (isa<RamOp, RomOp>(op))
        process.resources += getArrayCost(op->getResult(0));
      if (auto write = dyn_cast<WriteOp>(op))
        written.insert(call.getOperand(cast<BlockArgument>(write.getChannel()).getArgNumber()));
      if (auto pipeline = dyn_cast<PipelineOp>(op)) {
        const LoopEstimate &loop = process.loops.emplace_back(LoopEstimate::get(pipeline, clockNanoseconds));
        process.resources += loop.resources;
        process.cycles += getLoopCycles(loop.trips, loop.interval, loop.depth) + kLoopOverhead;
      }
    });
    process.resources = withGlue(process.resources);
    for (Value channel : written)
      if (auto stream = channel.getDefiningOp<StreamOp>())
        process.resources += getFifoCost(static_cast<int64_t>(stream.getDepth()), stream.getType().getBits());
    // An AXI master's adapter, with the buffers for its bursts. This is a guess.
    for (Type type : call.getOperandTypes())
      if (auto port = cast<ChannelType>(type); port.getLink() == Link::Master)
        process.resources += {.bram18 = std::max<int64_t>(port.getBits() / 32, 2), .lut = 700 + 2 * port.getBits(), .ff = 800 + 4 * port.getBits()};
    processes.push_back(std::move(process));
  }
  return processes;
}
