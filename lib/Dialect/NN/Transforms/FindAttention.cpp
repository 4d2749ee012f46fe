//===- FindAttention.cpp - Recognise attention that is written out --------===//
//
// Masks are recognised by what they hold, not by how they are spelt: a small
// interpreter follows positions through the comparisons that build them.
//
//===----------------------------------------------------------------------===//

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

static std::optional<double> getNumber(Attribute attribute) {
  if (auto number = dyn_cast_if_present<FloatAttr>(attribute))
    return number.getValueAsDouble();
  if (auto number = dyn_cast_if_present<IntegerAttr>(attribute))
    return number.getValue().roundToDouble(!number.getType().isInteger(1));
  return std::nullopt;
}

namespace {
/// Works out what a tensor holds, as a function of the query and the key that
/// its last two dimensions stand for.
class MaskReader {
public:
  /// What it holds for keys that a causal query sees, and for the others.
  using Halves = std::pair<double, double>;

  MaskReader(Size queries, Size keys) : queries(queries), keys(keys) {}
  std::optional<Halves> getHalves(Value value, int depth = 12);

private:
  /// `query * q + key * k + constant`.
  struct Plane {
    int64_t query = 0, key = 0;
    Size constant;
  };

  std::optional<Plane> getPlane(Value value, int depth);
  std::optional<Halves> compare(MapOp op, int depth);
  std::optional<Halves> readElements(ConstantOp op);

  Size queries, keys;
};
} // namespace

/// Looks through views that add or repeat leading dimensions.
static Value skipViews(Value value) {
  auto trailing = [](Value each) {
    return Shape(ArrayRef(getShape(each)).take_back(2));
  };
  while (Operation *op = value.getDefiningOp()) {
    if (!isa<BroadcastOp, ReshapeOp>(op) ||
        trailing(op->getOperand(0)) != trailing(value))
      break;
    value = op->getOperand(0);
  }
  return value;
}

std::optional<MaskReader::Plane> MaskReader::getPlane(Value value, int depth) {
  if (auto number = dyn_cast_if_present<IntegerAttr>(getSplat(value)))
    return Plane{0, 0, number.getValue().getSExtValue()};
  Shape shape = getShape(value);
  Value source = value;
  while (auto reshape = source.getDefiningOp<ReshapeOp>())
    source = reshape.getInput();
  if (auto range = source.getDefiningOp<RangeOp>()) {
    Size count = getProduct(shape), start = Size::get(range.getStart());
    if (count == 1)
      return Plane{0, 0, start};
    if (shape.back() == count)
      return Plane{0, 1, start};
    if (shape.size() > 1 && shape.end()[-2] == count)
      return Plane{1, 0, start};
  }
  auto op = skipViews(value).getDefiningOp<MapOp>();
  if (depth == 0 || !op ||
      (op.getFunction() != Function::Add && op.getFunction() != Function::Sub))
    return std::nullopt;
  auto lhs = getPlane(op.getInputs()[0], depth - 1),
       rhs = getPlane(op.getInputs()[1], depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  int64_t sign = op.getFunction() == Function::Add ? 1 : -1;
  return Plane{lhs->query + sign * rhs->query, lhs->key + sign * rhs->key,
               lhs->constant + rhs->constant * sign};
}

std::optional<MaskReader::Halves> MaskReader::compare(MapOp op, int depth) {
  auto lhs = getPlane(op.getInputs()[0], depth),
       rhs = getPlane(op.getInputs()[1], depth);
  if (!lhs || !rhs)
    return std::nullopt;
  Function function = op.getFunction();
  if (function == Function::Gt || function == Function::Ge)
    std::swap(lhs, rhs);
  // The op is now `key * k + query * q <= limit`.
  int64_t query = lhs->query - rhs->query, key = lhs->key - rhs->key;
  Size limit = rhs->constant - lhs->constant -
               (function == Function::Lt || function == Function::Gt ? 1 : 0);
  if (key == 1 && query == -1 && limit == keys - queries)
    return Halves{1, 0};
  if (key == -1 && query == 1 && limit == queries - keys - 1)
    return Halves{0, 1};
  return std::nullopt;
}

std::optional<MaskReader::Halves> MaskReader::readElements(ConstantOp op) {
  if (!queries.isStatic() || !keys.isStatic() || op.getType().getRank() < 2 ||
      op.getType().getShape().take_back(2) !=
          ArrayRef{queries.getStatic(), keys.getStatic()})
    return std::nullopt;
  int64_t rows = queries.getStatic(), columns = keys.getStatic(), position = 0;
  std::optional<double> seen, hidden;
  for (Attribute element : op.getValue().getValues<Attribute>()) {
    bool isSeen =
        position % columns <= position / columns % rows + columns - rows;
    std::optional<double> &half = isSeen ? seen : hidden;
    if (std::exchange(half, getNumber(element)).value_or(*getNumber(element)) !=
        *half)
      return std::nullopt;
    ++position;
  }
  return seen && hidden ? std::optional(Halves{*seen, *hidden}) : std::nullopt;
}

std::optional<MaskReader::Halves> MaskReader::getHalves(Value value,
                                                        int depth) {
  if (std::optional<double> number = getNumber(getSplat(value)))
    return Halves{*number, *number};
  Operation *op = skipViews(value).getDefiningOp();
  if (auto constant = dyn_cast_if_present<ConstantOp>(op))
    return readElements(constant);
  if (depth == 0 || !isa_and_present<MapOp, CastOp>(op))
    return std::nullopt;
  auto map = dyn_cast<MapOp>(op);
  if (map && map.getFunction() >= Function::Lt &&
      map.getFunction() <= Function::Ge)
    return compare(map, depth);

  SmallVector<double> seen, hidden;
  for (Value operand : op->getOperands()) {
    std::optional<Halves> halves = getHalves(operand, depth - 1);
    if (!halves)
      return std::nullopt;
    seen.push_back(halves->first);
    hidden.push_back(halves->second);
  }
  auto evaluate = [&](ArrayRef<double> x) -> std::optional<double> {
    if (!map)
      return getNumber(getScalarAttr(cast<CastOp>(op).getTo(), x[0]));
    switch (map.getFunction()) {
      // clang-format off
    case Function::Not: return getElementTypeOrSelf(value).isInteger(1) ? std::optional<double>(x[0] == 0) : std::nullopt;
    case Function::Eq: return x[0] == x[1];
    case Function::Ne: return x[0] != x[1];
    case Function::Sub: return x[0] - x[1];
    case Function::Mul: return x[0] * x[1];
    case Function::Select: return x[0] != 0 ? x[1] : x[2];
    default: return std::nullopt;
      // clang-format on
    }
  };
  auto first = evaluate(seen), second = evaluate(hidden);
  return first && second ? std::optional(Halves{*first, *second})
                         : std::nullopt;
}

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
  MaskReader reader(shape.end()[-2], shape.back());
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
      std::optional<MaskReader::Halves> halves = reader.getHalves(mask);
      bool isCausal = selects
                          ? halves == MaskReader::Halves{side == 0, side == 1}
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
