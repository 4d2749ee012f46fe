//===- MapGradients.cpp - Derivatives of the scalar functions -------------===//
//
// A derivative is written in terms of the result where it can be, since the
// next layer needs that in memory anyway.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"

#include <numbers>

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

/// A tie with a constant passes nothing, as in PyTorch's `relu`, and a tie
/// between two tensors passes half to each.
static Value getExtremumGradient(GraphBuilder &graph, MapOp op, Value own,
                                 Value other, Value gradient) {
  Function beats =
      op.getFunction() == Function::Max ? Function::Gt : Function::Lt;
  if (getSplat(other))
    return keepWhere(graph, graph.map(beats, {op, other}), gradient);
  Value half = graph.mul(gradient, graph.scalarLike(gradient, 0.5));
  Value tied = keepWhere(graph, graph.map(Function::Eq, {own, other}), half);
  return graph.map(Function::Select,
                   {graph.map(beats, {own, other}), gradient, tied});
}

static Value getPowerSlope(GraphBuilder &graph, MapOp op, unsigned operand) {
  Value base = op.getInputs()[0], exponent = op.getInputs()[1];
  Value zero = graph.scalarLike(base, 0);
  if (operand == 1)
    return keepWhere(graph, graph.map(Function::Ne, {base, zero}),
                     graph.mul(op, graph.map(Function::Log, base)));
  // A constant exponent stays one, so that small powers become products.
  auto constant = cast_if_present<FloatAttr>(getSplat(exponent));
  Value lower = constant
                    ? graph.scalarLike(base, constant.getValueAsDouble() - 1)
                    : graph.sub(exponent, graph.scalarLike(base, 1));
  return keepWhere(
      graph, graph.map(Function::Ne, {exponent, zero}),
      graph.mul(exponent, graph.map(Function::Pow, {base, lower})));
}

FailureOr<Value> nn::getMapGradient(GraphBuilder &graph, MapOp op,
                                    unsigned operand, Value gradient) {
  Value x = op.getInputs()[operand], y = op;
  Value first = op.getInputs().front(), last = op.getInputs().back();
  Value other = operand == 0 ? last : first;
  auto number = [&](double value) { return graph.scalarLike(y, value); };
  auto times = [&](Value slope) { return graph.mul(gradient, slope); };
  auto negate = [&](Value value) { return graph.map(Function::Neg, value); };

  switch (op.getFunction()) {
  case Function::Floor:
  case Function::Ceil:
  case Function::Round:
    return Value();
  case Function::Neg:
    return negate(gradient);
  case Function::Abs:
    return graph.map(
        Function::Select,
        {graph.map(Function::Lt, {x, number(0)}), negate(gradient),
         keepWhere(graph, graph.map(Function::Gt, {x, number(0)}), gradient)});
  case Function::Sqrt:
    return graph.div(gradient, graph.add(y, y));
  case Function::Exp:
    return times(y);
  case Function::Log:
    return graph.div(gradient, x);
  case Function::Log1p:
    return graph.div(gradient, graph.add(x, number(1)));
  case Function::Tanh:
    return times(graph.sub(number(1), graph.mul(y, y)));
  case Function::Erf:
    return times(graph.mul(graph.map(Function::Exp, negate(graph.mul(x, x))),
                           number(2 * std::numbers::inv_sqrtpi)));
  case Function::Sin:
    return times(graph.map(Function::Cos, x));
  case Function::Cos:
    return negate(times(graph.map(Function::Sin, x)));
  case Function::Atan:
    return graph.div(gradient, graph.add(graph.mul(x, x), number(1)));
  case Function::Sigmoid:
    return times(graph.mul(y, graph.sub(number(1), y)));
  case Function::Add:
    return gradient;
  case Function::Sub:
    return operand == 0 ? gradient : negate(gradient);
  case Function::Mul:
    return times(other);
  case Function::Div:
    return operand == 0 ? graph.div(gradient, last)
                        : negate(times(graph.div(y, last)));
  case Function::Rem:
    return operand == 0 ? gradient
                        : times(graph.div(graph.sub(y, first), last));
  case Function::Pow:
    return times(getPowerSlope(graph, op, operand));
  case Function::Max:
  case Function::Min:
    return getExtremumGradient(graph, op, x, other, gradient);
  case Function::Select:
    return graph.map(Function::Select,
                     {first, operand == 1 ? gradient : number(0),
                      operand == 2 ? gradient : number(0)});
  default:
    return emitError(op.getLoc())
           << "'" << stringifyFunction(op.getFunction()) << "' has no gradient";
  }
}
