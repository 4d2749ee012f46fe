//===- Moves.cpp - The neighbours of a layer's schedule -------------------===//
//
// None of these asks the cost model what is good, or the search could not find
// its mistakes.
//
//===----------------------------------------------------------------------===//

#include "Layers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::tuning;

namespace {
using Cuts = SmallVector<std::pair<int64_t, int64_t>>;
using Moves = std::vector<Choice>;

struct Neighbourhood {
  Moves changeAlgorithm() const;
  Moves changeRegisters() const;
  Moves changeCuts() const;
  Moves changeFusion() const;
  Moves changeLayout() const;

  const Layer &layer;
  const Choice &choice;
  const LayerPlan &plan;
  const cpu::Machine &machine;
  SmallVector<int64_t> bounds = layer.nest.getBounds();

  /// The layer's own loop that vectors run along, or -1.
  int64_t getVectorLoop() const;
  /// What each step of `loop` must be a multiple of.
  int64_t getGranule(int64_t loop) const;
  Choice withCuts(const Cuts &cuts) const;
};
} // namespace

/// The smallest step that cuts `bound` into as many parts as `step` does.
static int64_t evenOut(int64_t bound, int64_t step) {
  return divideCeilSigned(bound, divideCeilSigned(bound, step));
}

int64_t Neighbourhood::getVectorLoop() const {
  return !plan.winograd.empty() ? 1
         : plan.registers       ? plan.registers.getVector()
                                : -1;
}

int64_t Neighbourhood::getGranule(int64_t loop) const {
  if (layer.isAttention)
    return machine.lanes;
  if (loop == getVectorLoop())
    return std::max(plan.registers.getBlock(), plan.registers.getLanes());
  return !plan.winograd.empty() && loop >= 2 ? plan.winograd[loop - 2] : 1;
}

Moves Neighbourhood::changeAlgorithm() const {
  // What suited one algorithm says nothing of another.
  Moves moves;
  if (plan.isPaired ? layer.isPairable : !plan.winograd.empty())
    moves.push_back({"algorithm(direct)"});
  else if (layer.isPairable)
    moves.push_back({"algorithm(paired)"});
  if (layer.largestWinogradTile.empty())
    return moves;
  auto add = [&](int64_t rows, int64_t columns) {
    SmallVector<int64_t, 2> tile = {rows, columns};
    for (auto [axis, size] : enumerate(tile))
      size = evenOut(
          bounds[axis + 2],
          std::clamp<int64_t>(size, 1, layer.largestWinogradTile[axis]));
    if (tile != plan.winograd && product_of(tile) > 1)
      moves.push_back(
          {formatv("algorithm(winograd, row={0}, col={1})", tile[0], tile[1])});
  };
  for (int64_t size : {4, 2, 6, 3, 5})
    add(size, size);
  if (!plan.winograd.empty())
    for (int64_t change : {-1, 1, -2, 2}) {
      add(plan.winograd[0] + change, plan.winograd[1]);
      add(plan.winograd[0], plan.winograd[1] + change);
    }
  return moves;
}

Moves Neighbourhood::changeRegisters() const {
  if (!plan.registers || plan.registers.getVector() < 0)
    return {};
  constexpr int64_t kTallest = 14, kWidest = 6;
  int64_t height = std::min(plan.registers.getHeight(), plan.rows),
          vectors = plan.registers.getVectors();
  int64_t filled =
      divideCeilSigned(bounds[getVectorLoop()], plan.registers.getLanes());
  int64_t tallest = std::min(plan.rows, kTallest);
  Moves moves;
  auto add = [&](int64_t rows, int64_t width) {
    rows = std::min(rows, tallest);
    if (rows < 1 || width < 1 || width > std::min(filled, kWidest) ||
        (rows == height && width == vectors))
      return;
    moves.push_back(choice);
    moves.back().registers =
        formatv("registers(rows={0}, vectors={1})", rows, width);
  };
  // The operands need registers too, and paired products have twice as many.
  auto getFitting = [&](int64_t width) {
    return (machine.registers - (plan.isPaired ? 4 : 1) * (width + 1)) /
           std::max<int64_t>(width, 1);
  };
  for (int64_t change : {0, -1, 1, -2, 2, -3})
    add(getFitting(vectors + change), vectors + change);
  for (int64_t change : {-1, 1, -2})
    add(height + change, vectors);
  add(height / 2, vectors);
  add(height, vectors - 1);
  add(height, vectors + 1);
  return moves;
}

Choice Neighbourhood::withCuts(const Cuts &cuts) const {
  auto steps = map_to_vector(cuts, [&](auto cut) {
    return formatv("{0}={1}", layer.nest.loops[cut.first].name, cut.second)
        .str();
  });
  Choice moved = choice;
  moved.tiles = formatv("{0}({1})", layer.isAttention ? "tile" : "tasks",
                        join(steps, ", "));
  return moved;
}

Moves Neighbourhood::changeCuts() const {
  if (plan.hasConsumer && !layer.isAttention)
    return {};
  auto loops = to_vector(seq<int64_t>(layer.nest.rank));
  if (layer.isAttention)
    loops = {layer.nest.rank - 2, layer.nest.rank};
  Moves moves;
  for (double factor : {2.0, 0.5, HUGE_VAL, 0.25, 1.4, 0.7}) {
    for (int64_t loop : loops) {
      Cuts cuts = plan.cuts;
      auto *cut = find_if(cuts, [&](auto each) { return each.first == loop; });
      if (cut == cuts.end())
        cut = &cuts.emplace_back(loop, bounds[loop]);
      int64_t granule = getGranule(loop),
              granules = divideCeilSigned(bounds[loop], granule);
      double wanted =
          factor * static_cast<double>(divideCeilSigned(cut->second, granule));
      int64_t step = std::min(
          granule * evenOut(granules,
                            std::llround(std::clamp(
                                wanted, 1.0, static_cast<double>(granules)))),
          bounds[loop]);
      if (std::exchange(cut->second, step) != step)
        moves.push_back(withCuts(cuts));
    }
    if (factor != HUGE_VAL || layer.isAttention || plan.cuts.size() < 2)
      continue;
    Cuts turned = plan.cuts;
    std::rotate(turned.begin(), turned.begin() + 1, turned.end());
    moves.push_back(withCuts(turned));
  }
  return moves;
}

Moves Neighbourhood::changeFusion() const {
  Moves moves;
  // Tasks of its own end the kernel at this layer, and keep its epilogue.
  if (plan.hasConsumer && !layer.isAttention && layer.nest.rank > 1) {
    int64_t loop = layer.nest.rank - 2, granule = getGranule(loop);
    moves.push_back(withCuts(
        {{loop, granule * divideCeilSigned(bounds[loop], 4 * granule)}}));
  }
  if (!plan.hasProducer && !plan.isPaired && !layer.isAttention) {
    moves.push_back(choice);
    moves.back().fuse = "fuse(producers)";
  }
  return moves;
}

Moves Neighbourhood::changeLayout() const {
  Moves moves;
  if (!layer.isContraction || !plan.winograd.empty() || plan.isPaired)
    return moves;
  for (auto [loop, bound] : enumerate(bounds))
    if (static_cast<int64_t>(loop) != getVectorLoop() &&
        2 * bound >= machine.lanes)
      moves.push_back(
          {.layout = "layout(" + layer.nest.loops[loop].name + ")"});
  return moves;
}

std::vector<Choice> tuning::listMoves(const Layer &layer, const Choice &choice,
                                      const LayerPlan &plan,
                                      const cpu::Machine &machine) {
  Neighbourhood around{layer, choice, plan, machine};
  if (is_contained(around.bounds, 0))
    return {};
  // The kinds take turns, so that a short search tries the best of each. An
  // algorithm undoes the rest, and so has two turns.
  Moves algorithms = around.changeAlgorithm(), moves;
  Moves others[] = {around.changeCuts(), around.changeRegisters(),
                    around.changeFusion(), around.changeLayout()};
  for (size_t turn = 0, count = SIZE_MAX;
       std::exchange(count, moves.size()) != moves.size(); ++turn) {
    for (size_t index : {2 * turn, 2 * turn + 1})
      if (index < algorithms.size())
        moves.push_back(algorithms[index]);
    for (const Moves &kind : others)
      if (turn < kind.size())
        moves.push_back(kind[turn]);
  }
  return moves;
}
