//===- Node.cpp - What an operator sees of its node -----------------------===//
//
// Inputs, attributes, and the binding of both to a function in the language.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using Kind = proto::Attribute;

Node::Node(Importer &importer, const proto::Node &source, Scope &scope,
           std::string path, SmallVector<Datum> inputs, int64_t opset)
    : graph(importer.builder,
            nn::withPath(path, importer.builder.getUnknownLoc())),
      opset(opset), importer(importer), source(source), scope(scope),
      path(std::move(path)), inputs(std::move(inputs)),
      inputsRead(this->inputs.size()) {
  for (const proto::Attribute &attribute : source.attributes())
    if (const proto::Attribute *value =
            attribute.reference().empty()
                ? &attribute
                : scope.frame.attributes.lookup(attribute.reference()))
      attributes[attribute.name()] = value;
}

bool Node::hasFailed() const { return importer.hasFailed(); }
StringRef Node::getType() const { return source.type(); }
size_t Node::getNumOutputs() const { return source.outputs_size(); }

bool Node::hasOutput(size_t index) const {
  return index < getNumOutputs() && !source.outputs(index).empty();
}

LogicalResult Node::resolveAxes(MutableArrayRef<int64_t> axes, int64_t rank) {
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t &axis : axes) {
    if (axis < -rank || axis >= rank)
      return error() << "a tensor of " << rank << " dimensions has no axis "
                     << axis;
    axis += axis < 0 ? rank : 0;
    if (!seen.insert(axis).second)
      return error() << "axis " << axis << " is given twice";
  }
  return success();
}

LogicalResult Node::checkAllRead() {
  for (StringRef name : attributes.keys())
    if (!attributesRead.contains(name))
      return error() << "the attribute '" << name << "' is not supported";
  for (size_t index : llvm::seq(inputs.size()))
    if (inputs[index] && !inputsRead[index])
      return error() << "the input '" << source.inputs(index)
                     << "' is not supported";
  return success();
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

Datum Node::getDatum(size_t index) {
  if (!hasInput(index))
    return {};
  inputsRead.set(index);
  return inputs[index];
}

Value Node::getWide(size_t index) {
  Value input = (*this)[index];
  if (!input || !getElement(input).isFloat())
    return input;
  if (!firstFloat)
    firstFloat = getElement(input);
  return getElement(input).isF64()
             ? input
             : graph.cast(input, graph.builder.getF32Type());
}

FailureOr<SmallVector<Value>> Node::getRest(size_t first, bool wide) {
  SmallVector<Value> values;
  for (size_t index = first; index < inputs.size(); ++index)
    if (!values.emplace_back(wide ? getWide(index) : (*this)[index]))
      return error() << "input " << index << " must be a tensor";
  return values;
}

std::optional<ArrayRef<Attribute>> Node::tryToRead(Value value) {
  const Folder::Known *known = value ? importer.folder.fold(value) : nullptr;
  if (!known || llvm::is_contained(known->elements, Attribute()))
    return std::nullopt;
  return known->elements;
}

FailureOr<ArrayRef<Attribute>> Node::read(size_t index, bool allowsSizes) {
  Value input = (*this)[index];
  if (!input)
    return error() << "input " << index << " is missing";
  std::optional<ArrayRef<Attribute>> elements = tryToRead(input);
  if (elements &&
      (allowsSizes || llvm::none_of(*elements, llvm::IsaPred<nn::SizeAttr>)))
    return *elements;
  return error() << "'" << source.inputs(index)
                 << "' must be known when the model is compiled, but "
                 << importer.explainUnknown(input);
}

FailureOr<nn::Shape> Node::readSizes(size_t index) {
  if (Value input = (*this)[index]; input && getElement(input).isFloat())
    return error() << "'" << source.inputs(index)
                   << "' must hold integers, found "
                   << nn::formatType(input.getType());
  FailureOr<ArrayRef<Attribute>> elements = read(index, /*allowsSizes=*/true);
  if (failed(elements))
    return failure();
  return llvm::map_to_vector<4>(*elements, toSize);
}

FailureOr<Ints> Node::readInts(size_t index) {
  FailureOr<nn::Shape> sizes = readSizes(index);
  if (failed(sizes) || failed(read(index, /*allowsSizes=*/false)))
    return failure();
  return nn::getMaxShape(*sizes);
}

FailureOr<Ints> Node::readInts(size_t index, StringRef attribute) {
  return hasInput(index) ? readInts(index) : getInts(attribute, Ints());
}

FailureOr<int64_t> Node::readInt(size_t index) {
  FailureOr<Ints> values = readInts(index);
  if (failed(values))
    return failure();
  if (values->size() != 1)
    return error() << "'" << source.inputs(index)
                   << "' must hold one number, found " << values->size();
  return values->front();
}

FailureOr<SmallVector<double>> Node::readFloats(size_t index) {
  FailureOr<ArrayRef<Attribute>> elements = read(index, /*allowsSizes=*/false);
  if (failed(elements))
    return failure();
  return llvm::map_to_vector(*elements, [](Attribute element) {
    auto real = dyn_cast<FloatAttr>(element);
    return real ? real.getValueAsDouble()
                : static_cast<double>(toSize(element).getStatic());
  });
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

const proto::Attribute *Node::find(StringRef name, int kind, bool isRequired) {
  static constexpr StringLiteral kKinds[] = {"",
                                             "a float",
                                             "an integer",
                                             "a string",
                                             "a tensor",
                                             "a graph",
                                             "a list of floats",
                                             "a list of integers",
                                             "a list of strings"};
  attributesRead.insert(name);
  const proto::Attribute *attribute = attributes.lookup(name);
  if (attribute && attribute->kind() == kind)
    return attribute;
  if (attribute)
    error() << "the attribute '" << name << "' must be " << kKinds[kind];
  else if (isRequired)
    error() << "the attribute '" << name << "' is missing";
  return nullptr;
}

int64_t Node::getInt(StringRef name, std::optional<int64_t> fallback) {
  const proto::Attribute *found = find(name, Kind::INTEGER, !fallback);
  return found ? found->integer() : fallback.value_or(0);
}

double Node::getFloat(StringRef name, std::optional<double> fallback) {
  const proto::Attribute *found = find(name, Kind::REAL, !fallback);
  return found ? found->real() : fallback.value_or(0);
}

StringRef Node::getString(StringRef name, std::optional<StringRef> fallback) {
  const proto::Attribute *found = find(name, Kind::TEXT, !fallback);
  return found ? StringRef(found->text()) : fallback.value_or("");
}

Ints Node::getInts(StringRef name, std::optional<Ints> fallback) {
  const proto::Attribute *found = find(name, Kind::INTEGERS, !fallback);
  return found ? llvm::to_vector_of<int64_t>(found->integers())
               : fallback.value_or(Ints());
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) {
  StringRef choice = getString(name, choices.front());
  if (llvm::is_contained(choices, choice))
    return choice;
  error() << "the attribute '" << name << "' must be one of "
          << llvm::join(choices, ", ") << ", found '" << choice << "'";
  return choices.front();
}

SmallVector<double> Node::getFloats(StringRef name) {
  const proto::Attribute *found = find(name, Kind::REALS, false);
  return found ? llvm::to_vector_of<double>(found->reals())
               : SmallVector<double>();
}

SmallVector<StringRef> Node::getStrings(StringRef name) {
  const proto::Attribute *found = find(name, Kind::TEXTS, false);
  return found ? llvm::to_vector_of<StringRef>(found->texts())
               : SmallVector<StringRef>();
}

Value Node::getTensor(StringRef name) {
  const proto::Attribute *found = find(name, Kind::TENSOR, true);
  return found ? importer.importTensor(found->tensor(), path) : Value();
}

Type Node::getElementType(StringRef name, Type fallback) {
  const proto::Attribute *found = find(name, Kind::INTEGER, !fallback);
  if (!found)
    return fallback;
  llvm::Expected<ElementType> type = decodeElementType(found->integer());
  if (type)
    return nn::fromElementType(graph.builder.getContext(), *type);
  error() << toString(type.takeError());
  return {};
}

FailureOr<SmallVector<Datum>> Node::importGraph(StringRef name,
                                                ArrayRef<Datum> arguments) {
  const proto::Attribute *found = find(name, Kind::GRAPH, true);
  if (!found)
    return failure();
  if (found->graph().inputs_size() != std::ssize(arguments))
    return error() << "the graph '" << name << "' must take "
                   << arguments.size() << " inputs, found "
                   << found->graph().inputs_size();
  Scope inner{scope.frame, &scope, path + "."};
  for (auto [port, argument] : llvm::zip(found->graph().inputs(), arguments))
    inner.values[port.name()] = argument;
  return importer.importGraph(found->graph(), inner);
}

//===----------------------------------------------------------------------===//
// Functions in the language
//===----------------------------------------------------------------------===//

SmallVector<Value>
Node::callForAll(StringRef function,
                 ArrayRef<FunctionLibrary::Argument> arguments) {
  if (hasFailed())
    return {};
  return importer.operators.library->call(graph, function, arguments);
}

Value Node::call(StringRef function,
                 ArrayRef<FunctionLibrary::Argument> arguments) {
  SmallVector<Value> results = callForAll(function, arguments);
  return results.empty() ? Value() : results.front();
}

Results Node::callOwnFunction() {
  const FunctionLibrary &library = *importer.operators.library;
  SmallVector<FunctionLibrary::Argument> arguments;
  size_t next = 0;
  for (auto [name, kind, hasDefault] : library.getParameters(getType())) {
    FunctionLibrary::Argument &argument = arguments.emplace_back();
    if (kind == "tensor") {
      if (Value input = getWide(next++))
        argument = input;
      else if (!hasDefault)
        return error() << "input " << next - 1 << " is missing";
    } else if (kind == "list") {
      argument = getRest(next, /*wide=*/true).value_or(SmallVector<Value>());
    } else if (name == "opset") {
      argument = nn::Size(opset);
    } else if (hasDefault && !hasAttribute(name)) {
      continue;
    } else if (kind == "int") {
      argument = nn::Size(getInt(name));
    } else if (kind == "bool") {
      argument = getInt(name) != 0;
    } else if (kind == "float") {
      argument = getFloat(name);
    } else if (kind == "string") {
      argument = getString(name);
    } else if (kind == "dtype") {
      argument = getElementType(name);
    } else {
      argument = getInts(name);
    }
  }
  return callForAll(getType(), arguments);
}
