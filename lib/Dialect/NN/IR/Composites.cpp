//===- Composites.cpp - nn ops that are formulas of other ops -------------===//
//
// The planner fuses these parts back into one kernel.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Layers.h"

using namespace mlir;
using namespace pantile::nn;

Value SoftmaxOp::decompose(GraphBuilder &graph) {
  auto axis = static_cast<int64_t>(getAxis());
  Value largest = graph.reduce(Combiner::Max, getInput(), axis, true);
  Value weights = graph.map(Function::Exp, graph.sub(getInput(), largest));
  Value total = graph.reduce(Combiner::Sum, weights, axis, true);
  return graph.mul(weights, graph.div(graph.scalarLike(total, 1), total));
}

Value NormalizeOp::decompose(GraphBuilder &graph) {
  auto [centered, scale] = getStandardization(graph, *this);
  return graph.mul(centered, scale);
}

/// Repeats each head of `keys` for the group of query heads that it serves.
static Value repeatHeads(GraphBuilder &graph, Value keys,
                         ArrayRef<Size> result) {
  Shape shape = getShape(keys), split = shape;
  if (shape.size() < 3 || !sharesHeads(result.end()[-3], shape.end()[-3]))
    return keys;
  Size *group = split.insert(split.end() - 2, 1);
  keys = graph.reshape(keys, split);
  *group = result.end()[-3].getStatic() / shape.end()[-3].getStatic();
  shape.end()[-3] = result.end()[-3];
  return graph.reshape(graph.broadcast(keys, split), shape);
}

Value AttentionOp::decompose(GraphBuilder &graph) {
  Shape shape = getShape(getResult());
  Size queries = shape.end()[-2], keys = getShape(getKey()).end()[-2];
  auto order = llvm::to_vector(llvm::seq(getKey().getType().getRank()));
  std::swap(order.back(), order.end()[-2]);
  Value scores = graph.matmul(
      getQuery(), graph.transpose(repeatHeads(graph, getKey(), shape), order));
  auto number = [&](double value) {
    return graph.scalarLike(getQuery(), value);
  };
  scores = graph.mul(scores, number(getScale().convertToDouble()));
  if (Value mask = getMask())
    scores =
        getMask().getType().getElementType().isInteger(1)
            ? graph.map(Function::Select,
                        {mask, scores, number(getFill().convertToDouble())})
            : graph.add(scores, mask);
  Value hidden = number(-std::numeric_limits<double>::infinity());
  if (getCausal()) {
    Value last =
        graph.reshape(graph.range(queries, keys - queries), {queries, 1});
    scores = graph.map(
        Function::Select,
        {graph.map(Function::Le, {graph.range(keys), last}), scores, hidden});
  }
  Value weights = graph.softmax(scores, -1);
  if (getZeroEmptyRows()) {
    Value isEmpty = graph.map(
        Function::Eq, {graph.reduce(Combiner::Max, scores, -1, true), hidden});
    weights = graph.map(Function::Select, {isEmpty, number(0), weights});
  }
  return graph.broadcast(
      graph.matmul(weights, repeatHeads(graph, getValue(), shape)), shape);
}

/// Makes each phase of the stride an output channel, within its group. Returns
/// the filter of that convolution, whose taps are reversed.
static Value splitPhases(GraphBuilder &graph, ConvTransposeOp op) {
  auto groups = static_cast<int64_t>(op.getGroups());
  int64_t rank = std::ssize(op.getStrides());
  int64_t inChannels = op.getFilter().getType().getDimSize(0) / groups;
  int64_t outChannels = op.getFilter().getType().getDimSize(1);
  Value filter = op.getFilter();
  for (auto [dim, dilation] : llvm::enumerate(op.getDilations()))
    filter = dilate(graph, filter, dim + 2, dilation);
  if (!filter)
    return {};

  // Split each axis of the filter into taps and phases.
  SmallVector<int64_t> none(rank + 2, 0), fill = none, taps;
  Shape split = {groups, inChannels, outChannels};
  for (auto [dim, stride] : llvm::enumerate(op.getStrides())) {
    int64_t span = getShape(filter)[dim + 2].getStatic();
    taps.push_back(llvm::divideCeil(span, stride));
    fill[dim + 2] = taps.back() * stride - span;
    split.append({taps.back(), stride});
  }
  TypedAttr zero = getScalarAttr(op.getType().getElementType(), 0);
  filter = graph.reshape(graph.pad(filter, none, fill, zero), split);

  SmallVector<int64_t> order = {0};
  for (int64_t dim : llvm::seq(rank)) {
    filter = graph.slice(filter, 3 + 2 * dim, taps[dim] - 1, taps[dim], -1);
    order.push_back(4 + 2 * dim);
  }
  order.append({2, 1});
  for (int64_t dim : llvm::seq(rank))
    order.push_back(3 + 2 * dim);
  Shape merged = {Size(groups) * llvm::product_of(op.getStrides()) *
                      outChannels,
                  inChannels};
  llvm::append_range(merged, taps);
  return graph.reshape(graph.transpose(filter, order), merged);
}

/// From `[batch, (group, phases..., channel), q...]` to
/// `[batch, (group, channel), (q, phase)...]`. Merging the dimensions copies
/// them, and with the channels last that copy moves whole vectors.
static Value interleavePhases(GraphBuilder &graph, ConvTransposeOp op,
                              Value phases) {
  if (!phases)
    return {};
  int64_t rank = std::ssize(op.getStrides());
  Shape shape = getShape(phases);
  Shape split = {shape[0], static_cast<int64_t>(op.getGroups())};
  llvm::append_range(split, op.getStrides());
  split.push_back(op.getFilter().getType().getDimSize(1));
  Shape merged = {shape[0]};
  SmallVector<int64_t> order = {0}, channelsFirst = {0, rank + 1};
  for (int64_t dim : llvm::seq(rank)) {
    split.push_back(shape[dim + 2]);
    merged.push_back(shape[dim + 2] * op.getStrides()[dim]);
    order.append({rank + 3 + dim, 2 + dim});
    channelsFirst.push_back(dim + 1);
  }
  merged.push_back(split[1] * split[rank + 2]);
  order.append({1, rank + 2});
  Value interleaved = graph.transpose(graph.reshape(phases, split), order);
  return graph.transpose(graph.reshape(interleaved, merged), channelsFirst);
}

/// With stride `s`, output `s * q + p` is the sum over `t` of input `q - t`
/// times tap `s * t + p`. So each phase `p` is an ordinary convolution. They
/// run as one, with the phases as extra channels that are then interleaved.
Value ConvTransposeOp::decompose(GraphBuilder &graph) {
  Value filter = splitPhases(graph, *this);
  if (!filter)
    return {};
  Window window;
  SmallVector<int64_t> before(2), after(2);
  for (auto [dim, stride] : llvm::enumerate(getStrides())) {
    int64_t taps = getShape(filter)[dim + 2].getStatic();
    int64_t span =
        (getFilter().getType().getDimSize(dim + 2) - 1) * getDilations()[dim] +
        1;
    window.strides.push_back(1);
    window.padBefore.push_back(taps - 1);
    before.push_back(-getPadBefore()[dim]);
    // The zeros that filled up the last tap have made the result longer.
    after.push_back(-getPadAfter()[dim] - (taps * stride - span));
  }
  window.dilations = window.strides;
  window.padAfter = window.padBefore;
  Value phases =
      graph.conv(getInput(), filter, window, static_cast<int64_t>(getGroups()));
  return graph.pad(interleavePhases(graph, *this, phases), before, after,
                   getScalarAttr(getType().getElementType(), 0));
}

/// Each element asks every update whether it goes there.
Value ScatterOp::decompose(GraphBuilder &graph) {
  Shape shape = getShape(getInput()), indices = getShape(getIndices());
  if (indices[1] == 0 || getProduct(shape) == 0)
    return getInput();
  AffineExpr outer, place, inner, update;
  bindDims(getContext(), outer, place, inner, update);
  auto at = [&](ArrayRef<AffineExpr> index) {
    return AffineMap::get(4, 0, index, getContext());
  };
  auto collect = [&](Combiner combiner, Value values, AffineMap map,
                     Size width) {
    TypedAttr identity = getIdentity(combiner, getElementTypeOrSelf(values));
    return graph.index(
        combiner, {getIndices(), graph.range(shape[1]), values},
        {at({outer, update, indices[2] == 1 ? inner * 0 : inner}), at(place),
         map},
        {{"outer", shape[0]}, {"place", shape[1]}, {"inner", width}},
        Loop{"update", indices[1]}, [&](ValueRange each) {
          return graph.map(Function::Select,
                           {graph.map(Function::Eq, {each[0], each[1]}),
                            each[2], graph.scalar(identity)});
        });
  };
  if (std::optional<Combiner> combiner = getCombiner()) {
    Value total =
        collect(*combiner, getUpdates(), at({outer, update, inner}), shape[2]);
    return graph.map(getFunction(*combiner, getElementTypeOrSelf(total)),
                     {getInput(), total});
  }

  Type i64 = graph.builder.getI64Type();
  Value last =
      collect(Combiner::Max, graph.range(indices[1]), at(update), indices[2]);
  Value zero = graph.scalar(0, i64);
  Value row = graph.add(
      graph.mul(graph.reshape(graph.range(shape[0]), {shape[0], 1, 1}),
                graph.sizeValue(indices[1], i64)),
      graph.map(Function::Max, {last, zero}));
  Value source = graph.add(graph.mul(row, graph.sizeValue(shape[2], i64)),
                           graph.range(shape[2]));
  Value updates =
      graph.reshape(getUpdates(), getProduct(getShape(getUpdates())));
  return graph.map(Function::Select,
                   {graph.map(Function::Ge, {last, zero}),
                    graph.gather(updates, source, 0), getInput()});
}

/// An element's place is the number of those that come before it.
Value TopKOp::decompose(GraphBuilder &graph) {
  Shape shape = getShape(getInput());
  auto precedes = [&](Value a, Value b) {
    if (!getLargest())
      std::swap(a, b);
    return graph.map(Function::And,
                     {graph.map(Function::Not, graph.map(Function::Le, {a, b})),
                      graph.map(Function::Eq, {b, b})});
  };
  AffineExpr row, own, other;
  bindDims(getContext(), row, own, other);
  auto at = [&](ArrayRef<AffineExpr> index) {
    return AffineMap::get(3, 0, index, getContext());
  };
  Type i32 = graph.builder.getI32Type();
  Value positions = graph.cast(graph.range(shape[1]), i32);
  Value places = graph.index(
      Combiner::Sum, {getInput(), getInput(), positions, positions},
      {at({row, other}), at({row, own}), at(other), at(own)},
      {{"row", shape[0]}, {"element", shape[1]}}, Loop{"other", shape[1]},
      [&](ValueRange each) {
        return graph.cast(
            graph.map(Function::Select,
                      {graph.map(Function::Lt, {each[2], each[3]}),
                       graph.map(Function::Not, precedes(each[1], each[0])),
                       precedes(each[0], each[1])}),
            i32);
      });
  Value indices = graph.index(
      Combiner::Sum, {places, positions, positions},
      {at({row, other}), at(own), at(other)},
      {{"row", shape[0]}, {"place", getShape(getResult())[1]}},
      Loop{"element", shape[1]}, [&](ValueRange each) {
        return graph.map(Function::Select,
                         {graph.map(Function::Eq, {each[0], each[1]}), each[2],
                          graph.scalar(0, i32)});
      });
  return graph.cast(indices, graph.builder.getI64Type());
}
