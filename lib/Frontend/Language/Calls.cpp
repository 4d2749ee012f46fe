//===- Calls.cpp - Calling functions --------------------------------------===//
//
// Arguments are matched and checked where the caller wrote them. Defaults are
// evaluated in the callee, so they may use the parameters before them.
//
//===----------------------------------------------------------------------===//

#include "Builtins.h"
#include "Evaluator.h"
#include "IndexBody.h"
#include "Suggestion.h"
#include "pantile/Support/Limits.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

Object Evaluator::evaluate(const PipelineExpr &expr, Position) {
  Object value = evaluate(*expr.input);
  for (const CallExpr &stage : expr.stages)
    if (value)
      value = evaluate(stage, stage.callee.position, &value);
  return value;
}

const FunctionDecl *Evaluator::findFunction(Identifier name) {
  // A variable hides a function only if it holds one: `pad = 1` leaves `pad`.
  auto *local = frame->find(name.text);
  if (local != frame->end() && !program.isPrelude(name.position) &&
      local->second.value.is<const FunctionDecl *>())
    return local->second.value.get<const FunctionDecl *>();
  const Declaration *global = program.lookUp(name.text, name.position);
  if (global && std::holds_alternative<FunctionDecl>(global->node))
    return std::get_if<FunctionDecl>(&global->node);

  std::optional<Object> value = lookUp(name.text, name.position);
  if (value && value->is<const FunctionDecl *>())
    return value->get<const FunctionDecl *>();
  if (!value)
    emitUnknown("function", name);
  else if (*value)
    emitter.error(name.position) << "'" << name.text << "' is "
                                 << value->describe() << ", not a function";
  return nullptr;
}

FailureOr<std::string> Evaluator::evaluateLabel(Label label) {
  std::string text;
  for (const LabelPart &part : label) {
    if (!text.empty())
      text += '.';
    Object index = part.index ? evaluate(*part.index) : part.name;
    if (!index)
      return failure();
    if (index.isInteger())
      text += index.str();
    else if (index.is<StringRef>() && !index.get<StringRef>().empty())
      text += index.get<StringRef>();
    else
      return emitter.error(part.index->position)
             << "a label's index must be an integer or a name in quotes, found "
             << index.describe();
  }
  return text;
}

LogicalResult Evaluator::bindArguments(const FunctionDecl &function,
                                       const CallExpr &call,
                                       const Object *input,
                                       MutableArrayRef<Object> arguments) {
  ArrayRef<Parameter> parameters = function.parameters;
  StringRef callee = function.name.text;
  auto bind = [&](size_t index, Object value,
                  Position position) -> LogicalResult {
    if (!value)
      return failure();
    if (index >= parameters.size())
      return emitter.error(position)
             << "'" << callee << "' takes at most " << parameters.size()
             << (parameters.size() == 1 ? " argument" : " arguments")
             << (input ? ", counting the one that '|>' passes" : "");
    if (arguments[index])
      return emitter.error(position)
             << "argument '" << parameters[index].name.text << "' of '"
             << callee << "' is given twice";
    arguments[index] = coerce(parameters[index], std::move(value), position);
    return success(static_cast<bool>(arguments[index]));
  };

  size_t nextPositional = 0;
  if (input && failed(bind(nextPositional++, *input, call.callee.position)))
    return failure();
  auto names = llvm::map_range(
      parameters, [](const Parameter &each) { return each.name.text; });
  for (auto [name, value] : call.arguments) {
    size_t index = name.text.empty()
                       ? nextPositional++
                       : llvm::find(names, name.text) - names.begin();
    if (!name.text.empty() && index == parameters.size())
      return emitter.error(name.position)
             << "'" << callee << "' has no argument '" << name.text << "'"
             << suggestOrList(name.text, llvm::to_vector(names));
    if (failed(bind(index, evaluate(*value), name.position)))
      return failure();
  }
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    if (!argument && !parameter.defaultValue)
      return emitter.error(call.callee.position)
             << "'" << callee << "' needs the argument '" << parameter.name.text
             << "'";
  return success();
}

Object Evaluator::evaluate(const CallExpr &expr, Position position,
                           const Object *input) {
  const FunctionDecl *function = findFunction(expr.callee);
  if (!function || failed(emitter.spend(2, position)))
    return {};
  FailureOr<std::string> label = evaluateLabel(expr.label);
  SmallVector<Object, 8> arguments(function->parameters.size());
  if (failed(label) || failed(bindArguments(*function, expr, input, arguments)))
    return {};
  if (emitter.getCallDepth() >= limits::kCallDepth)
    return emitter.error(position)
           << "calls nest deeper than the limit of " << limits::kCallDepth;

  bool isLayer = function->kind == FunctionDecl::Kind::Op ||
                 program.isPrelude(function->name.position);
  Emitter::Scope scope(
      emitter, isLayer ? Emitter::CallKind::Layer : Emitter::CallKind::Function,
      function->name.text, position, *label);
  return invoke(*function, arguments);
}

Object Evaluator::invoke(const FunctionDecl &function,
                         MutableArrayRef<Object> arguments) {
  Frame variables;
  llvm::SaveAndRestore inner(frame, &variables);
  // Only the formula itself brings in indices, not the functions it calls.
  std::optional<llvm::SaveAndRestore<int>> outsideSubscripts;
  if (emitter.indexBody)
    outsideSubscripts.emplace(emitter.indexBody->subscriptDepth, 0);

  auto bound = llvm::zip_equal(function.parameters, arguments);
  for (auto [parameter, argument] : bound) {
    if (!argument)
      argument = coerce(parameter, evaluate(*parameter.defaultValue),
                        parameter.defaultValue->position);
    if (!argument)
      return {};
    variables[parameter.name.text] = {argument};
  }
  if (function.kind == FunctionDecl::Kind::Builtin)
    return callBuiltin(emitter, function.name.text, arguments);

  // A size may be used before the parameter that gives it.
  auto shaped = llvm::make_filter_range(bound, [](auto pair) {
    auto [parameter, argument] = pair;
    return parameter.type && parameter.type->name.text != "tensor" &&
           argument.isTensor();
  });
  for (auto [parameter, argument] : shaped)
    bindSizes(*parameter.type, argument.getTensor());
  for (auto [parameter, argument] : shaped)
    if (failed(checkType(*parameter.type, argument.getTensor(),
                         "'" + parameter.name.text + "'",
                         emitter.getCallPosition())))
      return {};
  if (function.kind == FunctionDecl::Kind::Op)
    return evaluateFormula(function);
  return evaluateBlock(function.body, /*isUsed=*/true);
}

Object Evaluator::evaluateFormula(const FunctionDecl &op) {
  const Formula &formula = op.formula;
  const Parameter &result = op.results.front();
  if (emitter.indexBody)
    return emitter.error() << "an op cannot call an op";
  if (formula.target.text != result.name.text)
    return emitter.error(formula.target.position)
           << "the formula must assign to the result, '" << result.name.text
           << "'";
  FailureOr<RankedTensorType> type = evaluateType(*result.type);
  if (failed(type))
    return {};
  if (std::ssize(formula.indices) != type->getRank())
    return emitter.error(formula.target.position)
           << nn::formatType(*type) << " takes " << type->getRank()
           << " subscripts, found " << formula.indices.size();

  for (auto [axis, index] : llvm::enumerate(formula.indices)) {
    Variable variable{emitter.builder.getAffineDimExpr(axis)};
    if (!frame->insert({index.text, variable}).second)
      return emitter.error(index.position)
             << "index '" << index.text << "' needs a name of its own";
  }
  IndexBody body(emitter, formula.indices, nn::getShape(*type));
  Object value = evaluate(*formula.value);
  if (!value)
    return {};
  Type element = type->getElementType();
  if (!value.isNumeric() ||
      (value.isTensor() && getElement(value.getTensor()) != element))
    return emitter.error(formula.value->position)
           << "the formula must give " << nn::formatElement(element)
           << ", found " << value.describe();
  Value scalar = toTensor(emitter, value, element);
  return scalar ? body.finish(formula, scalar) : scalar;
}
