//===- Activations.cpp - Keep the tensors between products in 8 bits ------===//
//
// A tensor is rounded once, as early as it can be: ops that only pick or move
// elements work on the codes. After a convolution every user reads the codes,
// so no f32 copy is ever stored.
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

std::optional<Extremes> nn::getRange(Value value) {
  DenseF32ArrayAttr range;
  if (auto argument = dyn_cast<BlockArgument>(value))
    range = cast<func::FuncOp>(argument.getOwner()->getParentOp())
                .getArgAttrOfType<DenseF32ArrayAttr>(argument.getArgNumber(),
                                                     kRangeAttr);
  else
    range = value.getDefiningOp()->getAttrOfType<DenseF32ArrayAttr>(kRangeAttr);
  if (!range || range.size() != 2)
    return std::nullopt;
  return Extremes{range[0], range[1]};
}

void nn::setRange(Value value, Extremes range) {
  auto attribute =
      DenseF32ArrayAttr::get(value.getContext(), {range.least, range.largest});
  if (auto argument = dyn_cast<BlockArgument>(value))
    cast<func::FuncOp>(argument.getOwner()->getParentOp())
        .setArgAttr(argument.getArgNumber(), kRangeAttr, attribute);
  else
    value.getDefiningOp()->setAttr(kRangeAttr, attribute);
}

static bool onlySums(Operation *op) {
  if (!isa<PoolOp, ReduceOp>(op))
    return false;
  LoopNest nest = cast<LoopNestOpInterface>(op).getLoopNest();
  return nest.combiner == Combiner::Sum &&
         llvm::product_of(ArrayRef(nest.getBounds()).drop_front(nest.rank)) <=
             INT32_MAX / UINT8_MAX;
}

/// The tensors that are joined to make `value`. Empty if none are.
static SmallVector<Value> findJoinedParts(Value value) {
  SmallVector<Value> parts;
  llvm::SetVector<Operation *> ops;
  ops.insert(value.getDefiningOp());
  for (size_t next = 0; next < ops.size(); ++next) {
    if (!onlyPicks(ops[next]))
      continue;
    for (Value operand : ops[next]->getOperands()) {
      if (isa<ConcatOp>(ops[next]))
        parts.push_back(operand);
      ops.insert(operand.getDefiningOp());
    }
  }
  return parts;
}

/// Whether one scale would leave a part of `value` with under four bits.
static bool joinsUnlikeParts(Value value) {
  constexpr float kLargestRatio = 16;
  float narrowest = HUGE_VALF, widest = 0;
  for (Value part : findJoinedParts(value)) {
    Extremes range = getRange(part).value_or(Extremes{0, 0});
    if (float size = std::max(-range.least, range.largest); size > 0)
      std::tie(narrowest, widest) =
          std::pair(std::min(narrowest, size), std::max(widest, size));
  }
  return widest > kLargestRatio * narrowest;
}

namespace {
/// Which tensors become codes.
struct Plan {
  Plan(func::FuncOp model, const Products &products,
       function_ref<bool(Value)> canRound);

  /// The products and sums that take codes.
  DenseSet<Operation *> consumers;
  llvm::SetVector<Value> rounded;
  /// For each tensor that follows from an int8 convolution element by element:
  /// the last such convolution.
  DenseMap<Value, Operation *> convolutions;
};
} // namespace

Plan::Plan(func::FuncOp model, const Products &products,
           function_ref<bool(Value)> canRound) {
  auto consume = [&](Operation *op) {
    consumers.insert(op);
    rounded.insert(op->getOperand(0));
  };
  for (auto [op, precision] : products)
    if (precision == Precision::Int8 && fitsInt32(op) &&
        canRound(op->getOperand(0)))
      consume(op);

  for (Operation &op : model.front().without_terminator()) {
    if (isa<ConvOp>(op) && consumers.contains(&op))
      convolutions[op.getResult(0)] = &op;
    auto follow = llvm::filter_to_vector(
        SmallVector<Value>(op.getOperands()),
        [&](Value operand) { return convolutions.contains(operand); });
    if (follow.empty() || !getElementTypeOrSelf(op.getResult(0)).isF32())
      continue;
    if (onlySums(&op) && canRound(follow[0]) &&
        (follow[0].hasOneUse() || rounded.contains(follow[0])))
      consume(&op);
    if (!isa<MapOp>(op) && !onlyPicks(&op) && !onlySums(&op))
      continue;
    Operation *first = convolutions[follow.front()],
              *last = convolutions[follow.back()];
    bool isInOrder = !last->isBeforeInBlock(first);
    convolutions[op.getResult(0)] = isInOrder ? last : first;
    // Where two branches are added, the earlier has to wait in memory.
    Value earlier = isInOrder ? follow.front() : follow.back();
    if (auto map = dyn_cast<MapOp>(op); map && first != last &&
                                        map.getFunction() == Function::Add &&
                                        canRound(earlier))
      rounded.insert(earlier);
  }
}

SmallVector<Value> nn::findCalibratedValues(func::FuncOp model,
                                            const Products &products) {
  llvm::SetVector<Value> values =
      Plan(model, products, [](Value) { return true; }).rounded;
  for (Value value : llvm::to_vector(values))
    values.insert_range(findJoinedParts(value));
  return values.takeVector();
}

namespace {
class Quantizer {
public:
  Quantizer(func::FuncOp model, Plan plan)
      : builder(OpBuilder::atBlockBegin(&model.front())),
        plan(std::move(plan)) {}

  void visit(Operation *op);
  /// Rounds `real`, which stands for `original`, if the plan says so.
  void round(Value original, Value real);

private:
  /// With `isSpent`, nothing but the codes will need `real`.
  Value encode(Value real, Grid grid, bool isSpent);

  OpBuilder builder;
  Constness constness;
  Plan plan;
  DenseMap<Value, Codes> encoded;
};
} // namespace

Value Quantizer::encode(Value real, Grid grid, bool isSpent) {
  if (Codes known = encoded.lookup(real); known.codes && known.grid == grid)
    return known.codes;
  Operation *op = real.getDefiningOp();
  GraphBuilder graph(builder, real.getLoc());
  if (!isSpent || !onlyPicks(op))
    return quantize(graph, constness, real, grid, isSpent).codes;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return encode(operand, grid, operand.hasOneUse());
  });
  return cloneOnCodes(builder, op, operands);
}

void Quantizer::round(Value original, Value real) {
  if (!plan.rounded.contains(original))
    return;
  // Codes that exist already are better than a second rounding.
  Value source = real;
  while (!encoded.contains(source) && onlyPicks(source.getDefiningOp()) &&
         source.getDefiningOp()->getNumOperands() == 1)
    source = source.getDefiningOp()->getOperand(0);
  Grid grid = encoded.contains(source) ? encoded[source].grid
                                       : Grid::covering(*getRange(original));

  SmallVector<OpOperand *> others;
  for (OpOperand &use : real.getUses())
    if (!plan.consumers.contains(use.getOwner()))
      others.push_back(&use);
  // An output, or a layer that is kept more precise, gets the exact value.
  bool replaces =
      plan.convolutions.contains(original) &&
      llvm::none_of(others, [](OpOperand *use) {
        return isa<func::ReturnOp, ConvOp, MatmulOp>(use->getOwner());
      });
  Codes codes{encode(real, grid, replaces || others.empty()), grid};
  encoded[real] = codes;
  if (!replaces)
    return;
  // Each user gets its own formula, which can then join its kernel.
  for (OpOperand *use : others) {
    OpBuilder beside(use->getOwner());
    GraphBuilder graph(beside, use->getOwner()->getLoc());
    use->set(dequantize(graph, codes));
    encoded[use->get()] = codes;
  }
}

/// What a pooling or a reduction gives, by way of integer sums.
static Value addCodes(GraphBuilder &graph, Operation *op, Codes input) {
  Value terms = graph.cast(input.codes, graph.builder.getI32Type());
  if (input.grid.zero != 0)
    terms = graph.sub(terms, graph.scalarLike(terms, input.grid.zero));
  return dequantize(
      graph, {cloneOnCodes(graph.builder, op, terms), {input.grid.scale}});
}

/// The same for a product.
static Value multiplyCodes(GraphBuilder &graph, Operation *op, Codes input) {
  WeightCodes weight =
      quantizeWeight(graph, op->getOperand(1), getWeightAxis(op));
  Value sums = sumCodes(
      graph, op, input.codes,
      graph.scalar(input.grid.zero, graph.builder.getI32Type()), weight.codes);
  Value scales = alongChannels(graph, op, weight.scales);
  scales = graph.mul(scales, graph.scalarLike(scales, input.grid.scale));
  return graph.mul(graph.cast(sums, graph.builder.getF32Type()), scales);
}

void Quantizer::visit(Operation *op) {
  if (op->getNumResults() != 1)
    return;
  builder.setInsertionPointAfter(op);
  Value original = op->getResult(0), real = original;
  if (plan.consumers.contains(op)) {
    GraphBuilder graph(builder, op->getLoc());
    Codes input = encoded.at(op->getOperand(0));
    real = onlySums(op) ? addCodes(graph, op, input)
                        : multiplyCodes(graph, op, input);
    original.replaceAllUsesWith(real);
  }
  round(original, real);
}

bool nn::quantizeActivations(func::FuncOp model, const Products &products) {
  Plan plan(model, products, [](Value value) {
    return getRange(value) && !joinsUnlikeParts(value);
  });
  if (plan.consumers.empty())
    return false;
  auto ops = llvm::to_vector(llvm::make_pointer_range(model.front()));
  Quantizer quantizer(model, std::move(plan));
  for (Value argument : model.getArguments())
    quantizer.round(argument, argument);
  for (Operation *op : ops)
    quantizer.visit(op);
  return true;
}
