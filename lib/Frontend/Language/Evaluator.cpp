//===- Evaluator.cpp - Expressions and statements -------------------------===//
//
// A variable belongs to its whole function, so `if` and `for` open no scope.
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"
#include "IndexBody.h"
#include "Suggestion.h"
#include "pantile/Support/Limits.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

Object Evaluator::evaluate(const Expr &expr) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > limits::kEvaluationDepth)
    return emitter.error(expr.position)
           << "expressions and calls nest deeper than the limit of "
           << limits::kEvaluationDepth;
  if (failed(emitter.spend(1, expr.position)))
    return {};
  return std::visit(
      [&](const auto &node) { return evaluate(node, expr.position); },
      expr.node);
}

Object Evaluator::evaluate(const LiteralExpr &expr, Position) {
  return std::visit(
      llvm::makeVisitor([](std::monostate) { return Object(NoneValue()); },
                        [](auto value) { return Object(value); }),
      expr.value);
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

std::optional<Object> Evaluator::lookUp(StringRef name, Position position) {
  if (auto *local = frame->find(name); local != frame->end())
    return local->second.value;
  if (const Declaration *global = program.lookUp(name, position)) {
    if (const auto *constant = std::get_if<ConstDecl>(&global->node))
      return evaluateConstant(*constant, position);
    return std::get_if<FunctionDecl>(&global->node);
  }
  if (name == "training")
    return options.training;
  if (Type element = getElementType(name, emitter.builder.getContext()))
    return element;
  return std::nullopt;
}

Object Evaluator::evaluateConstant(const ConstDecl &constant, Position use) {
  auto [entry, isNew] = constants.try_emplace(&constant);
  if (!isNew && !entry->second)
    return emitter.error(use)
           << "the constant '" << constant.name.text << "' depends on itself";
  if (!isNew)
    return entry->second;
  Frame empty;
  llvm::SaveAndRestore inner(frame, &empty);
  Object value = evaluate(*constant.value);
  return constants[&constant] = value;
}

Object Evaluator::emitUnknown(StringRef what, Identifier name) {
  SmallVector<StringRef> known = {"true", "false", "none", "training"};
  llvm::append_range(known, llvm::make_first_range(*frame));
  llvm::append_range(known, program.getNames());
  return emitter.error(name.position) << "unknown " << what << " '" << name.text
                                      << "'" << suggest(name.text, known);
}

Object Evaluator::evaluate(const NameExpr &expr, Position position) {
  std::optional<Object> value = lookUp(expr.name, position);
  // In the subscripts of a formula, any name that is not a value is an index.
  IndexBody *body = emitter.indexBody;
  if (body && body->subscriptDepth > 0 &&
      (!value || value->is<const FunctionDecl *>())) {
    Object index = body->addIndex({expr.name, position});
    (*frame)[expr.name] = {index};
    return index;
  }
  return value ? *value : emitUnknown("name", {expr.name, position});
}

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

Object Evaluator::evaluate(const ListExpr &expr, Position position) {
  std::vector<Object> items;
  items.reserve(expr.items.size());
  for (const Expr *item : expr.items)
    if (!items.emplace_back(evaluate(*item)))
      return {};
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator, "list", position);
  return emitter.makeList(std::move(items));
}

Object Evaluator::evaluate(const UnaryExpr &expr, Position position) {
  Object operand = evaluate(*expr.operand);
  return operand ? applyUnary(emitter, expr.op, position, operand) : operand;
}

Object Evaluator::evaluate(const BinaryExpr &expr, Position) {
  Object result = evaluate(*expr.first);
  for (const BinaryExpr::Step &step : expr.steps) {
    bool isLogical = step.op == TokenKind::And || step.op == TokenKind::Or;
    if (!result || (isLogical && result.is<bool>() &&
                    result.get<bool>() == (step.op == TokenKind::Or)))
      break;
    Object operand = evaluate(*step.operand);
    if (!operand)
      return {};
    result = applyBinary(emitter, step.op, step.position, result, operand);
  }
  return result;
}

Object Evaluator::evaluate(const MemberExpr &expr, Position position) {
  Object base = evaluate(*expr.base);
  if (!base)
    return {};
  if (!base.isTensor())
    return emitter.error(position)
           << base.describe() << " has no member '" << expr.member << "'";
  Value tensor = base.getTensor();
  if (expr.member == "shape") {
    nn::Shape shape = nn::getShape(tensor);
    return emitter.makeList({shape.begin(), shape.end()});
  }
  if (expr.member == "ndim")
    return getRank(tensor);
  if (expr.member == "dtype")
    return getElement(tensor);
  return emitter.error(position)
         << "a tensor has no member '" << expr.member << "'"
         << suggestOrList(expr.member, {"shape", "ndim", "dtype"});
}

Object Evaluator::evaluate(const SubscriptExpr &expr, Position position) {
  Object base = evaluate(*expr.base);
  if (!base)
    return {};
  IndexBody *body = base.isTensor() ? emitter.indexBody : nullptr;
  std::optional<llvm::SaveAndRestore<int>> inSubscript;
  if (body)
    inSubscript.emplace(body->subscriptDepth, body->subscriptDepth + 1);

  SmallVector<Subscript, 2> subscripts;
  auto evaluatePart = [&](const Expr *part, Object &result) {
    result = part ? evaluate(*part) : NoneValue();
    return static_cast<bool>(result);
  };
  for (const SubscriptExpr::Item &item : expr.items) {
    Subscript &subscript = subscripts.emplace_back(item.kind);
    if (!evaluatePart(item.start, subscript.start) ||
        !evaluatePart(item.stop, subscript.stop) ||
        !evaluatePart(item.step, subscript.step))
      return {};
  }
  return applySubscripts(emitter, position, base, subscripts);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Object Evaluator::evaluate(const IfExpr &expr, Position, bool isUsed) {
  for (const IfExpr::Arm &arm : expr.arms) {
    Object condition = arm.condition ? evaluate(*arm.condition) : true;
    if (!condition)
      return {};
    if (!condition.is<bool>())
      return emitter.error(arm.condition->position)
             << "a condition must be true or false at compile time, found "
             << condition.describe()
             << (condition.isTensor() ? "; 'where' chooses at run time" : "");
    if (condition.get<bool>())
      return evaluateBlock(arm.body, isUsed);
  }
  return NoneValue();
}

Object Evaluator::evaluateBlock(const Block &block, bool isUsed) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Object value = NoneValue();
  for (const Statement &statement : block.statements) {
    bool isResult = isUsed && &statement == &block.statements.back();
    value =
        std::visit([&](const auto &node) { return execute(node, isResult); },
                   statement.node);
    if (!value)
      break;
  }
  return value;
}

Object Evaluator::execute(const ExprStatement &statement, bool isUsed) {
  const Expr &expr = *statement.value;
  if (const auto *choice = expr.getIf<IfExpr>())
    return evaluate(*choice, expr.position, isUsed);
  Object value = evaluate(expr);
  if (value && !isUsed && !value.isNone())
    return emitter.error(expr.position)
           << "this gives " << value.describe()
           << ", which nothing uses; assign it to a name";
  return value;
}

Object Evaluator::execute(const AssignStatement &statement, bool) {
  Object value = evaluate(*statement.value);
  if (!value)
    return {};
  ArrayRef<Identifier> targets = statement.targets;
  ArrayRef<Object> values = value;
  if (targets.size() > 1) {
    if (!value.isList() || value.getItems().size() != targets.size())
      return emitter.error(targets[0].position)
             << "cannot unpack " << value.describe() << " into "
             << targets.size() << " names";
    values = value.getItems();
  }
  for (auto [target, each] : llvm::zip_equal(targets, values))
    if (failed(assign(target, each)))
      return {};
  return NoneValue();
}

Object Evaluator::execute(const ForStatement &loop, bool) {
  Object start = evaluate(*loop.start);
  Object stop = start && loop.stop ? evaluate(*loop.stop) : start;
  if (!stop)
    return {};
  Position position = loop.start->position;
  if (!loop.stop && !start.isList())
    return emitter.error(position)
           << "a loop runs over a range 'a..b' or a list, found "
           << start.describe();
  if (loop.stop && (!start.isInteger() || !stop.isInteger()))
    return emitter.error(position)
           << "the ends of a range must be integers at compile time, found "
           << (start.isInteger() ? stop : start).describe();

  if (Variable hidden = frame->lookup(loop.variable.text);
      hidden.state || hidden.buffer)
    return emitter.error(loop.variable.position)
           << "'" << loop.variable.text << "' is a "
           << (hidden.state ? "state" : "buffer")
           << ", so it cannot be a loop's variable";
  int64_t count = !loop.stop ? std::ssize(start.getItems())
                  : stop.getInteger() <= start.getInteger()
                      ? 0
                      : llvm::checkedSub(stop.getInteger(), start.getInteger())
                            .value_or(INT64_MAX);
  if (failed(emitter.expectSteps(count, position)))
    return {};
  for (int64_t index : llvm::seq(count)) {
    (*frame)[loop.variable.text] = {loop.stop
                                        ? Object(start.getInteger() + index)
                                        : start.getItems()[index]};
    if (failed(emitter.spend(1, position)) ||
        !evaluateBlock(loop.body, /*isUsed=*/false))
      return {};
  }
  return NoneValue();
}
