//===- Inputs.cpp - The inputs of an ONNX model ---------------------------===//
//
// Gives each input a value or a shape with known bounds, and says what to do
// about whatever is left open.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/Text.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

struct Importer::Sizes {
  /// What `--shape` makes of each named dimension.
  llvm::StringMap<DimensionSpec> named;
  /// By name, or else by axis; then by bound, and by whether it is a length.
  std::map<std::tuple<std::string, int64_t, bool>, nn::SymbolAttr> symbols;
  IdentifierPool names;
  /// The symbols that callers pass.
  SmallVector<Attribute> passed;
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
          argumentNames[cast<BlockArgument>(source).getArgNumber()]);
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

LogicalResult Importer::findInputs() {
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

  auto given = llvm::to_vector(options.shapes.keys());
  llvm::sort(given);
  return success(llvm::all_of(given, [&](StringRef name) {
    return succeeded(expectInput("--shape", name));
  }));
}

LogicalResult Importer::expectInput(StringRef option, StringRef name) {
  auto names = llvm::map_to_vector(
      ports, [](const proto::Port *port) -> StringRef { return port->name(); });
  if (llvm::is_contained(names, name))
    return success();
  return error() << option << " names '" << name
                 << "', which is not an input; the inputs are "
                 << llvm::join(names, ", ");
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

FailureOr<Value> Importer::addArgument(StringRef name, ArrayRef<nn::Size> shape,
                                       Type element) {
  Location location = nn::withPath(name, builder.getUnknownLoc());
  FailureOr<RankedTensorType> type =
      nn::getCheckedType(location, shape, element);
  if (failed(type))
    return failure();
  argumentNames.emplace_back(name);
  return builder.getBlock()->addArgument(*type, location);
}

/// What the bounded dimensions that are one size have in common.
static std::string getSizeKey(const proto::Port &port, size_t axis) {
  StringRef name =
      getDimensions(port).empty() ? "" : getSizeName(getDimensions(port)[axis]);
  return name.empty() ? "size_" + std::to_string(axis) : name.str();
}

LogicalResult Importer::declareInput(const proto::Port &port, Sizes &sizes,
                                     Scope &scope) {
  llvm::Expected<ElementType> element =
      decodeElementType(port.type().tensor().element());
  if (!element)
    return error() << "input '" << port.name()
                   << "': " << toString(element.takeError());
  auto getSpecs = [&](const proto::Port &each) {
    SmallVector<DimensionSpec> specs = options.shapes.lookup(each.name());
    if (!options.shapes.contains(each.name()))
      for (const proto::Type::Dimension &dimension : getDimensions(each))
        specs.push_back(isOpen(dimension)
                            ? sizes.named.at(getSizeName(dimension))
                            : DimensionSpec{dimension.size()});
    return specs;
  };
  // A history's dimension is named for its whole length, while a run adds as
  // much as it has of the other inputs.
  auto findAdded = [&](int64_t bound) -> std::optional<std::string> {
    for (const proto::Port *other : ports)
      if (!findState(other->name()) &&
          !options.constants.contains(other->name()))
        for (auto [axis, spec] : llvm::enumerate(getSpecs(*other)))
          if (spec.isBound && spec.size == bound)
            return getSizeKey(*other, axis);
    return std::nullopt;
  };

  const State *state = findState(port.name());
  bool isHistory = state && state->output.empty(),
       isLength = state && !isHistory;
  nn::Shape shape;
  for (auto [axis, spec] : llvm::enumerate(getSpecs(port))) {
    if (!spec.isBound) {
      shape.push_back(spec.size);
      continue;
    }
    std::string key = getSizeKey(port, axis);
    if (isHistory)
      key = findAdded(spec.size).value_or(key);
    nn::SymbolAttr &symbol = sizes.symbols[{key, spec.size, isLength}];
    if (!symbol) {
      symbol = nn::SymbolAttr::get(builder.getContext(), sizes.names.claim(key),
                                   isLength ? 0 : 1, spec.size);
      if (!isLength)
        sizes.passed.push_back(symbol);
    }
    shape.emplace_back(symbol);
  }
  FailureOr<Value> argument = addArgument(
      port.name(), shape, nn::fromElementType(builder.getContext(), *element));
  if (failed(argument))
    return failure();
  scope.values[port.name()] = *argument;
  return success();
}

LogicalResult Importer::checkShapesAreGiven(const Sizes &sizes) {
  std::string open, fixed, bounded;
  for (const proto::Port *port : ports) {
    if (options.constants.contains(port->name()))
      continue;
    bool isKnown = port->type().tensor().has_shape();
    SmallVector<std::string> declared, small, large;
    for (const proto::Type::Dimension &dimension : getDimensions(*port)) {
      bool isFree = isOpen(dimension);
      isKnown &= !isFree || sizes.named.contains(getSizeName(dimension));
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
  return success();
}

FailureOr<SmallVector<Attribute>> Importer::declareInputs(Scope &scope) {
  Sizes sizes;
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
        sizes.named.try_emplace(getSizeName(dimension), spec);
  }
  if (failed(checkShapesAreGiven(sizes)))
    return failure();

  SmallVector<const proto::Port *> order;
  for (const proto::Port *port : ports)
    if (const State *state = findState(port->name());
        state ? state->output.empty()
              : !options.constants.contains(port->name()))
      order.push_back(port);
  // States follow the inputs.
  for (const State &state : states)
    if (!state.output.empty())
      order.push_back(findNamed(model->graph().inputs(), state.input));
  for (const proto::Port *port : order)
    if (failed(declareInput(*port, sizes, scope)))
      return failure();
  return sizes.passed;
}
