//===- Legality.cpp - The rules that Vitis HLS sets -----------------------===//
//
// C simulation accepts much that synthesis refuses or builds badly. These are
// the rules of AMD's guides for dataflow regions, memories and AXI ports.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "pantile/Target/HLS/Estimator.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static InFlightDiagnostic refuse(Operation *op) {
  return emitError(op->getLoc());
}

static LogicalResult checkRegion(Block &region) {
  for (Operation &op : region)
    if (!isa<StreamOp, PingPongOp, InterfaceOp, ControlOp, DataflowOp,
             func::CallOp, func::ReturnOp, scf::YieldOp>(op) ||
        (isa<func::CallOp>(op) && op.getNumResults() > 0))
      return refuse(&op) << "a dataflow region holds only streams, buffers, "
                            "directives and calls without results";
  auto loop = dyn_cast<scf::ForOp>(region.getParentOp());
  if (loop && !getConstantIntValue(loop.getUpperBound()) &&
      !(isa<BlockArgument>(loop.getUpperBound()) &&
        loop.getUpperBound().getParentBlock() == loop->getBlock() &&
        isa<func::FuncOp>(loop->getParentOp())))
    return refuse(loop) << "a loop around a dataflow region counts to a "
                           "constant or an argument";
  return success();
}

static LogicalResult checkTop(func::FuncOp top) {
  if (top.getName() == "main")
    return refuse(top) << "the top function cannot be named main";
  llvm::SmallDenseSet<uint64_t> bundles;
  for (auto interface : top.getOps<InterfaceOp>()) {
    int64_t bits = interface.getPort().getType().getBits();
    if (!llvm::isPowerOf2_64(bits) || bits < 32 || bits > 512)
      return refuse(interface)
             << "a port is a power of two from 32 to 512 bits wide, not "
             << bits;
    if (!bundles.insert(interface.getBundle()).second)
      return refuse(interface)
             << "ports that are used at the same time need separate bundles";
  }
  size_t sizes = 0;
  for (auto control : top.getOps<ControlOp>())
    sizes += control.getSizes().size();
  if (bundles.size() + sizes != top.getNumArguments())
    return refuse(top)
           << "each argument of the top function needs an interface";
  return success();
}

static LogicalResult checkLoop(Operation *op) {
  auto fixed = dyn_cast<affine::AffineForOp>(op);
  auto counted = dyn_cast<scf::ForOp>(op);
  if (fixed
          ? !fixed.hasConstantBounds() || fixed.getConstantLowerBound() != 0 ||
                fixed.getStepAsInt() != 1
      : counted ? !isZeroInteger(counted.getLowerBound()) ||
                      !isOneInteger(counted.getStep())
                : !isa<WalkOp>(op))
    return refuse(op) << "every loop counts from 0 in steps of 1";
  Block &body = op->getRegion(0).front();
  if (!fixed) {
    if (llvm::none_of(body,
                      llvm::IsaPred<PipelineOp, SequentialOp, DataflowOp>))
      return refuse(op) << "each loop must say whether it is pipelined";
    return success();
  }
  bool isInnermost = body.getOps<affine::AffineForOp>().empty();
  if (isInnermost == body.getOps<PipelineOp>().empty() ||
      (!isInnermost && body.getOperations().size() != 2))
    return refuse(op) << "each loop nest must be perfect, and pipelined in its "
                         "innermost loop";
  return success();
}

/// In a loop with a run-time bound, a port's address is a start plus the
/// counter.
static LogicalResult checkBurst(Operation *access) {
  auto loop = access->getParentOfType<scf::ForOp>();
  if (!loop || !cast<ChannelType>(access->getOperand(0).getType()).isPort())
    return success();
  Value counter = loop.getInductionVar(), address = access->getOperand(1);
  auto sum = address.getDefiningOp<arith::AddIOp>();
  bool rises = address == counter ||
               (sum && llvm::count(sum->getOperands(), counter) == 1 &&
                llvm::all_of(sum->getOperands(), [&](Value term) {
                  return term == counter || loop.isDefinedOutsideOfLoop(term) ||
                         getConstantIntValue(term);
                }));
  if (!rises || access->getParentOp() != loop ||
      llvm::count_if(access->getOperand(0).getUsers(), [&](Operation *user) {
        return loop->isAncestor(user);
      }) > 1)
    return refuse(access) << "a port is not accessed at consecutive, rising "
                             "addresses, so it cannot burst";
  return success();
}

static LogicalResult checkOp(Operation *op, bool isInProcess) {
  if (isa<memref::AllocOp>(op) || (isInProcess && isa<func::CallOp>(op)))
    return refuse(op) << "a process cannot call functions or allocate memory";
  if (auto call = dyn_cast<func::CallOp>(op))
    if (Operation *callee =
            SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr());
        !callee->isBeforeInBlock(op->getParentOfType<func::FuncOp>()))
      return refuse(op) << "a function calls only those before it, so that "
                           "nothing recurses";
  if (auto rom = dyn_cast<RomOp>(op); rom && rom.getStorage() == Storage::Ultra)
    return refuse(op)
           << "a bitstream cannot initialise URAM, so it cannot hold a ROM";
  if (isa<ReadOp, WriteOp>(op))
    return checkBurst(op);
  return isa<LoopLikeOpInterface, WalkOp>(op) ? checkLoop(op) : success();
}

/// Each channel or buffer has one writer and then one reader. Ports that carry
/// frames or bursts are at the ends.
static LogicalResult checkConnections(ArrayRef<ProcessEstimate> processes) {
  DenseMap<Value, std::array<Operation *, 2>> ends;
  for (ProcessEstimate process : processes) {
    std::array<bool, 2> usesPort = {}, usesStream = {};
    for (auto [channel, argument] : llvm::zip(
             process.call.getOperands(), process.function.getArguments())) {
      if (channel.getType().isIndex() || argument.use_empty())
        continue;
      bool isWrite = llvm::any_of(argument.getUsers(),
                                  llvm::IsaPred<WriteOp, memref::StoreOp>);
      bool isPort = isa<BlockArgument>(channel);
      auto &[reader, writer] = ends[channel];
      if (std::exchange(isWrite ? writer : reader, process.call))
        return emitError(channel.getLoc()) << "a channel has more than one "
                                           << (isWrite ? "writer" : "reader");
      if (isPort && reader && writer)
        return emitError(
            channel.getLoc(),
            "a port is read by one process and written by another");
      if (!isPort &&
          (!writer || (isWrite && llvm::any_of(argument.getUsers(),
                                               llvm::IsaPred<ReadOp>))))
        return emitError(
            channel.getLoc(),
            "a channel is read before the process that writes it has run");
      bool isLookup =
          isPort && llvm::all_of(argument.getUsers(), [](Operation *user) {
            return user->getParentOfType<WalkOp>() &&
                   !user->getParentOfType<scf::ForOp>();
          });
      (isPort ? usesPort : usesStream)[isWrite] |= !isLookup;
    }
    if ((usesPort[0] && usesStream[0]) || (usesPort[1] && usesStream[1]))
      return refuse(process.call)
             << "ports are read by the first processes and written by the last";
  }
  return success();
}

static LogicalResult checkPipeline(LoopEstimate loop) {
  if (loop.interval > static_cast<int64_t>(loop.pipeline.getInterval()))
    return refuse(loop.pipeline)
           << "the pipeline asks for II " << loop.pipeline.getInterval()
           << ", but needs " << loop.interval << " for " << loop.limit;
  if (loop.multipliers > kMostMultipliers)
    return refuse(loop.pipeline)
           << "a pipeline of more than " << kMostMultipliers
           << " multipliers is too large to synthesise";
  return success();
}

LogicalResult hls::checkStructure(ModuleOp design) {
  auto functions = design.getOps<func::FuncOp>();
  if (llvm::count_if(functions, [](func::FuncOp function) {
        return function.isPublic();
      }) != 1)
    return refuse(design) << "a design has exactly one top function";
  Block *region = getRegion(design);
  if (!region)
    return refuse(design) << "a design needs a dataflow region";
  if (failed(checkTop(getTop(design))) || failed(checkRegion(*region)))
    return failure();
  DenseSet<StringRef> called;
  for (auto call : region->getOps<func::CallOp>())
    called.insert(call.getCallee());
  for (func::FuncOp function : functions)
    if (function
            .walk([&](Operation *op) {
              return WalkResult(
                  checkOp(op, called.contains(function.getName())));
            })
            .wasInterrupted())
      return failure();
  return success();
}

LogicalResult hls::checkProcesses(ModuleOp design,
                                  ArrayRef<ProcessEstimate> processes,
                                  const Platform &platform) {
  if (failed(checkConnections(processes)))
    return failure();
  for (const ProcessEstimate &process : processes)
    for (const LoopEstimate &loop : process.loops)
      if (failed(checkPipeline(loop)))
        return failure();
  return isEngine(design) ? success()
                          : Simulator(processes, platform).checkTraffic();
}
