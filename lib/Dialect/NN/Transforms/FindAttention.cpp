//===- FindAttention.cpp - Recognise attention that is written out --------===//
//
// Exporters spell it in many ways, so what stands between the two products is
// followed op by op.
//
//===----------------------------------------------------------------------===//

#include "Masks.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include <cmath>

namespace pantile::nn {
#define GEN_PASS_DEF_FINDATTENTIONPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

static constexpr double kHidden = -std::numeric_limits<double>::infinity();

namespace {
/// What stands between the first product and the softmax.
struct Scores {
  MatmulOp product;
  Value mask;
  /// The scores as the mask sees them.
  Shape maskedShape;
  bool isMaskInverted = false;
  /// Whether a finite number hides the later keys, which holds only as long as
  /// no other mask can hide the earlier ones.
  bool mustStayUnmasked = false;
  AttentionOptions options;
};
} // namespace

/// Looks through a reshape that only regroups a stack of matrices.
static Value skipRegrouping(Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  if (!reshape || !value.hasOneUse() ||
      ArrayRef(getShape(reshape.getInput())).take_back(2) !=
          ArrayRef(getShape(value)).take_back(2))
    return value;
  return reshape.getInput();
}

/// Follows `value` back to its product. Masks come off first, and then scales.
static std::optional<Scores> matchScores(Value value, Scores found,
                                         int depth = 8) {
  value = skipRegrouping(value);
  Shape shape = getShape(value);
  if (depth == 0 || !value.hasOneUse())
    return std::nullopt;
  if ((found.product = value.getDefiningOp<MatmulOp>()))
    return found;
  auto op = value.getDefiningOp<MapOp>();
  if (!op)
    return std::nullopt;
  Function function = op.getFunction();

  for (size_t side : {0, 1}) {
    ValueRange data = op.getInputs().take_back(2);
    if (data.size() < 2 || data[side].getType() != value.getType())
      continue;
    Scores next = found;
    std::optional<double> number = getNumber(getSplat(data[1 - side]));
    bool isScale =
        number && std::isnormal(*number) &&
        (function == Function::Mul || (function == Function::Div && side == 0));
    if (isScale) {
      next.options.scale *= function == Function::Mul ? *number : 1 / *number;
    } else if (found.options.scale == 1 &&
               (function == Function::Add ||
                (function == Function::Select && number))) {
      bool selects = function == Function::Select;
      Value mask = selects ? op.getInputs().front() : data[1 - side];
      std::optional<Halves> halves =
          readHalves(mask, shape.end()[-2], shape.back());
      bool isCausal = selects ? halves == Halves{side == 0, side == 1}
                              : halves && halves->first == 0;
      double fill = !isCausal ? 0 : selects ? *number : halves->second;
      if (fill == std::numeric_limits<float>::lowest() && !found.mask &&
          getElementTypeOrSelf(value).isF32() &&
          (shape.back() - shape.end()[-2]).getMin() >= 0) {
        Scores alone = next;
        alone.options.causal = alone.mustStayUnmasked = true;
        if (std::optional<Scores> scores =
                matchScores(data[side], alone, depth - 1))
          return scores;
      }
      // A finite fill further out would show the keys that this hides.
      if (fill == kHidden && found.options.fill == kHidden) {
        next.options.causal = true;
      } else if (!found.mask && !found.mustStayUnmasked) {
        next.mask = mask;
        next.maskedShape = shape;
        next.isMaskInverted = selects && side == 1;
        next.options.fill = selects ? *number : kHidden;
      } else {
        continue;
      }
    } else {
      continue;
    }
    if (std::optional<Scores> scores = matchScores(data[side], next, depth - 1))
      return scores;
  }
  return std::nullopt;
}

/// The operand of `select(x != x, 0, x)`, or else `value`.
static Value skipGuard(Value value) {
  auto select = value.getDefiningOp<MapOp>();
  if (!select || select.getFunction() != Function::Select ||
      !value.hasOneUse() || !isSplat(select.getInputs()[1], 0))
    return value;
  Value guarded = select.getInputs()[2];
  auto isNaN = select.getInputs()[0].getDefiningOp<MapOp>();
  bool matches = isNaN && isNaN.getFunction() == Function::Ne &&
                 isNaN->hasOneUse() &&
                 llvm::count(isNaN.getInputs(), guarded) == 2 &&
                 guarded.getType() == value.getType();
  return matches ? guarded : value;
}

/// Moves a constant factor of `value` into `scale`.
static Value skipScale(Value value, double &scale) {
  auto op = value.getDefiningOp<MapOp>();
  if (!op || op.getFunction() != Function::Mul)
    return value;
  for (size_t side : {0, 1}) {
    std::optional<double> number =
        getNumber(getSplat(op.getInputs()[1 - side]));
    if (number && std::isnormal(static_cast<float>(*number * scale)) &&
        op.getInputs()[side].getType() == value.getType()) {
      scale *= *number;
      return op.getInputs()[side];
    }
  }
  return value;
}

/// Swaps the last two dimensions, above a reshape of the others if there is
/// one: PyTorch merges the batch with the heads to transpose its keys.
static Value transposeMatrices(GraphBuilder &graph, Value value) {
  Shape shape = getShape(value);
  std::swap(shape.back(), shape.end()[-2]);
  if (Value merged = skipRegrouping(value); merged.getDefiningOp<TransposeOp>())
    value = merged;
  auto order = llvm::to_vector(llvm::seq(std::ssize(getShape(value))));
  std::swap(order.back(), order.end()[-2]);
  return graph.reshape(graph.transpose(value, order), shape);
}

/// Undoes the repetition of each head for a group of queries' heads.
static Value shareHeads(GraphBuilder &graph, Value keys, Value queries) {
  auto merge = keys.getDefiningOp<ReshapeOp>();
  auto repeat = merge ? merge.getInput().getDefiningOp<BroadcastOp>() : nullptr;
  Shape shape = getShape(keys), own = getShape(queries);
  if (!repeat || shape.size() < 3 || own.size() < 3 ||
      own.end()[-3] != shape.end()[-3])
    return keys;
  Shape single = getShape(repeat.getInput());
  if (single.size() != shape.size() + 1 || single.end()[-3] != 1)
    return keys;
  Shape repeated = single;
  repeated.end()[-3] = getShape(repeat.getResult()).end()[-3];
  single.erase(single.end() - 3);
  Size heads = std::exchange(shape.end()[-3], single.end()[-3]);
  if (repeated != getShape(repeat.getResult()) || shape != single ||
      !(shape.end()[-3] == 1 || sharesHeads(heads, shape.end()[-3])))
    return keys;
  return graph.reshape(repeat.getInput(), single);
}

static void replaceByAttention(RewriterBase &rewriter, MatmulOp weighted) {
  Value weights = skipRegrouping(weighted.getLhs());
  auto softmax = skipGuard(weights).getDefiningOp<SoftmaxOp>();
  bool isGuarded = softmax && softmax.getResult() != weights;
  if (!softmax || !softmax.getResult().hasNUses(isGuarded ? 3 : 1) ||
      static_cast<int64_t>(softmax.getAxis()) !=
          softmax.getType().getRank() - 1)
    return;
  std::optional<Scores> scores = matchScores(softmax.getInput(), {});
  // A softmax over no keys is empty, where the op would give NaN.
  if (!scores || getShape(softmax.getResult()).back().getMin() == 0)
    return;
  // If the stack is regrouped on the way, all operands take the mask's
  // grouping.
  auto getStack = [](Value value) {
    return Shape(ArrayRef(getShape(value)).drop_back(2));
  };
  MatmulOp product = scores->product;
  Shape stack = scores->mask ? Shape(ArrayRef(scores->maskedShape).drop_back(2))
                             : getStack(product);
  bool regroups =
      stack != getStack(product) || stack != getStack(weighted.getLhs());
  if (regroups && (getStack(product.getLhs()) != getStack(product.getRhs()) ||
                   getStack(weighted.getLhs()) != getStack(weighted.getRhs())))
    return;

  rewriter.setInsertionPoint(weighted);
  GraphBuilder graph(rewriter, softmax.getLoc());
  Value mask = scores->isMaskInverted ? graph.map(Function::Not, scores->mask)
                                      : scores->mask;
  AttentionOptions &options = scores->options;
  options.zeroEmptyRows = isGuarded;
  auto regroup = [&](Value value) {
    Shape shape = stack;
    llvm::append_range(shape, ArrayRef(getShape(value)).take_back(2));
    return regroups ? graph.reshape(value, shape) : value;
  };
  Value queries = regroup(skipScale(product.getLhs(), options.scale));
  Value keys = regroup(
      transposeMatrices(graph, skipScale(product.getRhs(), options.scale)));
  keys = shareHeads(graph, keys, queries);
  Value values = shareHeads(graph, regroup(weighted.getRhs()), queries);
  rewriter.replaceOp(
      weighted,
      graph.reshape(graph.attention(queries, keys, values, mask, options),
                    getShape(weighted.getResult())));
}

namespace {
struct FindAttentionPass final
    : pantile::nn::impl::FindAttentionPassBase<FindAttentionPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    Block &body = getOperation().front();
    for (MatmulOp matmul : llvm::make_early_inc_range(body.getOps<MatmulOp>()))
      replaceByAttention(rewriter, matmul);
    eraseDeadOps(body);
  }
};
} // namespace
