//===- Elementwise.cpp - Operators on each element ------------------------===//
//
// Those that are one scalar function of the dialect, and conversions. The
// activations are in layers.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;

template <Function function>
static Results importUnary(Node &node) {
  return node.graph.map(function, node[0]);
}

/// The op that gives `value`, apart from conversions between floats.
template <typename Op>
static Op findSource(Value value) {
  while (auto cast = value.getDefiningOp<nn::CastOp>()) {
    if (!getElement(cast.getInput()).isFloat() || !getElement(cast).isFloat())
      break;
    value = cast.getInput();
  }
  return value.getDefiningOp<Op>();
}

/// The `x - max(x)` in `sum(exp(x - max(x)))`, or null if it is another sum.
static Value findShifted(nn::ReduceOp total) {
  auto power = findSource<nn::MapOp>(total.getInput());
  if (total.getCombiner() != nn::Combiner::Sum || !power ||
      power.getFunction() != Function::Exp)
    return {};
  auto shifted = findSource<nn::MapOp>(power.getOperand(0));
  if (!shifted || shifted.getFunction() != Function::Sub)
    return {};
  auto peak = findSource<nn::ReduceOp>(shifted.getOperand(1));
  if (!peak || peak.getCombiner() != nn::Combiner::Max || !peak.getKeepDims() ||
      peak.getAxes() != total.getAxes())
    return {};
  auto widened = peak.getInput().getDefiningOp<nn::CastOp>();
  return llvm::is_contained(
             ArrayRef<Value>{peak.getInput(),
                             widened ? widened.getInput() : nullptr},
             shifted.getOperand(0))
             ? power.getOperand(0)
             : Value();
}

/// A spelled-out log-softmax gets the accurate formula that the operator has.
static Results importLog(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  auto total = findSource<nn::ReduceOp>(node[0]);
  Value shifted = total ? findShifted(total) : Value();
  if (!shifted)
    return graph.map(Function::Log, node[0]);
  return graph.cast(node.call("_log_sum_exp_below_zero",
                              {graph.cast(shifted, getElement(total)),
                               Ints(total.getAxes()), total.getKeepDims()}),
                    getElement(node[0]));
}

/// Before opset 7, the second operand could start at any axis of the first.
static Value alignSecond(Node &node, Value second) {
  if (node.opset >= 7 || !node.getFlag("broadcast") ||
      !node.hasAttribute("axis"))
    return second;
  std::optional<int64_t> axis =
      node.graph.resolveAxis(node[0], node.getInt("axis"));
  nn::Shape shape = nn::getShape(second);
  while (axis && *axis + std::ssize(shape) < getRank(node[0]))
    shape.push_back(1);
  return node.graph.reshape(second, shape);
}

template <Function function>
static Results importBinary(Node &node) {
  return node.graph.map(function, {node[0], alignSecond(node, node[1])});
}

static Results importPow(Node &node) {
  Value base = node.getWide(0), exponent = node[1];
  // A constant exponent must stay one, for squares to become products.
  if (TypedAttr splat = nn::getSplat(exponent);
      splat && getElement(base).isFloat()) {
    auto real = dyn_cast<FloatAttr>(splat);
    double number = real ? real.getValueAsDouble()
                         : cast<IntegerAttr>(splat).getValue().roundToDouble(
                               !splat.getType().isUnsignedInteger());
    exponent = node.graph.broadcast(node.graph.scalarLike(base, number),
                                    nn::getShape(exponent));
  }
  return node.call("_power", {base, alignSecond(node, exponent)});
}

static Results importMod(Node &node) {
  Value x = node.getWide(0), y = node.getWide(1);
  return node.getFlag("fmod") ? node.graph.map(Function::Rem, {x, y})
                              : node.call("_modulo", {x, y});
}

template <Function function, bool averages = false>
static Results importVariadic(Node &node) {
  FailureOr<SmallVector<Value>> inputs = node.getRest(0, /*wide=*/true);
  if (failed(inputs))
    return {};
  Value total = inputs->front();
  for (Value input : llvm::drop_begin(*inputs))
    total = node.graph.map(function, {total, input});
  return averages ? node.graph.div(total,
                                   node.graph.scalarLike(total, inputs->size()))
                  : total;
}

static Results importWhere(Node &node) {
  return node.graph.map(Function::Select, {node[0], node[1], node[2]});
}

static Results convert(Node &node, Type to) {
  // These concern only 8-bit floats.
  node.skipAttribute("saturate");
  node.skipAttribute("round_mode");
  return to ? node.graph.cast(node[0], to) : Value();
}

static Results importCast(Node &node) {
  return convert(node, node.getElementType("to"));
}
static Results importCastLike(Node &node) {
  return convert(node, getElement(node[1]));
}

static Results importDropout(Node &node) {
  node.skipAttribute("seed");
  bool isTraining = node.opset < 7 && !node.getFlag("is_test");
  if (node.hasInput(2))
    isTraining = node.readInt(2).value_or(0) != 0;
  SmallVector<double> ratio = {node.getFloat("ratio", 0.5)};
  if (node[1] && isTraining)
    ratio = node.readFloats(1).value_or(ratio);
  if (isTraining && !llvm::equal(ratio, ArrayRef{0.0}))
    return node.error() << "dropping values at random is not supported";
  Type mask =
      node.opset < 10 ? getElement(node[0]) : node.graph.builder.getI1Type();
  return ArrayRef<Value>{
      node[0],
      node.graph.broadcast(node.graph.scalar(1, mask), nn::getShape(node[0]))};
}

ArrayRef<Operator> pantile::onnx::getElementwiseOperators() {
  static constexpr Operator kOperators[] = {
      {"Abs", 1, importUnary<Function::Abs>},
      {"Add", 2, importBinary<Function::Add>},
      {"And", 2, importBinary<Function::And>},
      {"Atan", 1, importUnary<Function::Atan>},
      {"Cast", 1, importCast},
      {"CastLike", 2, importCastLike},
      {"Ceil", 1, importUnary<Function::Ceil>},
      {"Cos", 1, importUnary<Function::Cos>},
      {"Div", 2, importBinary<Function::Div>},
      {"Dropout", 1, importDropout,
       "In training mode, only with a ratio of 0."},
      {"Equal", 2, importBinary<Function::Eq>},
      {"Erf", 1, importUnary<Function::Erf>},
      {"Exp", 1, importUnary<Function::Exp>},
      {"Floor", 1, importUnary<Function::Floor>},
      {"Greater", 2, importBinary<Function::Gt>},
      {"GreaterOrEqual", 2, importBinary<Function::Ge>},
      {"Less", 2, importBinary<Function::Lt>},
      {"LessOrEqual", 2, importBinary<Function::Le>},
      {"Log", 1, importLog},
      {"Log1p", 1, importUnary<Function::Log1p>},
      {"Max", 1, importVariadic<Function::Max>},
      {"Mean", 1, importVariadic<Function::Add, true>},
      {"Min", 1, importVariadic<Function::Min>},
      {"Mod", 2, importMod},
      {"Mul", 2, importBinary<Function::Mul>},
      {"Neg", 1, importUnary<Function::Neg>},
      {"Not", 1, importUnary<Function::Not>},
      {"Or", 2, importBinary<Function::Or>},
      {"Pow", 2, importPow},
      {"Round", 1, importUnary<Function::Round>},
      {"Sigmoid", 1, importUnary<Function::Sigmoid>},
      {"Sin", 1, importUnary<Function::Sin>},
      {"Sqrt", 1, importUnary<Function::Sqrt>},
      {"Sub", 2, importBinary<Function::Sub>},
      {"Sum", 1, importVariadic<Function::Add>},
      {"Tanh", 1, importUnary<Function::Tanh>},
      {"Where", 3, importWhere},
      {"Xor", 2, importBinary<Function::Xor>},
  };
  return kOperators;
}
