//===- PlanKernels.cpp - Record the groups and tiles of a model -----------===//
//
// Where the user has shaped an op's loops they are written down as asked, in
// place of the cost model's choice.
//
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_PLANKERNELSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

namespace {
/// A loop to build: which loop of an op it advances, and by how much.
struct Cut {
  int64_t loop, step;
};
} // namespace

/// Null if there are no cuts. `named` gives the loops their names.
static TilingAttr getTiling(Operation *named, ArrayRef<Cut> cuts) {
  if (cuts.empty())
    return {};
  nn::LoopNest nest = getNest(named);
  SmallVector<StringRef> names;
  SmallVector<int64_t> loops, steps;
  for (Cut cut : cuts) {
    names.push_back(nest.loops[cut.loop].name);
    loops.push_back(cut.loop);
    steps.push_back(cut.step);
  }
  Builder builder(named);
  return TilingAttr::get(named->getContext(), builder.getStrArrayAttr(names),
                         builder.getDenseI64ArrayAttr(loops),
                         builder.getDenseI64ArrayAttr(steps));
}

/// Checks that no step cuts through a channel group or a Winograd tile.
static LogicalResult checkCuts(Operation *op, ArrayRef<Cut> cuts) {
  nn::LoopNest nest = getNest(op);
  RequestAttr request = kRequest.get(op);
  bool isWinograd = isa<WinogradOutputOp>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isSliceable(nest, operand))
      continue;
    for (AffineExpr index :
         nest.accesses[operand.getOperandNumber()].map.getResults()) {
      LinearIndex linear = *getLinearIndex(index);
      for (Term term : linear.terms)
        for (Cut cut : cuts)
          if (cut.loop == term.loop && cut.step % term.divisor != 0 &&
              (isWinograd || term.divisor % cut.step != 0))
            return emitError(request.getSource())
                   << "loop '" << nest.loops[cut.loop].name << "' of '"
                   << nn::getPath(op) << "' must advance by a multiple of "
                   << term.divisor << ", not " << cut.step;
    }
  }
  return success();
}

/// Builds the tile loops, then with an `order` the loops over a tile's points.
static LogicalResult applyRequest(Operation *op, const Group &group,
                                  const Machine &machine) {
  nn::LoopNest nest = getNest(op);
  RequestAttr request = kRequest.get(op);
  ArrayRef<int64_t> tile =
      request.getTile() ? request.getTile() : ArrayRef<int64_t>();
  if (isa<WinogradOutputOp>(op)) {
    if (request.getOrder() || request.getUnroll() ||
        llvm::sum_of(tile.drop_front(nest.rank)) > 0)
      return emitError(request.getSource())
             << "with Winograd's algorithm, '" << nn::getPath(op)
             << "' takes only tiles of batch, out_channel, row and col";
    tile = tile.take_front(nest.rank);
  }
  if (isa<nn::AttentionOp>(op) &&
      (request.getOrder() || request.getUnroll() || tile.back() > 0))
    return emitError(request.getSource())
           << "'" << nn::getPath(op)
           << "' takes only tiles of batch, head, query, value and key";
  auto order = llvm::to_vector(llvm::seq<int64_t>(nest.loops.size()));
  if (request.getOrder())
    for (int64_t loop : request.getOrder().asArrayRef()) {
      llvm::erase(order, loop);
      order.push_back(loop);
    }

  SmallVector<Cut> cuts;
  for (int64_t loop : order)
    if (loop < std::ssize(tile) && tile[loop] > 0)
      cuts.push_back({loop, tile[loop]});
  size_t tasks =
      llvm::find_if(cuts, [&](Cut cut) { return nest.isReduction(cut.loop); }) -
      cuts.begin();
  if (request.getOrder())
    for (int64_t loop : order)
      if (nest.loops[loop].size != 1)
        cuts.push_back(
            {loop, request.getUnroll()
                       ? std::max<int64_t>(request.getUnroll()[loop], 1)
                       : 1});
  if (failed(checkCuts(op, cuts)))
    return failure();

  // The ops that were fused on request must be able to follow these tiles.
  SmallVector<int64_t> sizes = nest.getBounds();
  sizes.truncate(nest.rank);
  for (Cut cut : ArrayRef(cuts).take_front(tasks))
    sizes[cut.loop] = std::min(sizes[cut.loop], cut.step);
  if (op != group.ops.front() && reduces(group.ops.front()) &&
      std::isinf(KernelCost(group.ops, machine, 0).getCycles(sizes, {})))
    return emitError(request.getSource())
           << "the tiles of '" << nn::getPath(op)
           << "' cut through the blocks of what is computed inside them";

  kTasks.set(group.ops.back(), getTiling(op, ArrayRef(cuts).take_front(tasks)));
  kTiles.set(op, getTiling(op, ArrayRef(cuts).drop_front(tasks)));
  return success();
}

/// Cuts the reduction of `op` if a panel of its weights would not stay in L2.
/// Where few rows use weights that come from memory, reading them from L2 would
/// hold up the next ones, so a panel and the next must fit in L1.
static void blockReduction(Operation *op, const Machine &machine) {
  constexpr int64_t kFewRows = 32;
  RegisterTile tile = RegisterTile::get(kRegisters.get(op));
  nn::LoopNest nest = getNest(op);
  SmallVector<int64_t> sizes = nest.getBounds();
  int64_t rows = 1;
  for (int64_t loop : tile.rows)
    rows *= sizes[loop];
  int64_t panel = getPanelBytes(op, nest, tile);
  bool streams = tile.prefetch && rows <= kFewRows;
  int64_t parts = streams ? llvm::divideCeilSigned(panel, machine.l1 / 3)
                          : countPanelParts(panel, machine);
  if (parts <= 1 || rows <= tile.height)
    return;

  // A stream follows the order of the packed weights. Otherwise a part goes
  // through all blocks while its inputs are in L2.
  SmallVector<Cut> cuts;
  for (int64_t loop : tile.order) {
    if (nest.isReduction(loop) && sizes[loop] > 1)
      cuts.push_back({loop, llvm::divideCeilSigned(sizes[loop], parts)});
    else if (streams && sizes[loop] > 1 && !llvm::is_contained(tile.rows, loop))
      cuts.push_back({loop, loop == tile.vector ? tile.block : 1});
    if (nest.isReduction(loop) &&
        (parts = llvm::divideCeilSigned(parts, sizes[loop])) == 1)
      break;
  }
  kTiles.set(op, getTiling(op, cuts));
}

static LogicalResult record(const Group &group, const Machine &machine) {
  for (Operation *op : group.ops) {
    RequestAttr request = kRequest.get(op);
    if (request && request.getFuse() == 1 && op == group.ops.front() &&
        !isa<nn::CopyOp>(op))
      return emitError(request.getSource())
             << "'" << nn::getPath(op)
             << "' has no producer to fuse: its inputs are arguments, views, "
                "or needed elsewhere";
  }
  Operation *root = group.ops.back(), *named = root;
  for (Operation *op : group.ops) {
    if (RequestAttr request = kRequest.get(op);
        request && request.shapesLoops())
      return applyRequest(op, group, machine);
    if (reduces(op) &&
        nn::getShape(op->getResult(0)) == nn::getShape(root->getResult(0)))
      named = op;
  }
  kTasks.set(
      root,
      getTiling(named, llvm::map_to_vector(group.plan.order, [&](int64_t dim) {
                  return Cut{dim, group.plan.sizes[dim]};
                })));
  for (Operation *op : group.ops)
    blockReduction(op, machine);
  return success();
}

namespace {
struct PlanKernelsPass final : cpu::impl::PlanKernelsPassBase<PlanKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp model = getOperation();
    FailureOr<Machine> machine = getMachine(model, cpu);
    if (failed(machine))
      return signalPassFailure();
    for (auto op : model.getOps<nn::LoopNestOpInterface>())
      if (!kRegisters.get(op) && !isa<nn::ConstantOp>(*op) &&
          nn::getMaxBytes(op->getResult(0).getType()) > 0)
        kRegisters.set(
            op, chooseFollowerTile(op, *machine).toAttribute(&getContext()));

    FailureOr<std::vector<Group>> groups = formGroups(model, *machine);
    if (failed(groups))
      return signalPassFailure();
    for (auto [number, group] : llvm::enumerate(*groups)) {
      if (failed(record(group, *machine)))
        return signalPassFailure();
      for (Operation *op : group.ops)
        kGroup.set(op,
                   Builder(op).getI64IntegerAttr(static_cast<int64_t>(number)));
    }
  }
};
} // namespace
