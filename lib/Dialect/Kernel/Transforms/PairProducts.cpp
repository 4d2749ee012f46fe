//===- PairProducts.cpp - Trade multiplications for additions -------------===//
//
// Winograd's inner product: x0 w0 + x1 w1 is (x0 + w1)(x1 + w0), less a term of
// x alone and a term of w alone, which all columns and all rows share. A CPU
// whose adders are apart from its multipliers then does three products with
// two multiply-adds.
//
// The sums round as the larger of x and w does. So both are first scaled to
// like sizes, along all three dimensions, and no scaling of a model's features
// or outputs changes the relative error.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_PAIRPRODUCTSPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;
using nn::Combiner;
using nn::Function;

/// Of each three terms, the last two are paired. That keeps the adders as busy
/// as the multipliers.
static constexpr int64_t kParts = 3;

std::optional<ProductShape> kernel::getPairableShape(Operation *op) {
  std::optional<ProductShape> shape;
  auto isZero = [](int64_t amount) { return amount == 0; };
  if (auto matmul = dyn_cast<nn::MatmulOp>(op);
      matmul && matmul.getRhs().getType().getRank() == 2)
    shape = {matmul.getRhs().getType().getDimSize(0),
             matmul.getRhs().getType().getDimSize(1)};
  if (auto conv = dyn_cast<nn::ConvOp>(op)) {
    ArrayRef<int64_t> filter = conv.getFilter().getType().getShape();
    if (conv.getGroups() == 1 && llvm::product_of(filter.drop_front(2)) == 1 &&
        llvm::all_of(conv.getPadBefore(), isZero) &&
        llvm::all_of(conv.getPadAfter(), isZero) &&
        (conv.getType().hasStaticShape() ||
         llvm::product_of(conv.getStrides()) == 1))
      shape = {filter[1], filter[0]};
  }
  if (!shape || shape->inputs <= 0 || shape->outputs <= 0 ||

      !cast<ShapedType>(op->getOperand(1).getType()).getElementType().isF32())
    return std::nullopt;
  return shape;
}

/// `numerator / size`, for a size that may be zero.
static Value invert(nn::GraphBuilder &graph, double numerator, Value size) {
  return graph.div(
      graph.scalarLike(size, numerator),
      graph.map(Function::Max, {size, graph.scalarLike(size, 1e-37)}));
}

namespace {
/// A matrix as `inputScales * balanced * outputScales`.
struct Balanced {
  Value inputScales, balanced, outputScales;
};
} // namespace

/// The columns come out with a mean square of 1, and the rows with like sizes.
static Balanced balance(nn::GraphBuilder &graph, Value matrix) {
  auto divide = [&](Value size) {
    matrix = graph.mul(matrix, invert(graph, 1, size));
    return size;
  };
  Value largest = divide(
      graph.reduce(Combiner::Max, graph.map(Function::Abs, matrix), 0, true));
  Value rows = divide(graph.mean(graph.map(Function::Abs, matrix), 1, true));
  Value columns = divide(graph.map(
      Function::Sqrt, graph.mean(graph.mul(matrix, matrix), 0, true)));
  return {rows, matrix, graph.mul(largest, columns)};
}

/// `input` times `matrix` along `axis`, for `op`. `loops` are its result's.
static Value multiply(nn::GraphBuilder &graph, Operation *op, Value input,
                      int64_t axis, Value matrix, ArrayRef<nn::Loop> loops) {
  MLIRContext *context = input.getContext();
  nn::Shape shape = nn::getShape(matrix), alongAxis(loops.size() - axis, 1);
  alongAxis.front() = -1;
  int64_t part = llvm::divideCeilSigned(shape[0].getStatic(), kParts);
  auto fill = [&](Value value, int64_t along) {
    SmallVector<int64_t> none(nn::getShape(value).size(), 0), after = none;
    after[along] = part * kParts - shape[0].getStatic();
    return graph.pad(value, none, after, graph.builder.getF32FloatAttr(0));
  };
  Balanced weights = balance(graph, matrix);
  Value grouped =
      graph.reshape(fill(weights.balanced, 0), {part, kParts, shape[1]});
  Value weightTerm = graph.reduce(
      Combiner::Sum,
      graph.mul(graph.slice(grouped, 1, 1, 1), graph.slice(grouped, 1, 2, 1)),
      0, false);

  // The largest of each row, and not its norm, since that could overflow.
  constexpr double kLargest = 2;
  Value inputScales = graph.reshape(weights.inputScales, alongAxis);
  // Scaling twice costs less than storing the result.
  Value largest = graph.reduce(
      Combiner::Max, graph.map(Function::Abs, graph.mul(input, inputScales)),
      axis, true);
  Value scaled = graph.mul(input, inputScales);
  scaled = fill(graph.mul(scaled, invert(graph, kLargest, largest)), axis);

  unsigned count = loops.size() + 1;
  AffineExpr term = getAffineDimExpr(loops.size(), context);
  auto atFeature = [&](AffineExpr feature) {
    SmallVector<AffineExpr> indices(
        AffineMap::getMultiDimIdentityMap(loops.size(), context).getResults());
    indices[axis] = feature;
    return AffineMap::get(count, 0, indices, context);
  };
  // All neighbours are multiplied and a mask keeps the pairs, so that every
  // load is contiguous.
  SmallVector<float> isPair(kParts * part - 2);
  for (auto [position, flag] : llvm::enumerate(isPair))
    flag = position % kParts == 0 ? 1 : 0;
  Value mask = graph.constant(DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(isPair), graph.builder.getF32Type()),
      ArrayRef(isPair)));
  SmallVector<nn::Loop> rows(loops);
  rows[axis].size = 1;
  Value inputTerm = graph.index(
      Combiner::Sum, {scaled, scaled, mask},
      {atFeature(term + 1), atFeature(term + 2),
       AffineMap::get(count, 0, term)},
      rows, {{"in_channel", std::ssize(isPair)}},
      [&](ValueRange x) { return graph.mul(graph.mul(x[0], x[2]), x[1]); });

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (int64_t number : llvm::seq(kParts)) {
    operands.append({scaled, grouped});
    maps.append({atFeature(term * kParts + number),
                 AffineMap::get(count, 0,
                                {term, getAffineConstantExpr(number, context),
                                 getAffineDimExpr(axis, context)},
                                context)});
  }
  Value sum = graph.index(
      Combiner::Sum, operands, maps, loops, {{"in_channel", part}},
      [&](ValueRange all) {
        auto x = [&](int64_t number) { return all[2 * number]; };
        auto w = [&](int64_t number) { return all[2 * number + 1]; };
        Value first = graph.add(x(1), w(2));
        Value pair = graph.mul(first, graph.add(x(2), w(1)));
        return graph.add(pair, graph.mul(x(0), w(0)));
      });
  handOnChoices(op, sum.getDefiningOp(), sum.getDefiningOp());
  sum = graph.sub(graph.sub(sum, inputTerm),
                  graph.reshape(weightTerm, alongAxis));
  Value outputScales =
      graph.div(weights.outputScales, graph.scalarLike(sum, kLargest));
  return graph.mul(graph.mul(sum, largest),
                   graph.reshape(outputScales, alongAxis));
}

static void pair(RewriterBase &rewriter, nn::LoopNestOpInterface op) {
  rewriter.setInsertionPoint(op);
  nn::GraphBuilder graph(rewriter, op.getLoc());
  nn::LoopNest nest = op.getLoopNest();
  Value input = op->getOperand(0), matrix = op->getOperand(1);
  int64_t axis = nest.rank - 1;
  if (auto conv = dyn_cast<nn::ConvOp>(*op)) {
    axis = 1;
    matrix = graph.transpose(graph.reshape(matrix, {nest.loops[axis].size, -1}),
                             {1, 0});
    for (auto [dim, stride] : llvm::enumerate(conv.getStrides()))
      input = graph.slice(input, static_cast<int64_t>(dim) + 2, 0,
                          nest.loops[dim + 2].size, stride);
  }
  rewriter.replaceOp(op, multiply(graph, op, input, axis, matrix,
                                  ArrayRef(nest.loops).take_front(nest.rank)));
}

namespace {
struct PairProductsPass final
    : kernel::impl::PairProductsPassBase<PairProductsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (auto op : llvm::make_early_inc_range(
             getOperation().getOps<nn::LoopNestOpInterface>())) {
      if (!kPaired.get(op))
        continue;
      if (getPairableShape(op)) {
        pair(rewriter, op);
      } else if (LocationAttr source = kChosenAt.get(op)) {
        emitError(source) << "paired products need f32, and '"
                          << nn::getPath(op) << "' is quantized";
        return signalPassFailure();
      }
    }
  }
};
} // namespace
