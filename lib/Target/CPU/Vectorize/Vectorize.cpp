//===- Vectorize.cpp - Generate vector code for a tiled kernel ------------===//
//
// Walks a kernel in order and builds a new body beside it. Only ops that
// compute leave code; slices and destinations are looked through when they are
// needed.
//
//===----------------------------------------------------------------------===//

#include "Placement.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_VECTORIZEPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// The reduction that `op` is the epilogue of, as the operand that reads it.
static OpOperand *findReduction(linalg::GenericOp op) {
  if (op.getNumReductionLoops() > 0)
    return nullptr;
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto producer = input->get().getDefiningOp<linalg::GenericOp>();
    if (!producer || producer.getNumReductionLoops() == 0 ||
        !producer->hasOneUse() || producer->getBlock() != op->getBlock() ||
        !op.getMatchingIndexingMap(input).isIdentity())
      continue;
    RegistersAttr own = kRegisters.get(op);
    int64_t vector = kRegisters.get(producer).getVector();
    if (!own || own.getVector() == vector || vector >= op.getNumLoops())
      return input;
  }
  return nullptr;
}

static bool hasEpilogue(linalg::GenericOp op) {
  auto user = op->hasOneUse() ? dyn_cast<linalg::GenericOp>(*op->user_begin())
                              : nullptr;
  return user && findReduction(user) == &*op->use_begin();
}

static scf::ForOp findTaskLoop(Block &block) {
  for (auto loop : block.getOps<scf::ForOp>())
    if (kParallel.get(loop))
      return loop;
  return {};
}

namespace {
class KernelEmitter {
public:
  KernelEmitter(func::FuncOp tiled, Block *entry)
      : builder(entry, tiled.getLoc()), placement(builder, entry) {
    tiled.walk([&](linalg::GenericOp op) {
      if (RegistersAttr registers = kRegisters.get(op))
        widest = std::max(widest, registers.getLanes());
    });
  }

  void emit(Block &body) {
    emitOps(body);
    if (scf::ForOp loop = findTaskLoop(body))
      emitTasks(loop);
    builder.make<func::ReturnOp>();
  }

private:
  /// Emits all of `block` but its task loop.
  void emitOps(Block &block);
  void emitTasks(scf::ForOp outermost);
  void emitLoop(scf::ForOp loop);
  void emitGeneric(linalg::GenericOp op);
  void emitPad(tensor::PadOp pad);
  Body getBody(linalg::GenericOp op, OpOperand *incoming);
  /// A nest that writes each element of `view`, in the order of memory.
  Nest getSweep(const View &view);
  void fill(const View &view, Value original);

  VectorBuilder builder;
  Placement placement;
  int64_t widest = 1;
};
} // namespace

void KernelEmitter::emitOps(Block &block) {
  for (Operation &op : block) {
    builder.location = op.getLoc();
    if (auto generic = dyn_cast<linalg::GenericOp>(op);
        generic && !hasEpilogue(generic))
      emitGeneric(generic);
    else if (auto pad = dyn_cast<tensor::PadOp>(op))
      emitPad(pad);
    else if (auto loop = dyn_cast<scf::ForOp>(op); loop && !kParallel.get(loop))
      emitLoop(loop);
  }
}

/// The task loops become one. What stood in an outer loop runs only when that
/// loop has moved since this thread's last task, and waits in scratch memory.
void KernelEmitter::emitTasks(scf::ForOp outermost) {
  SmallVector<scf::ForOp> loops;
  for (scf::ForOp loop = outermost; loop; loop = findTaskLoop(*loop.getBody()))
    loops.push_back(loop);
  SmallVector<Index> ends, trips, inner(loops.size() + 1, 1);
  for (scf::ForOp loop : loops) {
    ends.push_back(placement.getIndex(loop.getUpperBound()));
    trips.push_back(
        builder.ceilDiv(ends.back(), *getConstantIntValue(loop.getStep())));
  }
  for (size_t level : llvm::reverse(llvm::seq(loops.size())))
    inner[level] = builder.mul(inner[level + 1], trips[level]);
  Value count = builder.materialize(inner.front());
  int64_t most = builder.getRange(inner.front()).max;

  Type index = builder.getIndexType();
  auto tasks = builder.make<scf::WhileOp>(TypeRange{index, index}, count);
  OpBuilder::InsertionGuard guard(builder);
  Block *claim =
      builder.createBlock(&tasks.getBefore(), {}, index, builder.location);
  Value next = builder.make<NextTaskOp>(count);
  builder.make<scf::ConditionOp>(
      builder.make<arith::CmpIOp>(arith::CmpIPredicate::sge, next,
                                  builder.materialize(0)),
      ValueRange{next, claim->getArgument(0)});

  Block *run = builder.createBlock(&tasks.getAfter(), {}, {index, index},
                                   {builder.location, builder.location});
  Index task = builder.declare(run->getArgument(0), {0, most - 1});
  Index previous = builder.declare(run->getArgument(1), {0, most});
  for (auto [level, loop] : llvm::enumerate(loops)) {
    int64_t step = *getConstantIntValue(loop.getStep());
    Index iteration = builder.div(task, inner[level + 1]);
    Index counter = builder.mul(builder.mod(iteration, trips[level]), step);
    builder.enumerate(counter, builder.getRange(ends[level]).max, step);
    placement.setCounter(loop.getInductionVar(), counter);
    if (inner[level + 1] == 1)
      emitOps(*loop.getBody());
    else
      builder.when(arith::CmpIPredicate::ne, iteration,
                   builder.div(previous, inner[level + 1]),
                   [&] { emitOps(*loop.getBody()); });
  }
  builder.make<scf::YieldOp>(run->getArgument(0));
}

void KernelEmitter::emitLoop(scf::ForOp loop) {
  for (auto [init, result] : llvm::zip(loop.getInitArgs(), loop.getResults()))
    if (Value value = Placement::getFill(init))
      fill(placement.getView(result), value);
  int64_t step = *getConstantIntValue(loop.getStep());
  Index end = placement.getIndex(loop.getUpperBound());
  builder.loop(0, end, step, [&](Index counter) {
    builder.enumerate(counter, builder.getRange(end).max, step);
    placement.setCounter(loop.getInductionVar(), counter);
    emitOps(*loop.getBody());
  });
}

Body KernelEmitter::getBody(linalg::GenericOp op, OpOperand *incoming) {
  Body body{op.getBody()};
  for (OpOperand &operand : op->getOpOperands()) {
    body.inputs.emplace_back();
    if (&operand != incoming && op.isDpsInput(&operand) &&
        op.payloadUsesValueFromOperand(&operand))
      body.inputs.back() = {placement.getView(operand.get()),
                            op.getMatchingIndexingMap(&operand)};
  }
  return body;
}

void KernelEmitter::emitGeneric(linalg::GenericOp op) {
  Nest nest = getSweep(placement.getView(op.getResult(0)));
  if (OpOperand *reduction = findReduction(op)) {
    nest.epilogue = getBody(op, reduction);
    op = reduction->get().getDefiningOp<linalg::GenericOp>();
  }
  for (unsigned loop : llvm::seq(nest.rank, op.getNumLoops())) {
    for (OpOperand &operand : op->getOpOperands()) {
      if (auto dim = op.getMatchingIndexingMap(&operand).getResultPosition(
              builder.getAffineDimExpr(loop))) {
        nest.sizes.push_back(placement.getView(operand.get()).dims[*dim].size);
        break;
      }
    }
  }
  nest.body = getBody(op, nullptr);
  nest.isDot = kDot.get(op) != nullptr;
  if (RegistersAttr registers = kRegisters.get(op))
    nest.registers = registers;
  if (Value start = Placement::getFill(op.getDpsInits().front()))
    nest.start = placement.getScalar(start);

  if (WinogradAttr form = kToWinograd.get(op))
    emitToWinograd(builder, placement, nest, form);
  else if (WinogradAttr form = kFromWinograd.get(op))
    emitFromWinograd(builder, placement, nest, form);
  else
    emitRegisterTiles(builder, placement, nest);
}

Nest KernelEmitter::getSweep(const View &view) {
  unsigned rank = view.dims.size();
  auto getDistance = [&](int64_t dim) {
    return std::pair(builder.getRange(view.dims[dim].size).max <= 1
                         ? INT64_MAX
                         : builder.getRange(view.dims[dim].step).max,
                     -dim);
  };
  auto order = llvm::to_vector(llvm::seq<int64_t>(rank));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return getDistance(a) > getDistance(b);
  });
  int64_t vector = rank > 0 ? order.back() : -1;
  // More narrow elements fit a register.
  int64_t lanes = widest,
          bytes = nn::getElementBytes(getElementTypeOrSelf(view.buffer));
  if (bytes < 4 && rank > 0)
    lanes = std::min<int64_t>(
        {widest * 4 / bytes, 64 / bytes,
         static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::max<int64_t>(
             builder.getRange(view.dims[vector].size).max, 1)))});
  auto list = [&](ArrayRef<int64_t> values) {
    return builder.getDenseI64ArrayAttr(values);
  };
  return {.sizes = llvm::map_to_vector(view.dims,
                                       [](View::Dim dim) { return dim.size; }),
          .rank = rank,
          .registers = RegistersAttr::get(builder.getContext(), vector, lanes,
                                          1, list({}), 1, list(order), list({}),
                                          0, false, false),
          .result = {view, builder.getMultiDimIdentityMap(rank)}};
}

void KernelEmitter::fill(const View &view, Value original) {
  Nest nest = getSweep(view);
  nest.start = placement.getScalar(original);
  emitRegisterTiles(builder, placement, nest);
}

void KernelEmitter::emitPad(tensor::PadOp pad) {
  View interior = placement.getInterior(pad);
  if (!Placement::getEnclosingPad(pad.getSource())) {
    Nest copy = getSweep(interior);
    copy.body.inputs.push_back(
        Access{placement.getView(pad.getSource()), copy.result.map});
    emitRegisterTiles(builder, placement, copy);
  }
  // The borders are peeled off one dimension at a time.
  View rest = placement.getView(pad);
  for (auto [dim, low, high] :
       llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
    auto take = [&](Index start, Index size) {
      SmallVector<Index> starts(rest.dims.size());
      auto sizes = llvm::map_to_vector(
          rest.dims, [](View::Dim each) { return each.size; });
      std::tie(starts[dim], sizes[dim]) = std::pair(start, size);
      return builder.slice(rest, starts, sizes);
    };
    Index before = placement.getIndex(low), size = interior.dims[dim].size;
    if (!isZeroInteger(low))
      fill(take(0, before), pad.getConstantPaddingValue());
    if (!isZeroInteger(high))
      fill(take(builder.add(before, size), placement.getIndex(high)),
           pad.getConstantPaddingValue());
    rest = take(before, size);
  }
}

/// Inside a body, index arithmetic runs on vectors like any other.
static void expandAffineInBodies(func::FuncOp kernel) {
  IRRewriter rewriter(kernel.getContext());
  kernel.walk([&](affine::AffineApplyOp apply) {
    if (!isa<linalg::GenericOp>(apply->getParentOp()))
      return;
    rewriter.setInsertionPoint(apply);
    rewriter.replaceOp(apply, *affine::expandAffineMap(rewriter, apply.getLoc(),
                                                       apply.getMap(),
                                                       apply.getOperands()));
  });
}

namespace {
struct VectorizePass final : cpu::impl::VectorizePassBase<VectorizePass> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    // The kernel of an ordered op has no tensors.
    if (kernel.isPublic() || kernel.getOps<CommitOp>().empty())
      return;
    expandAffineInBodies(kernel);
    OwningOpRef<func::FuncOp> tiled = kernel.cloneWithoutRegions();
    tiled->getBody().takeBody(kernel.getBody());
    KernelEmitter(*tiled, kernel.addEntryBlock()).emit(tiled->front());
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, kernel.getBody());
  }
};
} // namespace
