//===- Idioms.cpp - Layers that exporters spell out -----------------------===//
//
// Exporters order their factors differently, so products and polynomials are
// compared by what they compute.
//
//===----------------------------------------------------------------------===//

#include "Idioms.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include <numbers>

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;

/// The operands of `value`, if it is `function` of something.
static ValueRange getOperands(Value value, Function function) {
  auto map = value.getDefiningOp<nn::MapOp>();
  return map && map.getFunction() == function ? ValueRange(map.getInputs())
                                              : ValueRange();
}

static std::optional<double> getNumber(Value value) {
  auto number = dyn_cast_if_present<FloatAttr>(nn::getSplat(value));
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

/// Equal but for a few roundings to f32.
static bool isClose(double value, double expected) {
  return std::abs(value - expected) <= 3e-7 * std::abs(expected);
}

/// `value` as something plus a number. Null if it is not.
static std::pair<Value, double> splitSum(Value value) {
  ValueRange terms = getOperands(value, Function::Add);
  for (auto [side, term] : llvm::enumerate(terms))
    if (std::optional<double> number = getNumber(term))
      return {terms[1 - side], *number};
  return {};
}

//===----------------------------------------------------------------------===//
// GELU
//===----------------------------------------------------------------------===//

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

static std::optional<Cubic> multiply(const Cubic &lhs, const Cubic &rhs) {
  Cubic product = {};
  for (auto [i, a] : llvm::enumerate(lhs)) {
    for (auto [j, b] : llvm::enumerate(rhs)) {
      if (i + j < product.size())
        product[i + j] += a * b;
      else if (a * b != 0)
        return std::nullopt;
    }
  }
  return product;
}

static std::optional<Cubic> getCubic(Value value, Value x, int depth = 6) {
  if (value == x)
    return Cubic{0, 1};
  if (std::optional<double> number = getNumber(value))
    return Cubic{*number};
  auto map = value.getDefiningOp<nn::MapOp>();
  if (depth == 0 || !map || map.getInputs().size() != 2)
    return std::nullopt;
  std::optional<Cubic> lhs = getCubic(map.getInputs()[0], x, depth - 1),
                       rhs = getCubic(map.getInputs()[1], x, depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  std::optional<double> number = getNumber(map.getInputs()[1]);
  if (map.getFunction() == Function::Mul)
    return multiply(*lhs, *rhs);
  if (map.getFunction() == Function::Div && number)
    return multiply(*lhs, {1 / *number});
  if (map.getFunction() == Function::Pow && number == 3 && *lhs == Cubic{0, 1})
    return Cubic{0, 0, 0, 1};
  if (map.getFunction() != Function::Add)
    return std::nullopt;
  for (auto [sum, term] : llvm::zip(*lhs, *rhs))
    sum += term;
  return lhs;
}

/// Which GELU `x * gate / 2` is, if any.
static std::optional<StringRef> classifyGate(Value gate, Value x) {
  auto [curve, offset] = splitSum(gate);
  auto isOf = [&](Function function, Cubic expected) {
    ValueRange argument = getOperands(curve, function);
    std::optional<Cubic> cubic =
        argument.empty() ? std::nullopt : getCubic(argument[0], x);
    return cubic && llvm::equal(*cubic, expected, isClose);
  };
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (offset == 1 && isOf(Function::Erf, {0, 1 / std::numbers::sqrt2}))
    return "none";
  if (offset == 1 && isOf(Function::Tanh, {0, kSlope, 0, kSlope * 0.044715}))
    return "tanh";
  return std::nullopt;
}

static Value recognizeGelu(Node &node, Value value) {
  ValueRange outer = getOperands(value, Function::Mul);
  for (auto [side, product] : llvm::enumerate(outer)) {
    SmallVector<Value> factors = getOperands(product, Function::Mul);
    factors.push_back(outer[1 - side]);
    auto *half = llvm::find_if(
        factors, [](Value each) { return getNumber(each) == 0.5; });
    if (factors.size() != 3 || half == factors.end())
      continue;
    factors.erase(half);
    for (auto [x, gate] :
         {std::pair(factors[0], factors[1]), std::pair(factors[1], factors[0])})
      if (std::optional<StringRef> kind = classifyGate(gate, x))
        return node.call("gelu", {x, *kind});
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Normalisation
//===----------------------------------------------------------------------===//

/// The sum in `value`, if that is a mean which keeps its dimensions.
static nn::ReduceOp getMean(Value value) {
  ValueRange quotient = getOperands(value, Function::Div);
  auto sum =
      quotient.empty() ? nullptr : quotient[0].getDefiningOp<nn::ReduceOp>();
  if (!sum || sum.getCombiner() != nn::Combiner::Sum || !sum.getKeepDims())
    return nullptr;
  nn::Size count = 1;
  for (int64_t axis : sum.getAxes())
    count = count * nn::getShape(sum.getInput())[axis];
  return count.isStatic() && getNumber(quotient[1]) == count.getStatic()
             ? sum
             : nullptr;
}

static bool isSquare(Value value, Value x) {
  ValueRange power = getOperands(value, Function::Pow);
  return power.empty()
             ? llvm::equal(getOperands(value, Function::Mul), ArrayRef{x, x})
             : power[0] == x && getNumber(power[1]) == 2;
}

/// `x / deviation` as a normalisation, if it is one.
static Value recognizeNorm(Node &node, Value x, Value deviation) {
  ValueRange root = getOperands(deviation, Function::Sqrt);
  auto [variance, epsilon] =
      root.empty() ? std::pair<Value, double>() : splitSum(root[0]);
  nn::ReduceOp squares = variance ? getMean(variance) : nullptr;
  if (!squares || !isSquare(squares.getInput(), x) ||
      squares.getInput().getType() != x.getType())
    return {};
  ValueRange difference = getOperands(x, Function::Sub);
  nn::ReduceOp mean = difference.empty() ? nullptr : getMean(difference[1]);
  bool centers = mean && mean.getInput() == difference[0] &&
                 mean.getAxes() == squares.getAxes();
  return node.graph.normalize(centers ? difference[0] : x, squares.getAxes(),
                              epsilon, centers);
}

static Value recognizeNorm(Node &node, Value value) {
  if (ValueRange quotient = getOperands(value, Function::Div);
      !quotient.empty())
    return recognizeNorm(node, quotient[0], quotient[1]);
  ValueRange factors = getOperands(value, Function::Mul);
  for (auto [side, factor] : llvm::enumerate(factors))
    if (ValueRange inverse = getOperands(factor, Function::Div);
        !inverse.empty() && getNumber(inverse[0]) == 1)
      return recognizeNorm(node, factors[1 - side], inverse[1]);
  return {};
}

Value pantile::onnx::recognizeLayer(Node &node, Value value) {
  if (!getElement(value).isF32())
    return value;
  Value layer = recognizeGelu(node, value);
  if (!layer)
    layer = recognizeNorm(node, value);
  return layer && layer.getType() == value.getType() ? layer : value;
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

Value pantile::onnx::recognizeCausalMask(nn::GraphBuilder &graph,
                                         const Tensor &table) {
  ArrayRef<int64_t> shape = table.getShape();
  bool isBool = table.getElementType() == ElementType::Bool;
  if (shape.size() < 2 || !(isBool || isFloat(table.getElementType())))
    return {};
  int64_t queries = shape.end()[-2], keys = shape.back();
  if (queries < 2 || queries > keys || queries * keys != table.getNumElements())
    return {};
  double seen = isBool ? 1 : 0, hidden = table.getAsDouble(keys - 1);
  if (isBool ? hidden != 0 : !(hidden < 0))
    return {};
  for (int64_t index : llvm::seq(queries * keys))
    if (table.getAsDouble(index) !=
        (index % keys <= index / keys + keys - queries ? seen : hidden))
      return {};
  Value last =
      graph.reshape(graph.range(queries, keys - queries), {queries, 1});
  Value mask = graph.map(Function::Le, {graph.range(keys), last});
  Type element =
      nn::fromElementType(graph.builder.getContext(), table.getElementType());
  if (!isBool)
    mask = graph.map(Function::Select, {mask, graph.scalar(seen, element),
                                        graph.scalar(hidden, element)});
  return graph.reshape(mask, llvm::to_vector_of<nn::Size>(shape));
}
