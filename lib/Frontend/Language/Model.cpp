//===- Model.cpp - A model as a function ----------------------------------===//
//
// Declares the inputs with their dynamic sizes, runs the body, and checks the
// results against the signature.
//
//===----------------------------------------------------------------------===//

#include "Evaluator.h"
#include "Operators.h"
#include "Suggestion.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Dialect/NN/IR/StepNames.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

struct Evaluator::Inputs {
  SmallVector<Attribute> symbols;
  /// The bound that each named size is declared with.
  llvm::StringMap<int64_t> bounds;
  /// What the options make of named sizes, in every input that has them.
  llvm::StringMap<DimensionSpec> overrides;
  /// Sizes that only the options make dynamic, by axis, declared size and new
  /// bound. So two inputs that get the same dynamic batch share it.
  std::map<std::tuple<size_t, int64_t, int64_t>, nn::Size> madeDynamic;
  bool hasChanged = false;
};

static StringRef getSizeName(const Dimension &dimension) {
  const auto *plain = dimension.size->getIf<NameExpr>();
  return plain && !dimension.isBound ? plain->name : dimension.name;
}

LogicalResult Evaluator::readOverrides(Inputs &inputs) {
  ArrayRef<Parameter> parameters = program.model->parameters;
  auto names = llvm::map_to_vector(
      parameters, [](const Parameter &each) { return each.name.text; });
  auto given = llvm::to_vector(options.shapes.keys());
  llvm::sort(given);
  for (StringRef name : given)
    if (!llvm::is_contained(names, name))
      return emitter.error()
             << "--shape names '" << name << "', which is not an input"
             << suggestOrList(name, names);

  llvm::StringSet<> dynamic;
  for (const Parameter &input : parameters) {
    ArrayRef<Dimension> declared = input.type->dimensions;
    for (const Dimension &dimension : declared)
      if (!dimension.name.empty())
        dynamic.insert(dimension.name);
    auto shape = options.shapes.find(input.name.text);
    if (shape == options.shapes.end())
      continue;
    if (shape->second.size() != declared.size())
      return emitter.error(input.name.position)
             << "--shape gives '" << input.name.text << "' "
             << shape->second.size() << " dimensions, but it has "
             << declared.size();
    for (auto [dimension, spec] : llvm::zip_equal(declared, shape->second)) {
      StringRef name = getSizeName(dimension);
      if (dynamic.contains(name) &&
          inputs.overrides.try_emplace(name, spec).first->second != spec)
        return emitter.error(input.name.position)
               << "--shape gives the size '" << name << "' two values";
    }
  }
  return success();
}

FailureOr<nn::Size> Evaluator::declareSize(const Parameter &input, size_t axis,
                                           Inputs &inputs) {
  const Dimension &dimension = input.type->dimensions[axis];
  Position position = dimension.size->position;
  FailureOr<nn::Size> size = evaluateSize(*dimension.size);
  if (failed(size))
    return failure();
  if (size->getMin() < 1 || (dimension.isBound && !size->isStatic()))
    return emitter.error(position)
           << (dimension.isBound ? "a bound must be a positive constant"
                                 : "an input's size must be positive")
           << ", found " << size->str();

  auto realize = [&](DimensionSpec spec, StringRef name) -> nn::Size {
    if (!spec.isBound)
      return spec.size;
    // No name that a user writes has a dot.
    std::string unnamed = (input.name.text + "." + Twine(axis)).str();
    auto symbol =
        nn::SymbolAttr::get(emitter.builder.getContext(),
                            name.empty() ? unnamed : name, 1, spec.size);
    inputs.symbols.push_back(symbol);
    return nn::Size(symbol);
  };
  DimensionSpec declared{size->getMax(), dimension.isBound};
  if (StringRef name = dimension.name; !name.empty()) {
    auto [bound, isNew] = inputs.bounds.try_emplace(name, declared.size);
    if (bound->second != declared.size)
      return emitter.error(position)
             << "'" << name << "' already has the bound " << bound->second;
    if (!isNew)
      return (*frame)[name].value.getSize();
    DimensionSpec spec =
        inputs.overrides.try_emplace(name, declared).first->second;
    inputs.hasChanged |= spec != declared;
    nn::Size named = realize(spec, name);
    (*frame)[name] = {named};
    return named;
  }

  auto shape = options.shapes.find(input.name.text);
  if (shape == options.shapes.end() ||
      inputs.bounds.contains(getSizeName(dimension)))
    return dimension.isBound ? realize(declared, "") : *size;
  DimensionSpec spec = shape->second[axis];
  inputs.hasChanged |= spec != declared || !size->isStatic();
  if (!spec.isBound || dimension.isBound)
    return realize(spec, "");
  auto [shared, isNew] =
      inputs.madeDynamic.try_emplace({axis, declared.size, spec.size});
  if (isNew)
    shared->second = realize(spec, "");
  return shared->second;
}

LogicalResult Evaluator::declareInputs(Inputs &inputs, mlir::Block &body) {
  ArrayRef<Parameter> parameters = program.model->parameters;
  for (const Parameter &input : parameters) {
    Type element = evaluateElement(*input.type);
    if (!element)
      return failure();
    nn::Shape shape;
    for (size_t axis : llvm::seq(input.type->dimensions.size())) {
      FailureOr<nn::Size> size = declareSize(input, axis, inputs);
      if (failed(size))
        return failure();
      shape.push_back(*size);
    }
    Location location = input.name.position.getLocation();
    FailureOr<RankedTensorType> type =
        nn::getCheckedType(location, shape, element);
    if (failed(type))
      return failure();
    body.addArgument(*type, nn::withPath(input.name.text, location));
  }
  for (auto [input, argument] :
       llvm::zip_equal(parameters, body.getArguments()))
    if (!frame->insert({input.name.text, {Value(argument)}}).second)
      return emitter.error(input.name.position)
             << "'" << input.name.text << "' names both an input and a size";
  return success();
}

static NamedAttribute getNameAttr(Builder &builder, const Twine &name) {
  return builder.getNamedAttr(nn::kNameAttr, builder.getStringAttr(name));
}

LogicalResult Evaluator::collectResults(const Object &value, bool checkSizes,
                                        Results &results) {
  const FunctionDecl &model = *program.model;
  Position position = model.body.statements.empty()
                          ? model.name.position
                          : model.body.statements.back().position;
  ArrayRef<Object> values = value.isList() ? value.getItems() : value;
  if (values.empty() || !llvm::all_of(values, std::mem_fn(&Object::isNumeric)))
    return emitter.error(position)
           << "a model must end with a tensor, or several, found "
           << value.describe();
  if (!model.results.empty() && model.results.size() != values.size())
    return emitter.error(position)
           << "the model declares " << model.results.size()
           << (model.results.size() == 1 ? " result" : " results")
           << " but gives " << values.size();

  for (auto [index, each] : llvm::enumerate(values)) {
    Parameter declared =
        model.results.empty() ? Parameter() : model.results[index];
    std::string name = declared.name.text.str();
    if (name.empty())
      name = values.size() == 1 ? "output" : "output_" + std::to_string(index);
    Value tensor;
    {
      Emitter::Scope scope(emitter, Emitter::CallKind::Operator, name,
                           position);
      tensor = toTensor(emitter, each, getCommonElement(emitter, each));
    }
    if (!tensor || failed(emitter.spend(100, position)))
      return failure();
    if (declared.type) {
      bindSizes(*declared.type, tensor);
      if (failed(checkType(*declared.type, tensor, "the result '" + name + "'",
                           position, checkSizes)))
        return failure();
    }
    results.values.push_back(tensor);
    results.attributes.push_back(
        emitter.builder.getDictionaryAttr(getNameAttr(emitter.builder, name)));
  }
  return success();
}

LogicalResult Evaluator::evaluateModel(ModuleOp module) {
  const FunctionDecl &model = *program.model;
  OpBuilder &builder = emitter.builder;
  Location location = model.name.position.getLocation();
  builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(builder, location, model.name.text,
                                       builder.getFunctionType({}, {}));
  mlir::Block &body = *function.addEntryBlock();
  builder.setInsertionPointToEnd(&body);

  // Constants come first, so that their ops and keys are outside every call.
  Frame variables;
  llvm::SaveAndRestore outermost(frame, &variables);
  for (const ConstDecl *constant : program.constants)
    if (!evaluateConstant(*constant, constant->name.position))
      return failure();
  Inputs inputs;
  if (failed(readOverrides(inputs)) || failed(declareInputs(inputs, body)))
    return failure();

  // The signature sees the inputs, whatever the body assigns to their names.
  Frame signature = variables;
  Object value = evaluateBlock(model.body, /*isUsed=*/true);
  frame = &signature;
  Results results;
  if (!value || failed(collectResults(value, !inputs.hasChanged, results)))
    return failure();
  if (failed(finishStates(function, results)))
    return failure();
  for (auto [buffer, update] : bufferUpdates) {
    results.values.push_back(update);
    results.attributes.push_back(builder.getDictionaryAttr(
        {getNameAttr(builder, buffer.getKey()),
         builder.getNamedAttr(nn::kBufferUpdateAttr, builder.getUnitAttr())}));
  }

  func::ReturnOp::create(builder, location, results.values);
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           ValueRange(results.values)));
  auto arguments =
      llvm::map_to_vector(model.parameters, [&](const Parameter &input) {
        return builder.getDictionaryAttr(getNameAttr(builder, input.name.text));
      });
  for (DictionaryAttr attributes : results.attributes)
    if (attributes.contains(nn::kStateAttr))
      arguments.push_back(attributes);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results.attributes);
  function->setAttr(nn::kSymbolsAttr, builder.getArrayAttr(inputs.symbols));
  return success();
}
