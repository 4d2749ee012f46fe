//===- WinogradTransforms.cpp - Winograd's transforms on vectors ----------===//
//
// A tile is transformed along its columns and then its rows, with a vector of
// channels in place of each number. The arithmetic is derived from the
// matrices, so every tile and filter size gets it.
//
//===----------------------------------------------------------------------===//

#include "Nest.h"
#include "pantile/Dialect/Kernel/IR/Winograd.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

namespace {
/// Multiplies vectors by a constant matrix in few operations.
class MatrixEmitter {
public:
  MatrixEmitter(VectorBuilder &builder, const Lanes &lanes)
      : builder(builder), lanes(lanes) {}

  Values apply(Matrix matrix, Values inputs);

private:
  /// `factor * value`, not yet multiplied out.
  struct Scaled {
    double factor;
    Value value;
  };

  Scaled add(ArrayRef<Scaled> terms);
  Value multiply(Scaled term);

  VectorBuilder &builder;
  const Lanes &lanes;
};
} // namespace

static constexpr auto kContract = arith::FastMathFlags::contract;

Value MatrixEmitter::multiply(Scaled term) {
  if (term.factor == 1)
    return term.value;
  Value factor = builder.constant(
      builder.getF32FloatAttr(static_cast<float>(term.factor)));
  return builder.make<arith::MulFOp>(
      term.value, builder.broadcast(factor, lanes), kContract);
}

/// Takes out the factor of one term, which then needs no multiplication.
MatrixEmitter::Scaled MatrixEmitter::add(ArrayRef<Scaled> terms) {
  const Scaled *first = llvm::min_element(terms, [](Scaled a, Scaled b) {
    return std::pair(a.factor != 1, std::abs(a.factor)) <
           std::pair(b.factor != 1, std::abs(b.factor));
  });
  Value sum = first->value;
  for (const Scaled &term : terms) {
    if (&term == first)
      continue;
    double ratio = term.factor / first->factor;
    Value product = multiply({std::abs(ratio), term.value});
    sum = ratio > 0
              ? Value(builder.make<arith::AddFOp>(sum, product, kContract))
              : Value(builder.make<arith::SubFOp>(sum, product, kContract));
  }
  return {first->factor, sum};
}

/// Whether two lists differ only in signs, of which some agree and some do not.
static bool areMirrored(ArrayRef<double> first, ArrayRef<double> second) {
  bool agree = false, differ = false;
  for (auto [a, b] : llvm::zip(first, second)) {
    if (std::abs(a) != std::abs(b))
      return false;
    agree |= a * b > 0;
    differ |= a * b < 0;
  }
  return agree && differ;
}

/// Opposite points give neighbouring columns or rows that mirror each other.
/// Such columns become a sum and a difference, and such rows share both halves.
Values MatrixEmitter::apply(Matrix matrix, Values inputs) {
  auto getColumn = [&](size_t column) {
    return llvm::map_to_vector(
        matrix, [&](ArrayRef<double> row) { return row[column]; });
  };
  for (size_t column = 0; column + 1 < inputs.size(); ++column) {
    if (!areMirrored(getColumn(column), getColumn(column + 1)))
      continue;
    Value first = inputs[column], second = inputs[column + 1];
    inputs[column] = builder.make<arith::AddFOp>(first, second);
    inputs[column + 1] = builder.make<arith::SubFOp>(first, second);
    for (auto &row : matrix)
      std::tie(row[column], row[column + 1]) =
          std::pair((row[column] + row[column + 1]) / 2,
                    (row[column] - row[column + 1]) / 2);
  }

  Values outputs;
  while (outputs.size() < matrix.size()) {
    size_t row = outputs.size();
    bool isPair =
        row + 1 < matrix.size() && areMirrored(matrix[row], matrix[row + 1]);
    SmallVector<Scaled> even, odd;
    for (auto [column, factor] : llvm::enumerate(matrix[row]))
      if (factor != 0)
        (isPair && factor != matrix[row + 1][column] ? odd : even)
            .push_back({factor, inputs[column]});
    Scaled shared = add(even);
    if (!isPair) {
      outputs.push_back(multiply(shared));
      continue;
    }
    Scaled flipped = add(odd);
    outputs.push_back(multiply(add({shared, flipped})));
    outputs.push_back(
        multiply(add({shared, {-flipped.factor, flipped.value}})));
  }
  return outputs;
}

namespace {
/// Where a transform's loops are in its nest.
struct Loops {
  int64_t batch, channel;
  /// The first of two loops each: over tiles, and over the elements read.
  int64_t tile, element;
};
} // namespace

/// For each tile and vector of channels, transforms the columns and calls
/// `finish` with the rows that result. `steps` are those of the loops over
/// tiles.
static void
forEachTile(VectorBuilder &builder, const Nest &nest, Loops loops,
            ArrayRef<int64_t> steps, const Matrix &matrix,
            function_ref<void(Point, const Lanes &, ArrayRef<Values>)> finish) {
  Point point{SmallVector<Index>(nest.sizes.size()),
              SmallVector<Index>(nest.sizes.size())};
  auto emitVector = [&](Index channel, ArrayRef<Lanes> run) {
    builder.forgetLoads();
    point.set(loops.channel, channel);
    SmallVector<Values> rows(matrix.size());
    for (int64_t column : llvm::seq(nest.sizes[loops.element + 1].constant)) {
      Values inputs;
      for (int64_t row : llvm::seq(nest.sizes[loops.element].constant)) {
        point.set(loops.element, row);
        point.set(loops.element + 1, column);
        inputs.push_back(builder.broadcast(
            builder.load(*nest.body.inputs.front(), point.exact, run[0]),
            run[0]));
      }
      for (auto [row, value] : llvm::zip(
               rows, MatrixEmitter(builder, run[0]).apply(matrix, inputs)))
        row.push_back(value);
    }
    finish(point, run[0], rows);
  };
  auto nestLoop = [&](int64_t loop, int64_t step, function_ref<void()> inner) {
    builder.loop(0, nest.sizes[loop], step, [&](Index position) {
      point.set(loop, position);
      inner();
    });
  };
  nestLoop(loops.batch, 1, [&] {
    nestLoop(loops.tile, steps[0], [&] {
      nestLoop(loops.tile + 1, steps[1], [&] {
        forEachVectorRun(builder, loops.channel, nest.sizes[loops.channel],
                         nest.registers.getLanes(), 1, emitVector);
      });
    });
  });
}

void cpu::emitToWinograd(VectorBuilder &builder, Surroundings &surroundings,
                         const Nest &nest, WinogradAttr form) {
  BodyEmitter bodies(builder, surroundings);
  Matrix alongRows = getWinogradMatrices(form, 1).input;
  forEachTile(builder, nest, {2, 3, 4, 6}, {1, 1},
              getWinogradMatrices(form, 0).input,
              [&](Point point, const Lanes &lanes, ArrayRef<Values> rows) {
                for (auto [row, inputs] : llvm::enumerate(rows)) {
                  Values outputs =
                      MatrixEmitter(builder, lanes).apply(alongRows, inputs);
                  for (auto [column, value] : llvm::enumerate(outputs)) {
                    point.set(0, static_cast<int64_t>(row));
                    point.set(1, static_cast<int64_t>(column));
                    bodies.finish(nest, value, point, lanes);
                  }
                }
              });
}

void cpu::emitFromWinograd(VectorBuilder &builder, Surroundings &surroundings,
                           const Nest &nest, WinogradAttr form) {
  constexpr int64_t kRow = 2;
  BodyEmitter bodies(builder, surroundings);
  Matrix alongRows = getWinogradMatrices(form, 1).output;
  ArrayRef<int64_t> tile = form.getTile();
  // Moves to an element of the tile, and goes on unless that is past the edge.
  auto visit = [&](Point point, int64_t axis, size_t number,
                   function_ref<void(const Point &)> body) {
    auto offset = static_cast<int64_t>(number);
    Index size = nest.sizes[kRow + axis];
    point.set(kRow + axis, builder.add(point.exact[kRow + axis], offset));
    Index shortest = builder.add(
        builder.mod(builder.add(size, tile[axis] - 1), tile[axis]), 1);
    if (offset < builder.getRange(shortest).min)
      return body(point);
    builder.when(arith::CmpIPredicate::slt, point.exact[kRow + axis], size,
                 [&] { body(point); });
  };
  forEachTile(builder, nest, {0, 1, kRow, 4}, tile,
              getWinogradMatrices(form, 0).output,
              [&](Point corner, const Lanes &lanes, ArrayRef<Values> rows) {
                for (auto [row, inputs] : llvm::enumerate(rows))
                  visit(corner, 0, row, [&](const Point &start) {
                    Values outputs =
                        MatrixEmitter(builder, lanes).apply(alongRows, inputs);
                    for (auto [column, value] : llvm::enumerate(outputs))
                      visit(start, 1, column, [&](const Point &point) {
                        bodies.finish(nest, value, point, lanes);
                      });
                  });
              });
}
