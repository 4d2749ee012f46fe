//===- Types.cpp - Types in signatures and declarations -------------------===//
//
// A parameter may name a kind of value, such as `int`, or a tensor type whose
// new names take their sizes from the argument.
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"
#include "Suggestion.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

namespace {
struct Kind {
  StringRef name, description;
  bool (*accepts)(const Object &);
  /// Takes a list of such values, and one value as a list of one.
  bool isPlural = false;
};

constexpr auto isInteger = [](const Object &x) { return x.isInteger(); };
constexpr auto isSize = [](const Object &x) { return x.is<nn::Size>(); };

constexpr Kind kKinds[] = {
    {"tensor", "a tensor", [](const Object &x) { return x.isTensor(); }},
    {"int", "an integer", isInteger},
    {"ints", "an integer or a list of integers", isInteger, true},
    {"size", "an integer", isSize},
    {"sizes", "a list of integers", isSize, true},
    {"float", "a number", [](const Object &x) { return x.isNumber(); }},
    {"bool", "true or false", [](const Object &x) { return x.is<bool>(); }},
    {"string", "a string", [](const Object &x) { return x.is<StringRef>(); }},
    {"list", "a list", [](const Object &x) { return x.isList(); }},
    {"dtype", "an element type", [](const Object &x) { return x.is<Type>(); }},
};
} // namespace

static bool isOptional(const Parameter &parameter) {
  const LiteralExpr *literal =
      parameter.defaultValue ? parameter.defaultValue->getIf<LiteralExpr>()
                             : nullptr;
  return literal && std::holds_alternative<std::monostate>(literal->value);
}

Object Evaluator::coerce(const Parameter &parameter, Object value,
                         Position position) {
  if (!value || !parameter.type || (value.isNone() && isOptional(parameter)))
    return value;
  const TypeSpec &type = *parameter.type;
  const Kind *kind = llvm::find_if(
      kKinds, [&](const Kind &each) { return each.name == type.name.text; });
  if (kind == std::end(kKinds) || !type.dimensions.empty()) {
    if (!evaluateElement(type))
      return {};
    kind = &kKinds[0];
  }

  ArrayRef<Object> items = value;
  if (kind->isPlural && value.isList())
    items = value.getItems();
  if (failed(emitter.spend(std::ssize(items), position)))
    return {};
  if (!llvm::all_of(items, kind->accepts))
    return emitter.error(position)
           << "argument '" << parameter.name.text << "' must be "
           << kind->description << ", found " << value.describe();
  if (kind->isPlural && !value.isList())
    return emitter.makeList({value});
  return kind->name == "float" ? value.getNumber() : value;
}

void Evaluator::bindSizes(const TypeSpec &type, Value tensor) {
  nn::Shape shape = nn::getShape(tensor);
  for (auto [dimension, size] : llvm::zip(type.dimensions, shape)) {
    StringRef name = dimension.name;
    const auto *plain = dimension.size->getIf<NameExpr>();
    if (plain && !dimension.isBound) {
      const Declaration *global =
          program.lookUp(plain->name, dimension.size->position);
      if (!global || !std::holds_alternative<ConstDecl>(global->node))
        name = plain->name;
    }
    if (!name.empty())
      frame->insert({name, {size}});
  }
}

LogicalResult Evaluator::checkType(const TypeSpec &type, Value tensor,
                                   const Twine &what, Position position,
                                   bool checkSizes) {
  Type element = evaluateElement(type);
  if (!element)
    return failure();
  nn::Shape shape = nn::getShape(tensor);
  bool matches = element == getElement(tensor);
  if (shape.size() != type.dimensions.size())
    return emitter.error(position)
           << what << " is declared with " << type.dimensions.size()
           << " dimensions, found " << nn::formatType(tensor.getType());

  SmallVector<std::string> declared;
  for (auto [dimension, actual] : llvm::zip_equal(type.dimensions, shape)) {
    FailureOr<nn::Size> size =
        checkSizes ? evaluateSize(*dimension.size) : actual;
    if (failed(size))
      return failure();
    bool isNamed = checkSizes && !dimension.name.empty();
    if (isNamed && dimension.isBound) {
      const Object &named = (*frame)[dimension.name].value;
      matches &= named.is<nn::Size>() && named.getSize() == actual;
    }
    matches &=
        dimension.isBound ? (*size - actual).getMin() >= 0 : *size == actual;
    declared.push_back((dimension.name + (dimension.name.empty() ? "" : " ") +
                        (dimension.isBound ? "<= " : "") + size->str())
                           .str());
  }
  if (matches)
    return success();
  InFlightDiagnostic error = emitter.error(position);
  error << what << " is declared as " << type.name.text;
  if (!declared.empty())
    error << "[" << llvm::join(declared, ", ") << "]";
  return error << ", found " << nn::formatType(tensor.getType());
}

Type Evaluator::evaluateElement(const TypeSpec &type) {
  Type element = getElementType(type.name.text, emitter.builder.getContext());
  if (!element)
    emitter.error(type.name.position)
        << "unknown element type '" << type.name.text << "'"
        << suggestOrList(type.name.text, getElementNames());
  return element;
}

FailureOr<nn::Size> Evaluator::evaluateSize(const Expr &expr) {
  Object size = evaluate(expr);
  if (!size)
    return failure();
  if (!size.is<nn::Size>())
    return emitter.error(expr.position)
           << "a size must be an integer, found " << size.describe();
  return size.getSize();
}

FailureOr<RankedTensorType> Evaluator::evaluateType(const TypeSpec &type) {
  Type element = evaluateElement(type);
  if (!element)
    return failure();
  nn::Shape shape;
  for (const Dimension &dimension : type.dimensions) {
    if (dimension.isBound)
      return emitter.error(dimension.size->position)
             << "this type cannot declare a dynamic size";
    FailureOr<nn::Size> size = evaluateSize(*dimension.size);
    if (failed(size))
      return failure();
    shape.push_back(*size);
  }
  return nn::getCheckedType(type.name.position.getLocation(), shape, element);
}
