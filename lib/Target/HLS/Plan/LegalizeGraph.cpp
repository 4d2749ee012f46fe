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

/// The scales of int4 weights are bf16, which an op's body only widens.
static void widenWeights(RewriterBase &rewriter, nn::IndexOp op,
                         nn::Constness &constness) {
  rewriter.setInsertionPoint(op);
  for (auto [input, element] :
       llvm::zip(op.getInputsMutable(), op.getBody().getArguments())) {
    if (!getElementTypeOrSelf(element).isBF16() ||
        !constness.isConstant(input.get()) ||
        !llvm::all_of(element.getUsers(), llvm::IsaPred<nn::CastOp>))
      continue;
    input.set(nn::GraphBuilder(rewriter, op.getLoc())
                  .cast(input.get(), rewriter.getF32Type()));
    element.setType(RankedTensorType::get({}, rewriter.getF32Type()));
  }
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
  for (auto op : model.getOps<nn::IndexOp>())
    widenWeights(rewriter, op, constness);
  // What is constant and stays among constants is the CPU's to compute.
  for (Operation &op : model.front()) {
    if (op.getNumResults() == 1 && constness.isConstant(op.getResult(0)))
      continue;
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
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
