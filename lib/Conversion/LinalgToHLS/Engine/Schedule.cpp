//===- Schedule.cpp - The loops and bursts of one tile --------------------===//
//
// Each stage of a tile takes the longer of its iterations and its traffic.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using llvm::divideCeilSigned;

EngineShape EngineShape::get(DenseI64ArrayAttr fields) {
  std::array<int64_t, sizeof(EngineShape) / sizeof(int64_t)> all =
      std::bit_cast<decltype(all)>(EngineShape());
  llvm::copy(fields.asArrayRef().take_front(all.size()), all.begin());
  return std::bit_cast<EngineShape>(all);
}

DenseI64ArrayAttr EngineShape::toAttribute(MLIRContext *context) const {
  return DenseI64ArrayAttr::get(
      context,
      std::bit_cast<std::array<int64_t, sizeof(EngineShape) / sizeof(int64_t)>>(
          *this));
}

TileValue &TileValue::add(const TileValue &other, int64_t factor) {
  base = base + other.base * factor;
  perMissing += other.perMissing * factor;
  steps.resize(std::max(steps.size(), other.steps.size()));
  for (auto [own, step] : llvm::zip(steps, other.steps))
    own += step * factor;
  return *this;
}

int64_t TileValue::evaluate(int64_t missing) const {
  return std::max(least, (base.getMax() + perMissing * missing) >> shift);
}

int64_t TileValue::getDivisor() const {
  int64_t divisor = base.isStatic()
                        ? base.getStatic()
                        : base.getDynamic().getExpr().getLargestKnownDivisor();
  for (int64_t step : steps)
    divisor = std::gcd(divisor, step);
  return std::gcd(divisor, perMissing);
}

int64_t Sweep::getIterations(int64_t missing) const {
  int64_t count = 1;
  for (const TileValue &level : trips)
    count *= level.evaluate(missing);
  return count;
}

int64_t Schedule::getBufferWords() const {
  int64_t words = slots;
  for (const Fetch &fetch : llvm::concat<const Fetch>(inputs, operands))
    words += fetch.words;
  return words;
}

namespace {
/// One level of a sweep, which takes `points` of a loop at a time.
struct Level {
  size_t loop;
  int64_t points = 1;
};

/// Completes a schedule whose unit, widths and tile are set.
class Tiler {
public:
  Tiler(const Layer &layer, const EngineShape &shape, Schedule &schedule)
      : layer(layer), shape(shape), schedule(schedule), lane(layer.rank - 1) {}
  void run();

private:
  TileValue atTile(const Linear &form) const;
  TileValue getExtent(size_t loop) const;
  TileValue getTrips(Level level) const;
  /// The result's loops inside a tile, with `width` lanes along the last.
  SmallVector<Level> getResultLevels(int64_t width) const;
  /// `steps` are for one point of each loop.
  static Sweep::Cursor follow(TileValue start, ArrayRef<int64_t> steps,
                              ArrayRef<Level> levels);

  /// Also gives the operand's cursor in its buffer.
  Fetch fetch(const Operand &operand, ArrayRef<Level> levels,
              Sweep::Cursor &cursor) const;
  Sweep sweep(const Body &body, ArrayRef<Level> levels, Level lanes,
              SmallVectorImpl<Fetch> &fetches,
              std::optional<size_t> skipped) const;
  void addReduce();
  void addWeights(ArrayRef<Level> passes);
  void addFinish();
  void estimate();

  const Layer &layer;
  const EngineShape &shape;
  Schedule &schedule;
  size_t lane;
  /// The slots of sums between two iterations of each of the result's loops.
  SmallVector<int64_t> slotSteps;
};
} // namespace

TileValue Tiler::atTile(const Linear &form) const {
  TileValue value(form.base);
  for (size_t loop : llvm::reverse(llvm::seq(schedule.split + 1)))
    value.steps.push_back(form.steps[loop]);
  value.steps.front() *= schedule.tiles == 1 ? 0 : schedule.tile;
  return value;
}

TileValue Tiler::getExtent(size_t loop) const {
  if (loop != schedule.split)
    return loop < schedule.split ? 1 : layer.sizes[loop];
  TileValue extent = schedule.tile;
  extent.perMissing =
      schedule.tiles * schedule.tile == layer.sizes[loop] ? 0 : -1;
  return extent;
}

TileValue Tiler::getTrips(Level level) const {
  TileValue trips = getExtent(level.loop);
  if (trips.perMissing == 0)
    return trips.base.ceilDiv(level.points);
  trips.add(level.points - 1).shift = llvm::Log2_64(level.points);
  return trips;
}

SmallVector<Level> Tiler::getResultLevels(int64_t width) const {
  SmallVector<Level> levels;
  for (size_t loop : llvm::seq(schedule.split, layer.rank))
    levels.push_back({loop, loop == lane ? width : 1});
  return levels;
}

Sweep::Cursor Tiler::follow(TileValue start, ArrayRef<int64_t> steps,
                            ArrayRef<Level> levels) {
  Sweep::Cursor cursor{std::move(start)};
  for (Level level : levels)
    cursor.strides.push_back(steps[level.loop] * level.points);
  return cursor;
}

/// The loops with the smallest steps are spanned by one burst, gaps and all. On
/// chip each burst keeps its place within a word, so words are copied as they
/// are.
Fetch Tiler::fetch(const Operand &operand, ArrayRef<Level> levels,
                   Sweep::Cursor &cursor) const {
  int64_t word = shape.getWordBytes();
  SmallVector<int64_t> steps = operand.address.steps;
  SmallVector<size_t> loops;
  for (size_t loop : llvm::seq(schedule.split, steps.size()))
    if (steps[loop] != 0 && getExtent(loop).evaluate() > 1)
      loops.push_back(loop);
  llvm::sort(loops, [&](size_t a, size_t b) {
    return std::pair(std::abs(steps[a]), a) < std::pair(std::abs(steps[b]), b);
  });

  Fetch fetch{.runBytes = operand.getBytes()};
  TileValue below;
  size_t spanned = 0;
  for (size_t loop : loops) {
    int64_t gap = std::abs(steps[loop]) - fetch.runBytes.evaluate();
    // A gap costs time and room, and a burst of its own only time.
    if (gap > std::max(word, std::min(kPortLatency * word / 2,
                                      3 * fetch.runBytes.evaluate())))
      break;
    TileValue last = getExtent(loop).add(-1);
    fetch.runBytes.add(last, std::abs(steps[loop]));
    below.add(last, std::max<int64_t>(-steps[loop], 0));
    ++spanned;
  }
  TileValue first = atTile(operand.address).add(below, -1);
  bool isAligned =
      first.getDivisor() % word == 0 &&
      llvm::all_of(ArrayRef(loops).drop_front(spanned),
                   [&](size_t loop) { return steps[loop] % word == 0; });
  int64_t bytes = divideCeilSigned(fetch.runBytes.evaluate(), word) * word +
                  (isAligned ? 0 : 2 * word);
  Sweep::Cursor &source =
      fetch.runs.operands.emplace_back(Sweep::Cursor{first});
  fetch.runs.target.skew = first;
  for (size_t loop : ArrayRef(loops).drop_front(spanned)) {
    fetch.runs.trips.insert(fetch.runs.trips.begin(), getExtent(loop));
    source.strides.insert(source.strides.begin(), steps[loop]);
    steps[loop] = bytes + llvm::mod(steps[loop] - bytes, word);
    fetch.runs.target.strides.insert(fetch.runs.target.strides.begin(),
                                     steps[loop]);
    bytes = steps[loop] * getExtent(loop).evaluate();
  }
  fetch.words = divideCeilSigned(bytes, word);
  cursor = follow(below, steps, levels);
  cursor.skew = first;
  return fetch;
}

Sweep Tiler::sweep(const Body &body, ArrayRef<Level> levels, Level lanes,
                   SmallVectorImpl<Fetch> &fetches,
                   std::optional<size_t> skipped) const {
  Sweep sweep;
  for (Level level : levels)
    sweep.trips.push_back(getTrips(level));
  for (auto [number, operand] : llvm::enumerate(body.operands))
    if (number != skipped)
      fetches.push_back(fetch(operand, levels, sweep.operands.emplace_back()));
  for (const Guard &guard : body.guards)
    sweep.guards.push_back(
        follow(atTile(guard.index), guard.index.steps, levels));
  for (const auto &[value, position] : body.positions)
    sweep.positions.push_back(follow(atTile(position), position.steps, levels));
  SmallVector<int64_t> steps(layer.sizes.size(), 0);
  steps[lanes.loop] = lanes.points > 1 ? -1 : 0;
  sweep.left =
      follow(lanes.points > 1 ? getExtent(lanes.loop) : 1, steps, levels);
  return sweep;
}

/// A set is what the array holds at once: for each point of its depth, a weight
/// for each of its lanes.
void Tiler::addWeights(ArrayRef<Level> passes) {
  const Operand &weight = layer.reduction.operands[*layer.weight];
  int64_t bytes = weight.getBytes(), perWord = shape.getWordBytes() / bytes;
  int64_t words = schedule.setWords =
      divideCeilSigned(shape.getArrayWidth() * shape.depth, perWord);
  SmallVector<Level> levels;
  for (size_t loop : llvm::seq(schedule.split))
    levels.push_back({loop});
  llvm::append_range(levels, passes);

  schedule.packing = {weight.address.base.getStatic() / bytes};
  schedule.firstWeight.steps.resize(schedule.split + 1);
  schedule.blocks = 1;
  for (Level level : llvm::reverse(levels)) {
    int64_t step = weight.address.steps[level.loop],
            size = layer.sizes[level.loop].getMax();
    if (level.loop < layer.rank && step == 0)
      continue;
    schedule.packing.append({size, step / bytes, level.points, words * perWord,
                             level.loop == lane ? 1 : shape.getArrayWidth()});
    if (level.loop <= schedule.split)
      schedule.firstWeight.steps[schedule.split - level.loop] =
          level.loop < schedule.split ? words
          : schedule.tiles == 1       ? 0
                                      : words * (schedule.tile / level.points);
    if (level.loop == schedule.split)
      std::tie(schedule.blocks, schedule.blockWords) =
          std::pair(getTrips(level), words);
    words *= divideCeilSigned(size, level.points);
    if (level.loop > schedule.split)
      schedule.blockWords = words;
  }
  schedule.packedWords = words;
}

/// A pass takes one step of the reduction for all sums of the tile, or for
/// those that share a set of weights. So the updates of one sum lie far apart.
void Tiler::addReduce() {
  bool isArray = schedule.unit == Schedule::Array;
  SmallVector<Level> levels, inner, results = getResultLevels(schedule.width);
  slotSteps.assign(layer.sizes.size(), 0);
  schedule.slots = 1;
  for (Level level : llvm::reverse(results)) {
    slotSteps[level.loop] = schedule.slots;
    schedule.slots *= getTrips(level).evaluate();
  }
  for (Level level : results)
    (isArray && layer.reduction.operands[*layer.weight]
                        .address.steps[level.loop] != 0
         ? levels
         : inner)
        .push_back(level);
  size_t firstPass = levels.size();
  for (size_t loop : llvm::seq(layer.rank, layer.sizes.size()))
    levels.push_back({loop, loop == layer.depthLoop ? schedule.depth : 1});
  if (isArray)
    addWeights(levels);
  size_t firstInner = levels.size();
  llvm::append_range(levels, inner);
  // Idle steps need a level to count them.
  if (inner.empty())
    levels.push_back({lane, 0});

  Sweep &reduce = schedule.reduce;
  reduce = sweep(layer.reduction,
                 ArrayRef(levels).take_front(firstInner + inner.size()),
                 {layer.depthLoop, schedule.depth}, schedule.inputs,
                 isArray ? layer.weight : std::nullopt);
  reduce.trips.resize(levels.size(), 1);
  for (Sweep::Cursor &cursor : llvm::concat<Sweep::Cursor>(
           reduce.operands, reduce.guards, reduce.positions))
    cursor.strides.resize(levels.size());
  reduce.left.strides.resize(levels.size());
  reduce.step.strides.resize(levels.size());
  for (auto [number, level] : llvm::enumerate(levels)) {
    reduce.sums.strides.push_back(level.points == 0 ? 0
                                                    : slotSteps[level.loop]);
    reduce.pass.strides.push_back(number >= firstPass && number < firstInner);
    reduce.turn.strides.push_back(number == firstInner);
  }
  for (size_t number : llvm::reverse(llvm::seq(firstInner, levels.size()))) {
    reduce.stepsPerTurn = reduce.step.strides[number] =
        number + 1 == levels.size()
            ? 1
            : reduce.stepsPerTurn * reduce.trips[number + 1].evaluate();
  }
  reduce.busyTrips = reduce.trips[firstInner];
  bool hasOnePass = llvm::all_of(
      ArrayRef(reduce.trips).slice(firstPass, firstInner - firstPass),
      [](const TileValue &trips) { return trips.evaluate() == 1; });
  reduce.leastTurns = reduce.trips[firstInner].least = divideCeilSigned(
      std::max(schedule.setWords, hasOnePass ? 1 : layer.getSeparation()),
      reduce.stepsPerTurn);
}

void Tiler::addFinish() {
  SmallVector<Level> levels = getResultLevels(schedule.finishWidth);
  Sweep &finish = schedule.finish = sweep(layer.epilogue, levels, levels.back(),
                                          schedule.operands, std::nullopt);
  finish.target =
      follow(atTile(layer.result.address), layer.result.address.steps, levels);
  schedule.resultBytes.add(getExtent(schedule.split),
                           layer.result.address.steps[schedule.split]);
  int64_t slotBytes = shape.parts * shape.getWordBytes();
  for (Level level : levels)
    finish.sums.strides.push_back(schedule.unit == Schedule::None ? 0
                                  : schedule.unit == Schedule::Array &&
                                          level.loop == lane
                                      ? 4 * level.points
                                      : slotSteps[level.loop] * slotBytes);
}

void Tiler::estimate() {
  constexpr double kSetUp = 40, kDepth = 30;
  auto word = static_cast<double>(shape.getWordBytes());
  auto getStages = [&](int64_t missing) {
    double words = 0;
    auto transfer = [&](int64_t runs, double each) {
      words += static_cast<double>(runs) * each;
      return static_cast<double>(runs) * (kPortLatency + each);
    };
    auto load = [&](ArrayRef<Fetch> fetches) {
      double cycles = kSetUp;
      for (const Fetch &fetch : fetches)
        cycles += transfer(
            fetch.runs.getIterations(missing),
            std::ceil(static_cast<double>(fetch.runBytes.evaluate(missing)) /
                      word));
      return cycles;
    };
    double inputs = load(schedule.inputs), operands = load(schedule.operands);
    double weights =
        transfer(1, static_cast<double>(schedule.blocks.evaluate(missing) *
                                        schedule.blockWords));
    double store = transfer(
        1, static_cast<double>(schedule.resultBytes.evaluate(missing)) / word);
    double reduce =
        kSetUp +
        std::max(weights, kDepth + static_cast<double>(
                                       schedule.reduce.getIterations(missing)));
    double finish =
        kSetUp +
        std::max(store, kDepth + static_cast<double>(
                                     schedule.finish.getIterations(missing)));
    double traffic = words * word * 100 / static_cast<double>(shape.bandwidth);
    return std::pair(
        std::max({inputs, operands, reduce, finish, traffic}),
        std::max(std::max(inputs + reduce, operands) + finish, traffic));
  };
  int64_t tiles = schedule.tiles.getMax();
  auto [interval, latency] = getStages(0);
  double last =
      getStages(tiles * schedule.tile - layer.sizes[schedule.split].getMax())
          .first;
  schedule.cycles =
      latency +
      (tiles == 1 ? 0 : interval * static_cast<double>(tiles - 2) + last);
  schedule.cycles *= static_cast<double>(
      nn::getProduct(ArrayRef(layer.sizes).take_front(schedule.split))
          .getMax());
}

/// Levels that run once need no counter.
static void compact(Sweep &sweep) {
  for (size_t level : llvm::reverse(llvm::seq(sweep.trips.size()))) {
    const TileValue &trips = sweep.trips[level];
    if (trips.evaluate() > 1)
      continue;
    sweep.trips.erase(&trips);
    auto drop = [&](Sweep::Cursor &cursor) {
      if (!cursor.strides.empty())
        cursor.strides.erase(cursor.strides.begin() + level);
    };
    llvm::for_each(llvm::concat<Sweep::Cursor>(sweep.operands, sweep.guards,
                                               sweep.positions),
                   drop);
    for (Sweep::Cursor *cursor : {&sweep.sums, &sweep.left, &sweep.pass,
                                  &sweep.step, &sweep.turn, &sweep.target})
      drop(*cursor);
  }
}

void Tiler::run() {
  schedule.tiles = layer.sizes[schedule.split].getMax() <= schedule.tile &&
                           layer.sizes[schedule.split].getMin() > 0
                       ? 1
                       : layer.sizes[schedule.split].ceilDiv(schedule.tile);
  if (schedule.unit != Schedule::None)
    addReduce();
  addFinish();
  compact(schedule.reduce);
  compact(schedule.finish);
  estimate();
}

void hls::completeSchedule(const Layer &layer, const EngineShape &shape,
                           Schedule &schedule) {
  Tiler(layer, shape, schedule).run();
}
