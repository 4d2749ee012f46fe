//===- OpGradients.cpp - The gradient of one operand ----------------------===//
//
// Whatever is a loop nest has its gradient derived from that. The rules here
// are for data movement, and for ops that have a cheaper closed form.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/Layers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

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

/// For each of `rows`, the sum of the rows of `gradient` whose index it is.
/// That is a product with a matrix of zeros and ones.
static Value sumByIndex(GraphBuilder &graph, Value rows, Value indices,
                        Value gradient) {
  Value picks =
      graph.map(Function::Eq, {graph.reshape(rows, {-1, 1}), indices});
  return gradient
             ? graph.matmul(graph.cast(picks, getElementTypeOrSelf(gradient)),
                            gradient)
             : Value();
}

/// For each of `rows`, the first position in `indices` that holds it. If none
/// does, that is the position after the last.
static Value findFirstUses(GraphBuilder &graph, Value rows, Value indices) {
  if (!rows || !indices)
    return {};
  Size count = getShape(indices).front();
  AffineMap loops = graph.builder.getMultiDimIdentityMap(2);
  AffineMap row = loops.getSubMap(0), lookup = loops.getSubMap(1);
  return graph.index(
      Combiner::Min, {rows, indices, graph.range(count)}, {row, lookup, lookup},
      Loop{"row", getShape(rows).front()}, Loop{"lookup", count},
      [&](ValueRange x) {
        return graph.map(Function::Select,
                         {graph.map(Function::Eq, {x[0], x[1]}), x[2],
                          graph.sizeValue(count, graph.builder.getI64Type())});
      });
}

/// A scatter would sum in an order that depends on the threads, so each row of
/// the table collects its own gradient.
static Value getGradient(GraphBuilder &graph, GatherOp op, Value gradient) {
  Shape shape = getShape(op.getInput());
  auto axis = static_cast<int64_t>(op.getAxis());
  Size lookups = getProduct(getShape(op.getIndices()));
  Value indices = graph.reshape(
      graph.cast(op.getIndices(), graph.builder.getI64Type()), {lookups});
  Value rows = graph.range(shape[axis]);
  gradient = graph.reshape(
      gradient, {getProduct(ArrayRef(shape).take_front(axis)), lookups,
                 getProduct(ArrayRef(shape).drop_front(axis + 1))});
  if (shape[axis].getStatic() <= 2 * lookups.getStatic())
    return graph.reshape(sumByIndex(graph, rows, indices, gradient), shape);

  // Most rows of a large table get nothing. So the sums are taken among the
  // lookups, and each row looks its sum up, or else a row of zeros.
  Value sums = padWith(graph, sumByIndex(graph, indices, indices, gradient),
                       {0, 0, 0}, {0, 1, 0});
  // A view after the lookup would keep the update of a weight out of its
  // kernel.
  shape[axis] = lookups + 1;
  sums = graph.reshape(sums, shape);
  return graph.gather(sums, findFirstUses(graph, rows, indices), axis);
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

FailureOr<Value> nn::getOperandGradient(GraphBuilder &graph, OpOperand &operand,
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
