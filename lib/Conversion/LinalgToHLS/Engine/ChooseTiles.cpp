//===- ChooseTiles.cpp - Choose each layer's lanes and tile ---------------===//
//
// The best tile is the one that moves the layer furthest along its roofline,
// among those that fit the buffers and obey the user.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include <map>
#include <set>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using llvm::divideCeilSigned;

const Layer *hls::findArrayLayer(ArrayRef<Layer> layers) {
  std::map<std::vector<const void *>, int64_t> totals;
  for (const Layer &layer : layers)
    totals[layer.productKey] += layer.nest.getMacs();
  const Layer *best = nullptr;
  auto rank = [&](const Layer &layer) {
    return std::pair(totals[layer.productKey], layer.nest.getMacs());
  };
  for (const Layer &layer : layers)
    if (layer.product && (!best || rank(layer) > rank(*best)))
      best = &layer;
  return best;
}

bool hls::fitsArray(const Layer &layer, const EngineShape &shape) {
  const Operand *scale = layer.product ? layer.getScale() : nullptr;
  // The scales of a set come from one word.
  return layer.product &&
         (!scale ||
          shape.getArrayWidth() * scale->getBytes() <= shape.getWordBytes());
}

using Key = std::vector<const void *>;

/// The bodies that get more than one lane: those that would otherwise take over
/// 4% of the array's time. For a run that comes often, the share is a tenth of
/// that, since nothing else hides its latency.
static std::set<Key> findMajorBodies(ArrayRef<Layer> layers,
                                     ArrayRef<Workload> workloads,
                                     const EngineShape &shape) {
  std::set<Key> major;
  for (const Workload &workload : workloads) {
    std::map<Key, int64_t> points;
    int64_t macs = 0;
    for (const Layer &layer : layers) {
      auto sizes = llvm::map_to_vector(layer.sizes, [&](nn::Size size) {
        return workload.sizes.evaluate(size);
      });
      points[layer.epilogueKey] +=
          llvm::product_of(ArrayRef(sizes).take_front(layer.rank));
      points[layer.reductionKey] += llvm::product_of(sizes);
      macs += layer.nest.getMacs() > 0 ? llvm::product_of(sizes) : 0;
    }
    int64_t negligible = macs / shape.getArrayWidth() / shape.depth /
                         (workload.count > 1 ? 250 : 25);
    for (const auto &[key, count] : points)
      if (count >= negligible)
        major.insert(key);
  }
  return major;
}

/// The steps whose terms a reduction outside the array can join. With one lane
/// of sums, adders are cheap.
static int64_t chooseFold(const Layer &layer, const Schedule &unit,
                          const EngineShape &shape) {
  constexpr int64_t kMostForOneLane = 8;
  if (shape.fold == 1 || !layer.nest.getCombiner())
    return 1;
  int64_t steps =
      divideCeilSigned(layer.sizes[layer.depthLoop].getMax(), unit.depth);
  return int64_t{1} << llvm::Log2_64(
             std::min(steps, unit.width > 1 ? shape.fold : kMostForOneLane));
}

/// The ways to put lanes on a layer.
static SmallVector<Schedule, 0> listUnits(const Layer &layer,
                                          const EngineShape &shape,
                                          bool hasArray,
                                          const std::set<Key> &major) {
  int64_t widest = layer.result.getBytes(), sumBytes = 0;
  for (const Source &source : layer.nest.sources)
    widest = std::max(widest, getBits(source.element) / 8);
  if (layer.reduction.op)
    sumBytes = getBits(getYielded(layer.reduction.op).getType()) / 8;
  kernel::RequestAttr request = layer.nest.getRequest();
  auto countLanes = [&](const Key &key, int64_t width) {
    return request || major.contains(key)
               ? std::max<int64_t>(4 * width / std::max(widest, sumBytes), 1)
               : 1;
  };
  size_t lane = layer.rank - 1;
  bool hasLanes = layer.epilogue.hasLanesAlong(lane) && layer.sizes[lane] != 1;
  // The lanes of a copy are only wires.
  bool isCopy = !layer.reduction.op && !request &&
                isa<BlockArgument>(getYielded(layer.epilogue.op));
  int64_t finish = !hasLanes ? 1
                   : isCopy  ? shape.getWordBytes() / widest
                             : countLanes(layer.epilogueKey, shape.width);
  if (!layer.reduction.op)
    return {{.finishWidth = finish}};

  SmallVector<Schedule, 0> units;
  if (hasArray) {
    Body input = layer.reduction;
    input.operands = {layer.getInput()};
    const Operand *scale = layer.getScale();
    bool isDeep = input.hasLanesAlong(layer.depthLoop) &&
                  layer.getInput().address.steps[layer.depthLoop] != 0 &&
                  !(scale && scale->address.steps[layer.depthLoop] != 0);
    units.push_back({.unit = Schedule::Array,
                     .width = shape.getArrayWidth(),
                     .depth = isDeep ? shape.depth : 1,
                     .finishWidth = finish});
    if (isDeep || (request && request.getUnroll()))
      return units;
  }
  auto add = [&](Schedule unit) {
    units.push_back(unit);
    if (unit.fold = chooseFold(layer, unit, shape); unit.fold > 1)
      units.push_back(unit);
  };
  int64_t lanes = countLanes(layer.reductionKey, shape.reduceWidth);
  int64_t across = hasLanes && layer.reduction.hasLanesAlong(lane) ? lanes : 1;
  // The finish stage can take a slot in pieces only if the sums fill it.
  if (across * sumBytes == shape.parts * shape.getWordBytes() && !request) {
    add({.unit = Schedule::Across,
         .width = across,
         .finishWidth = std::min(across, finish)});
  } else {
    across = std::min(across, countLanes(layer.reductionKey, shape.width));
    add({.unit = Schedule::Across, .width = across, .finishWidth = across});
  }
  if (across == 1 && lanes > 1 &&
      layer.reduction.hasLanesAlong(layer.depthLoop) &&
      layer.nest.getCombiner())
    add({.unit = Schedule::Along, .depth = lanes});
  return units;
}

/// The tiles whose results are contiguous, as pairs of a loop and its points.
static SmallVector<std::pair<size_t, int64_t>> listTiles(const Layer &layer,
                                                         int64_t width) {
  SmallVector<std::pair<size_t, int64_t>> tiles;
  int64_t bytes = layer.result.getBytes();
  for (size_t loop : llvm::reverse(llvm::seq(layer.rank))) {
    if (layer.result.address.steps[loop] != bytes)
      break;
    int64_t unit = loop + 1 == layer.rank ? width : 1,
            size = layer.sizes[loop].getMax();
    int64_t count = divideCeilSigned(size, unit);
    // Tiles of even sizes, ever more of them, and those that suit a power of
    // two.
    llvm::SmallSetVector<int64_t, 32> sizes;
    for (int64_t parts = 1; parts < 2 * count;
         parts += divideCeilSigned(parts, 3))
      sizes.insert(std::min(divideCeilSigned(count, parts) * unit, size));
    for (int64_t power = 1; power < count; power *= 2)
      sizes.insert(power * unit);
    for (int64_t points : sizes)
      tiles.emplace_back(loop, points);
    if (!layer.sizes[loop].isStatic())
      break;
    bytes *= size;
  }
  return tiles;
}

/// By how much the schedule's buffers exceed their share of the capacity.
static double getExcess(const Schedule &schedule, const EngineShape &shape) {
  constexpr int64_t kSmall = 128;
  auto over = [](int64_t words, int64_t limit) {
    return static_cast<double>(std::max<int64_t>(words - limit, 0));
  };
  double excess =
      over(schedule.slots, std::max(shape.capacity / shape.parts, kSmall)) *
      static_cast<double>(shape.parts);
  int64_t lesser = std::max(shape.capacity / 4, kSmall);
  for (auto [number, fetch] : llvm::enumerate(schedule.inputs))
    excess += over(fetch.words, number == 0 || schedule.unit == Schedule::Array
                                    ? shape.capacity
                                    : lesser);
  for (auto [number, fetch] : llvm::enumerate(schedule.operands))
    excess += over(fetch.words, std::min(number == 0 ? shape.capacity : lesser,
                                         shape.operandCapacity));
  return excess;
}

/// Checks what the user asks against the loops that an engine has, and gives
/// the tile if one is asked for.
static FailureOr<SmallVector<std::pair<size_t, int64_t>>>
obey(const Layer &layer, const Schedule &unit) {
  auto tiles = listTiles(layer, std::max(unit.width, unit.finishWidth));
  kernel::RequestAttr request = layer.nest.getRequest();
  if (!request)
    return tiles;
  linalg::GenericOp main =
      layer.reduction.op ? layer.reduction.op : layer.epilogue.op;
  auto name = [&](size_t loop) {
    return layer.origins[loop] < 0
               ? "none"
               : cast<StringAttr>(
                     kernel::kLoopNames.get(main)[layer.origins[loop]])
                     .getValue();
  };
  auto refuse = [&] {
    return emitError(request.getSource())
           << "the engine cannot run '" << nn::getPath(main) << "' so: ";
  };
  auto get = [&](DenseI64ArrayAttr factors, size_t loop) {
    return factors && layer.origins[loop] >= 0 ? factors[layer.origins[loop]]
                                               : 0;
  };
  size_t lane = layer.rank - 1;
  bool isTiled = false;
  for (size_t loop : llvm::seq(layer.sizes.size())) {
    int64_t lanes = loop == lane ? std::max(unit.width, unit.finishWidth)
                    : loop == layer.depthLoop && layer.reduction.op ? unit.depth
                                                                    : 1;
    if (int64_t asked = get(request.getUnroll(), loop);
        asked > 0 && asked != lanes)
      return refuse() << "all layers share one array, which unrolls '"
                      << name(lane) << "' by a power of two from 4 to 128"
                      << (layer.reduction.op
                              ? " and '" + name(layer.depthLoop).str() +
                                    "' by up to a word"
                              : "")
                      << "; here '" << name(loop) << "' gets " << lanes;
    int64_t points = get(request.getTile(), loop);
    if (points == 0 || (points == lanes && lanes > 1) ||
        (points >= layer.sizes[loop].getMax() &&
         (isTiled || loop >= layer.rank)))
      continue;
    if (isTiled || points % lanes != 0 ||
        !llvm::is_contained(llvm::make_first_range(tiles), loop))
      return refuse() << "a tile is a range of one of the result's loops, and "
                         "any other factor equals its 'unroll', but '"
                      << name(loop) << "' has " << points;
    tiles = {{loop, std::min(points, layer.sizes[loop].getMax())}};
    isTiled = true;
  }
  SmallVector<int64_t> places;
  for (int64_t origin : request.getOrder() ? request.getOrder().asArrayRef()
                                           : ArrayRef<int64_t>())
    if (size_t loop = llvm::find(layer.origins, origin) - layer.origins.begin();
        loop < layer.origins.size() && get(request.getUnroll(), loop) == 0)
      places.push_back(loop < layer.rank ? std::ssize(layer.sizes) +
                                               static_cast<int64_t>(loop)
                                         : static_cast<int64_t>(loop));
  if (!llvm::is_sorted(places))
    return refuse() << "its order is the reduction's loops, then the result's "
                       "as they lie in memory, then those that are unrolled";
  return tiles;
}

static FailureOr<Schedule> chooseTile(const Layer &layer,
                                      ArrayRef<Schedule> units,
                                      ArrayRef<Workload> workloads,
                                      const EngineShape &shape) {
  Schedule best;
  std::pair least(HUGE_VAL, HUGE_VAL);
  for (const Schedule &unit : units) {
    auto tiles = obey(layer, unit);
    if (failed(tiles))
      return failure();
    for (std::pair<size_t, int64_t> tile : *tiles) {
      Schedule choice = unit;
      std::tie(choice.split, choice.tile) = tile;
      Schedule trial = choice;
      completeSchedule(layer, shape, trial);
      for (const Workload &workload : workloads)
        choice.cycles += static_cast<double>(workload.count) *
                         guessCycles(layer, shape, trial, workload.sizes);
      if (std::pair rank(getExcess(trial, shape), choice.cycles); rank < least)
        std::tie(best, least) = std::pair(std::move(choice), rank);
    }
  }
  return best;
}

FailureOr<std::vector<Schedule>>
hls::scheduleLayers(ArrayRef<Layer> layers, ArrayRef<Workload> workloads,
                    const EngineShape &shape) {
  const Layer *array = findArrayLayer(layers);
  std::set<Key> major = findMajorBodies(layers, workloads, shape);
  std::vector<Schedule> choices, schedules;
  for (const Layer &layer : layers) {
    if (layer.kind == choices.size()) {
      bool hasArray =
          fitsArray(layer, shape) && layer.productKey == array->productKey;
      FailureOr<Schedule> choice = chooseTile(
          layer, listUnits(layer, shape, hasArray, major), workloads, shape);
      if (failed(choice))
        return failure();
      choices.push_back(std::move(*choice));
    }
    completeSchedule(layer, shape, schedules.emplace_back(choices[layer.kind]));
  }
  return schedules;
}
