//===- Interface.cpp - An ONNX model as a function ------------------------===//
//
// Gives each input a shape with known bounds, turns the pairs of `--state` into
// state, and says what to do about whatever is left open.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/Text.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

struct Importer::Inputs {
  /// What `--shape` makes of each named dimension.
  llvm::StringMap<DimensionSpec> named;
  /// By name, or else by axis; then by bound, and by whether it is a length.
  std::map<std::tuple<std::string, int64_t, bool>, nn::SymbolAttr> symbols;
  IdentifierPool names;
  /// The symbols that callers pass.
  SmallVector<Attribute> sizes;
  /// The length of each state that grows, and what it becomes.
  llvm::MapVector<Attribute, Attribute> lengths;
};

static const auto &getDimensions(const proto::Port &port) {
  return port.type().tensor().shape().dimensions();
}

/// tf2onnx numbers the dimensions that have no name, even if they are equal.
static StringRef getSizeName(const proto::Type::Dimension &dimension) {
  StringRef name = dimension.name();
  return name.starts_with("unk__") || name == "?" ? "" : name;
}

static bool isOpen(const proto::Type::Dimension &dimension) {
  return !dimension.has_size() || dimension.size() < 0;
}

template <typename Range>
static const auto *findNamed(const Range &items, StringRef name) {
  auto found = llvm::find_if(
      items, [&](const auto &each) { return each.name() == name; });
  return found == items.end() ? nullptr : &*found;
}

static Specialization::Port describe(const proto::Port &port) {
  Specialization::Port described{
      port.name(), llvm::expectedToOptional(
                       decodeElementType(port.type().tensor().element()))};
  if (!port.type().tensor().has_shape())
    return described;
  described.shape.emplace();
  for (const proto::Type::Dimension &dimension : getDimensions(port)) {
    if (isOpen(dimension))
      described.shape->emplace_back(
          dimension.name().empty() ? "?"
                                   : llvm::json::fixUTF8(dimension.name()));
    else
      described.shape->emplace_back(dimension.size());
  }
  return described;
}

Specialization &Importer::getNeeds() {
  if (result.needs)
    return *result.needs;
  Specialization &needs = result.needs.emplace();
  for (const proto::Port *port : ports)
    if (!options.constants.contains(port->name()))
      needs.inputs.push_back(describe(*port));
  for (const proto::Port &port : model->graph().outputs())
    needs.outputs.push_back(describe(port));
  return needs;
}

std::string Importer::explainUnknown(Value value) {
  llvm::SetVector<Value> sources;
  sources.insert(value);
  bool isData = false, isDynamic = false;
  SmallVector<std::string> names;
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (Operation *op = source.getDefiningOp()) {
      sources.insert_range(op->getOperands());
      isDynamic |=
          op->getAttrDictionary()
              .walk([](nn::SizeAttr) { return WalkResult::interrupt(); })
              .wasInterrupted();
    } else {
      names.push_back(
          argumentNames[cast<BlockArgument>(source).getArgNumber()].str());
      isData |= getRank(source) > 1;
    }
  }
  if (names.empty())
    return isDynamic ? "it depends on a bounded size; give --shape a fixed one"
                     : "it is too large or too intricate to work out";
  std::string cause =
      "it depends on the input '" + llvm::join(names, "', '") + "'";
  if (isData)
    return cause;
  getNeeds().values = {names.begin(), names.end()};
  return cause + "; pass --constant " + names.front() + "=FILE.npy";
}

LogicalResult Importer::checkOptions() {
  const proto::Graph &graph = model->graph();
  llvm::StringSet<> initialized;
  for (const proto::Tensor &tensor : graph.initializers())
    initialized.insert(tensor.name());
  for (const proto::Port &port : graph.inputs())
    if (!initialized.contains(port.name()))
      ports.push_back(&port);
  for (const Repeated<proto::Port> *list :
       {&graph.inputs(), &graph.outputs()}) {
    llvm::StringSet<> seen;
    for (const proto::Port &port : *list) {
      if (port.name().empty() || !llvm::json::isUTF8(port.name()) ||
          !seen.insert(port.name()).second)
        return error()
               << "the name '" << port.name()
               << "' of an input or output is empty, repeated or not UTF-8";
      if (port.has_type() && !port.type().has_tensor())
        return error() << "'" << port.name()
                       << "' is not a tensor; inputs and outputs of other "
                          "kinds are not supported";
    }
  }

  auto names = llvm::map_to_vector(
      ports, [](const proto::Port *port) -> StringRef { return port->name(); });
  auto expectInput = [&](StringRef option, StringRef name) -> LogicalResult {
    if (llvm::is_contained(names, name))
      return success();
    return error() << option << " names '" << name
                   << "', which is not an input; the inputs are "
                   << llvm::join(names, ", ");
  };
  auto given = llvm::to_vector(options.shapes.keys());
  llvm::sort(given);
  for (StringRef name : given)
    if (failed(expectInput("--shape", name)))
      return failure();
  llvm::StringSet<> before, after;
  for (const auto &[input, output] : options.states) {
    if (failed(expectInput("--state", input)))
      return failure();
    if (!findNamed(graph.outputs(), output))
      return error() << "--state names '" << output
                     << "', which is not an output";
    if (!before.insert(input).second || !after.insert(output).second ||
        options.constants.contains(input))
      return error() << "--state " << input << "=" << output
                     << " uses a name that is taken";
  }
  if (std::ssize(options.states) == graph.outputs_size())
    return error() << "the model has no output";
  return success();
}

LogicalResult Importer::bindConstants(Scope &scope) {
  for (const auto &[name, tensor] : options.constants) {
    const proto::Tensor *own = findNamed(model->graph().initializers(), name);
    const proto::Port *port = findNamed(model->graph().inputs(), name);
    if (!own && !port)
      return error() << "a value is given for '" << name
                     << "', which is no input or initializer";
    if (own && !llvm::equal(own->sizes(), tensor.getShape()))
      return error() << "the initializer '" << name << "' has the shape ["
                     << llvm::to_vector(own->sizes()) << "], but is given as "
                     << formatType(tensor.getElementType(), tensor.getShape());
    llvm::Expected<ElementType> type = decodeElementType(
        own ? own->element() : port->type().tensor().element());
    llvm::Expected<Tensor> converted =
        type ? tensor.convertTo(*type) : type.takeError();
    if (!converted)
      return error() << "'" << name << "': " << toString(converted.takeError());
    scope.values[name] = importTensor(*converted, name);
  }
  return success();
}

LogicalResult Importer::declareInput(const proto::Port &port, Inputs &inputs,
                                     Scope &scope) {
  llvm::Expected<ElementType> element =
      decodeElementType(port.type().tensor().element());
  if (!element)
    return error() << "input '" << port.name()
                   << "': " << toString(element.takeError());
  SmallVector<DimensionSpec> specs = options.shapes.lookup(port.name());
  if (!options.shapes.contains(port.name()))
    for (const proto::Type::Dimension &dimension : getDimensions(port))
      specs.push_back(isOpen(dimension)
                          ? inputs.named.at(getSizeName(dimension))
                          : DimensionSpec{dimension.size()});
  bool isState =
      llvm::is_contained(llvm::make_first_range(options.states), port.name());
  nn::Shape shape;
  for (auto [axis, spec] : llvm::enumerate(specs)) {
    if (!spec.isBound) {
      shape.push_back(spec.size);
      continue;
    }
    StringRef name = getDimensions(port).empty()
                         ? ""
                         : getSizeName(getDimensions(port)[axis]);
    std::string key =
        name.empty() ? "size_" + std::to_string(axis) : name.str();
    nn::SymbolAttr &symbol = inputs.symbols[{key, spec.size, isState}];
    if (!symbol) {
      symbol =
          nn::SymbolAttr::get(builder.getContext(), inputs.names.claim(key),
                              isState ? 0 : 1, spec.size);
      if (!isState)
        inputs.sizes.push_back(symbol);
    }
    shape.emplace_back(symbol);
  }
  Location location = nn::withPath(port.name(), builder.getUnknownLoc());
  FailureOr<RankedTensorType> type = nn::getCheckedType(
      location, shape, nn::fromElementType(builder.getContext(), *element));
  if (failed(type))
    return failure();
  scope.values[port.name()] = builder.getBlock()->addArgument(*type, location);
  argumentNames.push_back(port.name());
  return success();
}

LogicalResult Importer::declareInputs(Inputs &inputs, Scope &scope) {
  for (const proto::Port *port : ports) {
    auto given = options.shapes.find(port->name());
    if (given == options.shapes.end() || !port->type().tensor().has_shape())
      continue;
    if (std::ssize(given->second) != getDimensions(*port).size())
      return error() << "--shape gives '" << port->name() << "' "
                     << given->second.size() << " dimensions, but it has "
                     << getDimensions(*port).size();
    for (auto [dimension, spec] :
         llvm::zip(getDimensions(*port), given->second))
      if (!getSizeName(dimension).empty())
        inputs.named.try_emplace(getSizeName(dimension), spec);
  }

  SmallVector<const proto::Port *> order;
  std::string open, fixed, bounded;
  for (const proto::Port *port : ports) {
    if (options.constants.contains(port->name()))
      continue;
    if (!llvm::is_contained(llvm::make_first_range(options.states),
                            port->name()))
      order.push_back(port);
    bool isKnown = port->type().tensor().has_shape();
    SmallVector<std::string> declared, small, large;
    for (const proto::Type::Dimension &dimension : getDimensions(*port)) {
      bool isFree = isOpen(dimension);
      isKnown &= !isFree || inputs.named.contains(getSizeName(dimension));
      std::string size = std::to_string(dimension.size());
      declared.push_back(!isFree                    ? size
                         : dimension.name().empty() ? "?"
                                                    : dimension.name());
      small.push_back(!isFree ? size : small.empty() ? "1" : "128");
      large.push_back(!isFree ? size : large.empty() ? "<=8" : "<=512");
    }
    if (isKnown || options.shapes.contains(port->name()))
      continue;
    getNeeds().shapes.push_back(port->name());
    open += (open.empty() ? "'" : ", '") + port->name() + "' [" +
            (declared.empty() ? "..." : llvm::join(declared, ", ")) + "]";
    fixed += " --shape " + port->name() + "=" +
             (small.empty() ? "1x128" : llvm::join(small, "x"));
    if (bounded.empty())
      bounded = port->name() + "=" +
                (large.empty() ? "1x<=512" : llvm::join(large, "x"));
  }
  if (!open.empty())
    return error() << "the model leaves sizes open in " << open
                   << "; fix them, as in" << fixed
                   << ", or bound them, as in --shape '" << bounded << "'";

  // States follow the inputs.
  for (StringRef name : llvm::make_first_range(options.states))
    order.push_back(findNamed(model->graph().inputs(), name));
  return success(llvm::all_of(order, [&](const proto::Port *port) {
    return succeeded(declareInput(*port, inputs, scope));
  }));
}

LogicalResult Importer::finishState(Value before, Value after, Inputs &inputs) {
  auto refuse = [&] {
    return error() << "the state '" << nn::getPath(before.getLoc()) << "' is "
                   << nn::formatType(before.getType()) << " before a run and "
                   << nn::formatType(after.getType()) << " after it";
  };
  auto type = cast<ShapedType>(before.getType());
  if (type.hasStaticShape())
    return type == after.getType()
               ? success()
               : refuse() << "; if it grows, bound that size with --shape";
  auto concat = after.getDefiningOp<nn::ConcatOp>();
  if (type.getNumDynamicDims() > 1 || !concat ||
      concat.getInputs().front() != before ||
      !type.isDynamicDim(concat.getAxis()))
    return refuse()
           << "; one with a bounded size must grow by a Concat along that axis";
  concat.setInPlace(true);
  nn::SymbolAttr length = nn::getShape(before)[concat.getAxis()].getSymbol();
  nn::Size grown = nn::getShape(after)[concat.getAxis()];
  if (grown.getMin() > length.getMax())
    return refuse() << ", which is beyond its bound";
  if (inputs.lengths.try_emplace(length, grown.getDynamic()).first->second !=
      grown.getDynamic())
    return refuse() << ", but another of the same length grows differently";
  return success();
}

LogicalResult Importer::importModel(ModuleOp module) {
  Location unknown = builder.getUnknownLoc();
  StringRef stem = llvm::sys::path::stem(options.path);
  builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(
      builder, unknown, toIdentifier(stem.empty() ? "model" : stem),
      builder.getFunctionType({}, {}));
  Block &body = *function.addEntryBlock();
  builder.setInsertionPointToEnd(&body);

  Frame frame{model->operator_sets()};
  Scope scope{frame};
  Inputs inputs;
  if (failed(checkOperators()) || failed(checkOptions()) ||
      failed(bindConstants(scope)) || failed(declareInputs(inputs, scope)))
    return failure();
  FailureOr<SmallVector<Datum>> outputs = importGraph(model->graph(), scope);
  if (failed(outputs))
    return failure();

  auto named = [&](StringRef name) {
    return builder.getNamedAttr(nn::kNameAttr, builder.getStringAttr(name));
  };
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> resultAttributes;
  llvm::StringMap<Value> byName;
  for (auto [port, output] : llvm::zip(model->graph().outputs(), *outputs)) {
    if (!output.tensor)
      return error() << "the output '" << port.name() << "' is not a tensor";
    if (int32_t code = port.type().tensor().element()) {
      llvm::Expected<ElementType> declared = decodeElementType(code);
      if (!declared)
        return error() << "output '" << port.name()
                       << "': " << toString(declared.takeError());
      if (*declared != nn::toElementType(getElement(output.tensor)))
        return error() << "the output '" << port.name() << "' is declared as "
                       << getName(*declared) << ", but is "
                       << nn::formatType(output.tensor.getType());
    }
    byName[port.name()] = output.tensor;
    if (llvm::is_contained(llvm::make_second_range(options.states),
                           port.name()))
      continue;
    for (nn::Size size : nn::getShape(output.tensor))
      if (!size.isStatic() &&
          !llvm::all_of(size.getDynamic().getSymbols(), [&](Attribute symbol) {
            return llvm::is_contained(inputs.sizes, symbol);
          }))
        return error()
               << "the output '" << port.name() << "' cannot be "
               << nn::formatType(output.tensor.getType())
               << ", since its caller does not know the length of a state";
    results.push_back(output.tensor);
    resultAttributes.push_back(builder.getDictionaryAttr(named(port.name())));
  }

  SmallVector<DictionaryAttr> argumentAttributes;
  for (StringRef name :
       ArrayRef(argumentNames).drop_back(options.states.size()))
    argumentAttributes.push_back(builder.getDictionaryAttr(named(name)));
  for (auto [number, state] : llvm::enumerate(options.states)) {
    results.push_back(byName[state.second]);
    if (failed(finishState(scope.values[state.first].tensor, results.back(),
                           inputs)))
      return failure();
    resultAttributes.push_back(builder.getDictionaryAttr(
        {named(state.first),
         builder.getNamedAttr(
             nn::kStateAttr,
             builder.getI64IntegerAttr(static_cast<int64_t>(number)))}));
    argumentAttributes.push_back(resultAttributes.back());
  }

  func::ReturnOp::create(builder, unknown, results);
  function.setType(
      builder.getFunctionType(body.getArgumentTypes(), ValueRange(results)));
  function.setAllArgAttrs(argumentAttributes);
  function.setAllResultAttrs(resultAttributes);
  function->setAttr(nn::kSymbolsAttr, builder.getArrayAttr(inputs.sizes));
  SmallVector<Attribute> lengths;
  for (auto [length, grown] : inputs.lengths)
    lengths.push_back(builder.getArrayAttr({length, grown}));
  if (!lengths.empty())
    function->setAttr(nn::kLengthsAttr, builder.getArrayAttr(lengths));
  nn::eraseDeadOps(body);
  return success();
}
