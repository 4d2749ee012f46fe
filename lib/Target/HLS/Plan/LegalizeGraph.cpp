//===- LegalizeGraph.cpp - Refuse or rewrite what cannot stream -----------===//
//
// Later passes may then assume 32-bit addresses, and one writer for each
// stream.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Target/HLS/Passes.h"

namespace pantile::hls {
#define GEN_PASS_DEF_LEGALIZEGRAPHPASS
#include "pantile/Target/HLS/Passes.h.inc"
} // namespace pantile::hls
using namespace mlir;
using namespace pantile;

static LogicalResult checkType(Value value) {
  auto type = cast<ShapedType>(value.getType());
  if (nn::getMaxBytes(type) == 0)
    return emitError(value.getLoc())
           << "an FPGA design cannot hold the empty tensor "
           << nn::formatType(type);
  if (type.getElementType().isF16() || type.getElementType().isBF16())
    return emitError(value.getLoc())
           << "an FPGA design cannot hold " << nn::formatType(type)
           << "; cast it to f32";
  // Addresses are of type `int`.
  if (nn::getMaxBytes(type) > INT32_MAX / 2)
    return emitError(value.getLoc())
           << "an FPGA design cannot address " << nn::formatType(type);
  return success();
}

static void expandConcat(RewriterBase &rewriter, nn::ConcatOp concat) {
  rewriter.setInsertionPoint(concat);
  nn::GraphBuilder graph(rewriter, concat.getLoc());
  size_t axis = concat.getAxis(), rank = concat.getType().getRank();
  int64_t length = concat.getType().getDimSize(axis);
  nn::Shape line(rank - axis, 1);
  line.front() = length;
  Value positions = graph.reshape(graph.range(length), line), whole;
  SmallVector<int64_t> before(rank, 0), after = before;
  for (Value part : concat.getInputs()) {
    int64_t size = cast<ShapedType>(part.getType()).getDimSize(axis);
    after[axis] = length - before[axis] - size;
    Value placed =
        graph.pad(part, before, after,
                  nn::getScalarAttr(concat.getType().getElementType(), 0));
    Value start = graph.sizeValue(before[axis], rewriter.getI64Type());
    whole = !whole ? placed
                   : graph.map(nn::Function::Select,
                               {graph.map(nn::Function::Ge, {positions, start}),
                                placed, whole});
    before[axis] += size;
  }
  rewriter.replaceOp(concat, whole);
}

/// An engine holds a word for each term of a sum.
static void splitReduction(RewriterBase &rewriter, nn::ReduceOp reduce) {
  constexpr int64_t kMostTerms = 1024;
  ArrayRef<int64_t> axes = reduce.getAxes();
  if (axes.size() < 2 || nn::getMaxBytes(reduce.getInput().getType()) <=
                             kMostTerms * nn::getMaxBytes(reduce.getType()))
    return;
  rewriter.setInsertionPoint(reduce);
  nn::GraphBuilder graph(rewriter, reduce.getLoc());
  Value partial = reduce.getInput();
  for (int64_t axis : llvm::reverse(axes))
    partial =
        graph.reduce(reduce.getCombiner(), partial, axis, reduce.getKeepDims());
  rewriter.replaceOp(reduce, partial);
}

/// A kernel has no op before its reduction, so the products would be a tensor
/// of their own.
static void mergeProducts(RewriterBase &rewriter, nn::ReduceOp reduce) {
  auto product = reduce.getInput().getDefiningOp<nn::MapOp>();
  if (reduce.getCombiner() != nn::Combiner::Sum || !product ||
      product.getFunction() != nn::Function::Mul || !product->hasOneUse() ||
      !product.getType().getElementType().isF32() ||
      !product->getDiscardableAttrs().empty() ||
      !reduce->getDiscardableAttrs().empty())
    return;
  nn::LoopNest nest = reduce.getLoopNest();
  auto maps = llvm::map_to_vector(
      product.getLoopNest().accesses, [&](const nn::Access &access) {
        return access.map.compose(nest.accesses.front().map);
      });
  rewriter.setInsertionPoint(reduce);
  nn::GraphBuilder graph(rewriter, reduce.getLoc());
  rewriter.replaceOp(reduce,
                     graph.index(nn::Combiner::Sum,
                                 SmallVector<Value>(product.getInputs()), maps,
                                 ArrayRef(nest.loops).take_front(nest.rank),
                                 ArrayRef(nest.loops).drop_front(nest.rank),
                                 [&](ValueRange factors) {
                                   return graph.mul(factors[0], factors[1]);
                                 }));
  rewriter.eraseOp(product);
}

/// Whether `operand` is a weight in bf16 that its op only widens to f32, as the
/// scales of int4 weights are. That takes no arithmetic.
static bool isWidenedWeight(OpOperand &operand, nn::Constness &constness) {
  auto op = dyn_cast<nn::IndexOp>(operand.getOwner());
  return op && getElementTypeOrSelf(operand.get()).isBF16() &&
         constness.isConstant(operand.get()) &&
         llvm::all_of(
             op.getBody().getArgument(operand.getOperandNumber()).getUsers(),
             [](Operation *user) {
               return isa<nn::CastOp>(user) &&
                      getElementTypeOrSelf(user->getResult(0)).isF32();
             });
}

static LogicalResult legalize(func::FuncOp model) {
  for (BlockArgument argument : model.getArguments())
    if (failed(checkType(argument)))
      return failure();
  nn::Constness constness;
  // The run that makes the testbench's vectors does these checks.
  for (auto check : llvm::make_early_inc_range(model.getOps<nn::CheckOp>()))
    if (constness.isConstant(check.getCondition()))
      check.erase();
  nn::eraseDeadOps(model.front());
  constness = {};
  IRRewriter rewriter(model.getContext());

  // What is constant and stays among constants is the CPU's to compute.
  for (Operation &op : model.front()) {
    if (op.getNumResults() == 1 && constness.isConstant(op.getResult(0)))
      continue;
    for (OpOperand &operand : op.getOpOperands())
      if (!isWidenedWeight(operand, constness) &&
          failed(checkType(operand.get())))
        return failure();
    for (Value value : op.getResults())
      if (failed(checkType(value)))
        return failure();
  }
  auto concats = llvm::filter_to_vector(
      llvm::to_vector(model.getOps<nn::ConcatOp>()), [&](nn::ConcatOp concat) {
        return !constness.isConstant(concat) &&
               concat.getType().hasStaticShape();
      });
  for (nn::ConcatOp concat : concats)
    expandConcat(rewriter, concat);
  for (auto reduce : llvm::make_early_inc_range(model.getOps<nn::ReduceOp>()))
    splitReduction(rewriter, reduce);
  constness = {};
  for (auto reduce : llvm::filter_to_vector(
           llvm::to_vector(model.getOps<nn::ReduceOp>()),
           [&](nn::ReduceOp op) { return !constness.isConstant(op); }))
    mergeProducts(rewriter, reduce);
  return success();
}

namespace {
struct LegalizeGraphPass final
    : hls::impl::LegalizeGraphPassBase<LegalizeGraphPass> {
  void runOnOperation() override {
    if (failed(legalize(getOperation())))
      signalPassFailure();
  }
};
} // namespace
