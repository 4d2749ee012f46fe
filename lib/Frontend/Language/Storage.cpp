//===- Storage.cpp - Parameters and buffers -------------------------------===//
//
// A declaration becomes an `nn.param` under its checkpoint key.
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"
#include "Suggestion.h"

#include <cmath>

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

FailureOr<nn::InitAttr>
Evaluator::evaluateInitializer(const Expr &expr, ArrayRef<nn::Size> shape) {
  using enum nn::Distribution;
  struct Initializer {
    StringRef name;
    nn::Distribution distribution;
    size_t arguments;
    std::array<double, 2> values;
  };
  // As PyTorch's layers call it, with a slope of sqrt(5).
  double bound =
      1 /
      std::sqrt(std::max<double>(
          1,
          static_cast<double>(
              nn::getProduct(shape.drop_front(!shape.empty())).getStatic())));
  const Initializer initializers[] = {
      {"zeros", Constant, 0, {0, 0}},
      {"ones", Constant, 0, {1, 0}},
      {"constant", Constant, 1, {}},
      {"uniform", Uniform, 2, {}},
      {"normal", Normal, 2, {}},
      {"kaiming_uniform", Uniform, 0, {-bound, bound}}};

  CallExpr call;
  if (const auto *written = expr.getIf<CallExpr>())
    call = *written;
  else if (const auto *name = expr.getIf<NameExpr>())
    call.callee.text = name->name;
  const Initializer *found =
      llvm::find_if(initializers, [&](const Initializer &each) {
        return each.name == call.callee.text;
      });
  if (found == std::end(initializers))
    return emitter.error(expr.position)
           << "expected an initialiser"
           << suggestOrList(call.callee.text,
                            llvm::map_to_vector(
                                initializers, std::mem_fn(&Initializer::name)));
  if (call.arguments.size() != found->arguments ||
      llvm::any_of(call.arguments,
                   [](Argument each) { return !each.name.text.empty(); }))
    return emitter.error(expr.position)
           << "'" << found->name << "' takes " << found->arguments
           << " arguments without names";

  std::array<double, 2> values = found->values;
  for (auto [argument, value] : llvm::zip(call.arguments, values)) {
    Object number = evaluate(*argument.value);
    if (!number)
      return failure();
    if (!number.isNumber())
      return emitter.error(argument.value->position)
             << "an initialiser takes numbers, found " << number.describe();
    value = number.getNumber();
  }
  Builder &builder = emitter.builder;
  return nn::InitAttr::get(builder.getContext(), found->distribution,
                           builder.getF64FloatAttr(values[0]),
                           builder.getF64FloatAttr(values[1]));
}

Object Evaluator::evaluate(const StorageExpr &expr, Position position) {
  if (expr.kind == StorageExpr::Kind::State)
    return emitter.error(position)
           << "'state' is a statement, since it binds a name to assign to";
  FailureOr<std::string> label = evaluateLabel(expr.label);
  if (failed(label))
    return {};
  FailureOr<RankedTensorType> type = evaluateType(expr.type);
  if (failed(type))
    return {};
  StringRef key = emitter.getKey(*label);
  if (!type->hasStaticShape())
    return emitter.error(position)
           << "the parameter '" << key
           << "' cannot have a dynamic shape, found " << nn::formatType(*type);
  nn::Shape shape = nn::getShape(*type);
  FailureOr<nn::InitAttr> init =
      expr.initializer ? evaluateInitializer(*expr.initializer, shape)
                       : nn::InitAttr();
  if (failed(init))
    return {};

  auto [first, isNew] =
      keys.try_emplace(key, emitter.getUserPosition(position));
  if (!isNew) {
    InFlightDiagnostic error =
        emitter.error(position)
        << "the parameter '" << key
        << "' is declared twice; give each call a label of its own, as in "
           "'|> name: ...' or '|> name[i]: ...'";
    error.attachNote(first->second.getLocation())
        << "it is first declared here";
    return error;
  }
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator, "param", position,
                       *label);
  return emitter.graph().param(key, shape, type->getElementType(), *init,
                               expr.kind == StorageExpr::Kind::Buffer);
}

Object Evaluator::execute(const StorageStatement &statement, bool isUsed) {
  if (const auto *expr = statement.storage->getIf<StorageExpr>();
      expr->kind == StorageExpr::Kind::State) {
    Object value = declareState(*expr, statement.storage->position);
    return !value || isUsed ? value : NoneValue();
  }
  Object value = evaluate(*statement.storage);
  if (!value)
    return {};
  auto declared = value.getTensor().getDefiningOp<nn::ParamOp>();
  StringRef name = statement.storage->getIf<StorageExpr>()->label.back().name;
  if (!name.empty())
    (*frame)[name] = {value, declared.getBuffer() ? declared : nullptr};
  return isUsed ? value : NoneValue();
}

LogicalResult Evaluator::assign(Identifier target, Object value) {
  Variable &variable = (*frame)[target.text];
  if (variable.state &&
      failed(assignState(target, states[*variable.state], value)))
    return failure();
  if (nn::ParamOp buffer = variable.buffer) {
    if (!options.training)
      return emitter.error(target.position)
             << "the buffer '" << target.text
             << "' may be assigned only when 'training' is true";
    if (!value.isTensor() || value.getTensor().getType() != buffer.getType())
      return emitter.error(target.position)
             << "the buffer '" << target.text << "' is declared as "
             << nn::formatType(buffer.getType()) << ", found "
             << value.describe();
    bufferUpdates[buffer] = value.getTensor();
  }
  variable.value = value;
  return success();
}
