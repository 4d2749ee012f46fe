//===- ChooseTiles.cpp - Choose each layer's lanes and tile ---------------===//
//
// The best tile is the one that moves the layer furthest along its roofline,
// among those that fit the buffers and obey the user.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include <map>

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
    if (layer.weight && (!best || rank(layer) > rank(*best)))
      best = &layer;
  return best;
}

/// The ways to put lanes on a layer.
static SmallVector<Schedule, 0> listUnits(const Layer &layer,
                                          const EngineShape &shape,
                                          bool hasArray, bool isMinor) {
  int64_t widest = layer.result.getBytes();
  for (const Source &source : layer.nest.sources)
    widest = std::max(widest, getBits(source.element) / 8);
  if (layer.reduction.op)
    widest =
        std::max(widest, getBits(getYielded(layer.reduction.op).getType()) / 8);
  int64_t lanes = isMinor ? 1 : std::max<int64_t>(4 * shape.width / widest, 1);
  size_t lane = layer.rank - 1;
  int64_t finish =
      layer.epilogue.hasLanesAlong(lane) && layer.sizes[lane] != 1 ? lanes : 1;
  if (!layer.reduction.op)
    return {{.finishWidth = finish}};

  SmallVector<Schedule, 0> units;
  if (hasArray) {
    Body input = layer.reduction;
    input.operands.erase(&input.operands[*layer.weight]);
    bool isDeep = input.hasLanesAlong(layer.depthLoop) &&
                  input.operands.front().address.steps[layer.depthLoop] != 0;
    units.push_back({.unit = Schedule::Array,
                     .width = shape.getArrayWidth(),
                     .depth = isDeep ? shape.depth : 1,
                     .finishWidth = finish});
    if (kernel::RequestAttr request = layer.nest.getRequest();
        isDeep || (request && request.getUnroll()))
      return units;
  }
  int64_t across = layer.reduction.hasLanesAlong(lane) ? finish : 1;
  units.push_back(
      {.unit = Schedule::Across, .width = across, .finishWidth = across});
  if (across == 1 && lanes > 1 &&
      layer.reduction.hasLanesAlong(layer.depthLoop) &&
      layer.nest.getCombiner())
    units.push_back({.unit = Schedule::Along, .depth = lanes});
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
  for (ArrayRef<Fetch> fetches :
       {ArrayRef(schedule.inputs), ArrayRef(schedule.operands)})
    for (auto [number, fetch] : llvm::enumerate(fetches))
      excess += over(fetch.words + 1,
                     number == 0 ? shape.capacity
                                 : std::max(shape.capacity / 4, kSmall));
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

FailureOr<std::vector<Schedule>> hls::scheduleLayers(ArrayRef<Layer> layers,
                                                     const EngineShape &shape) {
  const Layer *array = findArrayLayer(layers);
  // A datapath that would take under 4% of the array's time with one lane gets
  // no more.
  std::map<std::vector<const void *>, int64_t> points;
  int64_t macs = 0;
  for (const Layer &layer : layers) {
    points[layer.epilogueKey] += llvm::product_of(
        ArrayRef(layer.nest.sizes)
            .take_front(layer.weight ? layer.nest.rank
                                     : layer.nest.sizes.size()));
    macs += layer.nest.getMacs();
  }
  int64_t negligible = macs / shape.getArrayWidth() / shape.depth / 25;
  std::vector<Schedule> schedules;
  for (const Layer &layer : layers) {
    Schedule &best = schedules.emplace_back();
    std::pair least(HUGE_VAL, HUGE_VAL);
    for (const Schedule &unit :
         listUnits(layer, shape,
                   layer.weight && layer.productKey == array->productKey,
                   points[layer.epilogueKey] < negligible &&
                       !layer.nest.getRequest())) {
      auto tiles = obey(layer, unit);
      if (failed(tiles))
        return failure();
      for (std::pair<size_t, int64_t> tile : *tiles) {
        Schedule trial = unit;
        std::tie(trial.split, trial.tile) = tile;
        completeSchedule(layer, shape, trial);
        if (std::pair rank(getExcess(trial, shape), trial.cycles); rank < least)
          std::tie(best, least) = std::pair(std::move(trial), rank);
      }
    }
  }
  return schedules;
}
