//===- ProcessBuilder.cpp - The datapath of one kernel --------------------===//
//
// The kernel's bodies are copied once for each unrolled point. Products meet in
// a tree, and successive iterations update different sums, so a float reduction
// starts an iteration every cycle.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

SmallVector<Type> hls::getChannels(const Process &process, const Shape &shape) {
  SmallVector<Type> channels;
  auto add = [&](int64_t extent, int64_t width, Type element) {
    channels.push_back(ChannelType::get(element.getContext(), Link::Fifo,
                                        extent / width, width, element));
  };
  for (auto [source, holding] : llvm::zip(process.sources, shape.holdings))
    if (holding.kind != Holding::Rom)
      add(source.extent, holding.width, source.element);
  add(process.result.extent, shape.width, process.result.element);
  return channels;
}

namespace {
class ProcessBuilder : public LoopBuilder {
public:
  ProcessBuilder(Process &process, const Shape &shape);
  void build();

private:
  /// The hardware of one source.
  struct Held {
    const Source &source;
    const Holding &holding;
    Value channel, array;
    /// What this iteration has read, by its distance from the first read.
    DenseMap<int64_t, Value> elements = DenseMap<int64_t, Value>();
    /// How many copies of each lane this iteration has used.
    SmallVector<int64_t> readers;
  };
  using Point = ArrayRef<int64_t>;

  Value declareRom(const Source &source, const Holding &holding);
  AffineExpr flatten(ArrayRef<int64_t> loops);
  AffineExpr wrap(const Held &held, AffineExpr word) const;
  void loadWord(Held &held, AffineExpr word);
  void buildStep();

  Value readElement(Held &held, Point point);
  Value lookUp(Held &held, ValueRange indices);
  /// Copies a body as far as `result`. Its input that is no source is
  /// `incoming`.
  Value compute(Value result, Value incoming, Point point);
  Value reduce(Value total, ArrayRef<SmallVector<int64_t>> points);

  Process &process;
  const Shape &shape;
  SmallVector<Held> held;
  SmallVector<int64_t> origin;
  Value sums;
};
} // namespace

ProcessBuilder::ProcessBuilder(Process &process, const Shape &shape)
    : LoopBuilder(process.kernel.getLoc(), getChannels(process, shape)),
      process(process), shape(shape), origin(process.sizes.size(), 0) {
  unsigned channel = 0;
  for (auto [source, holding] : llvm::zip(process.sources, shape.holdings)) {
    Held &each = held.emplace_back(Held{source, holding});
    each.readers.resize(holding.width);
    if (holding.kind == Holding::Rom)
      each.array = declareRom(source, holding);
    else
      each.channel = function.getArgument(channel++);
    if (holding.kind == Holding::Window)
      each.array =
          declare("window", {holding.capacity, holding.copies, holding.width},
                  source.element, chooseStorage(holding.capacity));
  }
  if (shape.reductionSteps > 1)
    sums =
        declare("sums", {shape.sums, shape.width},
                cast<ShapedType>(process.reduction.getType(0)).getElementType(),
                chooseStorage(shape.sums));
}

Value ProcessBuilder::declareRom(const Source &source, const Holding &holding) {
  AffineExpr contents = counter(0);
  if (source.address) {
    AffineExpr first = process.atPoint(source.address, shape.unroll, origin),
               rest = counter(0);
    SmallVector<AffineExpr> counters(origin.size(), number(0));
    for (int64_t loop : llvm::reverse(shape.order)) {
      if (!first.isFunctionOfDim(loop))
        continue;
      counters[loop] = rest % shape.trips[loop];
      rest = rest.floorDiv(shape.trips[loop]);
    }
    contents = first.replaceDims(counters);
  }
  return make<RomOp>(
      MemRefType::get({holding.capacity, std::ssize(holding.offsets)},
                      source.element),
      "weights", chooseStorage(holding.capacity), *source.prepared,
      AffineMap::get(1, 0, contents), holding.offsets);
}

//===----------------------------------------------------------------------===//
// Reading the sources
//===----------------------------------------------------------------------===//

/// Counts the iterations of `loops`.
AffineExpr ProcessBuilder::flatten(ArrayRef<int64_t> loops) {
  AffineExpr flat = number(0);
  for (int64_t loop : loops)
    flat = flat * shape.trips[loop] + counter(loop);
  return flat;
}

AffineExpr ProcessBuilder::wrap(const Held &each, AffineExpr word) const {
  bool holdsAll =
      each.holding.capacity * each.holding.width >= each.source.extent;
  return holdsAll && each.source.bounds.empty() ? word
                                                : word % each.holding.capacity;
}

void ProcessBuilder::loadWord(Held &each, AffineExpr word) {
  Value address = evaluate(wrap(each, word));
  for (auto [lane, element] : llvm::enumerate(read(each.channel)))
    for (int64_t copy : llvm::seq(each.holding.copies))
      store(element, each.array, address, {copy, static_cast<int64_t>(lane)});
}

Value ProcessBuilder::readElement(Held &each, Point point) {
  const Holding &holding = each.holding;
  AffineExpr first = process.atPoint(each.source.address, shape.unroll, origin);
  AffineExpr address =
      process.atPoint(each.source.address, shape.unroll, point);
  int64_t offset = cast<AffineConstantExpr>(
                       simplifyAffineExpr(address - first, point.size(), 0))
                       .getValue();
  if (holding.kind == Holding::Passing && each.elements.empty())
    for (auto [lane, element] : llvm::enumerate(read(each.channel)))
      each.elements[static_cast<int64_t>(lane)] = element;

  Value &element = each.elements[offset];
  if (!element && holding.kind == Holding::Rom) {
    element =
        load(each.array, evaluate(process.countWords(first, shape).second),
             llvm::find(holding.offsets, offset) - holding.offsets.begin());
  } else if (!element) {
    int64_t lane = llvm::mod(
        nn::getInterval(address,
                        SmallVector<nn::Interval>(point.size(), {0, 0}), {})
            .min,
        holding.width);
    element =
        load(each.array,
             evaluate(wrap(each, (address - lane).floorDiv(holding.width))),
             {each.readers[lane]++, lane});
  }
  Value isInside =
      test(llvm::map_to_vector(each.source.getGuards(), [&](AffineExpr guard) {
        return process.atPoint(guard, shape.unroll, point);
      }));
  return isInside ? make<arith::SelectOp>(
                        isInside, element,
                        make<arith::ConstantOp>(each.source.padding))
                  : element;
}

Value ProcessBuilder::lookUp(Held &each, ValueRange indices) {
  kernel::LayoutAttr layout = each.source.layout;
  Value address = fold<arith::AddIOp>(getDistance(layout, indices),
                                      index(layout.getOffset().getStatic()));
  int64_t copy = each.readers.front()++;
  return each.holding.kind == Holding::Rom
             ? load(each.array, address, copy)
             : load(each.array, address, {copy, 0});
}

//===----------------------------------------------------------------------===//
// Computing
//===----------------------------------------------------------------------===//

Value ProcessBuilder::compute(Value result, Value incoming, Point point) {
  return copyBody(result, [&](Value original, ValueRange indices) {
    if (auto position = original.getDefiningOp<linalg::IndexOp>())
      return evaluate(
          process.atPoint(counter(position.getDim()), shape.unroll, point));
    Held *each = llvm::find_if(held, [&](const Held &other) {
      return other.source.value == original;
    });
    return each == held.end()     ? incoming
           : each->source.address ? readElement(*each, point)
                                  : lookUp(*each, indices);
  });
}

/// Adds the terms at `points` to `total`, which is null before the first.
Value ProcessBuilder::reduce(Value total,
                             ArrayRef<SmallVector<int64_t>> points) {
  Value start = make<arith::ConstantOp>(process.getIdentity());
  if (total)
    total = make<arith::SelectOp>(test(flatten(process.reductionOrder) - 1),
                                  total, start);
  Operation *combiner = process.getCombiner();
  if (!combiner) {
    for (Point point : points)
      total =
          compute(getYielded(process.reduction), total ? total : start, point);
    return total;
  }
  Value terms =
      buildTree(combiner, llvm::map_to_vector(points, [&](Point point) {
                  return compute(combiner->getOperand(1), nullptr, point);
                }));
  return total ? buildTree(combiner, {total, terms}) : terms;
}

void ProcessBuilder::buildStep() {
  SmallVector<SmallVector<int64_t>> points = process.getPoints(shape.unroll);
  SmallVector<Value> totals(shape.width);
  Value turn = sums ? evaluate(flatten(
                          ArrayRef(shape.order).take_back(shape.interleaved)))
                    : nullptr;
  for (auto [lane, total] : llvm::enumerate(totals)) {
    if (!process.reduction)
      break;
    total = reduce(sums ? load(sums, turn, lane) : nullptr,
                   ArrayRef(points).slice(lane * shape.depth, shape.depth));
    if (sums)
      store(total, sums, turn, lane);
  }
  when(flatten(process.reductionOrder) - (shape.reductionSteps - 1), [&] {
    for (auto [lane, total] : llvm::enumerate(totals))
      total = compute(getYielded(process.epilogue), total,
                      points[lane * shape.depth]);
    write(function.getArguments().back(), totals);
  });
}

void ProcessBuilder::build() {
  auto windows = llvm::make_filter_range(
      held, [](Held &each) { return each.holding.kind == Holding::Window; });
  if (int64_t lead = shape.getLead())
    pipeline(lead, 0, 1, [&] {
      for (Held &each : windows)
        when(each.holding.lead - 1 - counter(0),
             [&] { loadWord(each, counter(0)); });
    });

  ArrayRef<int64_t> phaseLoops =
      ArrayRef(shape.order).take_front(shape.phaseLoops);
  ArrayRef<int64_t> stepLoops =
      ArrayRef(shape.order).drop_front(shape.phaseLoops);
  SmallVector<int64_t> trips = shape.trips;
  SmallVector<AffineExpr> isBusy;
  if (shape.slack > 0) {
    isBusy.push_back(trips[stepLoops.front()] - 1 - counter(stepLoops.front()));
    trips[stepLoops.front()] += shape.slack;
  }
  names = kernel::kLoopNames.get(process.reduction ? process.reduction
                                                   : process.epilogue);
  pipeline(trips, shape.order, shape.interval, [&] {
    if (sums && shape.sums > 1)
      make<DependenceOp>(sums, shape.sums);
    for (Held &each : windows) {
      if (each.holding.rate == 0)
        continue;
      // Loading keeps clear of the reads at both ends of the phase.
      make<DependenceOp>(each.array, kSeparation);
      AffineExpr step = flatten(stepLoops) - kSeparation;
      AffineExpr word =
          flatten(phaseLoops) * each.holding.rate + step + each.holding.lead;
      when({step, each.holding.rate - 1 - step,
            each.source.extent / each.holding.width - 1 - word},
           [&] { loadWord(each, word); });
    }
    when(isBusy, [&] { buildStep(); });
  });
}

func::FuncOp hls::buildProcess(Process &process, const Shape &shape) {
  ProcessBuilder builder(process, shape);
  builder.build();
  if (IntegerAttr fabric = kFabricAdders.get(process.kernel))
    moveAddersToFabric(builder.function, fabric.getInt());
  kMacs.set(builder.function, builder.getI64IntegerAttr(process.getMacs()));
  return builder.function;
}
