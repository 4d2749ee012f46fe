//===- Schedule.cpp - The loops and bursts of one tile --------------------===//
//
// Every address is a start that is linear in the tile's place, and a stride for
// each level of a sweep.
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

int64_t TileValue::getMax() const {
  return std::max(least, base.getMax() >> shift);
}

int64_t TileValue::evaluate(const RunSizes &run, int64_t missing) const {
  return std::max(least, (run.evaluate(base) + perMissing * missing) >> shift);
}

int64_t TileValue::getDivisor() const {
  int64_t divisor = base.isStatic()
                        ? base.getStatic()
                        : base.getDynamic().getExpr().getLargestKnownDivisor();
  for (int64_t step : steps)
    divisor = std::gcd(divisor, step);
  return std::gcd(divisor, perMissing);
}

namespace {
/// One level of a sweep, which takes `points` of a loop at a time.
struct Level {
  size_t loop;
  int64_t points = 1;
  /// If not 0, the level runs so often whatever is left of its loop.
  int64_t trips = 0;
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
  /// The fewest and the most points of `loop` for which a tile reads `operand`.
  nn::Interval getPoints(const Operand &operand, size_t loop) const;
  TileValue getTrips(Level level) const;
  /// The result's loops inside a tile, with `width` lanes along the last.
  SmallVector<Level> getResultLevels(int64_t width) const;
  /// `steps` are for one point of each loop.
  static Sweep::Cursor follow(TileValue start, ArrayRef<int64_t> steps,
                              ArrayRef<Level> levels);

  /// Also gives the operand's cursor in its buffer.
  Fetch fetch(const Operand &operand, ArrayRef<Level> levels,
              Sweep::Cursor &cursor) const;
  Sweep sweep(const Body &body, ArrayRef<const Operand *> operands,
              ArrayRef<Level> levels, Level lanes,
              SmallVectorImpl<Fetch> &fetches) const;
  bool interleavesBlocks() const;
  void addReduce();
  void addWeights(ArrayRef<Level> passes);
  void addFinish();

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

/// A sum of dynamic sizes, such as a cache's length and what is appended to it,
/// may have a bound that no buffer allows.
nn::Interval Tiler::getPoints(const Operand &operand, size_t loop) const {
  nn::Interval points = getExtent(loop).base.getRange();
  int64_t step = operand.address.steps[loop];
  if (points.min == points.max || step <= 0 || !operand.guards.empty())
    return points;
  int64_t room = (operand.source.extent - 1) * operand.getBytes() -
                 operand.address.base.getMin();
  for (auto [size, other] : llvm::zip(layer.sizes, operand.address.steps))
    room -= size.isStatic()
                ? std::max<int64_t>(other, 0) * (size.getStatic() - 1)
                : 0;
  return {points.min, std::clamp(room / step + 1, points.min, points.max)};
}

TileValue Tiler::getTrips(Level level) const {
  if (level.trips > 0)
    return level.trips;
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
    if (steps[loop] != 0 && getExtent(loop).getMax() > 1)
      loops.push_back(loop);
  llvm::sort(loops, [&](size_t a, size_t b) {
    return std::pair(std::abs(steps[a]), a) < std::pair(std::abs(steps[b]), b);
  });

  Fetch fetch{.buffer = operand.source.buffer, .runBytes = operand.getBytes()};
  TileValue below;
  nn::Interval run = {operand.getBytes(), operand.getBytes()};
  size_t spanned = 0;
  for (size_t loop : loops) {
    // A gap costs time and room, and a burst of its own only time.
    int64_t step = std::abs(steps[loop]);
    if (step - run.max > std::max(word, 3 * run.max) ||
        step - run.min > kPortLatency * word / 2)
      break;
    nn::Interval points = getPoints(operand, loop);
    run = {run.min + step * std::max<int64_t>(points.min - 1, 0),
           run.max + step * (points.max - 1)};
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
  int64_t bytes =
      divideCeilSigned(run.max, word) * word + (isAligned ? 0 : 2 * word);
  Sweep::Cursor &source =
      fetch.runs.operands.emplace_back(Sweep::Cursor{first});
  fetch.runs.target.skew = first;
  for (size_t loop : ArrayRef(loops).drop_front(spanned)) {
    fetch.runs.trips.insert(fetch.runs.trips.begin(), getExtent(loop));
    source.strides.insert(source.strides.begin(), steps[loop]);
    steps[loop] = bytes + llvm::mod(steps[loop] - bytes, word);
    fetch.runs.target.strides.insert(fetch.runs.target.strides.begin(),
                                     steps[loop]);
    bytes = steps[loop] * getPoints(operand, loop).max;
  }
  fetch.words = divideCeilSigned(bytes, word);
  cursor = follow(below, steps, levels);
  cursor.skew = first;
  return fetch;
}

Sweep Tiler::sweep(const Body &body, ArrayRef<const Operand *> operands,
                   ArrayRef<Level> levels, Level lanes,
                   SmallVectorImpl<Fetch> &fetches) const {
  Sweep sweep;
  for (Level level : levels)
    sweep.trips.push_back(getTrips(level));
  for (const Operand *operand : operands)
    fetches.push_back(fetch(*operand, levels, sweep.operands.emplace_back()));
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

static SmallVector<const Operand *> getAll(const Body &body) {
  return llvm::to_vector_of<const Operand *>(
      llvm::make_pointer_range(body.operands));
}

/// A set is what the array holds at once: for each point of its depth, a weight
/// for each of its lanes. Every tile has the room of a full one.
void Tiler::addWeights(ArrayRef<Level> passes) {
  const Operand &weight = layer.getWeight();
  int64_t bytes = weight.getBytes(), words = schedule.setWords;
  int64_t perWord =
      8 * shape.getWordBytes() / getBits(weight.source.getStoredType());
  schedule.packing = {weight.address.base.getStatic() / bytes};
  schedule.blocks = 1;
  schedule.blockWords = words;
  for (Level level : llvm::reverse(passes)) {
    schedule.packing.append({getExtent(level.loop).getMax(),
                             weight.address.steps[level.loop] / bytes,
                             level.points, words * perWord,
                             level.loop == lane ? 1 : shape.getArrayWidth()});
    // Only the outermost level can be short in the last tile.
    schedule.blocks = getTrips(level);
    schedule.blockWords =
        std::exchange(words, words * schedule.blocks.getMax());
  }
  for (size_t loop : llvm::reverse(llvm::seq(schedule.split + 1))) {
    bool isSplit = loop == schedule.split;
    int64_t step =
        weight.address.steps[loop] / bytes * (isSplit ? schedule.tile : 1);
    int64_t count =
        step == 0 ? 1 : (isSplit ? schedule.tiles : layer.sizes[loop]).getMax();
    schedule.firstWeight.steps.push_back(count == 1 ? 0 : words);
    if (count > 1)
      schedule.packing.append({count, step, 1, words * perWord, 0});
    words *= count;
  }
  schedule.packedWords = words;
}

/// Whether a set may meet too few positions, and arrive too fast, to keep the
/// updates of a sum apart. So it is for a product with one vector.
bool Tiler::interleavesBlocks() const {
  int64_t positions = 1;
  for (size_t loop : llvm::seq(layer.rank))
    if (layer.getWeight().address.steps[loop] == 0)
      positions *= layer.sizes[loop].getMin();
  return std::max(positions, schedule.setWords) < layer.getSeparation();
}

/// A pass takes one step of the reduction for all sums of the tile, or for
/// those that share a set of weights. So the updates of one sum lie far apart.
/// Where they would not, the array's blocks of lanes take turns.
void Tiler::addReduce() {
  bool isArray = schedule.unit == Schedule::Array;
  SmallVector<const Operand *> operands = getAll(layer.reduction);
  if (isArray) {
    operands = {&layer.getInput()};
    if (layer.getScale())
      operands.push_back(layer.getScale());
    schedule.setWords =
        divideCeilSigned(shape.getArrayWidth() * shape.depth *
                             getBits(layer.getWeight().source.getStoredType()),
                         8 * shape.getWordBytes());
  }
  SmallVector<Level> levels, inner, results = getResultLevels(schedule.width);
  slotSteps.assign(layer.sizes.size(), 0);
  schedule.slots = 1;
  for (Level level : llvm::reverse(results)) {
    slotSteps[level.loop] = schedule.slots;
    schedule.slots *= getTrips(level).getMax();
  }
  std::optional<Level> blocks;
  if (isArray && interleavesBlocks()) {
    blocks = results.pop_back_val();
    blocks->trips = getTrips(*blocks).getMax();
  }
  for (Level level : results)
    (isArray && layer.getWeight().address.steps[level.loop] != 0 ? levels
                                                                 : inner)
        .push_back(level);
  size_t firstPass = levels.size();
  Level lanes = {layer.depthLoop, schedule.depth * schedule.fold};
  for (size_t loop : llvm::seq(layer.rank, layer.sizes.size()))
    levels.push_back(loop == layer.depthLoop ? lanes : Level{loop});
  size_t endPass = levels.size();
  if (blocks)
    levels.push_back(*blocks);
  if (isArray)
    addWeights(levels);
  size_t firstInner = levels.size();
  // Idle steps need a level to count them.
  if (inner.empty())
    inner.push_back({lane, /*points=*/0, /*trips=*/1});
  if (schedule.fold > 1)
    inner.push_back({layer.depthLoop, schedule.depth, schedule.fold});
  llvm::append_range(levels, inner);

  Sweep &reduce = schedule.reduce =
      sweep(layer.reduction, operands, levels, lanes, schedule.inputs);
  for (auto [number, level] : llvm::enumerate(levels)) {
    reduce.sums.strides.push_back(level.points == 0 ? 0
                                                    : slotSteps[level.loop]);
    reduce.pass.strides.push_back(number >= firstPass && number < endPass);
    reduce.turn.strides.push_back(number == firstInner);
  }
  reduce.step.strides.resize(levels.size());
  for (size_t number : llvm::reverse(llvm::seq(firstInner, levels.size())))
    reduce.stepsPerTurn = reduce.step.strides[number] =
        number + 1 == levels.size()
            ? 1
            : reduce.stepsPerTurn * reduce.trips[number + 1].getMax();
  reduce.busyTrips = reduce.trips[firstInner];
  bool hasOnePass =
      llvm::all_of(ArrayRef(reduce.trips).slice(firstPass, endPass - firstPass),
                   [](const TileValue &trips) { return trips.getMax() == 1; });
  int64_t leastSteps =
      hasOnePass
          ? 1
          : divideCeilSigned(layer.getSeparation(), blocks ? blocks->trips : 1);
  reduce.leastTurns = reduce.trips[firstInner].least = divideCeilSigned(
      std::max(schedule.setWords, leastSteps), reduce.stepsPerTurn);
}

void Tiler::addFinish() {
  SmallVector<Level> levels = getResultLevels(schedule.finishWidth);
  Sweep &finish = schedule.finish =
      sweep(layer.epilogue, getAll(layer.epilogue), levels, levels.back(),
            schedule.operands);
  finish.target =
      follow(atTile(layer.result.address), layer.result.address.steps, levels);
  schedule.resultBytes.add(getExtent(schedule.split),
                           layer.result.address.steps[schedule.split]);
  int64_t slotBytes = shape.parts * shape.getWordBytes();
  // Where the reduction has more lanes, they fill its slots.
  bool isDense =
      schedule.unit == Schedule::Array || schedule.width > schedule.finishWidth;
  for (Level level : levels)
    finish.sums.strides.push_back(schedule.unit == Schedule::None ? 0
                                  : isDense && level.loop == lane
                                      ? slotBytes / schedule.width *
                                            level.points
                                      : slotSteps[level.loop] * slotBytes);
}

/// Levels that run once need no counter.
static void compact(Sweep &sweep) {
  for (size_t level : llvm::reverse(llvm::seq(sweep.trips.size()))) {
    const TileValue &trips = sweep.trips[level];
    if (trips.getMax() > 1)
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
}

void hls::completeSchedule(const Layer &layer, const EngineShape &shape,
                           Schedule &schedule) {
  Tiler(layer, shape, schedule).run();
}
