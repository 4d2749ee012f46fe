//===- Differentiate.cpp - Reverse-mode differentiation -------------------===//
//
// Ops are visited last to first. Whatever is a loop nest has its gradient
// derived from that, and a composite op is built again from its parts. The
// rules here are for data movement, and for ops that have a cheaper closed
// form.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/Layers.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Training.h"
#include "llvm/ADT/TypeSwitch.h"

namespace pantile::nn {
#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

/// Attention's scores are built again for this many queries at a time.
static constexpr int64_t kQueryBlock = 128;

//===----------------------------------------------------------------------===//
// Rules for one operand
//===----------------------------------------------------------------------===//

/// Sums `gradient` over the axes along which `input` was broadcast.
static Value unbroadcast(GraphBuilder &graph, Value gradient, Value input) {
  ArrayRef<int64_t> from = getSizes(gradient), to = getSizes(input);
  SmallVector<int64_t> axes;
  int64_t added = std::ssize(from) - std::ssize(to);
  for (int64_t axis : llvm::seq(std::ssize(from)))
    if (from[axis] != 1 && (axis < added || to[axis - added] == 1))
      axes.push_back(axis);
  bool keepDims = llvm::is_contained(to, 1);
  return graph.reshape(graph.reduce(Combiner::Sum, gradient, axes, keepDims),
                       getShape(input));
}

static Value getGradient(GraphBuilder &graph, CastOp op, Value gradient) {
  return graph.cast(gradient, getElementTypeOrSelf(op.getInput()));
}

static Value getGradient(GraphBuilder &graph, ReshapeOp op, Value gradient) {
  return graph.reshape(gradient, getShape(op.getInput()));
}

static Value getGradient(GraphBuilder &graph, BroadcastOp op, Value gradient) {
  return unbroadcast(graph, gradient, op.getInput());
}

static Value getGradient(GraphBuilder &graph, PadOp op, Value gradient) {
  return unpad(graph, gradient, op.getBefore(), op.getAfter());
}

static Value getGradient(GraphBuilder &graph, TransposeOp op, Value gradient) {
  SmallVector<int64_t> order = invertPermutationVector(op.getPermutation());
  auto nest = gradient.getDefiningOp<IndexOp>();
  if (!nest || !gradient.use_empty())
    return graph.transpose(gradient, order);

  // A view would end the kernel, and keep the update of a weight out of it.
  SmallVector<int64_t> loops = order;
  llvm::append_range(loops,
                     llvm::seq<int64_t>(order.size(), nest.getLoops().size()));
  AffineMap renaming = AffineMap::getPermutationMap(
      invertPermutationVector(loops), op.getContext());
  auto permuted = cast<IndexOp>(graph.builder.clone(*nest));
  permuted.setLoopsAttr(graph.builder.getArrayAttr(
      applyPermutation(nest.getLoops().getValue(), loops)));
  permuted.setMapsAttr(graph.builder.getAffineMapArrayAttr(llvm::map_to_vector(
      nest.getMaps().getAsValueRange<AffineMapAttr>(),
      [&](AffineMap map) { return map.compose(renaming); })));
  permuted.getResult().setType(op.getInput().getType());
  return permuted;
}

/// A product with the matrix that says which index picks which row.
static Value getGradient(GraphBuilder &graph, GatherOp op, Value gradient) {
  Shape shape = getShape(op.getInput());
  auto axis = static_cast<int64_t>(op.getAxis());
  Size lookups = getProduct(getShape(op.getIndices()));
  Value indices = graph.reshape(
      graph.cast(op.getIndices(), graph.builder.getI64Type()), {lookups});
  Value rows = graph.reshape(graph.range(shape[axis]), {shape[axis], 1});
  Value picks = graph.cast(graph.map(Function::Eq, {rows, indices}),
                           getElementTypeOrSelf(gradient));
  gradient = graph.reshape(
      gradient, {getProduct(ArrayRef(shape).take_front(axis)), lookups,
                 getProduct(ArrayRef(shape).drop_front(axis + 1))});
  return graph.reshape(graph.matmul(picks, gradient), shape);
}

static Value getGradient(GraphBuilder &graph, SoftmaxOp op, Value gradient) {
  Value expected = graph.reduce(Combiner::Sum, graph.mul(gradient, op),
                                static_cast<int64_t>(op.getAxis()), true);
  // A row that attention masks wholly is NaN here, and must pass nothing.
  return keepWhere(graph,
                   graph.map(Function::Gt, {op, graph.scalarLike(op, 0)}),
                   graph.mul(op, graph.sub(gradient, expected)));
}

static Value getGradient(GraphBuilder &graph, NormalizeOp op, Value gradient) {
  Value along = graph.mean(graph.mul(gradient, op), op.getAxes(), true);
  if (op.getCenter())
    gradient = graph.sub(gradient, graph.mean(gradient, op.getAxes(), true));
  return graph.mul(graph.sub(gradient, graph.mul(op, along)),
                   getStandardization(graph, op).second);
}

static Value getSumGradient(GraphBuilder &graph, ReduceOp op, Value gradient) {
  Shape kept = getShape(op.getInput());
  for (int64_t axis : op.getAxes())
    kept[axis] = 1;
  return graph.broadcast(graph.reshape(gradient, kept),
                         getShape(op.getInput()));
}

static Value getInputGradient(GraphBuilder &graph, ConvOp op, Value gradient) {
  Window window{SmallVector<int64_t>(op.getStrides()),
                SmallVector<int64_t>(op.getDilations())};
  SmallVector<int64_t> before(2), after(2);
  Value filter = op.getFilter();
  Shape shape = getShape(filter);
  for (auto [dim, dilation] : llvm::enumerate(op.getDilations())) {
    auto axis = static_cast<int64_t>(dim) + 2;
    int64_t taps = shape[axis].getStatic(), reach = (taps - 1) * dilation;
    filter = graph.slice(filter, axis, taps - 1, taps, taps > 1 ? -1 : 1);
    int64_t low = reach - op.getPadBefore()[dim],
            high = reach - op.getPadAfter()[dim];
    window.padBefore.push_back(std::max<int64_t>(low, 0));
    window.padAfter.push_back(std::max<int64_t>(high, 0));
    before.push_back(std::min<int64_t>(low, 0));
    after.push_back(std::min<int64_t>(high, 0));
  }
  // Within each group, input and output channels trade places.
  auto groups = static_cast<int64_t>(op.getGroups());
  Shape split = shape;
  split[0] = shape[0].floorDiv(groups);
  shape[0] = shape[1] * groups;
  shape[1] = split[0];
  if (groups > 1)
    split.insert(split.begin(), groups);
  auto order = llvm::to_vector(llvm::seq(std::ssize(split)));
  std::swap(order[groups > 1 ? 2 : 0], order[1]);
  filter = graph.reshape(graph.transpose(graph.reshape(filter, split), order),
                         shape);
  return padWith(graph, graph.conv(gradient, filter, window, groups), before,
                 after);
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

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
  FailureOr<Value> getOperandGradient(OpOperand &operand, Value gradient);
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

FailureOr<Value> Differentiator::getOperandGradient(OpOperand &operand,
                                                    Value gradient) {
  Operation *op = operand.getOwner();
  unsigned number = operand.getOperandNumber();
  if (auto map = dyn_cast<MapOp>(op)) {
    FailureOr<Value> whole = getMapGradient(graph, map, number, gradient);
    if (failed(whole) || !*whole)
      return whole;
    return unbroadcast(graph, *whole, operand.get());
  }

  std::optional<Value> result;
  TypeSwitch<Operation *>(op)
      .Case<CastOp, ReshapeOp, BroadcastOp, PadOp, TransposeOp, GatherOp,
            SoftmaxOp, NormalizeOp>(
          [&](auto own) { result = getGradient(graph, own, gradient); })
      .Case([&](SliceOp slice) {
        result = spread(graph, gradient, static_cast<int64_t>(slice.getAxis()),
                        Size::get(slice.getStart()).getStatic(),
                        static_cast<int64_t>(slice.getStep()),
                        getSizes(operand.get())[slice.getAxis()]);
      })
      .Case([&](ConcatOp concat) {
        auto axis = static_cast<int64_t>(concat.getAxis());
        int64_t start = 0;
        for (Value part : concat.getInputs().take_front(number))
          start += getSizes(part)[axis];
        result =
            graph.slice(gradient, axis, start, getSizes(operand.get())[axis]);
      })
      .Case([&](ReduceOp reduce) {
        if (reduce.getCombiner() == Combiner::Sum)
          result = getSumGradient(graph, reduce, gradient);
      })
      .Case([&](ConvOp conv) {
        if (number == 0 && llvm::product_of(conv.getStrides()) == 1)
          result = getInputGradient(graph, conv, gradient);
      });
  if (result && !*result)
    return failure();
  if (result)
    return *result;
  if (hasNestGradient(op))
    return getNestGradient(graph, cast<LoopNestOpInterface>(op), number,
                           gradient);
  return emitError(op->getLoc()) << op->getName() << " has no gradient";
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
    FailureOr<Value> own = getOperandGradient(operand, gradient);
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
