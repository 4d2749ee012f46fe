//===- Legality.cpp - The rules that Vitis HLS sets -----------------------===//
//
// C simulation accepts much that synthesis refuses or builds badly. These are the
// rules of AMD's guides for dataflow regions, memories and AXI ports.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "pantile/Target/HLS/Estimator.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static InFlightDiagnostic refuse(Operation *op) { return emitError(op->getLoc()); }

static LogicalResult checkTop(func::FuncOp top) {
  if (top.getName() == "main" || top.getOps<DataflowOp>().empty())
    return refuse(top) << "the top function must be a dataflow region, and cannot be named main";
  for (Operation &op : top.front())
    if (!isa<StreamOp, InterfaceOp, ControlOp, DataflowOp, func::CallOp, func::ReturnOp>(op) ||
        (isa<func::CallOp>(op) && op.getNumResults() > 0))
      return refuse(&op) << "a dataflow region holds only streams, directives and calls without results";

  llvm::SmallDenseSet<uint64_t> bundles;
  for (auto interface : top.getOps<InterfaceOp>()) {
    int64_t bits = interface.getPort().getType().getBits();
    if (!llvm::isPowerOf2_64(bits) || bits < 32 || bits > 512)
      return refuse(interface) << "a port is a power of two from 32 to 512 bits wide, not " << bits;
    if (!bundles.insert(interface.getBundle()).second)
      return refuse(interface) << "ports that are used at the same time need separate bundles";
  }
  if (bundles.size() != top.getNumArguments())
    return refuse(top) << "each argument of the top function needs an interface";
  return success();
}

static LogicalResult checkOp(Operation *op) {
  if (isa<func::CallOp, memref::AllocOp>(op))
    return refuse(op) << "a process cannot call functions or allocate memory";
  if (auto rom = dyn_cast<RomOp>(op); rom && rom.getStorage() == Storage::Ultra)
    return refuse(op) << "a bitstream cannot initialise URAM, so it cannot hold a ROM";
  auto loop = dyn_cast<affine::AffineForOp>(op);
  if (!isa<LoopLikeOpInterface>(op))
    return success();
  if (!loop || !loop.hasConstantBounds() || loop.getConstantLowerBound() != 0 || loop.getStepAsInt() != 1)
    return refuse(op) << "every loop counts from 0 to a constant in steps of 1";
  bool isInnermost = loop.getOps<affine::AffineForOp>().empty();
  if (isInnermost == loop.getOps<PipelineOp>().empty() || (!isInnermost && loop.getBody()->getOperations().size() != 2))
    return refuse(op) << "each loop nest must be perfect, and pipelined in its innermost loop";
  return success();
}

/// Each channel has one writer and then one reader. Ports are at the ends.
static LogicalResult checkConnections(ArrayRef<ProcessEstimate> processes) {
  DenseMap<Value, std::array<Operation *, 2>> ends;
  for (ProcessEstimate process : processes) {
    std::array<bool, 2> usesPort = {}, usesStream = {};
    for (auto [channel, argument] : llvm::zip(process.call.getOperands(), process.function.getArguments())) {
      for (Operation *user : argument.getUsers()) {
        bool isWrite = isa<WriteOp>(user), isPort = isa<BlockArgument>(channel);
        auto &[reader, writer] = ends[channel];
        Operation *&own = isWrite ? writer : reader;
        if (own && own != process.call)
          return emitError(channel.getLoc()) << "a channel has more than one " << (isWrite ? "writer" : "reader");
        if (isPort && (isWrite ? reader : writer))
          return emitError(channel.getLoc(), "a port is both read and written");
        if (!isPort && !isWrite && (!writer || writer == process.call))
          return emitError(channel.getLoc(), "a stream is read before the process that writes it");
        own = process.call;
        (isPort ? usesPort : usesStream)[isWrite] = true;
      }
    }
    if ((usesPort[0] && usesStream[0]) || (usesPort[1] && usesStream[1]))
      return refuse(process.call) << "ports are read by the first processes and written by the last";
  }
  return success();
}

static LogicalResult checkPipeline(LoopEstimate loop) {
  constexpr int64_t kMostMultipliers = 4096;
  if (loop.interval > static_cast<int64_t>(loop.pipeline.getInterval()))
    return refuse(loop.pipeline) << "the pipeline asks for II " << loop.pipeline.getInterval() << ", but needs "
                                 << loop.interval << " for " << loop.limit;
  if (loop.multipliers > kMostMultipliers)
    return refuse(loop.pipeline) << "a pipeline of more than " << kMostMultipliers << " multipliers is too large to synthesise";
  return success();
}

LogicalResult hls::checkLegality(ModuleOp design, const Platform &platform) {
  auto functions = design.getOps<func::FuncOp>();
  if (llvm::count_if(functions, [](func::FuncOp function) { return function.isPublic(); }) != 1)
    return refuse(design) << "a design has exactly one top function";
  for (func::FuncOp function : functions)
    if (function.isPublic() ? failed(checkTop(function))
                            : function.walk([](Operation *op) { return WalkResult(checkOp(op)); }).wasInterrupted())
      return failure();
  std::vector<ProcessEstimate> processes = estimateProcesses(design, platform.clockNanoseconds);
  if (failed(checkConnections(processes)))
    return failure();
  for (const ProcessEstimate &process : processes)
    for (const LoopEstimate &loop : process.loops)
      if (failed(checkPipeline(loop)))
        return failure();
  return Simulator(processes, platform).checkTraffic();
}
