//===- GroupProducts.cpp - Shape narrow products for dot instructions -----===//
//
// One reduction loop is split in two, of which the inner fills 32 bits. From
// there a product is planned like one in f32 with fewer terms.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_GROUPPRODUCTSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// The terms of one instruction for these operands, or 0 if there is none.
static int64_t getDepth(Operation *op, const Machine &machine) {
  Type input = getElementTypeOrSelf(op->getOperand(0)),
       weight = getElementTypeOrSelf(op->getOperand(1)),
       sum = getElementTypeOrSelf(op->getResult(0));
  if (input.isBF16() && weight.isBF16() && sum.isF32())
    return machine.hasBf16Dot() ? 2 : 0;
  if (!input.isUnsignedInteger(8) || !weight.isSignlessInteger(8) ||
      !sum.isSignlessInteger(32))
    return 0;
  // Without VNNI, the instruction on bytes saturates at 16 bits. The one on
  // 16-bit operands is exact.
  return machine.hasByteDot() ? 4 : 2;
}

/// The loop to split: the input channels, unless a row of the window wastes
/// less, as it does for an image of three colours.
static std::optional<unsigned> chooseLoop(Operation *op,
                                          const nn::LoopNest &nest,
                                          int64_t depth,
                                          const Machine &machine) {
  auto conv = dyn_cast<nn::ConvOp>(op);
  if (!conv)
    return nest.rank;
  ArrayRef<int64_t> filter = conv.getFilter().getType().getShape();
  auto groups = static_cast<int64_t>(conv.getGroups());
  int64_t channels = filter[1], taps = filter.back();
  // All lanes must read the same inputs.
  if (groups > 1 &&
      (channels % depth != 0 || filter[0] / groups % machine.lanes != 0))
    return std::nullopt;
  if (channels % depth != 0 && conv.getDilations().back() == 1 &&
      llvm::alignTo(taps, depth) * channels <=
          llvm::alignTo(channels, depth) * taps)
    return nest.loops.size() - 1;
  return nest.rank;
}

/// What Arm's instruction, which takes only signed bytes, needs taken off each
/// input.
static constexpr int kSignOffset = 128;

/// What a sum of products loses by that: a constant for each output channel.
static Value getOffsetShare(nn::GraphBuilder &graph, Value weight,
                            nn::LoopNest nest) {
  AffineMap map = nest.accesses[1].map;
  for (unsigned loop : llvm::seq<unsigned>(nest.rank))
    if (!map.isFunctionOfDim(loop))
      nest.loops[loop].size = 1;
  Type i32 = graph.builder.getI32Type();
  Value total = graph.index(
      nn::Combiner::Sum, weight, map,
      ArrayRef(nest.loops).take_front(nest.rank),
      ArrayRef(nest.loops).drop_front(nest.rank),
      [&](ValueRange elements) { return graph.cast(elements[0], i32); });
  return graph.mul(total, graph.scalar(kSignOffset, i32));
}

static void group(Operation *op, nn::LoopNest nest, unsigned loop,
                  int64_t depth, const Machine &machine) {
  IRRewriter rewriter(op);
  nn::GraphBuilder graph(rewriter, op->getLoc());
  MLIRContext *context = op->getContext();
  Value input = op->getOperand(0), weight = op->getOperand(1);
  Type sum = getElementTypeOrSelf(op->getResult(0));
  nn::Access access = nest.accesses[0];
  if (sum.isInteger() && depth == 2) {
    Type i16 = rewriter.getI16Type();
    input = graph.cast(input, i16);
    weight = graph.cast(weight, i16);
    if (access.isPadded())
      access.padValue = rewriter.getIntegerAttr(
          i16, cast<IntegerAttr>(access.padValue).getValue().zext(16));
  }
  Value offsetShare;
  if (machine.isArm() && depth == 4) {
    Type i8 = rewriter.getI8Type();
    offsetShare = getOffsetShare(graph, weight, nest);
    input = graph.cast(input, sum);
    input = graph.cast(graph.sub(input, graph.scalar(kSignOffset, sum)), i8);
    if (access.isPadded())
      access.padValue = rewriter.getIntegerAttr(
          i8, cast<IntegerAttr>(access.padValue).getValue() - kSignOffset);
  }

  int64_t size = nest.loops[loop].size.getStatic(),
          groups = llvm::divideCeilSigned(size, depth),
          extra = groups * depth - size;
  AffineExpr outer = getAffineDimExpr(loop, context),
             inner = getAffineDimExpr(nest.loops.size(), context);
  nest.loops[loop].size = groups;
  nest.loops.push_back({"term", depth});
  unsigned count = nest.loops.size();

  AffineMap weightMap = nest.accesses[1].map;
  unsigned axis = *weightMap.getResultPosition(outer);
  nn::Shape shape = nn::getShape(weight);
  SmallVector<int64_t> none(shape.size(), 0), fill = none;
  fill[axis] = extra;
  shape[axis] = groups;
  shape.insert(shape.begin() + axis + 1, depth);
  weight = graph.reshape(
      graph.pad(weight, none, fill,
                nn::getScalarAttr(getElementTypeOrSelf(weight), 0)),
      shape);
  SmallVector<AffineExpr> indices(weightMap.getResults());
  indices.insert(indices.begin() + axis + 1, inner);

  unsigned rank = access.map.getNumResults();
  access.padBefore.resize(rank);
  access.padAfter.resize(rank);
  for (unsigned dim : llvm::seq(rank))
    if (access.map.getResult(dim).isFunctionOfDim(loop))
      access.padAfter[dim] += extra;
  if (!access.padValue)
    access.padValue = nn::getScalarAttr(getElementTypeOrSelf(input), 0);
  access.map = access.map.replace(outer, outer * depth + inner, count, 0);
  Value result = nn::buildPaddedIndex(
      graph, input, access, weight, AffineMap::get(count, 0, indices, context),
      ArrayRef(nest.loops).take_front(nest.rank),
      ArrayRef(nest.loops).drop_front(nest.rank), [&](ValueRange elements) {
        Value first = graph.cast(elements[0], sum);
        return graph.mul(first, graph.cast(elements[1], sum));
      });
  Operation *grouped = result.getDefiningOp();
  int64_t outChannel = nest.rank - 1;
  while (!weightMap.isFunctionOfDim(outChannel))
    --outChannel;
  kDot.set(grouped, rewriter.getI64IntegerAttr(outChannel));
  kRequest.copy(op, grouped);
  handOnChoices(op, grouped, grouped);
  rewriter.replaceOp(op, offsetShare ? graph.add(result, offsetShare) : result);
}

namespace {
struct GroupProductsPass final
    : cpu::impl::GroupProductsPassBase<GroupProductsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = getMachine(getOperation(), cpu);
    if (failed(machine))
      return signalPassFailure();
    nn::Constness constness;
    auto products = llvm::filter_to_vector(
        llvm::make_pointer_range(getOperation().front()), [&](Operation *op) {
          RequestAttr request = kRequest.get(op);
          return op->hasAttr(nn::kSumTypeAttr) &&
                 !(request &&
                   (request.shapesLoops() || request.getVector() >= 0)) &&
                 constness.isConstant(op->getOperand(1)) &&
                 !constness.isConstant(op->getOperand(0));
        });
    for (Operation *op : products) {
      nn::LoopNest nest = getNest(op);
      if (int64_t depth = getDepth(op, *machine))
        if (std::optional<unsigned> loop =
                chooseLoop(op, nest, depth, *machine))
          group(op, nest, *loop, depth, *machine);
    }
  }
};
} // namespace
