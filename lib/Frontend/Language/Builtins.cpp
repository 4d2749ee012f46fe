//===- Builtins.cpp - Functions that the compiler provides ----------------===//
//
// Each is a thin call into the graph builder. Whatever can be said in the
// language is said in the prelude instead.
//
//===----------------------------------------------------------------------===//

#include "Builtins.h"
#include "Operators.h"
#include "pantile/Dialect/NN/IR/Layers.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;
using Arguments = ArrayRef<Object>;

//===----------------------------------------------------------------------===//
// Compile-time values
//===----------------------------------------------------------------------===//

static Object callLen(Emitter &emitter, Arguments args) {
  if (args[0].isList())
    return std::ssize(args[0].getItems());
  if (args[0].isTensor() && getRank(args[0].getTensor()) > 0)
    return nn::getShape(args[0].getTensor()).front();
  return emitter.error() << args[0].describe() << " has no length";
}

static Object callInt(Emitter &emitter, Arguments args) {
  if (args[0].is<nn::Size>())
    return args[0];
  if (!args[0].is<double>() && !args[0].is<bool>())
    return emitter.error() << "cannot make an integer of "
                           << args[0].describe();
  TypedAttr value = toAttribute(emitter, args[0], emitter.builder.getI64Type());
  return value ? Object(cast<IntegerAttr>(value).getInt()) : Object();
}

static Object callAssert(Emitter &emitter, Arguments args) {
  if (args[0].get<bool>())
    return NoneValue();
  InFlightDiagnostic error = emitter.error();
  StringRef rest = args[1].get<StringRef>();
  for (const Object &value : args[2].getItems()) {
    if (!rest.contains("{}"))
      break;
    auto [before, after] = rest.split("{}");
    error << before;
    if (value.is<StringRef>())
      error << value.get<StringRef>();
    else
      error << value.str();
    rest = after;
  }
  return error << rest;
}

static Object callIsList(Emitter &, Arguments args) { return args[0].isList(); }

static Object callAxis(Emitter &emitter, Arguments args) {
  std::optional<int64_t> axis =
      emitter.graph().resolveAxis(args[0].getTensor(), args[1].getInteger());
  return axis ? Object(*axis) : Object();
}

//===----------------------------------------------------------------------===//
// Making and moving tensors
//===----------------------------------------------------------------------===//

/// Appends the numbers of `object`, and returns whether it has `shape`.
static bool flatten(const Object &object, ArrayRef<nn::Size> shape,
                    std::vector<Object> &numbers) {
  if (shape.empty()) {
    numbers.push_back(object);
    return object.isNumber() || object.is<bool>();
  }
  return object.isList() && shape.front() == std::ssize(object.getItems()) &&
         llvm::all_of(object.getItems(), [&](const Object &item) {
           return flatten(item, shape.drop_front(), numbers);
         });
}

static Object callTensor(Emitter &emitter, Arguments args) {
  auto getType = [&](ArrayRef<Object> values) {
    return args[1].isNone() ? getCommonElement(emitter, values)
                            : args[1].get<Type>();
  };
  if (args[0].isNumeric())
    return toTensor(emitter, args[0], getType(args[0]));

  nn::Shape shape;
  for (const Object *first = &args[0];
       first->isList() && !first->getItems().empty();
       first = first->getItems().data())
    shape.push_back(std::ssize(first->getItems()));
  std::vector<Object> numbers;
  if (!flatten(args[0], shape, numbers))
    return emitter.error() << "cannot make a tensor of " << args[0].describe()
                           << ": expected numbers in lists of equal length";
  nn::GraphBuilder graph = emitter.graph();
  FailureOr<RankedTensorType> type =
      nn::getCheckedType(graph.location, shape, getType(numbers));
  if (failed(type) || failed(emitter.spend(10 * std::ssize(numbers))))
    return {};
  SmallVector<Attribute> elements;
  for (const Object &number : numbers) {
    elements.push_back(toAttribute(emitter, number, type->getElementType()));
    if (!elements.back())
      return {};
  }
  return graph.constant(DenseElementsAttr::get(*type, elements));
}

static Object callRange(Emitter &emitter, Arguments args) {
  return emitter.graph().range(args[0].getSize(), args[1].getSize());
}

static Object callNoise(Emitter &emitter, Arguments args) {
  nn::GraphBuilder graph = emitter.graph();
  return nn::drawNoise(graph, args[0].getSizes());
}

static Object callReshape(Emitter &emitter, Arguments args) {
  return emitter.graph().reshape(args[0].getTensor(), args[1].getSizes());
}

static Object callBroadcast(Emitter &emitter, Arguments args) {
  return emitter.graph().broadcast(args[0].getTensor(), args[1].getSizes());
}

static Object callPermute(Emitter &emitter, Arguments args) {
  return emitter.graph().transpose(args[0].getTensor(), args[1].getIntegers());
}

static Object callNarrow(Emitter &emitter, Arguments args) {
  return emitter.graph().slice(args[0].getTensor(), args[1].getInteger(),
                               args[2].getSize(), args[3].getSize());
}

static Object callGather(Emitter &emitter, Arguments args) {
  return emitter.graph().gather(args[0].getTensor(), args[1].getTensor(),
                                args[2].getInteger());
}

static Object callConcat(Emitter &emitter, Arguments args) {
  Arguments parts = args[0].getItems();
  if (parts.empty() || !llvm::all_of(parts, std::mem_fn(&Object::isTensor)))
    return emitter.error() << "expected a list of tensors, found "
                           << args[0].describe();
  if (failed(emitter.spend(10 * std::ssize(parts))))
    return {};
  return emitter.graph().concat(
      llvm::map_to_vector(parts, std::mem_fn(&Object::getTensor)),
      args[1].getInteger());
}

static Object callPad(Emitter &emitter, Arguments args) {
  Value input = args[0].getTensor();
  SmallVector<int64_t> before = args[1].getIntegers(),
                       after = args[2].getIntegers();
  StringRef mode = args[3].get<StringRef>();
  if (mode != "constant")
    return emitter.graph().pad(input, before, after,
                               mode == "reflect"    ? nn::PadMode::Reflect
                               : mode == "circular" ? nn::PadMode::Wrap
                                                    : nn::PadMode::Edge);
  TypedAttr value = toAttribute(emitter, args[4], getElement(input));
  return value ? emitter.graph().pad(input, before, after, value) : Value();
}

static Object callResize(Emitter &emitter, Arguments args) {
  nn::GraphBuilder graph = emitter.graph();
  nn::ResizeMode mode = args[4].get<StringRef>() == "nearest"
                            ? nn::ResizeMode::Nearest
                        : args[5].get<bool>() ? nn::ResizeMode::LinearCorners
                                              : nn::ResizeMode::Linear;
  return nn::resize(
      graph, args[0].getTensor(), args[1].getInteger(), args[2].getSize(), mode,
      args[3].isNone() ? std::nullopt : std::optional(args[3].getNumber()));
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static nn::Combiner getCombiner(const Object &name) {
  return *nn::symbolizeCombiner(name.get<StringRef>());
}

static Object callReduce(Emitter &emitter, Arguments args) {
  Value input = args[1].getTensor();
  SmallVector<int64_t> axes = args[2].isNone()
                                  ? llvm::to_vector(llvm::seq(getRank(input)))
                                  : args[2].getIntegers();
  if (args[0].get<StringRef>() == "mean")
    return emitter.graph().mean(input, axes, args[3].get<bool>());
  return emitter.graph().reduce(getCombiner(args[0]), input, axes,
                                args[3].get<bool>());
}

static Object callScatter(Emitter &emitter, Arguments args) {
  nn::CombinerAttr combiner;
  if (!args[3].isNone())
    combiner = nn::CombinerAttr::get(emitter.builder.getContext(),
                                     getCombiner(args[3]));
  return emitter.graph().create<nn::ScatterOp>(
      combiner, args[0].getTensor(), args[1].getTensor(), args[2].getTensor());
}

static Object callArgReduce(Emitter &emitter, Arguments args) {
  return emitter.graph().argReduce(getCombiner(args[0]), args[1].getTensor(),
                                   args[2].getInteger(), args[3].get<bool>());
}

static Object callAttention(Emitter &emitter, Arguments args) {
  if (!args[4].isNone() && !args[4].isTensor())
    return emitter.error() << "a mask must be a tensor, found "
                           << args[4].describe();
  if (!args[5].isNone() && !args[5].isNumber())
    return emitter.error() << "a scale must be a number, found "
                           << args[5].describe();
  nn::Shape query = nn::getShape(args[0].getTensor());
  nn::Size size = query.empty() ? 1 : query.back();
  if (args[5].isNone() && !size.isStatic())
    return emitter.error() << "queries of the dynamic size " << size.str()
                           << " need a scale";
  return emitter.graph().attention(
      args[0].getTensor(), args[1].getTensor(), args[2].getTensor(),
      args[4].isNone() ? Value() : args[4].getTensor(),
      {.scale = args[5].isNone()
                    ? 1 / std::sqrt(static_cast<double>(size.getStatic()))
                    : args[5].getNumber(),
       .causal = args[3].get<bool>(),
       .zeroEmptyRows = true});
}

static Object callAppend(Emitter &emitter, Arguments args) {
  Value first = args[0].getTensor();
  while (auto earlier = first.getDefiningOp<nn::ConcatOp>())
    first = earlier.getInputs().front();
  // Only the length of a state can be zero.
  nn::Shape shape = nn::getShape(first);
  nn::Size *length = llvm::find_if(shape, [](nn::Size size) {
    return size.getSymbol() && size.getMin() == 0;
  });
  if (length == shape.end())
    return emitter.error()
           << "'append' needs a state with a bounded size, found "
           << args[0].describe();
  return emitter.graph().concat({args[0].getTensor(), args[1].getTensor()},
                                length - shape.begin());
}

static Object callSoftmax(Emitter &emitter, Arguments args) {
  return emitter.graph().softmax(args[0].getTensor(), args[1].getInteger());
}

static Object callNormalize(Emitter &emitter, Arguments args) {
  return emitter.graph().normalize(args[0].getTensor(), args[1].getIntegers(),
                                   args[2].getNumber(), args[3].get<bool>());
}

/// From the arguments `stride, dilation, before, after`.
static nn::Window getWindow(Arguments args) {
  return {args[0].getIntegers(), args[1].getIntegers(), args[2].getIntegers(),
          args[3].getIntegers()};
}

static Object callConv(Emitter &emitter, Arguments args) {
  return emitter.graph().conv(args[0].getTensor(), args[1].getTensor(),
                              getWindow(args.drop_front(2)),
                              args[6].getInteger());
}

static Object callConvTranspose(Emitter &emitter, Arguments args) {
  return emitter.graph().convTranspose(args[0].getTensor(), args[1].getTensor(),
                                       getWindow(args.drop_front(2)),
                                       args[6].getInteger());
}

static Object callMaxPool(Emitter &emitter, Arguments args) {
  nn::GraphBuilder graph = emitter.graph();
  return nn::maxPool(graph, args[0].getTensor(), args[1].getIntegers(),
                     getWindow(args.drop_front(2)), args[6].get<bool>());
}

static Object callAveragePool(Emitter &emitter, Arguments args) {
  nn::GraphBuilder graph = emitter.graph();
  return nn::averagePool(graph, args[0].getTensor(), args[1].getIntegers(),
                         getWindow(args.drop_front(2)), args[6].get<bool>(),
                         args[7].get<bool>());
}

template <nn::Function function>
static Object callMap(Emitter &emitter, Arguments args) {
  return applyFunction(emitter, function, args);
}

Object language::callBuiltin(Emitter &emitter, StringRef name,
                             Arguments arguments) {
  struct Builtin {
    StringRef name;
    Object (*call)(Emitter &, Arguments);
  };
  static constexpr Builtin kBuiltins[] = {
      {"len", callLen},
      {"int", callInt},
      {"assert", callAssert},
      {"_is_list", callIsList},
      {"_axis", callAxis},
      {"tensor", callTensor},
      {"_range", callRange},
      {"_noise", callNoise},
      {"reshape", callReshape},
      {"broadcast_to", callBroadcast},
      {"permute", callPermute},
      {"narrow", callNarrow},
      {"append", callAppend},
      {"attention", callAttention},
      {"concat", callConcat},
      {"_gather", callGather},
      {"_pad", callPad},
      {"_resize", callResize},
      {"_reduce", callReduce},
      {"_arg_reduce", callArgReduce},
      {"_scatter", callScatter},
      {"softmax", callSoftmax},
      {"_normalize", callNormalize},
      {"_conv", callConv},
      {"_conv_transpose", callConvTranspose},
      {"_max_pool", callMaxPool},
      {"_average_pool", callAveragePool},
      {"maximum", callMap<nn::Function::Max>},
      {"minimum", callMap<nn::Function::Min>},
      {"where", callMap<nn::Function::Select>},
  };
  for (const Builtin &builtin : kBuiltins)
    if (builtin.name == name)
      return builtin.call(emitter, arguments);
  // The others are the dialect's scalar functions, under the same names.
  return applyFunction(emitter, *nn::symbolizeFunction(name), arguments);
}
