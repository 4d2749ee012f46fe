//===- NestGradients.cpp - Gradients from loop nests ----------------------===//
//
// The gradient of an operand is the same nest with other roles: the loops that
// index the operand become the result, and all others are summed. Where several
// loops meet in one index, as a window's position and tap do, their axes are
// then folded into one. No thread ever scatters, so sums keep one order.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"
#include "mlir/Analysis/FlatLinearValueConstraints.h"
#include "mlir/IR/IRMapping.h"
#include "pantile/Dialect/NN/IR/Layers.h"
#include "pantile/Dialect/NN/Transforms/Training.h"

#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

namespace {
/// An `nn.index` op in the making. Any of its loops can become the result's.
class Formula {
public:
  using Body = function_ref<Value(ValueRange)>;

  explicit Formula(GraphBuilder &graph) : graph(graph) {}

  AffineExpr loop(unsigned position) const {
    return graph.builder.getAffineDimExpr(position);
  }
  unsigned addLoop(const std::string &name, Size size) {
    loops.push_back({name, size});
    return loops.size() - 1;
  }
  /// Adds an operand, and returns its position among the body's scalars.
  unsigned read(Value value, ArrayRef<AffineExpr> at) {
    operands.push_back(value);
    indices.emplace_back(at);
    return operands.size() - 1;
  }
  /// Adds an operand that the loops from `first` on index one to one.
  unsigned readAlong(Value value, unsigned first) {
    SmallVector<AffineExpr> at;
    for (unsigned dim : llvm::seq(value ? getSizes(value).size() : 0))
      at.push_back(loop(first + dim));
    return read(value, at);
  }
  /// Cuts a loop into groups of `size` and the places in a group.
  void split(unsigned position, int64_t size);
  /// Reduces over all loops but `kept`.
  Value build(Combiner combiner, ArrayRef<unsigned> kept, Body body) const;

  GraphBuilder &graph;
  SmallVector<Loop> loops;
  SmallVector<Value> operands;
  SmallVector<SmallVector<AffineExpr>> indices;
};

/// An index as `offset` plus a multiple of each of some loops.
struct LinearIndex {
  struct Term {
    unsigned loop;
    int64_t factor;
  };
  /// The largest factor is first.
  SmallVector<Term> terms;
  int64_t offset = 0;
};

class NestGradient {
public:
  NestGradient(GraphBuilder &graph, LoopNestOpInterface op);

  FailureOr<Value> get(unsigned operand, Value gradient);

private:
  /// One iteration of the op, before its reduction.
  Value buildTerm(ValueRange scalars);
  /// For each result, the least of `labels` among the terms that equal it.
  Value findWinners(Value labels, ArrayRef<AffineExpr> at);
  /// Returns what gives the gradient of one term from the formula's scalars.
  std::function<Value(ValueRange)> distribute(Value gradient);
  Value scatter(unsigned operand, Formula::Body body);
  Value getPoolGradient(PoolOp pool, Value gradient);

  GraphBuilder &graph;
  Operation *op;
  LoopNest nest;
  SmallVector<unsigned> parallel;
  Formula formula;
};
} // namespace

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

void Formula::split(unsigned position, int64_t size) {
  loops[position].size = loops[position].size.floorDiv(size);
  AffineExpr group = loop(position);
  AffineExpr place = loop(addLoop(loops[position].name + "_in_group", size));
  DenseMap<AffineExpr, AffineExpr> parts = {{group.floorDiv(size), group},
                                            {group % size, place},
                                            {group, group * size + place}};
  for (SmallVector<AffineExpr> &at : indices)
    for (AffineExpr &index : at)
      index = index.replace(parts);
}

/// An operand that is not read would still be kept in memory until now.
static void dropUnusedOperands(IndexOp op) {
  Block &body = op.getBody().front();
  eraseDeadOps(body);
  auto maps = llvm::to_vector(op.getMaps());
  for (unsigned number : llvm::reverse(llvm::seq(body.getNumArguments()))) {
    if (!body.getArgument(number).use_empty())
      continue;
    body.eraseArgument(number);
    op.getInputsMutable().erase(number);
    maps.erase(maps.begin() + number);
  }
  op.setMapsAttr(ArrayAttr::get(op.getContext(), maps));
}

Value Formula::build(Combiner combiner, ArrayRef<unsigned> kept,
                     Body body) const {
  SmallVector<unsigned> order(kept);
  for (unsigned position : llvm::seq(loops.size()))
    if (loops[position].size != 1 && !llvm::is_contained(kept, position))
      order.push_back(position);
  SmallVector<AffineExpr> renamed(loops.size(),
                                  graph.builder.getAffineConstantExpr(0));
  SmallVector<Loop> ordered;
  for (unsigned position : order) {
    renamed[position] = loop(ordered.size());
    ordered.push_back(loops[position]);
  }
  auto maps = llvm::map_to_vector(indices, [&](ArrayRef<AffineExpr> at) {
    return AffineMap::get(loops.size(), 0, at, graph.builder.getContext())
        .replaceDimsAndSymbols(renamed, {}, ordered.size(), 0);
  });
  Value result = graph.index(combiner, operands, maps,
                             ArrayRef(ordered).take_front(kept.size()),
                             ArrayRef(ordered).drop_front(kept.size()), body);
  if (result)
    dropUnusedOperands(result.getDefiningOp<IndexOp>());
  return result;
}

//===----------------------------------------------------------------------===//
// From the axes of loops to the axes of an operand
//===----------------------------------------------------------------------===//

static Value padAxis(GraphBuilder &graph, Value input, int64_t axis,
                     int64_t before, int64_t after) {
  if (!input)
    return {};
  SmallVector<int64_t> low(getSizes(input).size()), high = low;
  // Borders along several axes are added in one pass.
  if (auto inner = input.getDefiningOp<PadOp>();
      inner && input.use_empty() && std::min(before, after) >= 0 &&
      inner.getValue() == getScalarAttr(getElementTypeOrSelf(input), 0)) {
    low.assign(inner.getBefore());
    high.assign(inner.getAfter());
    input = inner.getInput();
  }
  low[axis] += before;
  high[axis] += after;
  return padWith(graph, input, low, high);
}

static Value reverse(GraphBuilder &graph, Value input, int64_t axis) {
  int64_t size = input ? getSizes(input)[axis] : 0;
  return graph.slice(input, axis, size - 1, size, -1);
}

Value nn::spread(GraphBuilder &graph, Value input, int64_t axis, int64_t start,
                 int64_t step, int64_t size) {
  if (!input)
    return {};
  int64_t reach = (getSizes(input)[axis] - 1) * std::abs(step);
  if (step < 0) {
    input = reverse(graph, input, axis);
    start -= reach;
  }
  return padAxis(graph, dilate(graph, input, axis, std::abs(step)), axis, start,
                 size - start - reach - 1);
}

/// Adds element `[i, j]` of `axis` and the one after it to element
/// `stride * i + j` of one axis.
static Value fold(GraphBuilder &graph, Value input, int64_t axis,
                  int64_t stride) {
  if (!input)
    return {};
  Shape shape = getShape(input), split = shape;
  int64_t count = shape[axis].getStatic(), span = shape[axis + 1].getStatic();
  int64_t taps = llvm::divideCeilSigned(span, stride);
  input = padAxis(graph, input, axis + 1, 0, taps * stride - span);
  if (taps > 1) {
    split[axis + 1] = stride;
    split.insert(split.begin() + axis + 1, taps);
    input = reverse(graph, graph.reshape(input, split), axis + 1);
    Formula overlap(graph);
    for (auto [dim, size] : llvm::enumerate(split))
      overlap.addLoop("d" + std::to_string(dim), size);
    overlap.loops[axis].size = count + taps - 1;
    overlap.readAlong(padAxis(graph, input, axis, taps - 1, taps - 1), 0);
    if (!overlap.operands[0])
      return {};
    overlap.indices[0][axis] = overlap.loop(axis) + overlap.loop(axis + 1);
    auto kept = llvm::to_vector(llvm::seq<unsigned>(split.size()));
    kept.erase(kept.begin() + axis + 1);
    input =
        overlap.build(Combiner::Sum, kept, [](ValueRange x) { return x[0]; });
  }
  *shape.erase(shape.begin() + axis) = (count + taps - 1) * stride;
  return graph.slice(graph.reshape(input, shape), axis, 0,
                     (count - 1) * stride + span);
}

/// Turns the axes from `axis` on, one for each term of `index`, into the one of
/// `size` that it indexes.
static Value mergeAxes(GraphBuilder &graph, Value input, int64_t axis,
                       LinearIndex index, int64_t size) {
  for (auto [number, term] : llvm::enumerate(index.terms)) {
    if (!input || term.factor > 0)
      continue;
    int64_t own = axis + static_cast<int64_t>(number);
    index.offset += term.factor * (getSizes(input)[own] - 1);
    term.factor = -term.factor;
    input = reverse(graph, input, own);
  }
  int64_t step = index.terms.pop_back_val().factor;
  while (!index.terms.empty()) {
    int64_t stride = index.terms.pop_back_val().factor;
    int64_t unit = std::gcd(stride, step),
            outer = axis + std::ssize(index.terms);
    input = fold(graph, dilate(graph, input, outer + 1, step / unit), outer,
                 stride / unit);
    step = unit;
  }
  return spread(graph, input, axis, index.offset, step, size);
}

static std::optional<LinearIndex> getLinearIndex(AffineExpr expr,
                                                 ArrayRef<Loop> loops) {
  SmallVector<int64_t> factors;
  if (failed(getFlattenedAffineExpr(expr, loops.size(), 0, &factors)) ||
      factors.size() != loops.size() + 1)
    return std::nullopt;
  LinearIndex index{.offset = factors.back()};
  for (unsigned loop : llvm::seq(loops.size()))
    if (factors[loop] != 0 && loops[loop].size != 1)
      index.terms.push_back({loop, factors[loop]});
  auto rank = [&](LinearIndex::Term term) {
    return std::tuple(std::abs(term.factor), loops[term.loop].size.getStatic(),
                      term.loop);
  };
  llvm::sort(index.terms, [&](auto a, auto b) { return rank(a) > rank(b); });
  return index;
}

//===----------------------------------------------------------------------===//
// Gradients
//===----------------------------------------------------------------------===//

/// The i32 numbers of the elements of `shape`, in row-major order.
static Value numberElements(GraphBuilder &graph, ArrayRef<Size> shape) {
  return graph.reshape(
      graph.cast(graph.range(getProduct(shape)), graph.builder.getI32Type()),
      shape);
}

NestGradient::NestGradient(GraphBuilder &graph, LoopNestOpInterface op)
    : graph(graph), op(op), nest(op.getLoopNest()),
      parallel(llvm::to_vector(llvm::seq(nest.rank))), formula(graph) {
  formula.loops = nest.loops;
  for (auto [value, access] : llvm::zip(op->getOperands(), nest.accesses))
    formula.read(access.isPadded() ? graph.pad(value, access.padBefore,
                                               access.padAfter, access.padValue)
                                   : value,
                 access.map.getResults());
}

bool nn::hasNestGradient(Operation *op) {
  return isa<IndexOp, MatmulOp, ConvOp, PoolOp, ReduceOp, CopyOp>(op);
}

Value NestGradient::buildTerm(ValueRange scalars) {
  auto index = dyn_cast<IndexOp>(op);
  if (!index)
    return op->getNumOperands() == 1 ? scalars[0]
                                     : graph.mul(scalars[0], scalars[1]);
  Block &body = index.getBody().front();
  IRMapping mapping;
  mapping.map(body.getArguments(), scalars);
  for (Operation &inner : body.without_terminator())
    graph.builder.clone(inner, mapping);
  return mapping.lookup(body.getTerminator()->getOperand(0));
}

Value NestGradient::findWinners(Value labels, ArrayRef<AffineExpr> at) {
  Formula search = formula;
  unsigned label = search.read(labels, at);
  unsigned best = search.readAlong(op->getResult(0), 0);
  return search.build(Combiner::Min, parallel, [&](ValueRange x) {
    return graph.map(Function::Select,
                     {graph.map(Function::Eq, {buildTerm(x), x[best]}),
                      x[label], graph.scalarLike(x[label], HUGE_VAL)});
  });
}

std::function<Value(ValueRange)> NestGradient::distribute(Value gradient) {
  if (nest.combiner == Combiner::Sum || !nest.hasReduction())
    return [whole = formula.readAlong(gradient, 0)](ValueRange x) {
      return x[whole];
    };

  if (nest.combiner != Combiner::Product) {
    // The first of the terms that were picked takes it all.
    Shape sizes;
    for (const Loop &loop : llvm::drop_begin(nest.loops, nest.rank))
      sizes.push_back(loop.size);
    unsigned label = formula.readAlong(numberElements(graph, sizes), nest.rank);
    unsigned winner = formula.readAlong(
        findWinners(formula.operands[label], formula.indices[label]), 0);
    unsigned whole = formula.readAlong(gradient, 0);
    return [=, this](ValueRange x) {
      return keepWhere(graph, graph.map(Function::Eq, {x[label], x[winner]}),
                       x[whole]);
    };
  }

  // The product of the other terms, without a division by zero.
  auto countZero = [this](ValueRange x) {
    return graph.cast(
        graph.map(Function::Eq, {buildTerm(x), graph.scalarLike(x[0], 0)}),
        getElementTypeOrSelf(x[0]));
  };
  auto avoidZero = [=, this](ValueRange x) {
    return graph.add(buildTerm(x), countZero(x));
  };
  Value product = formula.build(Combiner::Product, parallel, avoidZero);
  unsigned zeros =
      formula.readAlong(formula.build(Combiner::Sum, parallel, countZero), 0);
  unsigned whole = formula.readAlong(graph.mul(gradient, product), 0);
  return [=, this](ValueRange x) {
    return keepWhere(graph, graph.map(Function::Eq, {x[zeros], countZero(x)}),
                     graph.div(x[whole], avoidZero(x)));
  };
}

/// Sums `body` over the iterations that read each element of the operand.
Value NestGradient::scatter(unsigned operand, Formula::Body body) {
  // Groups of channels become a loop of their own.
  for (unsigned dim : llvm::seq(formula.indices[operand].size())) {
    formula.indices[operand][dim].walk([&](AffineExpr part) {
      if (part.getKind() != AffineExprKind::FloorDiv)
        return WalkResult::advance();
      auto loop =
          dyn_cast<AffineDimExpr>(cast<AffineBinaryOpExpr>(part).getLHS());
      auto size =
          dyn_cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(part).getRHS());
      if (!loop || !size ||
          formula.loops[loop.getPosition()].size.getStatic() % size.getValue())
        return WalkResult::advance();
      formula.split(loop.getPosition(), size.getValue());
      return WalkResult::interrupt();
    });
  }

  ArrayRef<int64_t> sizes = getSizes(formula.operands[operand]);
  SmallVector<LinearIndex> linear;
  SmallVector<unsigned> kept, compared;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    AffineExpr expr = formula.indices[operand][dim];
    std::optional<LinearIndex> index = getLinearIndex(expr, formula.loops);
    if (!index || llvm::any_of(index->terms, [&](LinearIndex::Term term) {
          return llvm::is_contained(kept, term.loop);
        })) {
      // An index that cannot be solved for is compared with every element.
      unsigned element = formula.addLoop("element", size);
      Value numbers = numberElements(graph, Size(size));
      compared.push_back(formula.read(numbers, expr));
      formula.readAlong(numbers, element);
      index = {{{element, 1}}};
    }
    if (index->terms.empty())
      index->terms.push_back({formula.addLoop("unit", 1), 1});
    for (LinearIndex::Term term : index->terms)
      kept.push_back(term.loop);
    linear.push_back(*index);
  }

  Value result = formula.build(Combiner::Sum, kept, [&](ValueRange x) {
    Value term = body(x);
    for (unsigned first : compared)
      term = keepWhere(graph, graph.map(Function::Eq, {x[first], x[first + 1]}),
                       term);
    return term;
  });
  for (int64_t axis : llvm::seq(std::ssize(sizes)))
    result = mergeAxes(graph, result, axis, linear[axis], sizes[axis]);
  const Access &access = nest.accesses[operand];
  return access.isPadded()
             ? unpad(graph, result, access.padBefore, access.padAfter)
             : result;
}

/// Each window names its winner, and each element asks the few windows that can
/// hold it. That takes no tensor with an element for each tap.
Value NestGradient::getPoolGradient(PoolOp pool, Value gradient) {
  Shape input = getShape(pool.getInput());
  Value labels =
      padWith(graph, numberElements(graph, ArrayRef(input).drop_front(2)),
              pool.getPadBefore(), pool.getPadAfter(), HUGE_VAL);
  Value winners =
      findWinners(labels, ArrayRef(formula.indices[0]).drop_front(2));

  Formula ask(graph);
  ask.loops.assign(nest.loops.begin(), nest.loops.begin() + nest.rank);
  SmallVector<AffineExpr> window = {ask.loop(0), ask.loop(1)};
  SmallVector<int64_t> none(nest.rank), border = none, before = none,
                                        after = none;
  for (auto [dim, stride] : llvm::enumerate(pool.getStrides())) {
    size_t axis = dim + 2;
    border[axis] = pool.getPadBefore()[dim];
    int64_t length = border[axis] + input[axis].getStatic();
    int64_t candidates =
        (pool.getWindow()[dim] - 1) * pool.getDilations()[dim] / stride + 1;
    before[axis] = candidates - 1;
    after[axis] = (length - 1) / stride + 1 - getSizes(gradient)[axis];
    ask.loops[axis].size = length;
    window.push_back(
        ask.loop(axis).floorDiv(stride) +
        ask.loop(ask.addLoop("window_" + ask.loops[axis].name, candidates)));
  }
  ask.read(padWith(graph, winners, before, after, -1), window);
  ask.read(padWith(graph, gradient, before, after), window);
  ask.readAlong(
      unpad(graph, labels, ArrayRef(none).drop_front(2), pool.getPadAfter()),
      2);
  Value result = ask.build(Combiner::Sum, parallel, [&](ValueRange x) {
    return keepWhere(graph, graph.map(Function::Eq, {x[0], x[2]}), x[1]);
  });
  return unpad(graph, result, border, none);
}

FailureOr<Value> NestGradient::get(unsigned operand, Value gradient) {
  if (llvm::is_contained(formula.operands, Value()))
    return failure();
  bool isZero = false;
  Value result;
  if (auto pool = dyn_cast<PoolOp>(op);
      pool &&
      llvm::is_contained({Combiner::Max, Combiner::Min}, nest.combiner)) {
    result = getPoolGradient(pool, gradient);
  } else {
    std::function<Value(ValueRange)> getShare = distribute(gradient);
    result = scatter(operand, [&](ValueRange x) -> Value {
      Value share = getShare(x), term = buildTerm(x);
      auto slopes = backpropagate(graph.builder, term, share, {x[operand]});
      isZero = succeeded(slopes) && !slopes->front();
      return succeeded(slopes) ? slopes->front() : nullptr;
    });
  }
  if (!result && !isZero)
    return failure();
  return result;
}

FailureOr<Value> nn::getNestGradient(GraphBuilder &graph,
                                     LoopNestOpInterface op, unsigned operand,
                                     Value gradient) {
  return NestGradient(graph, op).get(operand, gradient);
}
