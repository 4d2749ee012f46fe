//===- Simplify.cpp - Remove work and copies from the graph ---------------===//
//
// Rewrites that look across ops. Those of one op alone are canonicalisations.
//
//===----------------------------------------------------------------------===//

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

static bool allEqual(ArrayRef<int64_t> values, int64_t expected) {
  return llvm::count(values, expected) == std::ssize(values);
}

namespace {
struct FoldPadIntoConv final : OpRewritePattern<ConvOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(ConvOp conv,
                                PatternRewriter &rewriter) const override {
    auto pad = conv.getInput().getDefiningOp<PadOp>();
    if (!pad || conv->hasAttr(kPadValueAttr) ||
        pad.getValue() != getScalarAttr(pad.getValue().getType(), 0))
      return rewriter.notifyMatchFailure(conv, "input is not padded by zeros");
    if (!allEqual(pad.getBefore().take_front(2), 0) ||
        !allEqual(pad.getAfter().take_front(2), 0))
      return rewriter.notifyMatchFailure(conv, "batch or channels are padded");

    auto add = [](ArrayRef<int64_t> own, ArrayRef<int64_t> more) {
      SmallVector<int64_t> total(own);
      for (auto [amount, extra] : llvm::zip(total, more.drop_front(2)))
        amount += extra;
      return total;
    };
    rewriter.modifyOpInPlace(conv, [&] {
      conv.setPadBefore(add(conv.getPadBefore(), pad.getBefore()));
      conv.setPadAfter(add(conv.getPadAfter(), pad.getAfter()));
      conv.getInputMutable().assign(pad.getInput());
    });
    return success();
  }
};

struct RemoveUnitPool final : OpRewritePattern<PoolOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(PoolOp pool,
                                PatternRewriter &rewriter) const override {
    if (!allEqual(pool.getWindow(), 1) || !allEqual(pool.getStrides(), 1) ||
        pool.getType() != pool.getInput().getType())
      return rewriter.notifyMatchFailure(pool, "the window does something");
    rewriter.replaceOp(pool, pool.getInput());
    return success();
  }
};

/// A view ends a kernel, so an elementwise op after one cannot be an epilogue.
struct HoistMapAboveReshape final : OpRewritePattern<MapOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MapOp map,
                                PatternRewriter &rewriter) const override {
    Shape shape = getShape(map.getResult());
    // Between two reductions of different shapes it would move for ever.
    if (llvm::any_of(map.getInputs(), [&](Value input) {
          return getShape(input) == shape && isEpilogue(input);
        }))
      return rewriter.notifyMatchFailure(map, "it is an epilogue already");
    for (Value input : map.getInputs()) {
      auto reshape = input.getDefiningOp<ReshapeOp>();
      if (!reshape || getShape(input) != shape ||
          !llvm::all_equal(input.getUsers()) || !isEpilogue(reshape.getInput()))
        continue;
      Shape original = getShape(reshape.getInput());
      SmallVector<Shape> shapes;
      for (Value other : map.getInputs())
        if (auto before = undoReshape(getShape(other), shape, original))
          shapes.push_back(*before);
      if (shapes.size() != map.getInputs().size())
        continue;

      GraphBuilder graph(rewriter, map.getLoc());
      SmallVector<Value> inputs;
      for (auto [other, before] : llvm::zip(map.getInputs(), shapes))
        inputs.push_back(graph.reshape(other, before));
      rewriter.replaceOp(
          map, graph.reshape(graph.map(map.getFunction(), inputs), shape));
      return success();
    }
    return rewriter.notifyMatchFailure(map, "no reshaped reduction feeds it");
  }

private:
  /// Whether `value` is a contraction or a short elementwise chain after one.
  static bool isEpilogue(Value value, int depth = 8) {
    Operation *op = value.getDefiningOp();
    if (!op || !value.hasOneUse())
      return false;
    if (isa<MatmulOp, ConvOp, IndexOp>(op))
      return true;
    return depth > 0 && isa<MapOp>(op) &&
           llvm::any_of(op->getOperands(), [&](Value operand) {
             return operand.getType() == value.getType() &&
                    isEpilogue(operand, depth - 1);
           });
  }

  /// The shape that broadcasts to `original` as `operand` does to `reshaped`.
  /// It exists if `operand` spans whole trailing dimensions of both.
  static std::optional<Shape> undoReshape(ArrayRef<Size> operand,
                                          ArrayRef<Size> reshaped,
                                          ArrayRef<Size> original) {
    if (operand == reshaped)
      return Shape(original);
    operand = operand.drop_while([](Size size) { return size == 1; });
    if (operand != reshaped.take_back(operand.size()))
      return std::nullopt;
    for (size_t rank : llvm::seq(original.size() + 1))
      if (getProduct(original.take_back(rank)) == getProduct(operand))
        return Shape(original.take_back(rank));
    return std::nullopt;
  }
};

struct SimplifyPass final : pantile::nn::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    MapOp::getCanonicalizationPatterns(patterns, &getContext());
    patterns.add<FoldPadIntoConv, RemoveUnitPool, HoistMapAboveReshape>(
        &getContext());
    if (failed(applyPatternsGreedily(
            getOperation(), std::move(patterns),
            GreedyRewriteConfig().setUseTopDownTraversal())))
      signalPassFailure();
  }
};
} // namespace
