//===- ExpandWinograd.cpp - Rewrite convolutions in Winograd's form -------===//
//
// The products and the filter transform are ordinary contractions, so they get
// the same packing and register tiles as any other.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/IR/Winograd.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Narrow.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_EXPANDWINOGRADPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

bool kernel::admitsWinograd(nn::ConvOp conv) {
  auto isOne = [](int64_t value) { return value == 1; };
  ArrayRef<int64_t> taps = conv.getFilter().getType().getShape().drop_front(2);
  return taps.size() == 2 && conv.getType().getElementType().isF32() &&
         conv.getFilter().getType().getElementType().isF32() &&
         conv.getGroups() == 1 && llvm::all_of(conv.getStrides(), isOne) &&
         llvm::all_of(conv.getDilations(), isOne) &&
         *llvm::max_element(taps) > 1 &&
         *llvm::max_element(taps) < WinogradAttr::kMaxPoints;
}

/// Sums `lhs * rhs` in f32, each indexed by the loops at the given positions.
static Value contract(nn::GraphBuilder &graph, Value lhs,
                      ArrayRef<unsigned> lhsLoops, Value rhs,
                      ArrayRef<unsigned> rhsLoops, ArrayRef<nn::Loop> result,
                      ArrayRef<nn::Loop> reductions) {
  auto toMap = [&](ArrayRef<unsigned> loops) {
    return AffineMap::getMultiDimMapWithTargets(
        result.size() + reductions.size(), loops, lhs.getContext());
  };
  return graph.index(nn::Combiner::Sum, {lhs, rhs},
                     {toMap(lhsLoops), toMap(rhsLoops)}, result, reductions,
                     [&](ValueRange x) {
                       Type f32 = graph.builder.getF32Type();
                       Value first = graph.cast(x[0], f32);
                       return graph.mul(first, graph.cast(x[1], f32));
                     });
}

/// Gives `[point row, point col, out channel, in channel]`.
static Value transformFilter(nn::GraphBuilder &graph, Value filter,
                             WinogradAttr form) {
  // Both axes at once, so that each coefficient is rounded only once.
  Matrix rows = getWinogradMatrices(form, 0).filter;
  Matrix columns = getWinogradMatrices(form, 1).filter, both;
  for (ArrayRef<double> row : rows) {
    for (ArrayRef<double> column : columns) {
      auto &products = both.emplace_back();
      for (double first : row)
        for (double second : column)
          products.push_back(first * second);
    }
  }
  nn::Shape shape = nn::getShape(filter);
  nn::Size points[] = {form.getPoints(0), form.getPoints(1)};
  Value coefficients =
      graph.reshape(graph.constant(getMatrixAttr(form.getContext(), both)),
                    {points[0], points[1], shape[2], shape[3]});
  return contract(graph, coefficients, {0, 1, 4, 5}, filter, {2, 3, 4, 5},
                  {{"point_row", points[0]},
                   {"point_col", points[1]},
                   {"out_channel", shape[0]},
                   {"in_channel", shape[1]}},
                  {{"kernel_row", shape[2]}, {"kernel_col", shape[3]}});
}

static void expand(RewriterBase &rewriter, nn::ConvOp conv, WinogradAttr form) {
  rewriter.setInsertionPoint(conv);
  nn::GraphBuilder graph(rewriter, conv.getLoc());
  Value filter = transformFilter(graph, conv.getFilter(), form);
  Value tiles = graph.create<WinogradInputOp>(
      conv.getInput(), form, conv.getPadBefore(), conv.getPadAfter());

  if (kRoundsPoints.get(conv))
    for (Value *operand : {&filter, &tiles})
      *operand = graph.cast(*operand, rewriter.getBF16Type());
  nn::Shape shape = nn::getShape(tiles), result = nn::getShape(conv);
  Value products =
      contract(graph, tiles, {0, 1, 2, 6, 4, 5}, filter, {0, 1, 3, 6},
               {{"point_row", shape[0]},
                {"point_col", shape[1]},
                {"batch", shape[2]},
                {"out_channel", result[1]},
                {"tile_row", shape[4]},
                {"tile_col", shape[5]}},
               {{"in_channel", shape[3]}});
  if (kRoundsPoints.get(conv))
    products.getDefiningOp()->setAttr(nn::kSumTypeAttr,
                                      TypeAttr::get(rewriter.getF32Type()));
  Value output = graph.create<WinogradOutputOp>(
      products, form,
      nn::getShapeAttr(conv.getContext(), ArrayRef(result).drop_front(2)));
  // The output transform has the same parallel loops as the convolution.
  kRequest.copy(conv, output.getDefiningOp());
  rewriter.replaceOp(conv, output);
}

namespace {
struct ExpandWinogradPass final
    : kernel::impl::ExpandWinogradPassBase<ExpandWinogradPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (auto conv :
         llvm::make_early_inc_range(getOperation().getOps<nn::ConvOp>()))
      if (WinogradAttr form = kToWinograd.get(conv))
        expand(rewriter, conv, form);
  }
};
} // namespace
