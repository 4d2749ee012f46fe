//===- ExpandWinograd.cpp - Rewrite convolutions in Winograd's form -------===//
//
// The products and the filter transform are ordinary contractions, so they get
// the same packing and register tiles as any other.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Choices.h"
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

int64_t kernel::getLargestWinogradTile(nn::ConvOp conv) {
  ArrayRef<int64_t> taps = conv.getFilter().getType().getShape().drop_front(2);
  if (taps.size() != 2 || !conv.getType().getElementType().isF32() ||
      !conv.getFilter().getType().getElementType().isF32() ||
      llvm::product_of(conv.getDilations()) != 1)
    return 0;
  std::optional<int64_t> largest;
  for (auto [count, stride] : llvm::zip(taps, conv.getStrides()))
    if (count > stride)
      largest = std::min(largest.value_or(INT64_MAX),
                         WinogradAttr::getLargestTile(count, stride));
  return largest.value_or(0);
}

/// Sums `lhs * rhs` in f32.
static Value contract(nn::GraphBuilder &graph, Value lhs,
                      ArrayRef<AffineExpr> lhsIndices, Value rhs,
                      ArrayRef<AffineExpr> rhsIndices,
                      ArrayRef<nn::Loop> result,
                      ArrayRef<nn::Loop> reductions) {
  auto toMap = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(result.size() + reductions.size(), 0, indices,
                          lhs.getContext());
  };
  return graph.index(nn::Combiner::Sum, {lhs, rhs},
                     {toMap(lhsIndices), toMap(rhsIndices)}, result, reductions,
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
  AffineExpr pointRow, pointCol, out, in, row, col;
  bindDims(form.getContext(), pointRow, pointCol, out, in, row, col);
  return contract(graph, coefficients, {pointRow, pointCol, row, col}, filter,
                  {out, in, row, col},
                  {{"point_row", points[0]},
                   {"point_col", points[1]},
                   {"out_channel", shape[0]},
                   {"in_channel", shape[1]}},
                  {{"kernel_row", shape[2]}, {"kernel_col", shape[3]}});
}

/// Moves each offset within the strides of `value`, which is padded by
/// `before`, into channels of its own. The result has `size` rows and columns.
static Value foldStrides(nn::GraphBuilder &graph, Value value,
                         ArrayRef<int64_t> strides, ArrayRef<int64_t> before,
                         ArrayRef<int64_t> size) {
  MLIRContext *context = value.getContext();
  nn::Shape shape = nn::getShape(value);
  auto loop = [&](unsigned i) { return getAffineDimExpr(i, context); };
  SmallVector<AffineExpr> indices = {loop(0), loop(1)};
  nn::Access access{.padBefore = {0, 0},
                    .padAfter = {0, 0},
                    .padValue = graph.builder.getF32FloatAttr(0)};
  for (unsigned axis : {0, 1}) {
    indices.push_back(loop(4 + axis) * strides[axis] + loop(2 + axis));
    access.padBefore.push_back(before[axis]);
    access.padAfter.push_back(std::max<int64_t>(
        size[axis] * strides[axis] - before[axis] - shape[axis + 2].getStatic(),
        0));
  }
  access.map = AffineMap::get(6, 0, indices, context);
  Value parted = nn::buildPaddedIndex(graph, value, access, {}, {},
                                      {{"batch", shape[0]},
                                       {"in_channel", shape[1]},
                                       {"offset_row", strides[0]},
                                       {"offset_col", strides[1]},
                                       {"row", size[0]},
                                       {"col", size[1]}},
                                      {}, [](ValueRange x) { return x[0]; });
  return graph.reshape(parted, {shape[0], shape[1] * (strides[0] * strides[1]),
                                size[0], size[1]});
}

static void expand(RewriterBase &rewriter, nn::ConvOp conv, WinogradAttr form) {
  rewriter.setInsertionPoint(conv);
  nn::GraphBuilder graph(rewriter, conv.getLoc());
  Value input = conv.getInput(), filter = conv.getFilter();
  ArrayRef<int64_t> before = conv.getPadBefore(), after = conv.getPadAfter();
  static constexpr int64_t kNone[] = {0, 0};
  if (!form.getStrides() && llvm::product_of(conv.getStrides()) > 1) {
    ArrayRef<int64_t> result = conv.getType().getShape(), taps = form.getTaps();
    input = foldStrides(graph, input, conv.getStrides(), before,
                        {result[2] + taps[0] - 1, result[3] + taps[1] - 1});
    filter = foldStrides(graph, filter, conv.getStrides(), kNone, taps);
    before = after = kNone;
  }
  filter = transformFilter(graph, filter, form);
  Value tiles = graph.create<WinogradInputOp>(input, form, before, after);

  if (kRoundsPoints.get(conv))
    for (Value *operand : {&filter, &tiles})
      *operand = graph.cast(*operand, rewriter.getBF16Type());
  nn::Shape shape = nn::getShape(tiles), result = nn::getShape(conv);
  AffineExpr pointRow, pointCol, batch, out, row, col, in;
  bindDims(conv.getContext(), pointRow, pointCol, batch, out, row, col, in);
  auto groups = static_cast<int64_t>(conv.getGroups());
  int64_t inputs = shape[3].getStatic() / groups;
  AffineExpr channel =
      groups == 1 ? in
                  : out.floorDiv(result[1].getStatic() / groups) * inputs + in;
  Value products =
      contract(graph, tiles, {pointRow, pointCol, batch, channel, row, col},
               filter, {pointRow, pointCol, out, in},
               {{"point_row", shape[0]},
                {"point_col", shape[1]},
                {"batch", shape[2]},
                {"out_channel", result[1]},
                {"tile_row", shape[4]},
                {"tile_col", shape[5]}},
               {{"in_channel", inputs}});
  if (kRoundsPoints.get(conv))
    products.getDefiningOp()->setAttr(nn::kSumTypeAttr,
                                      TypeAttr::get(rewriter.getF32Type()));
  Value output = graph.create<WinogradOutputOp>(
      products, form,
      nn::getShapeAttr(conv.getContext(), ArrayRef(result).drop_front(2)));
  // The output transform has the same parallel loops as the convolution.
  kRequest.copy(conv, output.getDefiningOp());
  handOnChoices(conv, products.getDefiningOp(), output.getDefiningOp());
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
