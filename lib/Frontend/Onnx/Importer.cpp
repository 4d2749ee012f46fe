//===- Importer.cpp - Turning an ONNX graph into ops ----------------------===//
//
// Parses the file, checks that every operator is known, and builds the nodes in
// an order in which each follows its inputs.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "Idioms.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/Limits.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/JSON.h"
#include <set>

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

OnnxImport pantile::importOnnx(StringRef bytes, MLIRContext *context,
                               const OnnxOptions &options) {
  context->loadDialect<nn::NNDialect>();
  Location unknown = UnknownLoc::get(context);
  OnnxImport result;
  auto model = std::make_shared<proto::Model>();
  if (bytes.size() > INT_MAX) {
    emitError(unknown) << "an ONNX file holds at most 2 GiB; save the model "
                          "with external data";
  } else if (!model->ParseFromArray(bytes.data(),
                                    static_cast<int>(bytes.size())) ||
             !model->has_graph() || model->operator_sets().empty()) {
    emitError(unknown)
        << "this is not an ONNX model, or it is truncated or damaged";
  } else {
    OwningOpRef<ModuleOp> module = ModuleOp::create(unknown);
    if (succeeded(
            Importer(model, context, options, result).importModel(*module)))
      result.module = std::move(module);
  }
  return result;
}

static std::string toUtf8(StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

static StringRef getDomain(StringRef domain) {
  return domain == "ai.onnx" ? "" : domain;
}

static std::string getOperatorName(const proto::Node &node) {
  return getDomain(node.domain()).empty() ? node.type()
                                          : node.domain() + "." + node.type();
}

/// A node without a name goes by its first output.
static std::string getLabel(const proto::Node &node) {
  return "'" +
         (node.name().empty() && !node.outputs().empty() ? node.outputs(0)
                                                         : node.name()) +
         "'";
}

Importer::Importer(std::shared_ptr<const proto::Model> model,
                   MLIRContext *context, const OnnxOptions &options,
                   OnnxImport &result)
    : builder(context), folder(result.weights), operators(context),
      model(model), options(options), result(result),
      reader(model, options.path, result.files) {
  for (const proto::Function &function : model->functions())
    functions[{getDomain(function.domain()), function.name(),
               function.overload()}] = &function;
  handler =
      context->getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
        if (firstError)
          return;
        firstError = diagnostic.str();
        if (!active.empty())
          firstError = "node " + getLabel(*active.back()) + " (" +
                       getOperatorName(*active.back()) + "): " + *firstError;
        if (active.size() > 1)
          *firstError += " (inside node " + getLabel(*active.front()) + ")";
      });
}

Importer::~Importer() {
  builder.getContext()->getDiagEngine().eraseHandler(handler);
  if (!firstError)
    return;
  // Names are any bytes, and a terminal would obey some of them.
  std::replace_if(
      firstError->begin(), firstError->end(),
      [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, '?');
  error() << toUtf8(*firstError);
}

const proto::Function *Importer::findFunction(const proto::Node &node) const {
  auto found =
      functions.find({getDomain(node.domain()), node.type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

LogicalResult Importer::checkOperators() {
  std::map<std::string, SmallVector<std::string>> missing;
  llvm::SetVector<const Repeated<proto::Node> *> bodies;
  bodies.insert(&model->graph().nodes());
  for (size_t next = 0; next < bodies.size(); ++next) {
    for (const proto::Node &node : *bodies[next]) {
      for (const proto::Attribute &attribute : node.attributes())
        bodies.insert(&attribute.graph().nodes());
      if (const proto::Function *function = findFunction(node))
        bodies.insert(&function->nodes());
      else if (!operators.byName.contains(getOperatorName(node)))
        missing[getOperatorName(node)].push_back(getLabel(node));
    }
  }
  if (missing.empty())
    return success();
  constexpr size_t kMostNodes = 5;
  InFlightDiagnostic list =
      error() << "the model has operators that are not supported:";
  for (auto &[name, nodes] : missing) {
    list << "\n  " << Twine(name) << ": "
         << llvm::join(ArrayRef(nodes).take_front(kMostNodes), ", ");
    if (nodes.size() > kMostNodes)
      list << " and " << nodes.size() - kMostNodes << " more";
  }
  return list;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

static std::string makeUnique(llvm::StringMap<unsigned> &taken,
                              StringRef wanted) {
  std::string name = toUtf8(wanted);
  auto [entry, isNew] = taken.try_emplace(name, 0);
  unsigned &suffix = entry->second;
  while (!isNew)
    std::tie(entry, isNew) =
        taken.try_emplace(name + "_" + std::to_string(++suffix), 0);
  return entry->getKey().str();
}

Value Importer::importTensor(const Tensor &tensor, StringRef name) {
  // Passes look at scalars, and short lists of integers are shapes and axes.
  constexpr int64_t kLongestList = 64;
  nn::GraphBuilder graph(builder, nn::withPath(name, builder.getUnknownLoc()));
  if (tensor.getNumElements() <=
      (isFloat(tensor.getElementType()) ? 1 : kLongestList))
    return graph.constant(toAttribute(builder.getContext(), tensor));
  if (Value mask = recognizeCausalMask(graph, tensor))
    return mask;
  std::string key = makeUnique(keys, name);
  result.weights[key] = tensor;
  return graph.param(
      key, llvm::to_vector_of<nn::Size>(tensor.getShape()),
      nn::fromElementType(builder.getContext(), tensor.getElementType()));
}

Value Importer::importTensor(const proto::Tensor &tensor, StringRef name) {
  Value &value = tensors[&tensor];
  if (value)
    return value;
  llvm::Expected<Tensor> contents = reader.read(tensor);
  if (contents)
    return value = importTensor(*contents, name);
  error() << "tensor '" << name << "': " << toString(contents.takeError());
  return {};
}

FailureOr<Datum> Importer::lookUp(StringRef name, Scope &scope) {
  if (name.empty())
    return Datum();
  for (Scope *each = &scope; each; each = each->outer) {
    if (auto found = each->values.find(name); found != each->values.end())
      return found->second;
    if (const proto::Tensor *tensor = each->initializers.lookup(name)) {
      Value value = importTensor(*tensor, name);
      if (!value)
        return failure();
      return Datum(value);
    }
  }
  return error() << "'" << name
                 << "' is no input, initializer or result of a node";
}

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

/// The names that `node` reads, in its subgraphs too.
static void collectReads(const proto::Node &node, std::set<StringRef> &names) {
  names.insert(node.inputs().begin(), node.inputs().end());
  for (const proto::Attribute &attribute : node.attributes()) {
    const proto::Graph &graph = attribute.graph();
    std::set<StringRef> inner;
    for (const proto::Port &output : graph.outputs())
      inner.insert(output.name());
    for (const proto::Node &each : graph.nodes())
      collectReads(each, inner);
    for (const proto::Node &each : graph.nodes())
      for (StringRef output : each.outputs())
        inner.erase(output);
    for (const proto::Port &input : graph.inputs())
      inner.erase(input.name());
    names.merge(inner);
  }
}

/// The standard asks for sorted nodes, but tools that edit models do not
/// comply.
FailureOr<SmallVector<const proto::Node *>>
Importer::sort(const Repeated<proto::Node> &nodes) {
  llvm::StringMap<int> producers;
  for (int index : llvm::seq(nodes.size()))
    for (StringRef output : nodes[index].outputs())
      if (!output.empty() && !producers.try_emplace(output, index).second)
        return error() << "'" << output << "' is computed twice";

  enum class Mark : uint8_t { New, Open, Done };
  SmallVector<Mark> marks(nodes.size(), Mark::New);
  auto stack = llvm::to_vector(llvm::reverse(llvm::seq(nodes.size())));
  SmallVector<const proto::Node *> order;
  while (!stack.empty()) {
    int top = stack.back();
    if (marks[top] != Mark::New) {
      if (std::exchange(marks[top], Mark::Done) == Mark::Open)
        order.push_back(&nodes[top]);
      stack.pop_back();
      continue;
    }
    marks[top] = Mark::Open;
    std::set<StringRef> reads;
    collectReads(nodes[top], reads);
    for (StringRef name : reads) {
      auto producer = producers.find(name);
      if (producer == producers.end() || marks[producer->second] == Mark::Done)
        continue;
      if (marks[producer->second] == Mark::Open)
        return error() << "the graph has a cycle: node " << getLabel(nodes[top])
                       << " reads '" << name << "', which depends on that node";
      stack.push_back(producer->second);
    }
  }
  return order;
}

LogicalResult Importer::importNodes(const Repeated<proto::Node> &nodes,
                                    Scope &scope) {
  FailureOr<SmallVector<const proto::Node *>> order = sort(nodes);
  return success(succeeded(order) &&
                 llvm::all_of(*order, [&](const proto::Node *node) {
                   return succeeded(importNode(*node, scope));
                 }));
}

FailureOr<SmallVector<Datum>> Importer::importGraph(const proto::Graph &graph,
                                                    Scope &scope) {
  if (!graph.sparse_initializers().empty())
    return error() << "sparse initializers are not supported";
  for (const proto::Tensor &tensor : graph.initializers())
    scope.initializers[tensor.name()] = &tensor;
  if (failed(importNodes(graph.nodes(), scope)))
    return failure();
  SmallVector<Datum> outputs;
  for (const proto::Port &port : graph.outputs()) {
    FailureOr<Datum> output = lookUp(port.name(), scope);
    if (failed(output))
      return failure();
    outputs.push_back(*output);
  }
  return outputs;
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

Results Importer::callFunction(Node &node, const proto::Function &function) {
  if (llvm::count_if(active, [&](const proto::Node *each) {
        return findFunction(*each) == &function;
      }) > 1)
    return error() << "the function calls itself";
  Frame frame{function.operator_sets()};
  auto bind = [&](StringRef name, const proto::Attribute *fallback) {
    node.attributesRead.insert(name);
    frame.attributes[name] =
        node.hasAttribute(name) ? node.attributes[name] : fallback;
  };
  for (StringRef name : function.attribute_names())
    bind(name, nullptr);
  for (const proto::Attribute &fallback : function.defaults())
    bind(fallback.name(), &fallback);

  Scope scope{frame, nullptr, node.path + "."};
  for (auto [index, name] : llvm::enumerate(function.inputs()))
    scope.values[name] = node.getDatum(index);
  if (failed(importNodes(function.nodes(), scope)))
    return {};
  Results results;
  for (StringRef name : function.outputs())
    results.push_back(lookUp(name, scope).value_or(Datum()));
  return results;
}

Results Importer::callOperator(Node &node) {
  if (node.opset < 1)
    return error() << "the model imports no version of this operator's domain";
  if (getDomain(node.source.domain()).empty() && node.opset > kNewestOpset)
    return error() << "opset " << node.opset
                   << " is newer than the last that is supported, "
                   << kNewestOpset;
  const Operator &definition =
      operators.byName.at(getOperatorName(node.source));
  for (size_t index : llvm::seq(definition.requiredInputs))
    if (!node.hasInput(index))
      return error() << "input " << index << " is missing";
  for (auto [name, input] : llvm::zip(node.source.inputs(), node.inputs))
    if (input.sequence && !definition.takesSequences)
      return error() << "'" << name << "' must be a tensor, found a sequence";
  // So that an operator can cast an input without asking whether that worked.
  constexpr int64_t kMostElements = limits::kTensorBytes / sizeof(double);
  for (auto [name, input] : llvm::zip(node.source.inputs(), node.inputs)) {
    int64_t elements = 1;
    for (nn::Size size :
         input.tensor ? nn::getShape(input.tensor) : nn::Shape())
      elements *= std::max<int64_t>(size.getMax(), 1);
    if (elements > kMostElements)
      return error() << "'" << name << "' has more than the limit of "
                     << kMostElements << " elements";
  }
  return definition.import ? definition.import(node) : node.callOwnFunction();
}

Value Importer::finishResult(Node &node, Value value) {
  value = recognizeLayer(node, value);
  if (node.firstFloat && !node.firstFloat.isF64() && getElement(value).isF32())
    value = node.graph.cast(value, node.firstFloat);
  // Passes recognise a scale or a fill only if it is a constant.
  auto type = cast<ShapedType>(value.getType());
  if (!type.hasStaticShape() || type.getNumElements() != 1 ||
      nn::getSplat(value))
    return value;
  const Folder::Known *known = folder.fold(value);
  if (!known || known->readsWeights ||
      !isa_and_present<IntegerAttr, FloatAttr>(known->elements.front()))
    return value;
  return node.graph.constant(
      DenseElementsAttr::get(type, known->elements.front()));
}

LogicalResult Importer::importNode(const proto::Node &source, Scope &scope) {
  active.push_back(&source);
  llvm::scope_exit leave([&] { active.pop_back(); });
  if (std::ssize(active) > limits::kCallDepth)
    return error() << "functions and subgraphs nest deeper than the limit of "
                   << limits::kCallDepth;
  if (++nodeCount > limits::kOperations)
    return error() << "the model has more than the limit of "
                   << limits::kOperations << " operations";
  SmallVector<Datum> inputs;
  for (StringRef name : source.inputs()) {
    FailureOr<Datum> input = lookUp(name, scope);
    if (failed(input))
      return failure();
    inputs.push_back(*input);
  }
  int64_t opset = 0;
  for (const proto::OperatorSet &set : scope.frame.operatorSets)
    if (getDomain(set.domain()) == getDomain(source.domain()))
      opset = set.version();
  StringRef name = StringRef(source.name()).trim('/');
  std::string path = scope.prefix + (name.empty() ? source.type() : name.str());
  llvm::replace(path, '/', '.');

  Node node(*this, source, scope, makeUnique(paths, path), std::move(inputs),
            opset);
  const proto::Function *function = findFunction(source);
  Results results =
      function ? callFunction(node, *function) : callOperator(node);
  if (hasFailed() || failed(node.checkAllRead()))
    return failure();
  for (auto [index, output] : llvm::enumerate(source.outputs())) {
    if (output.empty())
      continue;
    if (index >= results.size())
      return error() << "output " << index << ", '" << output
                     << "', is not supported";
    Datum datum = results[index];
    if (datum.tensor)
      datum.tensor = finishResult(node, datum.tensor);
    if (!scope.values.try_emplace(output, datum).second)
      return error() << "'" << output << "' is both an input and a result";
  }
  return failure(hasFailed());
}
