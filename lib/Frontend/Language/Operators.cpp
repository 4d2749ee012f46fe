//===- Operators.cpp - What operators do to values ------------------------===//
//
// Element types combine as in PyTorch: a float outranks an integer, which
// outranks a boolean, and a number takes the type of a tensor of its own rank.
//
//===----------------------------------------------------------------------===//

#include "Operators.h"
#include "Folding.h"
#include "IndexBody.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;
using nn::Function;

namespace {
enum class Category : uint8_t { Boolean, Integer, Float };
} // namespace

static Category getCategory(Type element) {
  if (isa<FloatType>(element))
    return Category::Float;
  return element.isInteger(1) ? Category::Boolean : Category::Integer;
}

static Type promote(Builder &builder, Type lhs, Type rhs) {
  auto rank = [](Type type) {
    return std::pair(getCategory(type), type.getIntOrFloatBitWidth());
  };
  if (lhs == rhs || rank(lhs) != rank(rhs))
    return rank(lhs) < rank(rhs) ? rhs : lhs;
  if (isa<FloatType>(lhs))
    return builder.getF32Type();
  return builder.getIntegerType(std::min(2 * rank(lhs).second, 64U));
}

Type language::getCommonElement(Emitter &emitter, ArrayRef<Object> operands) {
  Builder &builder = emitter.builder;
  Type ofTensors = builder.getI1Type(), ofNumbers = ofTensors;
  for (const Object &operand : operands) {
    if (operand.isTensor())
      ofTensors = promote(builder, ofTensors, getElement(operand.getTensor()));
    else if (operand.is<double>())
      ofNumbers = builder.getF32Type();
    else if (!operand.is<bool>())
      ofNumbers = promote(builder, ofNumbers, builder.getI64Type());
  }
  return getCategory(ofNumbers) > getCategory(ofTensors) ? ofNumbers
                                                         : ofTensors;
}

TypedAttr language::toAttribute(Emitter &emitter, const Object &object,
                                Type element) {
  double number = object.is<bool>() ? object.get<bool>() : object.getNumber();
  Category category = getCategory(element);
  if (category == Category::Float)
    return nn::getScalarAttr(element, number);
  if (category == Category::Boolean)
    return emitter.builder.getBoolAttr(number != 0);

  if (object.isInteger() || std::abs(number) < 0x1p63) {
    int64_t value =
        object.isInteger() ? object.getInteger() : static_cast<int64_t>(number);
    unsigned width = element.getIntOrFloatBitWidth();
    if (element.isUnsignedInteger() ? value >= 0 && llvm::isUIntN(width, value)
                                    : llvm::isIntN(width, value))
      return IntegerAttr::get(element, value);
  }
  emitter.error() << object.str() << " does not fit in "
                  << nn::formatElement(element);
  return {};
}

Value language::toTensor(Emitter &emitter, const Object &object, Type element) {
  if (object.is<AffineExpr>())
    return emitter.graph().cast(
        emitter.indexBody->getPosition(object.get<AffineExpr>()), element);
  if (object.isTensor()) {
    Value tensor = object.getTensor();
    return getElement(tensor) == element
               ? tensor
               : emitter.graph().cast(tensor, element);
  }
  if (object.is<nn::Size>() && !object.isInteger()) {
    nn::GraphBuilder graph = emitter.graph();
    if (!emitter.indexBody)
      return graph.sizeValue(object.getSize(), element);
    return graph.cast(emitter.indexBody->getSize(object.getSize()), element);
  }
  TypedAttr value = toAttribute(emitter, object, element);
  return value ? emitter.graph().scalar(value) : Value();
}

/// The dialect's division rounds towards zero, and the language's down.
static Value divideDown(nn::GraphBuilder graph, Function function, Value lhs,
                        Value rhs) {
  Value remainder = graph.map(Function::Rem, {lhs, rhs});
  if (!remainder)
    return {};
  Value zero = graph.scalarLike(lhs, 0);
  Value signsDiffer =
      graph.map(Function::Xor, {graph.map(Function::Lt, {remainder, zero}),
                                graph.map(Function::Lt, {rhs, zero})});
  Value wasRoundedUp = graph.map(
      Function::And, {graph.map(Function::Ne, {remainder, zero}), signsDiffer});
  if (function == Function::Rem)
    return graph.map(Function::Select,
                     {wasRoundedUp, graph.add(remainder, rhs), remainder});
  Value quotient = graph.div(lhs, rhs);
  return graph.sub(quotient, graph.cast(wasRoundedUp, getElement(lhs)));
}

static Object emitInapplicable(Emitter &emitter, StringRef name,
                               ArrayRef<Object> operands) {
  InFlightDiagnostic error = emitter.error();
  error << "cannot apply '" << name << "' to ";
  llvm::interleave(
      operands, [&](const Object &operand) { error << operand.describe(); },
      [&] { error << " and "; });
  if (llvm::any_of(operands, std::mem_fn(&Object::isTensor)) &&
      llvm::any_of(operands, std::mem_fn(&Object::isList)))
    error << "; 'tensor' makes a tensor of a list";
  return error;
}

/// Errors call the function `name`.
static Object apply(Emitter &emitter, Function function, StringRef name,
                    ArrayRef<Object> operands) {
  if (std::optional<Object> folded = fold(emitter, function, operands))
    return *folded;
  if (!llvm::all_of(operands, std::mem_fn(&Object::isNumeric)))
    return emitInapplicable(emitter, name, operands);

  size_t conditions = function == Function::Select ? 1 : 0;
  Type element = getCommonElement(emitter, operands.drop_front(conditions));
  if (function == Function::Not || function == Function::And ||
      function == Function::Or)
    conditions = operands.size();
  Type boolean = emitter.builder.getI1Type();
  if (conditions > 0 &&
      getCommonElement(emitter, operands.take_front(conditions)) != boolean)
    return emitInapplicable(emitter, name, operands);
  if (!isa<FloatType>(element)) {
    if (function >= Function::Floor && function <= Function::Round)
      return operands[0];
    if (function >= Function::Sqrt && function <= Function::Sigmoid)
      element = emitter.builder.getF32Type();
  }

  SmallVector<Value, 3> inputs;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    inputs.push_back(
        toTensor(emitter, operand, index < conditions ? boolean : element));
    if (!inputs.back())
      return {};
  }
  if (!element.isUnsignedInteger() &&
      (function == Function::Rem ||
       (function == Function::Div && !isa<FloatType>(element))))
    return divideDown(emitter.graph(), function, inputs[0], inputs[1]);
  return emitter.graph().map(function, inputs);
}

Object language::applyFunction(Emitter &emitter, Function function,
                               ArrayRef<Object> operands) {
  StringRef name =
      function == Function::Select ? "where" : nn::stringifyFunction(function);
  return apply(emitter, function, name, operands);
}

Object language::applyUnary(Emitter &emitter, TokenKind op, Position position,
                            const Object &operand) {
  Function function = op == TokenKind::Not ? Function::Not : Function::Neg;
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator,
                       nn::stringifyFunction(function), position);
  return apply(emitter, function, getSpelling(op), operand);
}

Object language::applyBinary(Emitter &emitter, TokenKind op, Position position,
                             const Object &lhs, const Object &rhs) {
  using enum TokenKind;
  if (op == At) {
    Emitter::Scope scope(emitter, Emitter::CallKind::Operator, "matmul",
                         position);
    if (!lhs.isTensor() || !rhs.isTensor())
      return emitInapplicable(emitter, "@", {lhs, rhs});
    return emitter.graph().matmul(lhs.getTensor(), rhs.getTensor());
  }

  static constexpr std::pair<TokenKind, Function> kFunctions[] = {
      {Plus, Function::Add},    {Minus, Function::Sub},
      {Star, Function::Mul},    {Slash, Function::Div},
      {Percent, Function::Rem}, {Power, Function::Pow},
      {Equal, Function::Eq},    {NotEqual, Function::Ne},
      {Less, Function::Lt},     {LessEqual, Function::Le},
      {Greater, Function::Gt},  {GreaterEqual, Function::Ge},
      {And, Function::And},     {Or, Function::Or}};
  Function function = llvm::find_if(kFunctions, [&](auto entry) {
                        return entry.first == op;
                      })->second;
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator,
                       nn::stringifyFunction(function), position);
  return apply(emitter, function, getSpelling(op), {lhs, rhs});
}
