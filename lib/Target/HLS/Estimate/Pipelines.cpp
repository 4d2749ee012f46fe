//===- Pipelines.cpp - The interval, depth and size of each pipeline ------===//
//
// Ops start as soon as their operands are ready. The interval is the longest
// that the directive, the ports of a bank, or a value carried round the loop
// allows.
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
  if (auto buffer = array.getDefiningOp<PingPongOp>())
    return buffer.getStorage();
  auto rom = array.getDefiningOp<RomOp>();
  return rom ? rom.getStorage() : Storage::Block;
}

static std::string getLabel(Value array) {
  auto argument = dyn_cast<BlockArgument>(array);
  auto label = argument
                   ? cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                       nn::kNameAttr)
                   : array.getDefiningOp()->getAttrOfType<StringAttr>("label");
  return "'" + (label ? label.str() : "array") + "'";
}

static bool dependsOn(Value value, Value counter) {
  Operation *op = value.getDefiningOp();
  return value == counter ||
         (op && llvm::any_of(op->getOperands(), [&](Value each) {
            return dependsOn(each, counter);
          }));
}

namespace {
class Scheduler {
public:
  Scheduler(LoopEstimate &estimate, const Platform &platform)
      : estimate(estimate), platform(platform) {}

  void add(Operation *op);
  void finish();

private:
  /// In cycles. Logic takes a fraction of one.
  struct Timing {
    double ready = 0;
    /// For each array, the longest time since a load from it that this depends
    /// on.
    llvm::SmallMapVector<Value, double, 2> since;
  };

  void require(int64_t interval, const std::string &reason);
  void countAccess(Value array, ValueRange indices);
  /// The iterations until `store` next writes the same place. 0 if it never
  /// does.
  int64_t getDistance(memref::StoreOp store) const;

  LoopEstimate &estimate;
  const Platform &platform;
  DenseMap<Value, Timing> timings;
  /// Uses of each bank, and of each channel.
  DenseMap<Value, std::map<SmallVector<int64_t>, int64_t>> accesses;
  /// Ops that can share a core, and what one takes.
  llvm::MapVector<std::tuple<OperationName, Type, int64_t>,
                  std::pair<int64_t, Resources>>
      cores;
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
  auto bank = llvm::map_to_vector(indices.drop_front(), [](Value index) {
    return getConstantIntValue(index).value_or(-1);
  });
  auto &banks = accesses[array];
  ++banks[bank];
  bool isKnown = !llvm::is_contained(bank, -1);
  int64_t unknown = 0, most = isKnown ? banks[bank] : 0;
  if (!isKnown || banks.begin()->first.empty() ||
      banks.begin()->first.front() < 0) {
    for (auto &[other, count] : banks) {
      if (llvm::is_contained(other, -1))
        unknown += count;
      else if (!isKnown)
        most = std::max(most, count);
    }
  }
  require(llvm::divideCeilSigned(most + unknown, kPorts),
          "the ports of " + getLabel(array));
}

int64_t Scheduler::getDistance(memref::StoreOp store) const {
  if (estimate.loops.empty()) {
    for (auto promise : estimate.pipeline->getBlock()->getOps<DependenceOp>())
      if (promise.getArray() == store.getMemref())
        return static_cast<int64_t>(promise.getDistance());
    return 1;
  }
  int64_t distance = 1;
  for (affine::AffineForOp loop : llvm::reverse(estimate.loops)) {
    int64_t trips = loop.getConstantUpperBound();
    if (trips > 1 && llvm::none_of(store.getIndices(), [&](Value index) {
          return dependsOn(index, loop.getInductionVar());
        }))
      return distance;
    distance *= trips;
  }
  return 0;
}

void Scheduler::add(Operation *op) {
  Timing timing;
  SmallVector<Value> operands(op->getOperands());
  for (Region &region : op->getRegions())
    if (!region.empty())
      llvm::append_range(operands, region.front().back().getOperands());
  for (Value operand : operands) {
    auto found = timings.find(operand);
    if (found == timings.end())
      continue;
    timing.ready = std::max(timing.ready, found->second.ready);
    for (auto [array, since] : found->second.since)
      timing.since[array] = std::max(timing.since[array], since);
  }
  Core core = getCore(op, platform);
  int64_t copies = getCopies(op);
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
    // The branches of an engine's datapath exclude each other.
    if (!isa<scf::IfOp, LanesOp>(op->getParentOp()) ||
        accesses[op->getOperand(0)].empty())
      require(++accesses[op->getOperand(0)][{}],
              "one word a cycle on a channel");
  } else if (op->getNumResults() == 1 &&
             (op->getResult(0).getType().isFloat() || core.resources.dsp > 0) &&
             core.latency > 0) {
    auto &[count, resources] =
        cores[{op->getName(), op->getResult(0).getType(), core.resources.dsp}];
    count += copies;
    resources = core.resources;
    if (isa<arith::MulFOp, arith::MulIOp>(op) &&
        !op->getResult(0).getType().isIndex())
      estimate.multipliers += copies * (kTwoProducts.get(op) ? 2 : 1);
    if (isa<arith::AddFOp, arith::SubFOp>(op) && !kFabric.get(op))
      estimate.adders += copies;
  } else {
    logic += core.resources * static_cast<double>(copies);
    estimate.multipliers +=
        isa<arith::MulIOp>(op) && !op->getResult(0).getType().isIndex() ? copies
                                                                        : 0;
  }

  // Logic that would not end within its stage starts the next one.
  double share = core.delay / getStageNanoseconds(platform.clockNanoseconds);
  if (std::floor(timing.ready + share) > timing.ready && share < 1)
    timing.ready = std::ceil(timing.ready);
  timing.ready = core.latency > 0 ? std::floor(timing.ready) +
                                        static_cast<double>(core.latency)
                                  : timing.ready + share;
  for (double &since : llvm::make_second_range(timing.since))
    since += static_cast<double>(core.latency) + share;
  estimate.depth =
      std::max(estimate.depth, static_cast<int64_t>(timing.ready) + 1);
  if (store && timing.since.contains(store.getMemref()))
    if (int64_t distance = getDistance(store))
      require(
          llvm::divideCeilSigned(
              static_cast<int64_t>(timing.since[store.getMemref()]), distance),
          "the sum carried through " + getLabel(store.getMemref()));
  for (Value result : op->getResults())
    timings[result] = timing;
}

void Scheduler::finish() {
  estimate.resources = logic;
  for (auto &[key, uses] : cores) {
    int64_t instances = llvm::divideCeilSigned(uses.first, estimate.interval);
    estimate.resources += uses.second * static_cast<double>(instances);
    // A shared core has a multiplexer at each operand.
    constexpr int64_t kLutsForEachUse = 20;
    estimate.resources.lut += kLutsForEachUse * (uses.first - instances);
  }
  estimate.multipliers =
      llvm::divideCeilSigned(estimate.multipliers, estimate.interval);
  // The counters and their tests.
  estimate.resources += Resources{.lut = 40, .ff = 20} *
                        static_cast<double>(estimate.loops.size());
}

LoopEstimate LoopEstimate::get(PipelineOp pipeline, const Platform &platform) {
  LoopEstimate estimate{.pipeline = pipeline, .limit = "nothing"};
  for (auto loop = dyn_cast<affine::AffineForOp>(pipeline->getParentOp()); loop;
       loop = dyn_cast<affine::AffineForOp>(loop->getParentOp())) {
    estimate.loops.insert(estimate.loops.begin(), loop);
    estimate.trips *= loop.getConstantUpperBound();
  }
  Scheduler scheduler(estimate, platform);
  pipeline->getBlock()->walk([&](Operation *op) { scheduler.add(op); });
  if (auto asked = static_cast<int64_t>(pipeline.getInterval());
      asked > estimate.interval)
    std::tie(estimate.interval, estimate.limit) = std::pair(
        asked, estimate.interval > 1 ? estimate.limit : "its directive");
  scheduler.finish();
  return estimate;
}

static Resources getArrayCost(Value array) {
  auto type = cast<MemRefType>(array.getType());
  // One word of weights is constants in the logic.
  if (array.getDefiningOp<RomOp>() && type.getDimSize(0) == 1)
    return {};
  Resources bank = getBankCost(getStorage(array), type.getDimSize(0),
                               getBits(type.getElementType()));
  // Registers need logic only to be read at an address that varies.
  if (getStorage(array) == Storage::Registers &&
      llvm::none_of(array.getUsers(), [](Operation *user) {
        return isa<memref::LoadOp>(user) &&
               !getConstantIntValue(user->getOperand(1));
      }))
    bank.lut = 0;
  return bank *
         static_cast<double>(llvm::product_of(type.getShape().drop_front()));
}

/// The arrays of a function, and its logic outside pipelines.
static Resources getControlCost(func::FuncOp function,
                                const Platform &platform) {
  Resources cost;
  bool shares = !function.getOps<ShareOp>().empty(), hasMultiplier = false;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<RamOp, RomOp>(op))
      cost += getArrayCost(op->getResult(0));
    // A shared multiplier has a choice of operands for each further use.
    cost +=
        shares && isa<arith::MulIOp>(op) && std::exchange(hasMultiplier, true)
            ? Resources{.lut = 20}
            : getCore(op, platform).resources;
    return isa<affine::AffineForOp, scf::ForOp, WalkOp>(op) &&
                   !op->getRegion(0).getOps<PipelineOp>().empty()
               ? WalkResult::skip()
               : WalkResult::advance();
  });
  return cost;
}

/// The streams and buffers that a process writes, and the ports that it uses.
static Resources getConnectionCost(ProcessEstimate &process) {
  Resources cost;
  for (auto [connection, argument] :
       llvm::zip(process.call.getOperands(), process.function.getArguments())) {
    bool isWritten = llvm::any_of(argument.getUsers(),
                                  llvm::IsaPred<WriteOp, memref::StoreOp>);
    if (auto stream = connection.getDefiningOp<StreamOp>(); stream && isWritten)
      cost += getFifoCost(static_cast<int64_t>(stream.getDepth()),
                          stream.getType().getBits());
    if (connection.getDefiningOp<PingPongOp>() && isWritten)
      cost += getArrayCost(connection) * 2;
    // An AXI master's adapter, with the buffers for its bursts. This is a
    // guess.
    if (auto port = dyn_cast<ChannelType>(connection.getType());
        port && port.getLink() == Link::Master)
      cost += {.bram18 = std::max<int64_t>(port.getBits() / 32, 2),
               .lut = 700 + 2 * port.getBits(),
               .ff = 800 + 4 * port.getBits()};
  }
  return cost;
}

std::vector<ProcessEstimate> hls::estimateProcesses(ModuleOp design,
                                                    const Platform &platform) {
  SymbolTable functions(design);
  std::vector<ProcessEstimate> processes;
  for (auto call : getRegion(design)->getOps<func::CallOp>()) {
    ProcessEstimate process{call,
                            functions.lookup<func::FuncOp>(call.getCallee())};
    process.resources = getControlCost(process.function, platform);
    process.function.walk([&](PipelineOp pipeline) {
      const LoopEstimate &loop =
          process.loops.emplace_back(LoopEstimate::get(pipeline, platform));
      process.resources += loop.resources;
      if (!loop.loops.empty())
        process.cycles += getLoopCycles(loop.trips, loop.interval, loop.depth) +
                          kLoopOverhead;
    });
    process.resources = withGlue(process.resources);

    processes.push_back(std::move(process));
  }
  if (!processes.empty())
    processes.back().resources += getControlCost(getTop(design), platform);
  recountConnections(processes);
  return processes;
}

void hls::recountConnections(MutableArrayRef<ProcessEstimate> processes) {
  for (ProcessEstimate &process : processes) {
    process.resources += process.connections * -1;
    process.connections = getConnectionCost(process);
    process.resources += process.connections;
  }
}

Resources hls::getResources(ArrayRef<ProcessEstimate> processes) {
  Resources total;
  for (const ProcessEstimate &process : processes)
    total += process.resources;
  return total;
}
