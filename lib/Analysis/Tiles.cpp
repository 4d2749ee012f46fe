//===- Tiles.cpp - What the tiles of a kernel hold and move ---------------===//
//
// Each op of a kernel stands in a stack of loops: the kernel's tasks, its own
// tiles, and those of its register tile. At any depth of that stack an
// iteration touches a box of each tensor. The boxes are the buffers, and a box
// is fetched again whenever it differs from that of the iteration before.
//
// A cache is taken to hold the outermost iteration that fits in it. This knows
// nothing of lines, sets or prefetching, so those figures are estimates.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "pantile/Analysis/Counts.h"
#include "pantile/Dialect/Kernel/IR/Accesses.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/NN/IR/Views.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::analysis;
using namespace pantile::kernel;

namespace {
struct Span {
  int64_t begin = 0, end = 0;
  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
};

/// One dimension of a tensor, as an op indexes it.
struct Dimension {
  SmallVector<Term, 2> terms;
  /// The constants that are added to the terms.
  Span offsets;
  int64_t size;

  /// The part of it that is touched. Padding is not in memory, so it is cut.
  Span getSpan(function_ref<Span(unsigned)> getLoop) const {
    Span span = offsets;
    for (Term term : terms) {
      Span loop = getLoop(term.loop);
      if (loop.size() == 0)
        return {};
      span.begin += loop.begin / term.divisor * term.factor;
      span.end += (loop.end - 1) / term.divisor * term.factor;
    }
    return {std::max<int64_t>(span.begin, 0), std::min(span.end, size)};
  }
};

/// A tensor that an op reads or writes.
struct Stream {
  Value value;
  SmallVector<Dimension> dimensions;
  /// Whether it is computed in the kernel for the kernel.
  bool isScratch = false;
};

/// A loop that advances a loop of the op, or for a task one of the root.
struct Cut {
  int64_t loop, step;
  bool isTask;
};

/// A bit for each loop of an op, and above those for each loop of the root.
using LoopSet = uint64_t;
constexpr unsigned kTaskBits = 32;

struct Node {
  Operation *op;
  SmallVector<int64_t> trips;
  /// The first user, and how it indexes the result. Null for the root.
  const Node *user = nullptr;
  SmallVector<Dimension> demand;
  /// For each loop: itself, and the loops of the root that move it.
  SmallVector<LoopSet> movers;
  SmallVector<Cut> cuts;
  /// The cuts before this one make the tiles, and the others walk inside one.
  size_t tileDepth = 0;
  SmallVector<Stream, 2> inputs;
  Stream result;
  bool isStored = true;

  /// What a loop covers in the task that has the given loops of the root.
  Span getLoop(unsigned loop, ArrayRef<Span> task) const {
    if (loop >= result.dimensions.size())
      return {0, trips[loop]};
    if (!user)
      return task[loop];
    return demand[loop].getSpan(
        [&](unsigned outer) { return user->getLoop(outer, task); });
  }
  LoopSet getMovers(const Dimension &dimension) const {
    LoopSet set = 0;
    for (Term term : dimension.terms)
      set |= movers[term.loop];
    return set;
  }
};

/// The boxes of one stream, over all iterations.
struct Boxes {
  SmallVector<int64_t> largest;
  double bufferBytes = 0, totalBytes = 0;
};

class TileCounter {
public:
  TileCounter(ArrayRef<Operation *> ops, const Sizes &sizes);

  std::vector<TileTraffic::Buffer> getBuffers() const;
  double getTraffic(double capacity) const;

private:
  void addInputs(Node &node, const nn::LoopNest &nest);
  void addCuts(Node &node, const nn::LoopNest &nest);
  /// Of the first `depth` cuts, those that fetch the stream's box again.
  SmallVector<Cut> getFetchingCuts(const Node &node, const Stream &stream,
                                   size_t depth, bool keepsOverlap) const;
  /// With `keepsOverlap`, what two neighbouring boxes of the innermost loop
  /// share is fetched once, as it is by a cache.
  Boxes measure(const Node &node, const Stream &stream, size_t depth,
                bool keepsOverlap = false) const;
  double getResultTraffic(const Node &node, size_t depth, bool spills) const;
  double getKernelBytes(size_t depth) const;

  const Sizes &sizes;
  /// The root comes last.
  std::vector<Node> nodes;
  size_t taskDepth = 0;
};
} // namespace

static LoopSet getBit(Cut cut) {
  return LoopSet{1} << (cut.loop + (cut.isTask ? kTaskBits : 0));
}

static SmallVector<Dimension> getDimensions(const nn::Access &access,
                                            ArrayRef<int64_t> shape,
                                            LayoutAttr layout) {
  SmallVector<Dimension> dimensions;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    std::optional<LinearIndex> index =
        getLinearIndex(access.map.getResult(dim));
    if (size > 1 && layout.getSteps()[dim] == 0) {
      dimensions.push_back({{}, {0, 1}, 1});
    } else if (!index) {
      dimensions.push_back({{}, {0, size}, size});
    } else {
      int64_t offset =
          index->constant - (access.isPadded() ? access.padBefore[dim] : 0);
      dimensions.push_back({index->terms, {offset, offset + 1}, size});
    }
  }
  return dimensions;
}

/// Widens `stream` to take in `other`, if they differ only by constants.
static bool merge(Stream &stream, const Stream &other) {
  auto haveSameTerms = [](const Dimension &a, const Dimension &b) {
    return llvm::equal(a.terms, b.terms, [](Term x, Term y) {
      return x.loop == y.loop && x.factor == y.factor && x.divisor == y.divisor;
    });
  };
  if (stream.value != other.value ||
      !llvm::equal(stream.dimensions, other.dimensions, haveSameTerms))
    return false;
  for (auto [own, more] : llvm::zip(stream.dimensions, other.dimensions))
    own.offsets = {std::min(own.offsets.begin, more.offsets.begin),
                   std::max(own.offsets.end, more.offsets.end)};
  return true;
}

void TileCounter::addInputs(Node &node, const nn::LoopNest &nest) {
  for (auto [value, access] :
       llvm::zip(node.op->getOperands(), nest.accesses)) {
    if (nn::getSplat(value))
      continue;
    auto producer = llvm::find_if(nodes, [&](const Node &each) {
      return each.op == value.getDefiningOp();
    });
    // A lookup reads an element for each that it writes.
    Stream stream{value,
                  access.map ? getDimensions(access, sizes.getShape(value),
                                             getLayout(value))
                             : node.result.dimensions,
                  producer != nodes.end()};
    auto *same = llvm::find_if(
        node.inputs, [&](Stream &earlier) { return merge(earlier, stream); });
    if (stream.isScratch && (!producer->user || producer->user == &node)) {
      producer->user = &node;
      producer->demand =
          (same == node.inputs.end() ? stream : *same).dimensions;
    }
    if (same == node.inputs.end() && (!stream.isScratch || producer->isStored))
      node.inputs.push_back(std::move(stream));
  }
}

void TileCounter::addCuts(Node &node, const nn::LoopNest &nest) {
  auto add = [&](TilingAttr tiling, bool isTask) {
    if (tiling)
      for (auto [loop, step] : llvm::zip(tiling.getLoops().asArrayRef(),
                                         tiling.getSteps().asArrayRef()))
        node.cuts.push_back({loop, step, isTask});
  };
  add(kTasks.get(nodes.back().op), /*isTask=*/true);
  taskDepth = node.cuts.size();
  add(kTiles.get(node.op), /*isTask=*/false);
  node.tileDepth = node.cuts.size();
  // With an `order`, the last loops are those over the points of a tile.
  if (RequestAttr request = kRequest.get(node.op);
      request && request.getOrder()) {
    node.tileDepth -= llvm::count_if(
        nest.loops, [](const nn::Loop &loop) { return loop.size != 1; });
    return;
  }

  RegistersAttr tile = kRegisters.get(node.op);
  if (!tile)
    return;
  SmallVector<int64_t> steps(nest.loops.size(), 1);
  if (!tile.getRows().empty())
    steps[tile.getRows().asArrayRef().back()] = tile.getHeight();
  if (tile.getVector() >= 0)
    steps[tile.getVector()] = tile.getLanes() * tile.getVectors();
  // The points of a Winograd tile are transformed together.
  if (isa<WinogradInputOp>(node.op))
    llvm::copy(ArrayRef(node.trips).take_front(2), steps.begin());
  if (auto output = dyn_cast<WinogradOutputOp>(node.op))
    llvm::copy(output.getForm().getTile().asArrayRef(), &steps[nest.rank - 2]);
  for (bool isReduction : {false, true})
    for (int64_t loop : tile.getOrder().asArrayRef())
      if (nest.isReduction(loop) == isReduction)
        node.cuts.push_back({loop, steps[loop], /*isTask=*/false});
}

TileCounter::TileCounter(ArrayRef<Operation *> ops, const Sizes &sizes)
    : sizes(sizes) {
  for (Operation *op : ops)
    nodes.push_back({.op = op,
                     .result = {op->getResult(0), {}, op != ops.back()},
                     .isStored = op == ops.back() || !staysInRegisters(op)});
  // Users come first, since they say which part of a result is computed.
  for (Node &node : llvm::reverse(nodes)) {
    nn::LoopNest nest = cast<nn::LoopNestOpInterface>(node.op).getLoopNest();
    node.trips = sizes.getTrips(nest);
    for (unsigned loop : llvm::seq(nest.loops.size())) {
      node.movers.push_back(LoopSet{1} << loop);
      if (nest.isReduction(loop))
        continue;
      node.result.dimensions.push_back({{{loop}}, {0, 1}, node.trips[loop]});
      node.movers.back() |= node.user
                                ? node.user->getMovers(node.demand[loop]) >>
                                      kTaskBits << kTaskBits
                                : LoopSet{1} << (loop + kTaskBits);
    }
    addInputs(node, nest);
    addCuts(node, nest);
  }
}

/// Calls `visit` for each part of `span`, with the number of times to count it.
/// Of very many parts, all but the outer ones are taken to be like the middle.
static void forEachPart(Span span, int64_t step,
                        function_ref<void(Span, double)> visit) {
  constexpr int64_t kOuterParts = 256;
  int64_t count = llvm::divideCeilSigned(span.size(), step);
  for (int64_t part = 0; part < count; ++part) {
    int64_t alike =
        part == kOuterParts ? std::max<int64_t>(count - 2 * part, 1) : 1;
    int64_t begin = span.begin + part * step;
    visit({begin, std::min(begin + step, span.end)},
          static_cast<double>(alike));
    part += alike - 1;
  }
}

namespace {
/// Sums the volume of a box over cuts that move only its dimensions.
struct Walk {
  const Node &node;
  SmallVector<std::pair<const Dimension *, int64_t *>> dimensions;
  SmallVector<Span> task;
  /// The loops of the op that its own cuts have narrowed.
  SmallVector<std::optional<Span>> loops;

  Span getLoop(unsigned loop) const {
    return loops[loop] ? *loops[loop] : node.getLoop(loop, task);
  }
  double sum(ArrayRef<Cut> cuts) {
    if (cuts.empty()) {
      double volume = 1;
      for (auto [dimension, largest] : dimensions) {
        int64_t size =
            dimension->getSpan([&](unsigned loop) { return getLoop(loop); })
                .size();
        *largest = std::max(*largest, size);
        volume *= static_cast<double>(size);
      }
      return volume;
    }
    Cut cut = cuts.front();
    auto saved = std::pair(task, loops);
    double total = 0;
    forEachPart(cut.isTask ? task[cut.loop] : getLoop(cut.loop), cut.step,
                [&](Span part, double times) {
                  if (cut.isTask)
                    task[cut.loop] = part;
                  else
                    loops[cut.loop] = part;
                  total += times * sum(cuts.drop_front());
                });
    std::tie(task, loops) = saved;
    return total;
  }
};
} // namespace

SmallVector<Cut> TileCounter::getFetchingCuts(const Node &node,
                                              const Stream &stream,
                                              size_t depth,
                                              bool keepsOverlap) const {
  LoopSet movesOp = 0, movesStream = 0;
  for (LoopSet set : node.movers)
    movesOp |= set;
  for (const Dimension &dimension : stream.dimensions)
    movesStream |= node.getMovers(dimension);

  // A loop of one trip moves nothing. An op runs outside the last task loops
  // that do not move it, and a box stays through the last that do not move it.
  SmallVector<Cut> cuts;
  auto dropStill = [&](LoopSet moving) {
    while (!cuts.empty() && !(getBit(cuts.back()) & moving))
      cuts.pop_back();
  };
  DenseMap<LoopSet, int64_t> steps;
  for (auto [index, cut] :
       llvm::enumerate(ArrayRef(node.cuts).take_front(depth))) {
    if (index == taskDepth)
      dropStill(movesOp);
    int64_t span = (cut.isTask ? nodes.back() : node).trips[cut.loop];
    LoopSet outer = cut.isTask || node.user ? 0 : getBit(cut) << kTaskBits;
    span = steps.lookup_or(getBit(cut), steps.lookup_or(outer, span));
    steps[getBit(cut)] = std::min(span, cut.step);
    bool isMerged =
        keepsOverlap && index + 1 == depth && (getBit(cut) & movesStream);
    if (isMerged)
      movesStream = ~LoopSet{0};
    else if (cut.step < span)
      cuts.push_back(cut);
  }
  dropStill(movesStream);
  return cuts;
}

/// The top bit stands for the dimensions that no loop moves.
static LoopSet getClass(const Node &node, const Dimension &dimension) {
  return dimension.terms.empty() ? LoopSet{1} << 63 : node.getMovers(dimension);
}

/// Parts the loops into sets that share no dimension of the stream.
static SmallVector<LoopSet> findClasses(const Node &node, const Stream &stream,
                                        ArrayRef<Cut> cuts) {
  SmallVector<LoopSet> classes;
  auto join = [&](LoopSet set) {
    llvm::erase_if(classes, [&](LoopSet other) {
      set |= other & set ? other : 0;
      return (other & set) != 0;
    });
    classes.push_back(set);
  };
  for (Cut cut : cuts)
    join(cut.isTask ? getBit(cut) : node.movers[cut.loop]);
  for (const Dimension &dimension : stream.dimensions)
    join(getClass(node, dimension));
  return classes;
}

Boxes TileCounter::measure(const Node &node, const Stream &stream, size_t depth,
                           bool keepsOverlap) const {
  SmallVector<Cut> cuts = getFetchingCuts(node, stream, depth, keepsOverlap);
  SmallVector<Span> task;
  for (const Dimension &dimension : nodes.back().result.dimensions)
    task.push_back({0, dimension.size});

  auto elementBytes = static_cast<double>(
      nn::getElementBytes(getElementTypeOrSelf(stream.value)));
  Boxes boxes{SmallVector<int64_t>(stream.dimensions.size()), 0, elementBytes};
  // Each class is summed apart, and the sums are multiplied.
  for (LoopSet set : findClasses(node, stream, cuts)) {
    Walk walk{
        node, {}, task, SmallVector<std::optional<Span>>(node.trips.size())};
    for (auto [dimension, largest] :
         llvm::zip(stream.dimensions, boxes.largest))
      if (getClass(node, dimension) & set)
        walk.dimensions.emplace_back(&dimension, &largest);
    boxes.totalBytes *= walk.sum(llvm::filter_to_vector(
        cuts, [&](Cut cut) { return (getBit(cut) & set) != 0; }));
  }
  boxes.bufferBytes = elementBytes * getVolume(boxes.largest);
  return boxes;
}

/// A sum that is left and taken up again is written and read once more. With
/// `spills`, scratch is written out too.
double TileCounter::getResultTraffic(const Node &node, size_t depth,
                                     bool spills) const {
  double once =
      measure(node, node.result, std::min(depth, taskDepth)).totalBytes;
  double again = measure(node, node.result, depth).totalBytes - once;
  return 2 * again + (!node.user || (spills && node.isStored) ? once : 0);
}

std::vector<TileTraffic::Buffer> TileCounter::getBuffers() const {
  std::vector<TileTraffic::Buffer> buffers;
  DenseMap<Value, size_t> owned;
  auto add = [&](StringRef role, const Boxes &boxes, double traffic) {
    buffers.push_back({role.str(),
                       {boxes.largest.begin(), boxes.largest.end()},
                       boxes.bufferBytes,
                       traffic});
  };
  for (const Node &node : nodes) {
    // Ops that read the same tensor share its buffer.
    size_t first = buffers.size();
    for (const Stream &stream : node.inputs) {
      if (stream.isScratch ||
          owned.try_emplace(stream.value, buffers.size()).first->second < first)
        continue;
      Boxes boxes = measure(node, stream, node.tileDepth);
      add(isPrepared(nn::getViewed(stream.value)) ? "weight" : "input", boxes,
          boxes.totalBytes);
    }
    double traffic = getResultTraffic(node, node.tileDepth, /*spills=*/false);
    if (node.isStored || traffic > 0)
      add(node.user ? "scratch" : "output",
          measure(node, node.result,
                  node.user && node.isStored ? taskDepth : node.tileDepth),
          traffic);
  }
  return buffers;
}

/// What all ops together touch in one iteration of a task loop.
double TileCounter::getKernelBytes(size_t depth) const {
  llvm::MapVector<Value, double> bytes;
  for (const Node &node : nodes) {
    for (const Stream &stream : node.inputs)
      if (!stream.isScratch)
        bytes[stream.value] =
            std::max(bytes.lookup(stream.value),
                     measure(node, stream, depth).bufferBytes);
    // Each task uses the same scratch memory again.
    if (node.isStored)
      bytes[node.result.value] =
          measure(node, node.result, node.user ? taskDepth : depth).bufferBytes;
  }
  return llvm::sum_of(bytes.values());
}

double TileCounter::getTraffic(double capacity) const {
  size_t shared = 0;
  while (shared <= taskDepth && getKernelBytes(shared) > capacity)
    ++shared;
  // Where not even one task fits, each op has the cache to itself in its turn.
  bool spills = shared > taskDepth;
  DenseSet<Value> fetched;
  double traffic = 0;
  for (const Node &node : nodes) {
    auto fits = [&](size_t depth) {
      double bytes = measure(node, node.result, depth).bufferBytes;
      for (const Stream &stream : node.inputs)
        bytes += measure(node, stream, depth).bufferBytes;
      return bytes <= capacity;
    };
    size_t depth = std::min(shared, taskDepth);
    while (spills && depth < node.cuts.size() && !fits(depth))
      ++depth;
    for (const Stream &stream : node.inputs)
      if (spills || (!stream.isScratch && !fetched.contains(stream.value)))
        traffic += measure(node, stream, depth,
                           /*keepsOverlap=*/!spills || depth > taskDepth)
                       .totalBytes;
    for (const Stream &stream : node.inputs)
      fetched.insert(stream.value);
    traffic += getResultTraffic(node, depth, spills);
  }
  return traffic;
}

TileTraffic analysis::countTiles(ArrayRef<Operation *> ops, const Sizes &sizes,
                                 ArrayRef<int64_t> caches) {
  TileCounter counter(ops, sizes);
  TileTraffic traffic{counter.getBuffers()};
  for (int64_t bytes : caches)
    traffic.levels.push_back(counter.getTraffic(static_cast<double>(bytes)));
  return traffic;
}
