//===- KernelCost.cpp - The time of a group of ops as one kernel ----------===//
//
// Slices are derived here as upstream tiling will derive them, so a plan with a
// finite cost can always be carried out.
//
//===----------------------------------------------------------------------===//

#include "KernelCost.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// Entering a nest, calling a kernel, claiming a task, and starting and joining
/// threads with the cache misses that follow.
static constexpr double kNestCycles = 20, kCallCycles = 60, kTaskCycles = 120,
                        kForkCycles = 4000;
/// The bytes in a cycle that come from the cache of another core.
static constexpr double kExchangeBandwidth = 6;

static int64_t getElementBytes(Value value) {
  return nn::getElementBytes(getElementTypeOrSelf(value));
}

static bool differOnlyInOffset(AffineMap first, AffineMap second) {
  return llvm::equal(first.getResults(), second.getResults(),
                     [&](AffineExpr a, AffineExpr b) {
                       return isa<AffineConstantExpr>(
                           simplifyAffineExpr(a - b, first.getNumDims(), 0));
                     });
}

KernelCost::KernelCost(ArrayRef<Operation *> ops, const Machine &machine,
                       double weightBytes)
    : machine(machine) {
  for (Operation *op : ops) {
    nn::LoopNest nest = cast<nn::LoopNestOpInterface>(op).getLoopNest();
    RegisterTile tile = RegisterTile::get(kRegisters.get(op));
    bool hasScratch = op != ops.back() && !staysInRegisters(op);
    Node node{NestCost(op, nest, tile),
              nest.getBounds(),
              SmallVector<int64_t>(nest.loops.size(), 1),
              nest.rank,
              {},
              hasScratch ? getElementBytes(op->getResult(0)) : 0,
              getPanelBytes(op, nest, tile),
              isa<WinogradInputOp>(op)};
    if (tile.vector >= 0)
      node.granules[tile.vector] = tile.block > 0 ? tile.block : 1;
    // The points of a tile are transformed together.
    if (isa<WinogradInputOp>(op))
      llvm::copy(ArrayRef(node.bounds).take_front(2), node.granules.begin());

    for (auto [operand, access] :
         llvm::zip(op->getOpOperands(), nest.accesses)) {
      if (isInlinedConstant(nest, operand))
        continue;
      Value value = operand.get();
      // A second read of the same slice finds it in cache.
      if (isa<nn::IndexOp>(op) &&
          llvm::any_of(llvm::seq(operand.getOperandNumber()),
                       [&](unsigned earlier) {
                         return op->getOperand(earlier) == value &&
                                differOnlyInOffset(nest.accesses[earlier].map,
                                                   access.map);
                       }))
        continue;
      Input input{.shape = nn::getMaxShape(nn::getShape(value)),
                  .padBefore = access.padBefore,
                  .elementBytes = getElementBytes(value)};
      if (const auto *found = llvm::find(ops, value.getDefiningOp());
          found != ops.end())
        input.producer = static_cast<int>(found - ops.begin());
      input.isWeight = isPrepared(value);
      // An activation shares the cache with the one that is being written.
      input.bandwidth = machine.getBandwidth(
          input.isWeight
              ? weightBytes
              : 2 * static_cast<double>(nn::getMaxBytes(value.getType())));
      if (isSliceable(nest, operand))
        for (AffineExpr index : access.map.getResults())
          input.indices.push_back(*getLinearIndex(index));
      for (const LinearIndex &index : input.indices)
        for (Term term : index.terms)
          node.granules[term.loop] =
              std::lcm(node.granules[term.loop], term.divisor);
      node.inputs.push_back(std::move(input));
    }
    nodes.push_back(std::move(node));
  }
  Value result = ops.back()->getResult(0);
  memoryOrder = getLayout(result).getOrder(nn::getShape(result));
  resultElementBytes = getElementBytes(result);
}

KernelCost::Box KernelCost::getBox(const Node &node, const Input &input) {
  Box box(input.shape.size());
  for (auto [dim, range] : llvm::enumerate(box)) {
    range.size = input.shape[dim];
    if (input.indices.empty())
      continue;
    const LinearIndex &index = input.indices[dim];
    int64_t before = input.padBefore.empty() ? 0 : input.padBefore[dim];
    Range slice{index.constant + 1, before};
    for (Term term : index.terms) {
      const Range &loop = node.loops[term.loop];
      slice.size += (loop.size - 1) / term.divisor * term.factor;
      slice.alignment = std::gcd(slice.alignment,
                                 loop.alignment / term.divisor * term.factor);
      slice.moves |= loop.moves;
      slice.identity = llvm::hash_combine(slice.identity, loop.identity,
                                          term.factor, term.divisor);
    }
    slice.identity = llvm::hash_combine(slice.identity, before, slice.size);
    if (index.terms.size() == 1 && before == 0 &&
        slice.size == node.loops[index.terms[0].loop].size)
      slice.identity = node.loops[index.terms[0].loop].identity;
    slice.size = std::min(slice.size, range.size);
    if (slice.moves != 0)
      range = slice;
  }
  return box;
}

bool KernelCost::propagate(ArrayRef<int64_t> sizes) {
  for (Node &node : nodes)
    node.loops.clear();
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    bool isCut = size < nodes.back().bounds[dim];
    nodes.back().loops.push_back(
        isCut ? Range{size, size, 1U << dim, 2 * dim + 1} : Range{size});
  }
  for (Node &node : llvm::reverse(nodes)) {
    for (int64_t bound : ArrayRef(node.bounds).drop_front(node.rank))
      node.loops.push_back({bound});
    for (auto [loop, granule] : llvm::zip(node.loops, node.granules))
      if (loop.alignment % granule != 0)
        return false;
    for (const Input &input : node.inputs) {
      if (input.producer < 0)
        continue;
      Box box = getBox(node, input), &known = nodes[input.producer].loops;
      // Users that want different slices would each compute their own.
      if (input.indices.size() != input.shape.size() ||
          (!known.empty() && !llvm::equal(known, box, [](Range a, Range b) {
            return a.identity == b.identity && a.size == b.size;
          })))
        return false;
      known = box;
    }
  }
  return true;
}

KernelCost::Volume KernelCost::getVolume(ArrayRef<Range> box) {
  Volume volume;
  for (const Range &range : box) {
    volume.elements *= static_cast<double>(range.size);
    volume.moves |= range.moves;
  }
  return volume;
}

/// Little misses in under half of the cache, and everything in a fifth more
/// than all of it.
double KernelCost::getMissRate(double bytes) const {
  return std::clamp(bytes / static_cast<double>(machine.l2) * 1.6 - 0.9, 0.0,
                    1.0);
}

double KernelCost::getTrips(int64_t dim) const {
  return static_cast<double>(nodes.back().bounds[dim]) /
         static_cast<double>(nodes.back().loops[dim].size);
}

void KernelCost::findTraffic(Node &node) const {
  Volume result = getVolume(ArrayRef(node.loops).take_front(node.rank));
  node.streams.clear();
  node.copied = 0;
  for (const Input &input : node.inputs) {
    if (input.producer >= 0)
      continue;
    auto [read, moves] = getVolume(getBox(node, input));
    auto elementBytes = static_cast<double>(input.elementBytes);
    auto whole = static_cast<double>(llvm::product_of(input.shape));
    if (input.indices.empty())
      whole = read = std::min(read, result.elements);
    node.streams.push_back({read * elementBytes, whole * elementBytes,
                            input.bandwidth, moves, input.isWeight});
    if (!input.padBefore.empty())
      node.copied += read * elementBytes;
  }
  node.scratch =
      result.elements * static_cast<double>(node.scratchBytes) + node.copied;
  if (&node != &nodes.back())
    return;

  // A write first reads the line, and later writes it back. Short runs of lines
  // defeat the hardware's prefetcher, and so do the many planes that Winograd's
  // transform writes side by side.
  constexpr double kWriteCost = 1.5, kBreakBytes = 256, kPlanesCost = 3;
  auto elementBytes = static_cast<double>(resultElementBytes);
  double whole =
      elementBytes * static_cast<double>(llvm::product_of(
                         ArrayRef(node.bounds).take_front(node.rank)));
  double cost = kWriteCost;
  if (node.rank > 0 && node.loops[memoryOrder.back()].moves)
    cost += kBreakBytes / elementBytes /
            static_cast<double>(node.loops[memoryOrder.back()].size);
  if (node.writesPlanes && whole > 2 * static_cast<double>(machine.l2))
    cost += kPlanesCost;
  node.streams.push_back({result.elements * elementBytes, whole,
                          machine.getBandwidth(2 * whole) / cost,
                          result.moves});
}

KernelCost::Footprint KernelCost::getFootprint(ArrayRef<int64_t> order) const {
  double scratch = 0;
  for (const Node &node : nodes)
    scratch += node.scratch;
  SmallVector<double> touched(order.size() + 1, scratch);
  for (const Node &node : nodes) {
    for (const Stream &stream : node.streams) {
      double bytes = stream.bytes;
      for (size_t level = order.size() + 1; level-- > 0;) {
        touched[level] += std::min(bytes, stream.tensorBytes);
        if (level > 0 && (stream.moves >> order[level - 1] & 1))
          bytes *= getTrips(order[level - 1]);
      }
    }
  }
  // What only passes through takes at most a quarter of the cache.
  return {touched,
          getMissRate(scratch + std::min(touched.back() - scratch,
                                         static_cast<double>(machine.l2) / 4))};
}

/// Each block of a contraction's vectors reads the other operand again.
double KernelCost::getRereadCycles(const Node &node) const {
  const RegisterTile &tile = node.cost.getTile();
  if (tile.block == 0 || node.rank == node.bounds.size())
    return 0;
  auto blocks = static_cast<double>(
      llvm::divideCeilSigned(node.loops[tile.vector].size, tile.block));
  auto parts = static_cast<double>(countPanelParts(node.panelBytes, machine));
  double missed = 0;
  for (const Input &input : node.inputs) {
    double bytes = getVolume(getBox(node, input)).elements *
                   static_cast<double>(input.elementBytes);
    if (!input.isWeight)
      missed += bytes *
                getMissRate((bytes + 2 * static_cast<double>(node.panelBytes)) /
                            parts);
  }
  return (blocks - 1) * missed / Machine::kL3Bandwidth;
}

void KernelCost::addTime(const Node &node, ArrayRef<int64_t> order,
                         const Footprint &footprint, Time &time) const {
  // A node runs inside the innermost loop that moves it.
  unsigned moves = getVolume(node.loops).moves;
  ArrayRef<int64_t> around = order;
  while (!around.empty() && !(moves >> around.back() & 1))
    around = around.drop_back();
  double runs = 1;
  for (int64_t dim : around)
    runs *= getTrips(dim);
  // Most kernels give each thread a run of memory, which is then in its cache.
  bool keepsRuns =
      order.empty() ||
      order.front() == *llvm::find_if(memoryOrder, [&](int64_t dim) {
        return nodes.back().bounds[dim] > 1;
      });

  double memory =
      runs * (2 * footprint.spilled * node.scratch / Machine::kL3Bandwidth +
              getRereadCycles(node));
  double sharedWeights = 0;
  for (const Stream &stream : node.streams) {
    double first = std::min(stream.tensorBytes, runs * stream.bytes),
           passes = 1;
    for (auto [level, dim] : llvm::enumerate(around))
      if (!(stream.moves >> dim & 1))
        passes *= 1 + (std::ceil(getTrips(dim)) - 1) *
                          getMissRate(footprint.touched[level + 1]);
    memory += first / stream.bandwidth +
              (passes - 1) * first /
                  std::min(Machine::kL3Bandwidth, machine.getBandwidth(first));
    if (!stream.isWeight && !keepsRuns)
      time.exchanged += first / kExchangeBandwidth;
    // What runs outside all task loops counts as repeated already.
    if (stream.isWeight && !around.empty() &&
        !(stream.moves >> order.front() & 1))
      sharedWeights += first / stream.bandwidth;
  }
  double arithmetic =
      runs * (node.cost.getCycles(llvm::map_to_vector(
                  node.loops, [](Range r) { return r.size; })) +
              kNestCycles +
              (node.scratch + node.copied) / (2 * Machine::kL2Bandwidth));
  double cycles = overlap(arithmetic, memory);
  time.total += cycles;
  time.exchanged += overlap(arithmetic, memory + sharedWeights) - cycles;
  if (around.size() < order.size())
    time.repeated += cycles / runs;
}

double KernelCost::getCycles(ArrayRef<int64_t> sizes, ArrayRef<int64_t> order) {
  if (!propagate(sizes))
    return HUGE_VAL;
  for (Node &node : nodes)
    findTraffic(node);
  Footprint footprint = getFootprint(order);
  Time time;
  for (const Node &node : nodes)
    addTime(node, order, footprint, time);

  double tasks = 1, wholeTasks = 1;
  for (int64_t dim : order) {
    tasks *= getTrips(dim);
    wholeTasks *= std::ceil(getTrips(dim));
  }
  time.total += kTaskCycles * (wholeTasks - 1);
  auto getTime = [&](double threads) {
    if (order.empty() || threads == 1)
      return time.total;
    double share =
        std::min((std::ceil(wholeTasks / threads) + 0.1) / tasks, 1.0);
    return share * (time.total + time.exchanged) + (1 - share) * time.repeated +
           kForkCycles;
  };
  // One plan serves any number of threads. Few threads are the common case.
  return kCallCycles + 0.5 * getTime(1) + getTime(2) + 0.25 * getTime(8);
}

SmallVector<int64_t> KernelCost::getCandidates(int64_t dim) {
  // Find the loops that this dimension moves, and what they must start on.
  const Node &root = nodes.back();
  SmallVector<int64_t> probe(ArrayRef(root.bounds).take_front(root.rank));
  int64_t bound = probe[dim], granule = 1;
  auto isFeasible = [&](int64_t size) {
    probe[dim] = size;
    return size >= bound || propagate(probe);
  };
  SmallVector<int64_t> divisors;
  for (const Node &node : nodes)
    for (int64_t own : node.granules)
      if (own > 1)
        divisors.push_back(own);
  for (size_t count = divisors.size(), i = 0; i < count; ++i)
    for (size_t j = 0; j < i; ++j)
      divisors.push_back(std::lcm(divisors[i], divisors[j]));
  llvm::sort(divisors);
  if (!isFeasible(1)) {
    const int64_t *found = llvm::find_if(divisors, isFeasible);
    granule = found == divisors.end() ? bound : *found;
  }
  if (const RegisterTile &tile = root.cost.getTile(); tile.vector == dim)
    granule = std::lcm(granule, tile.lanes);

  llvm::SmallSetVector<int64_t, 16> sizes;
  sizes.insert(bound);
  int64_t granules = llvm::divideCeilSigned(bound, granule);
  for (int64_t parts = 2; parts < 2 * granules;
       parts += std::max<int64_t>(parts / 4, 1))
    sizes.insert(
        std::min(llvm::divideCeilSigned(granules, parts) * granule, bound));
  return llvm::to_vector(sizes);
}

TaskPlan KernelCost::findBestPlan() {
  const Node &root = nodes.back();
  SmallVector<int64_t> bounds(ArrayRef(root.bounds).take_front(root.rank));
  TaskPlan best{{}, bounds, getCycles(bounds, {})};
  if (best.cycles < kForkCycles || std::isinf(best.cycles))
    return best;
  SmallVector<SmallVector<int64_t>> candidates;
  for (int64_t dim : llvm::seq<int64_t>(root.rank))
    candidates.push_back(getCandidates(dim));

  // Memory order keeps a thread on the same rows from layer to layer. Putting
  // one dimension first keeps its weights in cache instead.
  SmallVector<SmallVector<int64_t>> orders = {memoryOrder};
  for (const Node &node : nodes) {
    int64_t vector = node.cost.getTile().vector;
    if (node.cost.getTile().block == 0 || node.rank != root.rank)
      continue;
    for (bool isFirst : {true, false}) {
      SmallVector<int64_t> order = memoryOrder;
      llvm::erase(order, vector);
      order.insert(isFirst ? order.begin() : order.end(), vector);
      if (!llvm::is_contained(orders, order))
        orders.push_back(order);
    }
  }

  // Descend one dimension at a time, starting from each in turn.
  for (ArrayRef<int64_t> order : orders) {
    auto cuttable = llvm::filter_to_vector(
        order, [&](int64_t dim) { return candidates[dim].size() > 1; });
    for (size_t first : llvm::seq(cuttable.size())) {
      TaskPlan plan{{}, bounds};
      for (size_t turn = first, idle = 0; idle < cuttable.size();
           ++turn, ++idle) {
        int64_t dim = cuttable[turn % cuttable.size()];
        TaskPlan trial = plan;
        for (int64_t size : candidates[dim]) {
          trial.sizes[dim] = size;
          trial.order = llvm::filter_to_vector(
              order, [&](int64_t d) { return trial.sizes[d] < bounds[d]; });
          trial.cycles = getCycles(trial.sizes, trial.order);
          if (trial.cycles < 0.999 * plan.cycles)
            std::tie(plan, idle) = std::pair(trial, 0);
        }
      }
      if (plan.cycles < 0.995 * best.cycles)
        best = plan;
    }
  }
  return best;
}
