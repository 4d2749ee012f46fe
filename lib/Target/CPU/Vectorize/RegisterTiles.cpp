//===- RegisterTiles.cpp - The register-tile generator --------------------===//
//
// Every loop nest on the CPU is built here: products, convolutions, pooling,
// reductions, elementwise ops and copies differ only in their `RegistersAttr`.
// A tile's accumulators stay in registers through the whole reduction and the
// epilogue, and each is stored once.
//
//===----------------------------------------------------------------------===//

#include "Prefetcher.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

/// A loop with more possible sizes than this gets code that handles any size.
static constexpr size_t kMostVariants = 3;
/// The vectors that cover `count` iterations.
static SmallVector<Lanes> coverWithVectors(int64_t loop, int64_t count,
                                           int64_t width) {
  SmallVector<Lanes> vectors;
  for (; count > 0; count -= width)
    vectors.push_back({loop, width, std::min(count, width)});
  return vectors;
}

void cpu::forEachVectorRun(VectorBuilder &builder, int64_t loop, Index size,
                           int64_t width, int64_t vectors,
                           function_ref<void(Index, ArrayRef<Lanes>)> body) {
  int64_t run = width * vectors;
  size = builder.max(size, 0);
  Index end = builder.mul(builder.div(size, run), run),
        rest = builder.mod(size, run);
  builder.loop(0, end, run, [&](Index first) {
    body(first, coverWithVectors(loop, run, width));
  });
  SmallVector<int64_t> rests = builder.getValues(rest);
  if (rests.empty() || rests.size() > kMostVariants)
    return builder.loop(end, size, width, [&](Index first) {
      body(
          first,
          Lanes{loop, width,
                width == 1 ? 1 : builder.min(builder.sub(size, first), width)});
    });
  for (int64_t count : rests)
    if (count > 0)
      builder.when(arith::CmpIPredicate::eq, rest, count,
                   [&] { body(end, coverWithVectors(loop, count, width)); });
}

namespace {
/// The part of a nest that is in registers at once.
struct Tile {
  /// The first point of each row.
  SmallVector<Point, 8> rows;
  SmallVector<Lanes, 4> vectors = {Lanes{}};

  void set(int64_t loop, Index position) {
    for (Point &row : rows)
      row.set(loop, position);
  }
  /// Calls `visit` with the number, first point and lanes of each register.
  void forEach(
      VectorBuilder &builder, size_t stride,
      function_ref<void(size_t, const Point &, const Lanes &)> visit) const {
    for (auto [number, row] : llvm::enumerate(rows)) {
      Point point = row;
      for (auto [column, lanes] : llvm::enumerate(vectors)) {
        visit(number * stride + column, point, lanes);
        if (lanes.loop >= 0)
          point.set(lanes.loop,
                    builder.add(point.exact[lanes.loop], lanes.width));
      }
    }
  }
};

class Generator {
public:
  Generator(VectorBuilder &builder, Surroundings &surroundings,
            const Nest &nest);
  void emit();

private:
  void chooseRows();
  bool isContiguous(const Access &access, ArrayRef<int64_t> loops);

  void emitLoops(ArrayRef<int64_t> loops, Tile tile);
  void emitRows(const Tile &tile, function_ref<void(const Tile &)> body);
  void emitTile(const Tile &tile);
  void emitTransposedTile(const Tile &tile);
  Values emitReduction(ArrayRef<int64_t> loops, Tile tile, ValueRange sums);
  Values emitLaneReduction(ArrayRef<int64_t> inner, Tile tile, ValueRange sums);
  Values emitSparseReduction(Tile tile, ValueRange sums);
  Values emitStep(const Tile &tile, ValueRange sums);
  Value combineLanes(ValueRange sums);

  VectorBuilder &builder;
  BodyEmitter bodies;
  const Nest &nest;
  int64_t vector, width, vectors, height;
  SmallVector<int64_t> parallel, reductions, rows;
  bool reducesLanes, transposes = false;
  /// 0 without a dot instruction.
  int64_t dotDepth;
  std::optional<Prefetcher> prefetcher;
};
} // namespace

Generator::Generator(VectorBuilder &builder, Surroundings &surroundings,
                     const Nest &nest)
    : builder(builder), bodies(builder, surroundings), nest(nest),
      vector(nest.registers.getVector()), width(nest.registers.getLanes()),
      vectors(nest.registers.getVectors()), height(nest.registers.getHeight()),
      reducesLanes(vector >= nest.rank), dotDepth(findDotDepth(builder, nest)) {
  for (int64_t loop : nest.registers.getOrder().asArrayRef())
    (loop < nest.rank ? parallel : reductions).push_back(loop);
  if (dotDepth > 1)
    llvm::erase(reductions, std::ssize(nest.sizes) - 1);
  for (const std::optional<Access> &input : nest.body.inputs)
    if (input && input->view.isBlocked() && nest.registers.getPrefetch())
      prefetcher.emplace(builder, nest, *input, std::max<int64_t>(dotDepth, 1));
  chooseRows();

  if (reductions.empty() && height == width && width > 1 && rows.size() == 1 &&
      !nest.body.inputs.empty() && nest.body.inputs.front())
    transposes =
        builder.getStride(*nest.body.inputs.front(), rows.front()) == 1;
}

//===----------------------------------------------------------------------===//
// Parallel loops
//===----------------------------------------------------------------------===//

bool Generator::isContiguous(const Access &access, ArrayRef<int64_t> loops) {
  std::optional<int64_t> expected = builder.getStride(access, loops.back());
  for (auto [outer, inner] :
       llvm::reverse(llvm::zip_equal(loops.drop_back(), loops.drop_front()))) {
    if (!expected || (*expected != 0 && !nest.sizes[inner].isConstant()))
      return false;
    *expected *= nest.sizes[inner].constant;
    if (builder.getStride(access, outer) != expected)
      return false;
  }
  return true;
}

/// Takes as few of the row loops as fill the tile, as rows that wrap around may
/// each need an address of their own.
void Generator::chooseRows() {
  auto readsContiguously = [&](ArrayRef<int64_t> loops) {
    return llvm::all_of(nest.body.inputs,
                        [&](const std::optional<Access> &input) {
                          return !input || isContiguous(*input, loops);
                        });
  };
  int64_t count = 1;
  for (int64_t loop : llvm::reverse(nest.registers.getRows().asArrayRef())) {
    if (nest.sizes[loop] == 1)
      continue;
    bool isFull =
        count > 1 &&
        10 * count >= 9 * height * llvm::divideCeilSigned(count, height);
    rows.insert(rows.begin(), loop);
    if (isFull && !readsContiguously(rows)) {
      rows.erase(rows.begin());
      break;
    }
    count *= builder.getRange(nest.sizes[loop]).max;
  }
  if (rows.empty())
    return;
  for (const Body *body : {&nest.body, &nest.epilogue})
    for (const std::optional<Access> &input : body->inputs)
      if (input && isContiguous(*input, rows))
        bodies.contiguous.insert(&*input);
  if (isContiguous(nest.result, rows))
    bodies.contiguous.insert(&nest.result);
}

void Generator::emit() {
  Point origin{SmallVector<Index>(nest.sizes.size()),
               SmallVector<Index>(nest.sizes.size())};
  emitLoops(parallel, {{origin}});
}

void Generator::emitLoops(ArrayRef<int64_t> loops, Tile tile) {
  auto changesPanel = [&](int64_t loop) {
    return prefetcher->changesPanel(loop);
  };
  if (prefetcher && !nest.registers.getSparse() &&
      loops.size() < parallel.size() &&
      changesPanel(parallel[parallel.size() - loops.size() - 1]) &&
      llvm::none_of(loops, changesPanel))
    prefetcher->startPanel(tile.rows.front().exact, loops);
  if (loops.empty())
    return emitTile(tile);

  int64_t loop = loops.consume_front();
  if (loop == vector) {
    forEachVectorRun(builder, loop, nest.sizes[loop], width, vectors,
                     [&](Index first, ArrayRef<Lanes> run) {
                       tile.set(loop, first);
                       tile.vectors.assign(run);
                       emitLoops(loops, tile);
                     });
  } else if (!llvm::is_contained(rows, loop)) {
    builder.loop(0, nest.sizes[loop], 1, [&](Index position) {
      tile.set(loop, position);
      emitLoops(loops, tile);
    });
  } else if (llvm::any_of(loops, [&](int64_t l) {
               return llvm::is_contained(rows, l);
             })) {
    emitLoops(loops, tile);
  } else {
    emitRows(tile, [&](const Tile &tall) { emitLoops(loops, tall); });
  }
}

void Generator::emitRows(const Tile &tile,
                         function_ref<void(const Tile &)> body) {
  Index count = 1;
  for (int64_t loop : rows)
    count = builder.mul(count, builder.max(nest.sizes[loop], 0));
  auto emitRun = [&](Index from, Index to, int64_t tall) {
    builder.loop(from, to, tall, [&](Index first) {
      Tile run{SmallVector<Point, 8>(tall, tile.rows.front()), tile.vectors};
      for (auto [number, point] : llvm::enumerate(run.rows)) {
        Index rest = point.unwrapped[rows.back()] =
            builder.add(first, static_cast<int64_t>(number));
        for (int64_t loop : llvm::reverse(llvm::drop_begin(rows))) {
          point.exact[loop] = builder.mod(rest, nest.sizes[loop]);
          rest = builder.div(rest, nest.sizes[loop]);
        }
        point.exact[rows.front()] = rest;
      }
      body(run);
    });
  };

  SmallVector<int64_t> counts = builder.getValues(count);
  if (counts.empty() || counts.size() > kMostVariants) {
    // Whole tiles, then ever shorter ones for what is left.
    Index done = 0;
    for (int64_t tall = height;; tall = (tall + 1) / 2) {
      Index tiles = builder.div(builder.max(builder.sub(count, done), 0), tall);
      Index end = builder.add(done, builder.mul(tiles, tall));
      emitRun(std::exchange(done, end), end, tall);
      if (tall == 1)
        return;
    }
  }
  // A short last tile would wait on its accumulators, so rows are shared out
  // evenly. Squares to transpose are better kept whole.
  for (int64_t tall = height; tall > 0; --tall) {
    SmallVector<int64_t> from, to;
    for (int64_t total : counts) {
      int64_t tiles =
          std::max<int64_t>(llvm::divideCeilSigned(total, height), 1);
      int64_t upper = transposes ? height : total / tiles + 1;
      int64_t lower = transposes ? total % height : upper - 1;
      int64_t middle = transposes ? total - lower : total % tiles * upper;
      from.push_back(tall == lower ? middle : 0);
      to.push_back(tall == lower ? total : tall == upper ? middle : 0);
    }
    if (from != to)
      emitRun(builder.lookup(count, counts, from),
              builder.lookup(count, counts, to), tall);
  }
}

//===----------------------------------------------------------------------===//
// One tile
//===----------------------------------------------------------------------===//

void Generator::emitTile(const Tile &tile) {
  builder.forgetLoads();
  if (transposes && tile.vectors.size() == 1 &&
      tile.vectors[0].active.isConstant())
    return emitTransposedTile(tile);

  // Reduced lanes have accumulators of their own, which start from nothing.
  size_t stride = reducesLanes ? vectors : tile.vectors.size();
  Values starts(tile.rows.size() * stride, nest.start), sums = starts;
  Lanes whole{vector, width, width};
  if (!reductions.empty())
    tile.forEach(builder, stride,
                 [&](size_t slot, const Point &point, const Lanes &lanes) {
                   if (!nest.start)
                     starts[slot] = builder.load(
                         nest.result, bodies.locate(nest.result, point), lanes);
                   sums[slot] = lanes.width > 1
                                    ? builder.broadcast(starts[slot], lanes)
                                    : starts[slot];
                 });
  Operation *combiner = nullptr;
  if (reducesLanes) {
    combiner = nest.body.block->getTerminator()->getOperand(0).getDefiningOp();
    sums.assign(
        sums.size(),
        builder.broadcast(builder.constant(*arith::getNeutralElement(combiner)),
                          whole));
  }

  sums = nest.registers.getSparse() ? emitSparseReduction(tile, sums)
                                    : emitReduction(reductions, tile, sums);
  tile.forEach(
      builder, stride,
      [&](size_t slot, const Point &point, const Lanes &lanes) {
        Value value = sums[slot];
        if (reducesLanes)
          value = bodies.widen(
              combiner,
              {starts[slot], combineLanes(ArrayRef(sums).slice(slot, stride))},
              lanes);
        bodies.finish(nest, value, point, lanes);
      });
}

/// Reads along the rows, where the input is contiguous, and turns the square.
void Generator::emitTransposedTile(const Tile &tile) {
  const Lanes &lanes = tile.vectors.front();
  Lanes alongRows{rows.front(), width, std::ssize(tile.rows)};
  SmallVector<Index> point = tile.rows.front().exact;
  Values square;
  for (int64_t lane : llvm::seq(width)) {
    // Lanes past the end repeat the last one.
    if (lane > 0 && lane < lanes.active.constant)
      point[vector] = builder.add(point[vector], 1);
    square.push_back(builder.broadcast(
        builder.load(*nest.body.inputs.front(), point, alongRows), lanes));
  }
  builder.transpose(square);
  Body rest = nest.body;
  rest.inputs.front().reset();
  for (auto [row, value] : llvm::zip(tile.rows, square))
    bodies.finish(nest, bodies.emit(rest, value, row, lanes), row, lanes);
}

Values Generator::emitReduction(ArrayRef<int64_t> loops, Tile tile,
                                ValueRange sums) {
  if (loops.empty())
    return emitStep(tile, sums);
  int64_t loop = loops.consume_front();
  if (loop == vector)
    return emitLaneReduction(loops, tile, sums);

  auto emitRun = [&](Index from, Index to, int64_t factor, ValueRange before) {
    return builder.loop(from, to, factor, before,
                        [&](Index first, ValueRange carried) {
                          Values updated = carried;
                          for (int64_t offset : llvm::seq(factor)) {
                            tile.set(loop, builder.add(first, offset));
                            updated = emitReduction(loops, tile, updated);
                          }
                          return updated;
                        });
  };
  int64_t factor = nest.registers.getUnroll()[loop];
  Index size = nest.sizes[loop],
        end = builder.mul(builder.div(size, factor), factor);
  Values updated = emitRun(0, end, factor, sums);
  return end == size ? updated : emitRun(end, size, 1, updated);
}

Values Generator::emitLaneReduction(ArrayRef<int64_t> inner, Tile tile,
                                    ValueRange sums) {
  auto emitRun = [&](Index first, ArrayRef<Lanes> run, ValueRange carried) {
    tile.set(vector, first);
    tile.vectors.assign(run);
    return emitReduction(inner, tile, carried);
  };
  int64_t run = width * vectors;
  Index size = nest.sizes[vector],
        end = builder.mul(builder.div(size, run), run);
  Values updated =
      builder.loop(0, end, run, sums, [&](Index first, ValueRange carried) {
        return emitRun(first, coverWithVectors(vector, run, width), carried);
      });
  if (size.isConstant())
    return emitRun(end, coverWithVectors(vector, size.constant % run, width),
                   updated);
  return builder.loop(
      end, size, width, updated, [&](Index first, ValueRange carried) {
        return emitRun(
            first,
            Lanes{vector, width, builder.min(builder.sub(size, first), width)},
            carried);
      });
}

/// First lists the terms whose scalar is not zero. So no branch depends on the
/// data, and the weights of later terms can be fetched.
Values Generator::emitSparseReduction(Tile tile, ValueRange sums) {
  int64_t loop = reductions.front(),
          most = builder.getRange(nest.sizes[loop]).max;
  Value list = builder.makeAtEntry<memref::AllocOp>(
      MemRefType::get(most, builder.getI64Type()));
  Value found = builder.loop(
      0, nest.sizes[loop], 1, builder.materialize(0),
      [&](Index term, ValueRange count) {
        tile.set(loop, term);
        Value scalar =
            builder.load(*nest.body.inputs[0], tile.rows.front().exact, {});
        builder.make<memref::StoreOp>(
            builder.make<arith::IndexCastOp>(builder.getI64Type(),
                                             builder.materialize(term)),
            list, count);
        Value counts = builder.make<arith::CmpFOp>(
            arith::CmpFPredicate::UNE, scalar,
            builder.constant(builder.getZeroAttr(scalar.getType())));
        return Values{builder.make<arith::AddIOp>(
            count[0], builder.make<arith::IndexCastUIOp>(builder.getIndexType(),
                                                         counts))};
      })[0];
  Index count = builder.declare(found, {0, most});
  return builder.loop(
      0, count, 1, sums, [&](Index position, ValueRange carried) {
        auto moveTo = [&](Index at) {
          Value term =
              builder.make<memref::LoadOp>(list, builder.materialize(at));
          tile.set(loop, builder.declare(builder.make<arith::IndexCastOp>(
                                             builder.getIndexType(), term),
                                         {0, most - 1}));
        };
        if (prefetcher) {
          moveTo(builder.min(builder.add(position, prefetcher->getLead()),
                             builder.add(count, -1)));
          prefetcher->fetchStep(tile.rows.front().exact);
        }
        moveTo(position);
        return emitStep(tile, carried);
      });
}

/// Lists the terms of a float sum.
static void findTerms(Value sum, Values &terms) {
  auto addition = sum.getDefiningOp<arith::AddFOp>();
  if (!addition || !addition->hasOneUse())
    return terms.push_back(sum);
  findTerms(addition.getLhs(), terms);
  findTerms(addition.getRhs(), terms);
}

/// A sum of several terms goes through the tile once for each, so that only one
/// term's operands take registers at a time.
Values Generator::emitStep(const Tile &tile, ValueRange sums) {
  if (prefetcher)
    prefetcher->emitStep();
  auto addition = reductions.empty() || dotDepth > 0
                      ? nullptr
                      : nest.body.block->getTerminator()
                            ->getOperand(0)
                            .getDefiningOp<arith::AddFOp>();
  Values updated = sums, terms;
  if (addition)
    findTerms(addition.getRhs(), terms);
  for (Value term : addition ? terms : Values(1))
    tile.forEach(builder, sums.size() / tile.rows.size(),
                 [&](size_t slot, const Point &point, const Lanes &lanes) {
                   Value before = updated[slot],
                         value = dotDepth > 0 ? emitDot(builder, bodies, nest,
                                                        before, point, lanes)
                                              : bodies.emit(nest.body, before,
                                                            point, lanes, term);
                   if (addition)
                     value = bodies.widen(addition, {before, value}, lanes);
                   if (before && isa<VectorType>(before.getType()))
                     value = builder.broadcast(value, lanes);
                   if (reducesLanes && lanes.active != lanes.width)
                     value = builder.make<arith::SelectOp>(
                         builder.getMask(lanes), value, before);
                   updated[slot] = value;
                 });
  return updated;
}

/// Reduces all lanes of `sums` to a scalar, by halves.
Value Generator::combineLanes(ValueRange sums) {
  Operation *combiner =
      nest.body.block->getTerminator()->getOperand(0).getDefiningOp();
  Value total = sums.front();
  for (Value sum : sums.drop_front())
    total = bodies.widen(combiner, {total, sum}, {vector, width});
  for (int64_t half = width / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) -> Value {
      return builder.make<vector::ShuffleOp>(
          total, total, llvm::to_vector(llvm::seq(first, first + half)));
    };
    total = bodies.widen(combiner, {take(0), take(half)}, {vector, half});
  }
  return builder.make<vector::ExtractOp>(total, 0);
}

void cpu::emitRegisterTiles(VectorBuilder &builder, Surroundings &surroundings,
                            const Nest &nest) {
  Generator(builder, surroundings, nest).emit();
}
