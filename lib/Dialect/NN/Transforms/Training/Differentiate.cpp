//===- Differentiate.cpp - Reverse-mode differentiation -------------------===//
//
// Ops are visited last to first, and what reaches a value is summed. A
// composite op without a rule of its own is built again from its parts.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Training.h"

namespace pantile::nn {
#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

/// Attention's scores are built again for this many queries at a time.
static constexpr int64_t kQueryBlock = 128;

namespace {
class Differentiator {
public:
  Differentiator(OpBuilder &builder, ArrayRef<Value> sources)
      : graph(builder, builder.getUnknownLoc()),
        active(sources.begin(), sources.end()) {}

  /// Carries `gradient` from `result` back through `ops`, which are in order.
  LogicalResult run(ArrayRef<Operation *> ops, Value result, Value gradient);
  /// The sum of all that has reached `value`, or null.
  Value take(Value value);

private:
  /// The gradients of slices that lie side by side, from `start` to `end`.
  struct Strip {
    int64_t axis, start, end;
    SmallVector<Value> parts;
  };

  void add(Value value, Value gradient);
  void addSlice(SliceOp op, Value gradient);
  void closeStrip(Value value);
  LogicalResult visit(Operation *op, Value gradient);
  LogicalResult visitAttention(AttentionOp op, Value gradient);

  /// Carries `gradient` back through the ops that `build` adds.
  LogicalResult rebuild(function_ref<Value()> build, Value gradient);

  GraphBuilder graph;
  /// The values that depend on a source.
  DenseSet<Value> active;
  DenseMap<Value, Value> gradients;
  DenseMap<Value, Strip> strips;
};
} // namespace

void Differentiator::add(Value value, Value gradient) {
  Value &total = gradients[value];
  total = total ? graph.add(total, gradient) : gradient;
}

void Differentiator::closeStrip(Value value) {
  auto found = strips.find(value);
  if (found == strips.end())
    return;
  const Strip &strip = found->second;
  add(value, spread(graph, graph.concat(strip.parts, strip.axis), strip.axis,
                    strip.start, 1, getSizes(value)[strip.axis]));
  strips.erase(found);
}

/// The parts of a split are joined again, and not each padded and summed.
void Differentiator::addSlice(SliceOp op, Value gradient) {
  auto axis = static_cast<int64_t>(op.getAxis());
  int64_t start = Size::get(op.getStart()).getStatic(),
          end = start + getSizes(op)[axis];
  if (auto found = strips.find(op.getInput());
      found != strips.end() && found->second.axis == axis) {
    Strip &strip = found->second;
    if (strip.start == end || strip.end == start) {
      strip.parts.insert(strip.start == end ? strip.parts.begin()
                                            : strip.parts.end(),
                         gradient);
      strip.start = std::min(strip.start, start);
      strip.end = std::max(strip.end, end);
      return;
    }
  }
  closeStrip(op.getInput());
  strips[op.getInput()] = {axis, start, end, {gradient}};
  if (op.getInput().hasOneUse())
    closeStrip(op.getInput());
}

Value Differentiator::take(Value value) {
  closeStrip(value);
  return gradients.lookup(value);
}

LogicalResult Differentiator::rebuild(function_ref<Value()> build,
                                      Value gradient) {
  Operation *before = &*std::prev(graph.builder.getInsertionPoint());
  Value result = build();
  if (!result)
    return failure();
  return run(llvm::to_vector(llvm::make_pointer_range(
                 llvm::make_range(std::next(before->getIterator()),
                                  graph.builder.getInsertionPoint()))),
             result, gradient);
}

/// The forward pass keeps no scores. Each block of queries computes its own
/// again, for the keys that it can see, so memory is linear in the length.
LogicalResult Differentiator::visitAttention(AttentionOp op, Value gradient) {
  int64_t queries = getSizes(op).end()[-2],
          keys = getSizes(op.getKey()).end()[-2];
  Location location = graph.location;
  for (int64_t start = 0; start < queries; start += kQueryBlock) {
    int64_t count = std::min(kQueryBlock, queries - start);
    int64_t seen = op.getCausal() ? keys - queries + start + count : keys;
    if (seen <= 0)
      continue;
    graph.location = location;
    auto build = [&]() -> Value {
      Value mask = op.getMask();
      size_t rank = mask ? getSizes(mask).size() : 0;
      if (rank > 0 && getSizes(mask).back() > 1)
        mask = graph.slice(mask, -1, 0, seen);
      if (rank > 1 && getSizes(mask).end()[-2] > 1)
        mask = graph.slice(mask, -2, start, count);
      Value query = graph.slice(op.getQuery(), -2, start, count);
      Value key = graph.slice(op.getKey(), -2, 0, seen);
      Value block = graph.attention(
          query, key, graph.slice(op.getValue(), -2, 0, seen), mask,
          {op.getScale().convertToDouble(), op.getFill().convertToDouble(),
           op.getCausal(), op.getZeroEmptyRows() && (mask || seen < count)});
      return block ? block.getDefiningOp<AttentionOp>().decompose(graph)
                   : block;
    };
    if (failed(rebuild(build, graph.slice(gradient, -2, start, count))))
      return failure();
  }
  return success();
}

LogicalResult Differentiator::visit(Operation *op, Value gradient) {
  if (auto attention = dyn_cast<AttentionOp>(op))
    return visitAttention(attention, gradient);
  if (auto composite = dyn_cast<CompositeOpInterface>(op);
      composite && !isa<SoftmaxOp, NormalizeOp>(op))
    return rebuild([&] { return composite.decompose(graph); }, gradient);
  if (auto slice = dyn_cast<SliceOp>(op); slice && slice.getStep() == 1) {
    addSlice(slice, gradient);
    return success();
  }
  // The weight comes first, so the input's gradient is in cache when it is
  // used.
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    if (!active.contains(operand.get()))
      continue;
    FailureOr<Value> own = getOperandGradient(graph, operand, gradient);
    if (failed(own))
      return failure();
    if (*own)
      add(operand.get(), *own);
  }
  return success();
}

static Location getGradientLocation(Operation *op) {
  auto named = op->getLoc()->findInstanceOf<NameLoc>();
  if (!named || named.getName().getValue().ends_with(".gradient"))
    return op->getLoc();
  return withPath(named.getName().str() + ".gradient", named.getChildLoc());
}

LogicalResult Differentiator::run(ArrayRef<Operation *> ops, Value result,
                                  Value gradient) {
  for (Operation *op : ops) {
    if (llvm::none_of(op->getOperands(),
                      [&](Value value) { return active.contains(value); }))
      continue;
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (!cast<ShapedType>(value.getType()).hasStaticShape())
        return emitError(op->getLoc()) << "gradients need fixed sizes, found "
                                       << formatType(value.getType());
    for (Value value : op->getResults())
      if (getElementTypeOrSelf(value).isFloat() &&
          getMaxBytes(value.getType()) > 0)
        active.insert(value);
  }
  if (!active.contains(result))
    return success();

  add(result, gradient);
  for (Operation *op : llvm::reverse(ops)) {
    graph.location = getGradientLocation(op);
    for (Value value : op->getResults())
      if (Value total = take(value); total && failed(visit(op, total)))
        return failure();
  }
  return success();
}

FailureOr<SmallVector<Value>> nn::backpropagate(OpBuilder &builder,
                                                Value result, Value gradient,
                                                ArrayRef<Value> sources) {
  DenseSet<Value> isSource(sources.begin(), sources.end());
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::make_range(builder.getBlock()->begin(),
                                        builder.getInsertionPoint()))
    if (op.getNumResults() > 0 && !isSource.contains(op.getResult(0)))
      ops.push_back(&op);
  Differentiator differentiator(builder, sources);
  if (failed(differentiator.run(ops, result, gradient)))
    return failure();
  return llvm::map_to_vector(
      sources, [&](Value source) { return differentiator.take(source); });
}

namespace {
struct DifferentiatePass final
    : nn::impl::DifferentiatePassBase<DifferentiatePass> {
  void runOnOperation() override {
    func::FuncOp model = getOperation();
    Block &body = model.front();
    Operation *end = body.getTerminator();
    if (end->getNumOperands() == 0)
      return;
    auto sources = llvm::filter_to_vector(
        SmallVector<Value>(body.getArguments()),
        [](Value value) { return getElementTypeOrSelf(value).isFloat(); });
    Value result = end->getOperand(0);
    OpBuilder builder(end);
    if (failed(model.insertArgument(body.getNumArguments(), result.getType(),
                                    {}, result.getLoc())))
      return signalPassFailure();
    auto gradients =
        backpropagate(builder, result, body.getArguments().back(), sources);
    if (failed(gradients))
      return signalPassFailure();

    GraphBuilder graph(builder, model.getLoc());
    for (auto [source, gradient] : llvm::zip(sources, *gradients)) {
      end->insertOperands(
          end->getNumOperands(),
          gradient
              ? gradient
              : graph.broadcast(graph.scalarLike(source, 0), getShape(source)));
      if (failed(
              model.insertResult(model.getNumResults(), source.getType(), {})))
        return signalPassFailure();
    }
    eraseDeadOps(body);
  }
};
} // namespace
