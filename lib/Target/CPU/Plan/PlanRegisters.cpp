//===- PlanRegisters.cpp - Choose the register tile of contractions -------===//
//
// Nothing here knows a convolution from a matrix product: the rows of a tile
// are the loops along which its vector operand can be reused.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/IR/Request.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_PLANREGISTERSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// The dimension that layout assignment is likely to put innermost.
static int64_t guessInnermostDim(Value value, int depth = 16) {
  nn::Shape shape = nn::getShape(value);
  Operation *op = depth > 0 ? value.getDefiningOp() : nullptr;
  if (RegistersAttr registers = op ? kRegisters.get(op) : nullptr;
      registers && registers.getVector() >= 0 &&
      registers.getVector() < std::ssize(shape))
    return registers.getVector();
  if (auto transpose = dyn_cast_if_present<nn::TransposeOp>(op)) {
    ArrayRef<int64_t> order = transpose.getPermutation();
    return llvm::find(order,
                      guessInnermostDim(transpose.getInput(), depth - 1)) -
           order.begin();
  }
  if (op && op->getNumOperands() > 0 && !isa<nn::ReshapeOp>(op)) {
    Value largest = *llvm::max_element(op->getOperands(), [](Value a, Value b) {
      return nn::getMaxBytes(a.getType()) < nn::getMaxBytes(b.getType());
    });
    if (nn::getShape(largest).size() == shape.size())
      return guessInnermostDim(largest, depth - 1);
  }
  while (!shape.empty() && shape.back() == 1)
    shape.pop_back();
  return std::ssize(shape) - 1;
}

namespace {
class ContractionPlanner {
public:
  ContractionPlanner(nn::LoopNestOpInterface op, const Machine &machine,
                     nn::Constness &constness);

  RegisterTile plan();

private:
  RegisterTile startTile(int64_t vector) const;
  /// Completes `tile` with the best shape, and returns its time.
  double shapeTile(RegisterTile &tile) const;
  void applyUnrollRequest(RegisterTile &tile) const;
  /// The time of the transpositions that `vector` would call for.
  double getConversionCycles(int64_t vector) const;
  /// Whether the operand changes from lane to lane, and not just by groups.
  bool isVectorOperand(unsigned operand, int64_t vector) const;
  bool hasVectorWeight(int64_t vector) const;
  /// Whether the user's cuts fall between panels of this width, if they can.
  bool keepsPanels(const RegisterTile &tile) const;

  Operation *op;
  const Machine &machine;
  nn::LoopNest nest;
  RequestAttr request;
  /// The size of each loop inside the user's tiles.
  SmallVector<int64_t> sizes;
  SmallVector<bool> isWeight;
};
} // namespace

ContractionPlanner::ContractionPlanner(nn::LoopNestOpInterface op,
                                       const Machine &machine,
                                       nn::Constness &constness)
    : op(op), machine(machine), nest(op.getLoopNest()),
      request(kRequest.get(op)), sizes(nest.getBounds()) {
  for (Value operand : op->getOperands())
    isWeight.push_back(constness.isConstant(operand));
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    if (request && request.getTile() && request.getTile()[loop] > 0)
      size = std::min(size, request.getTile()[loop]);
    if (request && request.getOrder())
      size = request.getUnroll()
                 ? std::clamp<int64_t>(request.getUnroll()[loop], 1, size)
                 : 1;
  }
}

bool ContractionPlanner::isVectorOperand(unsigned operand,
                                         int64_t vector) const {
  const nn::Access &access = nest.accesses[operand];
  if (vector < 0 || !access.dependsOn(vector) ||
      isInlinedConstant(nest, op->getOpOperand(operand)))
    return false;
  for (AffineExpr index : access.map.getResults())
    if (std::optional<LinearIndex> linear = getLinearIndex(index))
      for (Term term : linear->terms)
        if (term.loop == vector && term.divisor % machine.lanes == 0)
          return false;
  return true;
}

bool ContractionPlanner::hasVectorWeight(int64_t vector) const {
  return llvm::any_of(llvm::seq(op->getNumOperands()), [&](unsigned operand) {
    return isWeight[operand] && isVectorOperand(operand, vector);
  });
}

bool ContractionPlanner::keepsPanels(const RegisterTile &tile) const {
  if (tile.vector < 0 || !hasVectorWeight(tile.vector))
    return true;
  int64_t step =
      request && request.getTile() ? request.getTile()[tile.vector] : 0;
  if (TilingAttr tasks = kChosenTasks.get(op))
    for (auto [loop, size] : llvm::zip(tasks.getLoops().asArrayRef(),
                                       tasks.getSteps().asArrayRef()))
      if (loop == tile.vector && size < sizes[loop])
        step = size;
  return step % tile.lanes != 0 || step % (tile.lanes * tile.vectors) == 0;
}

RegisterTile ContractionPlanner::startTile(int64_t vector) const {
  RegisterTile tile{.vector = vector,
                    .lanes = vector < 0 ? 1 : getLanes(machine, sizes[vector])};
  auto operands = llvm::seq(op->getNumOperands());
  auto vectorOperands = llvm::filter_to_vector(operands, [&](unsigned operand) {
    return isVectorOperand(operand, vector);
  });
  SmallVector<int64_t> batches;
  for (int64_t loop : llvm::seq<int64_t>(nest.rank)) {
    bool reuses = llvm::any_of(vectorOperands, [&](unsigned operand) {
      return !nest.accesses[operand].dependsOn(loop);
    });
    if (loop != vector)
      (reuses && sizes[loop] > 1 ? tile.rows : batches).push_back(loop);
  }
  if (nest.isReduction(vector) && vector >= 0) {
    // Each row reduces its own lanes, so they need share nothing.
    tile.order = llvm::to_vector(llvm::seq<int64_t>(nest.rank));
    tile.rows.clear();
    if (nest.rank > 0)
      tile.rows.push_back(
          llvm::max_element(ArrayRef(sizes).take_front(nest.rank)) -
          sizes.begin());
  } else {
    // A panel of the vector operand stays in cache while all rows pass by it.
    // With two, unless both are weights, there is no panel, and memory order is
    // best.
    tile.order = batches;
    llvm::append_range(tile.order, tile.rows);
    bool hasPanel = llvm::all_of(vectorOperands, [&](unsigned operand) {
      unsigned first = vectorOperands.front();
      return op->getOperand(operand) == op->getOperand(first) ||
             (isWeight[operand] && isWeight[first]);
    });
    size_t position = !hasPanel                 ? tile.order.size()
                      : hasVectorWeight(vector) ? 0
                                                : batches.size();
    if (vector >= 0)
      tile.order.insert(tile.order.begin() + position, vector);
  }

  // A long reduction loop, such as the channels of a convolution, goes last.
  auto reductions =
      llvm::to_vector(llvm::seq<int64_t>(nest.rank, sizes.size()));
  int64_t *last = llvm::max_element(reductions, [&](int64_t a, int64_t b) {
    return std::pair(a == vector, sizes[a]) < std::pair(b == vector, sizes[b]);
  });
  // An operand that only the long loop moves is better loaded outside the rest.
  bool isReused = last != reductions.end() &&
                  llvm::any_of(vectorOperands, [&](unsigned operand) {
                    return isWeight[operand] &&
                           nest.accesses[operand].dependsOn(*last) &&
                           !nest.accesses[operand].dependsOn(reductions.back());
                  });
  // A long one that is last already, such as an image's row, walks memory in
  // order.
  if (last != reductions.end() &&
      (*last == vector ||
       (sizes[*last] >= 12 && !isReused && sizes.back() < 24)))
    std::rotate(last, last + 1, reductions.end());
  llvm::append_range(tile.order, reductions);
  return tile;
}

double ContractionPlanner::shapeTile(RegisterTile &tile) const {
  // Rows of a sliding window each need an address register, unless no tile
  // wraps around. A vector operand that moves with the rows needs vector
  // registers too.
  bool slides = llvm::count_if(ArrayRef(nest.loops).drop_front(nest.rank),
                               [](const nn::Loop &loop) {
                                 return loop.size != 1;
                               }) > (kDot.get(op) ? 2 : 1) ||
                isa<nn::ConvOp>(op);
  bool streams = false;
  for (unsigned operand : llvm::seq(op->getNumOperands()))
    streams |= isVectorOperand(operand, tile.vector) &&
               llvm::any_of(tile.rows, [&](int64_t row) {
                 return nest.accesses[operand].dependsOn(row);
               });
  constexpr int64_t kAddressRegisters = 8;
  int64_t tallest = tile.rows.empty()   ? 1
                    : streams && slides ? kAddressRegisters
                                        : 12;

  RegisterTile trial = tile;
  double least = HUGE_VAL;
  for (trial.vectors = 4; trial.vectors > 0; --trial.vectors) {
    if (trial.vectors > 1 &&
        (tile.vector < 0 ||
         (trial.vectors - 1) * tile.lanes >= sizes[tile.vector]))
      continue;
    if (!keepsPanels(trial))
      continue;
    // Each operand holds its vectors or a number, and a sum of products needs
    // room for what is in between.
    int64_t pairs = std::max<int64_t>(op->getNumOperands() / 2, 1);
    int64_t free =
        machine.registers - pairs * (trial.vectors + (pairs > 1 ? 2 : 1));
    int64_t fitting = streams && slides ? (free - 2) / (2 * trial.vectors)
                                        : free / trial.vectors;
    for (trial.height = std::clamp<int64_t>(fitting, 1, tallest);
         trial.height > 0; --trial.height) {
      if (slides && trial.height > kAddressRegisters &&
          sizes[tile.rows.back()] % trial.height != 0)
        continue;
      double cycles = NestCost(op, nest, trial).getCycles(sizes);
      // Neighbouring rows of a window share their loads, if there are several.
      if (streams && slides)
        cycles *= 1 + 1 / static_cast<double>(trial.height);
      if (cycles < 0.995 * least)
        std::tie(tile, least) = std::pair(trial, cycles);
    }
  }
  return least;
}

double ContractionPlanner::getConversionCycles(int64_t vector) const {
  auto getCycles = [&](Value value) {
    return static_cast<double>(nn::getMaxBytes(value.getType())) /
           static_cast<double>(machine.lanes);
  };
  double cycles = 0;
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    if (isWeight[number] || !isVectorOperand(number, vector))
      continue;
    int64_t dim = guessInnermostDim(operand);
    if (dim >= 0 &&
        !nest.accesses[number].map.getResult(dim).isFunctionOfDim(vector))
      cycles += getCycles(operand);
  }
  // Vectors along the features suit the layer after this one best.
  if (!nest.isReduction(vector) && !hasVectorWeight(vector))
    cycles += 0.5 * getCycles(op->getResult(0));
  return cycles;
}

void ContractionPlanner::applyUnrollRequest(RegisterTile &tile) const {
  SmallVector<int64_t> rows;
  int64_t height = 1;
  for (auto [position, factor] :
       llvm::enumerate(request.getUnroll().asArrayRef())) {
    auto loop = static_cast<int64_t>(position);
    int64_t count = std::min(factor, sizes[loop]);
    if (factor == 0)
      continue;
    if (loop == tile.vector) {
      tile.lanes = getLanes(machine, count);
      tile.vectors = llvm::divideCeilSigned(count, tile.lanes);
    } else if (nest.isReduction(loop)) {
      tile.unroll[loop] = count;
    } else {
      rows.push_back(loop);
      height *= count;
    }
  }
  if (!rows.empty())
    std::tie(tile.rows, tile.height) = std::pair(rows, height);
}

RegisterTile ContractionPlanner::plan() {
  RegisterTile best = startTile(-1);
  double least = HUGE_VAL;
  Type element = cast<ShapedType>(op->getResult(0).getType()).getElementType();
  IntegerAttr dot = kDot.get(op);
  int64_t asked = dot ? dot.getInt() : request ? request.getVector() : -1;
  for (int64_t vector : llvm::seq<int64_t>(sizes.size())) {
    if (asked >= 0 ? vector != asked : sizes[vector] == 1)
      continue;
    if (nest.isReduction(vector) && element.getIntOrFloatBitWidth() < 32)
      continue;
    RegisterTile tile = startTile(vector);
    double cycles = shapeTile(tile) + getConversionCycles(vector);
    // In a close race, a row-major result is the likelier to need no copy.
    if (vector + 1 == nest.rank && !llvm::is_contained(isWeight, true))
      cycles *= 0.97;
    if (cycles < least)
      std::tie(best, least) = std::pair(tile, cycles);
  }
  if (DenseI64ArrayAttr chosen = kChosenRegisters.get(op)) {
    best.height = best.rows.empty() ? 1 : chosen[0];
    if (best.vector >= 0)
      best.vectors = std::clamp<int64_t>(
          llvm::divideCeilSigned(sizes[best.vector], best.lanes), 1, chosen[1]);
  }
  // The terms of a dot instruction are no loop in the code.
  if (dot) {
    llvm::erase(best.order, std::ssize(sizes) - 1);
    best.unroll = chooseUnrolling(nest, best);
    best.order.push_back(std::ssize(sizes) - 1);
  } else {
    best.unroll = chooseUnrolling(nest, best);
  }
  if (request && request.getUnroll())
    applyUnrollRequest(best);

  // Blocks pay when rows reuse them, and a tile must not start inside one.
  int64_t width = best.lanes * best.vectors;
  bool isPanel = best.vector >= 0 && best.order.front() == best.vector &&
                 !nest.isReduction(best.vector) && hasVectorWeight(best.vector);
  bool fitsTiles = !request || (!request.getOrder() &&
                                (!request.getTile() || best.vector < 0 ||
                                 request.getTile()[best.vector] % width == 0));
  best.block = isPanel && fitsTiles ? width : 0;

  // Long rows waste less of what the hardware fetches around them.
  best.sparse = best.block > 0 && shouldSkipZeros(op, machine);
  if (best.sparse) {
    best.vectors =
        std::min(machine.registers / 2,
                 llvm::divideCeilSigned(sizes[best.vector], best.lanes));
    best.block = best.vectors * best.lanes;
  }
  return best;
}

/// Winograd's transforms work on whole vectors of channels.
static RegisterTile planTransform(nn::LoopNestOpInterface op,
                                  const Machine &machine) {
  nn::LoopNest nest = op.getLoopNest();
  int64_t channel = isa<WinogradInputOp>(*op) ? 3 : 1;
  return {.vector = channel,
          .lanes = getLanes(machine, nest.loops[channel].size.getMax()),
          .order = llvm::to_vector(llvm::seq<int64_t>(nest.loops.size())),
          .unroll = SmallVector<int64_t>(nest.loops.size(), 1)};
}

/// Both products have the same tile. A task takes as many queries as it is
/// wide, and as many keys at a time as keep their scores in L1.
static RegisterTile planAttention(nn::AttentionOp op, const Machine &machine) {
  nn::LoopNest nest = op.getLoopNest();
  RegisterTile tile{.vector = nest.rank - 1,
                    .lanes = machine.lanes,
                    .vectors = machine.registers / 8,
                    .height = 6,
                    .order =
                        llvm::to_vector(llvm::seq<int64_t>(nest.loops.size())),
                    .unroll = SmallVector<int64_t>(nest.loops.size(), 1)};
  SmallVector<int64_t> sizes(nest.rank - 2, 1);
  int64_t queries = std::max<int64_t>(tile.lanes * tile.vectors, 32);
  int64_t keys = machine.l1 / (queries * 4) / tile.height * tile.height;
  sizes.append({queries, 0, keys, 0});
  for (auto [size, loop] :
       llvm::zip(sizes, ArrayRef(nest.loops).take_front(nest.rank)))
    size = size < loop.size.getMax() ? size : 0;

  Request request(op);
  if (request.tile)
    for (auto [size, asked] : llvm::zip(sizes, request.tile.asArrayRef()))
      size = asked > 0 ? asked : size;
  request.tile = DenseI64ArrayAttr::get(op.getContext(), sizes);
  request.record();
  return tile;
}

namespace {
struct PlanRegistersPass final
    : cpu::impl::PlanRegistersPassBase<PlanRegistersPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = getMachine(getOperation(), cpu);
    if (failed(machine))
      return signalPassFailure();
    nn::Constness constness;
    bool missesCache = machine->getBandwidth(getWeightBytes(getOperation())) <
                       Machine::kL2Bandwidth;
    for (auto op : getOperation().getOps<nn::LoopNestOpInterface>()) {
      RequestAttr request = kRequest.get(op);
      RegisterTile tile;
      if (isa<WinogradInputOp, WinogradOutputOp>(*op))
        tile = planTransform(op, *machine);
      else if (auto attention = dyn_cast<nn::AttentionOp>(*op))
        tile = planAttention(attention, *machine);
      else if (isContraction(op) ||
               (request && request.shapesLoops() && !isa<nn::GatherOp>(*op)))
        tile = ContractionPlanner(op, *machine, constness).plan();
      else
        continue;
      constexpr int64_t kLargestBody = 4096;
      if (tile.height * tile.vectors * llvm::product_of(tile.unroll) >
          kLargestBody) {
        emitError(request.getSource())
            << "unrolling '" << nn::getPath(op) << "' gives more than "
            << kLargestBody << " instructions in one loop";
        return signalPassFailure();
      }
      tile.prefetch = tile.block > 0 && missesCache &&
                      !constness.isConstant(op->getResult(0));
      kRegisters.set(op, tile.toAttribute(&getContext()));
    }
  }
};
} // namespace
