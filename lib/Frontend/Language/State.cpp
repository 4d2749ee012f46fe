//===- State.cpp - Tensors that last from run to run ----------------------===//
//
// A state is an argument for its old value and a result for its new one. The
// length of one that grows is a symbol. Keys and values must have the same one,
// so states share a symbol until they are seen to grow differently.
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"
#include "Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

Object Evaluator::declareState(const StorageExpr &expr, Position position) {
  FailureOr<std::string> label = evaluateLabel(expr.label);
  Type element = failed(label) ? nullptr : evaluateElement(expr.type);
  if (!element)
    return {};
  StringRef name = expr.label.back().name;
  if (name.empty() || expr.initializer)
    return emitter.error(position)
           << "a state has a name and a type, and starts at zero";

  State state{emitter.getKey(*label), position};
  kinds.resize(std::max(kinds.size(), states.size() + 1));
  nn::Shape shape;
  for (const Dimension &dimension : expr.type.dimensions) {
    FailureOr<nn::Size> size = evaluateSize(*dimension.size);
    if (failed(size))
      return {};
    if (!size->isStatic() || size->getStatic() < 1 || !dimension.name.empty() ||
        (dimension.isBound && state.axis))
      return emitter.error(dimension.size->position)
             << "the sizes of a state are positive constants, of which one may "
                "be a bound such as '<= 1024'";
    if (dimension.isBound) {
      state.axis = shape.size();
      nn::SymbolAttr &length =
          lengths[{size->getStatic(), kinds[states.size()]}];
      if (!length)
        length = nn::SymbolAttr::get(
            element.getContext(),
            (name + ".length" +
             (lengths.size() > 1 ? std::to_string(lengths.size()) : ""))
                .str(),
            0, size->getStatic());
      size = nn::Size(length);
    }
    shape.push_back(*size);
  }
  Location location = emitter.getUserPosition(position).getLocation();
  FailureOr<RankedTensorType> type =
      nn::getCheckedType(location, shape, element);
  if (failed(type))
    return {};
  mlir::Block *body = emitter.builder.getInsertionBlock();
  if (!isa_and_present<func::FuncOp>(body->getParentOp()) ||
      body->getNumArguments() < program.model->parameters.size())
    return emitter.error(position)
           << "a state cannot be declared in an op or a constant";
  state.before = state.after =
      body->addArgument(*type, nn::withPath(state.path, location));
  (*frame)[name] = {.value = state.before, .state = states.size()};
  states.push_back(state);
  return state.before;
}

LogicalResult Evaluator::assignState(Identifier target, State &state,
                                     Object &value) {
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator, target.text,
                       target.position);
  if (value.isNumeric() && !value.isTensor())
    value = toTensor(emitter, value, getElement(state.before));
  if (!value)
    return failure();
  state.position = target.position;
  if (!state.axis) {
    if (!value.isTensor() ||
        value.getTensor().getType() != state.before.getType())
      return emitter.error(target.position)
             << "the state '" << target.text << "' is declared as "
             << nn::formatType(state.before.getType()) << ", found "
             << value.describe();
    state.after = value.getTensor();
    return success();
  }
  Value earlier = value.isTensor() ? value.getTensor() : nullptr;
  while (earlier != state.after) {
    auto appended = earlier ? earlier.getDefiningOp<nn::ConcatOp>() : nullptr;
    if (!appended || appended.getAxis() != *state.axis)
      return emitter.error(target.position)
             << "the state '" << target.text
             << "' has a bounded size, so it can only grow, as in '"
             << target.text << " = append(" << target.text << ", ...)'";
    appended.setInPlace(true);
    earlier = appended.getInputs().front();
  }
  state.after = value.getTensor();
  return success();
}

LogicalResult Evaluator::finishStates(func::FuncOp function, Results &results) {
  Builder &builder = emitter.builder;
  auto isLength = [](nn::SymbolAttr symbol) { return symbol.getMin() == 0; };
  for (Value result : results.values)
    for (nn::Size size : nn::getShape(result))
      if (!size.isStatic() &&
          llvm::any_of(size.getDynamic().getSymbols(), isLength))
        return emitError(result.getLoc())
               << "a result cannot be " << nn::formatType(result.getType())
               << ", since its caller does not know the length of a state";

  // Each distinct pair of a length and what it becomes.
  llvm::MapVector<Attribute, size_t> growths;
  llvm::SmallPtrSet<Attribute, 4> symbols;
  for (auto [number, state] : llvm::enumerate(states)) {
    results.values.push_back(state.after);
    results.attributes.push_back(builder.getDictionaryAttr(
        {builder.getNamedAttr(nn::kNameAttr, builder.getStringAttr(state.path)),
         builder.getNamedAttr(
             nn::kStateAttr,
             builder.getI64IntegerAttr(static_cast<int64_t>(number)))}));
    if (!state.axis)
      continue;
    nn::SymbolAttr length = nn::getShape(state.before)[*state.axis].getSymbol();
    nn::Size grown = nn::getShape(state.after)[*state.axis];
    if (grown.getMin() > length.getMax())
      return emitter.error(state.position)
             << "the state '" << state.path << "' holds " << length.getMax()
             << ", but one run adds " << grown.getMin();
    symbols.insert(length);
    kinds[number] =
        growths
            .try_emplace(builder.getArrayAttr({length, grown.getDynamic()}),
                         growths.size())
            .first->second;
  }
  hasSplitKinds = growths.size() > symbols.size();
  if (!growths.empty())
    function->setAttr(nn::kLengthsAttr,
                      builder.getArrayAttr(llvm::to_vector(growths.keys())));
  return success();
}
