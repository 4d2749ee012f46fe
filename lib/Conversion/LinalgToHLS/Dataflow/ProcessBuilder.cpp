//===- ProcessBuilder.cpp - The datapath of one kernel --------------------===//
//
// The kernel's bodies are copied once for each unrolled point. Products meet in
// a tree, and successive iterations update different sums, so a float reduction
// starts an iteration every cycle.
//
//===----------------------------------------------------------------------===//

#include "../Products.h"
#include "Builders.h"
#include "mlir/Dialect/Math/IR/Math.h"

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

  Storage getStorage(const Holding &holding) const {
    return chooseStorage(holding.getWords(),
                         kSparesLuts.get(process.kernel) != nullptr);
  }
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
  SmallVector<Value> computeFactors(Product::Factor factor,
                                    ArrayRef<SmallVector<int64_t>> points);
  /// For each lane, the sum of its terms at `points`, or null if it takes no
  /// pair.
  SmallVector<Value> sumInPairs(ArrayRef<SmallVector<int64_t>> points);
  Value sumTerms(ArrayRef<SmallVector<int64_t>> points);
  Value reduce(Value total, Value terms, ArrayRef<SmallVector<int64_t>> points);

  /// One row of an online softmax, after this iteration's scores.
  struct Row {
    /// The weight of each score, and what the sums so far must be scaled by.
    SmallVector<Value> weights;
    Value rescale, total, scale;
  };
  Row &getRow(ArrayRef<SmallVector<int64_t>> points, Value turn);
  Value reduceWithSoftmax(Value total, const Row &row,
                          ArrayRef<SmallVector<int64_t>> points);
  Value getFloat(double value) {
    return make<arith::ConstantOp>(getF32FloatAttr(static_cast<float>(value)));
  }

  Process &process;
  const Shape &shape;
  SmallVector<Held> held;
  SmallVector<int64_t> origin;
  Value sums, maxima, totals;
  /// By the first of their scores.
  llvm::MapVector<Value, Row> rows;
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
          declare("window", {holding.getWords(), holding.copies, holding.width},
                  source.element, getStorage(holding));
  }
  if (shape.reductionSteps > 1)
    sums =
        declare("sums", {shape.sums, shape.width},
                cast<ShapedType>(process.reduction.getType(0)).getElementType(),
                chooseStorage(shape.sums));
  if (int64_t count = process.countSoftmaxRows(shape); count > 0 && sums) {
    maxima = declare("maxima", {shape.sums, count}, getF32Type(),
                     chooseStorage(shape.sums));
    totals = declare("totals", {shape.sums, count}, getF32Type(),
                     chooseStorage(shape.sums));
  }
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
                      source.getStoredType()),
      "weights", getStorage(holding), *source.prepared,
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
  word = holdsAll && each.source.bounds.empty() ? word
                                                : word % each.holding.capacity;
  int64_t run = each.holding.run;
  return run == 0 ? word
                  : word.floorDiv(run * each.holding.copies) * run + word % run;
}

void ProcessBuilder::loadWord(Held &each, AffineExpr word) {
  Value address = evaluate(wrap(each, word));
  ValueRange elements = read(each.channel);
  for (int64_t copy : llvm::seq(each.holding.copies)) {
    SmallVector<AffineExpr> isOwn;
    if (each.holding.run > 0) {
      AffineExpr distance =
          word.floorDiv(each.holding.run) % each.holding.copies - copy;
      isOwn = {distance, -distance};
    }
    when(isOwn, [&] {
      for (auto [lane, element] : llvm::enumerate(elements))
        store(element, each.array, address, {copy, static_cast<int64_t>(lane)});
    });
  }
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
    element = restoreByte(
        *this,
        load(each.array, evaluate(process.countWords(first, shape).second),
             llvm::find(holding.offsets, offset) - holding.offsets.begin()));
  } else if (!element && holding.run > 0) {
    element =
        load(each.array, evaluate(wrap(each, first.floorDiv(holding.width))),
             {offset / holding.width / holding.run, offset % holding.width});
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
             ? restoreByte(*this, load(each.array, address, copy))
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

SmallVector<Value>
ProcessBuilder::computeFactors(Product::Factor factor,
                               ArrayRef<SmallVector<int64_t>> points) {
  return llvm::map_to_vector(points, [&](Point point) {
    return compute(factor.value, nullptr, point);
  });
}

SmallVector<Value>
ProcessBuilder::sumInPairs(ArrayRef<SmallVector<int64_t>> points) {
  SmallVector<Value> sums(shape.width);
  Process::Sharing sharing = process.getSharing(shape);
  if (sharing.count == 1)
    return sums;
  std::array<Product::Factor, 2> factors = process.getProduct()->factors;
  auto getRow = [&](size_t factor, size_t lane) {
    return computeFactors(factors[factor],
                          points.slice(lane * shape.depth, shape.depth));
  };
  // The lanes that wait for a partner, by the point of their shared factors.
  std::map<SmallVector<int64_t>, size_t> waiting;
  for (size_t lane : llvm::seq(sums.size())) {
    SmallVector<int64_t> point = points[lane * shape.depth];
    for (int64_t loop : sharing.loops)
      point[loop] = 0;
    auto [entry, isAlone] = waiting.try_emplace(point, lane);
    if (isAlone)
      continue;
    size_t partner = waiting.extract(entry).mapped(), own = 1 - sharing.factor;
    SmallVector<Value> shared = getRow(sharing.factor, lane);
    std::array<Value, 2> pair = multiplyInPairs(
        *this, shared, {getRow(own, partner), getRow(own, lane)});
    std::tie(sums[partner], sums[lane]) = std::pair(pair[0], pair[1]);
  }
  return sums;
}

Value ProcessBuilder::sumTerms(ArrayRef<SmallVector<int64_t>> points) {
  Operation *combiner = process.getCombiner();
  int64_t aligned = process.countAlignedTerms(shape);
  if (aligned == 0)
    return buildTree(combiner, llvm::map_to_vector(points, [&](Point point) {
                       return compute(combiner->getOperand(1), nullptr, point);
                     }));
  Product product = *process.getProduct();
  SmallVector<Value> terms;
  for (; !points.empty(); points = points.drop_front(aligned)) {
    // Lanes that align the same inputs are merged when common expressions are.
    AlignedFloats inputs(
        *this, computeFactors(product.factors[0], points.take_front(aligned)));
    Value sum = inputs.multiply(
        computeFactors(product.factors[1], points.take_front(aligned)));
    terms.push_back(product.scale ? make<arith::MulFOp>(
                                        sum, compute(product.scale->value,
                                                     nullptr, points.front()))
                                  : sum);
  }
  return buildTree(combiner, terms);
}

/// Adds the terms at `points` to `total`, which is null before the first.
/// `terms` is their sum, if that is built already.
Value ProcessBuilder::reduce(Value total, Value terms,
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
  terms = terms ? terms : sumTerms(points);
  return total ? buildTree(combiner, {total, terms}) : terms;
}

ProcessBuilder::Row &
ProcessBuilder::getRow(ArrayRef<SmallVector<int64_t>> points, Value turn) {
  Operation *adder = process.getCombiner();
  auto scores = llvm::map_to_vector(
      points, [&](Point point) { return readElement(held.front(), point); });
  int64_t bank = std::ssize(rows);
  Row &row = rows[scores.front()];
  if (row.total)
    return row;
  Value lowest = getFloat(-HUGE_VAL),
        isLater = maxima ? test(flatten(process.reductionOrder) - 1) : nullptr;
  Value before =
      maxima ? make<arith::SelectOp>(isLater, load(maxima, turn, bank), lowest)
             : lowest;
  auto larger = make<arith::MaximumFOp>(lowest, lowest);
  Value largest = buildTree(larger, scores);
  largest = maxima ? buildTree(larger, {before, largest}) : largest;
  larger.erase();
  // While every score is minus infinity, there is nothing to subtract.
  Value base = make<arith::SelectOp>(
      make<arith::CmpFOp>(arith::CmpFPredicate::OEQ, largest, lowest),
      getFloat(0), largest);
  auto weigh = [&](Value score) -> Value {
    return make<math::ExpOp>(make<arith::SubFOp>(score, base));
  };
  row.weights = llvm::map_to_vector(scores, weigh);
  row.total = buildTree(adder, row.weights);
  if (maxima) {
    row.rescale = weigh(before);
    Value earlier =
        make<arith::SelectOp>(isLater, load(totals, turn, bank), getFloat(0));
    row.total = buildTree(
        adder, {make<arith::MulFOp>(earlier, row.rescale), row.total});
    store(largest, maxima, turn, bank);
    store(row.total, totals, turn, bank);
  }
  return row;
}

Value ProcessBuilder::reduceWithSoftmax(Value total, const Row &row,
                                        ArrayRef<SmallVector<int64_t>> points) {
  SmallVector<Value> terms;
  for (auto [weight, point] : llvm::zip(row.weights, points))
    terms.push_back(make<arith::MulFOp>(weight, readElement(held[1], point)));
  Value sum = buildTree(process.getCombiner(), terms);
  if (!total)
    return sum;
  total = make<arith::SelectOp>(test(flatten(process.reductionOrder) - 1),
                                total, getFloat(0));
  return buildTree(process.getCombiner(),
                   {make<arith::MulFOp>(total, row.rescale), sum});
}

void ProcessBuilder::buildStep() {
  SmallVector<SmallVector<int64_t>> points = process.getPoints(shape.unroll);
  auto getLane = [&](size_t lane) {
    return ArrayRef(points).slice(lane * shape.depth, shape.depth);
  };
  BoolAttr softmax = process.getSoftmax();
  SmallVector<Value> results(shape.width), paired = sumInPairs(points);
  Value turn = sums ? evaluate(flatten(
                          ArrayRef(shape.order).take_back(shape.interleaved)))
                    : nullptr;
  for (auto [lane, total] : llvm::enumerate(results)) {
    if (!process.reduction)
      break;
    total = sums ? load(sums, turn, lane) : nullptr;
    total = softmax ? reduceWithSoftmax(total, getRow(getLane(lane), turn),
                                        getLane(lane))
                    : reduce(total, paired[lane], getLane(lane));
    if (sums)
      store(total, sums, turn, lane);
  }
  when(flatten(process.reductionOrder) - (shape.reductionSteps - 1), [&] {
    for (Row &row : llvm::make_second_range(rows)) {
      row.scale = make<arith::DivFOp>(getFloat(1), row.total);
      if (softmax.getValue())
        row.scale =
            make<arith::SelectOp>(make<arith::CmpFOp>(arith::CmpFPredicate::OEQ,
                                                      row.total, getFloat(0)),
                                  getFloat(0), row.scale);
    }
    for (auto [lane, total] : llvm::enumerate(results)) {
      if (softmax)
        total = make<arith::MulFOp>(total, getRow(getLane(lane), turn).scale);
      total =
          compute(getYielded(process.epilogue), total, getLane(lane).front());
    }
    write(function.getArguments().back(), results);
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
    for (Value array : {sums, maxima, totals})
      if (array && shape.sums > 1)
        make<DependenceOp>(array, shape.sums);
    for (Held &each : windows) {
      if (each.holding.rate == 0)
        continue;
      // Loading keeps clear of the reads at the end of the phase, and in a
      // circular buffer of those at its start too.
      make<DependenceOp>(each.array, kSeparation);
      size_t count = each.holding.phaseLoops.value_or(shape.phaseLoops);
      AffineExpr step = flatten(ArrayRef(shape.order).drop_front(count)) -
                        (each.holding.phaseLoops ? 0 : kSeparation);
      AffineExpr word =
          flatten(ArrayRef(shape.order).take_front(count)) * each.holding.rate +
          step + each.holding.lead;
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
