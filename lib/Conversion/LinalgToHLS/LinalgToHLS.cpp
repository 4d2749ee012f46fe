//===- LinalgToHLS.cpp - Turn calls of kernels into a dataflow region -----===//
//
// Every stream has one writer and one reader. So a buffer with several readers
// gets a process that copies it, and a change of word width gets one too.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Support/Text.h"
#include <numeric>

namespace pantile {
#define GEN_PASS_DEF_CONVERTLINALGTOHLSPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static ChannelType reshape(ChannelType type, int64_t width) {
  return ChannelType::get(type.getContext(), Link::Fifo, type.getWords() * type.getWidth() / width, width,
                          type.getElement());
}

/// The narrowest port that keeps up with `stream`. Words are 32 to 512 bits, so
/// narrow integers travel as i32.
static ChannelType getPort(ChannelType stream, Link link) {
  constexpr int64_t kNarrowest = 32, kWidest = 512;
  Type element = stream.getElement();
  if (element.getIntOrFloatBitWidth() < kNarrowest)
    element = IntegerType::get(stream.getContext(), kNarrowest);
  int64_t count = stream.getWords() * stream.getWidth(), width = 1;
  while (width < stream.getWidth() && count % (2 * width) == 0 &&
         2 * width * element.getIntOrFloatBitWidth() <= kWidest)
    width *= 2;
  return ChannelType::get(stream.getContext(), link, count / width, width, element);
}

namespace {
class DataflowBuilder {
public:
  DataflowBuilder(func::FuncOp model, Link link);
  LogicalResult build(SymbolTable &kernels);

private:
  struct Stage {
    func::CallOp call;
    Process process;
    Shape shape;
  };

  Value addStream(const Twine &label, ChannelType type, Location location);
  void addProcess(const Twine &name, func::FuncOp function, ValueRange channels);
  Value addPort(BlockArgument buffer, ChannelType stream);
  /// Gives the words of `channel` in the form of `wanted`.
  Value adapt(Value channel, ChannelType wanted, StringRef label);
  /// Makes a stream of `channel` for each reader of `buffer`.
  void distribute(Value buffer, Value channel, StringRef label);

  func::FuncOp model, top;
  Link link;
  OpBuilder declarations, calls;
  IdentifierPool names, labels;
  SmallVector<Stage, 0> stages;
  /// What each reader of a buffer wants, and then what it gets, in their order.
  DenseMap<Value, SmallVector<ChannelType>> demands;
  DenseMap<Value, SmallVector<Value>> supplies;
  DenseMap<Value, Value> ports;
};
} // namespace

DataflowBuilder::DataflowBuilder(func::FuncOp model, Link link)
    : model(model), link(link), declarations(model), calls(model) {
  top = func::FuncOp::create(calls, model.getLoc(), model.getName(), calls.getFunctionType({}, {}));
  names.reserve(model.getName());
  calls.setInsertionPointToEnd(top.addEntryBlock());
  declarations.setInsertionPoint(ControlOp::create(calls, model.getLoc()));
  DataflowOp::create(calls, model.getLoc());
  calls.setInsertionPoint(func::ReturnOp::create(calls, model.getLoc()));
}

Value DataflowBuilder::addStream(const Twine &label, ChannelType type, Location location) {
  OpBuilder::InsertionGuard guard(calls);
  if (auto made = top.getOps<func::CallOp>(); !made.empty())
    calls.setInsertionPoint(*made.begin());
  return StreamOp::create(calls, location, type, labels.claim(label.str()), /*depth=*/2);
}

void DataflowBuilder::addProcess(const Twine &name, func::FuncOp function, ValueRange channels) {
  function.setName(names.claim(name.str()));
  OpBuilder(top).insert(function);
  func::CallOp::create(calls, function.getLoc(), function, channels);
}

Value DataflowBuilder::addPort(BlockArgument buffer, ChannelType stream) {
  Value port = ports[buffer];
  port.setType(getPort(stream, link));
  return port;
}

Value DataflowBuilder::adapt(Value channel, ChannelType wanted, StringRef label) {
  auto given = cast<ChannelType>(channel.getType());
  if (given == wanted)
    return channel;
  if (int64_t common = std::lcm(given.getWidth(), wanted.getWidth());
      common != given.getWidth() && common != wanted.getWidth())
    return adapt(adapt(channel, reshape(wanted, common), label), wanted, label);
  Value adapted = addStream(label + "_x" + Twine(wanted.getWidth()), wanted, channel.getLoc());
  addProcess(label + (given.isPort() ? "_load" : "_repack"), buildMover(channel.getLoc(), given, wanted),
             {channel, adapted});
  return adapted;
}

void DataflowBuilder::distribute(Value buffer, Value channel, StringRef label) {
  ArrayRef<ChannelType> wanted = demands[buffer];
  SmallVector<Value> copies = {channel};
  if (wanted.size() > 1) {
    auto type = cast<ChannelType>(channel.getType());
    type = ChannelType::get(type.getContext(), Link::Fifo, type.getWords(), type.getWidth(), wanted.front().getElement());
    for (size_t reader : llvm::seq(wanted.size()))
      copies.push_back(addStream(label + "_copy" + Twine(reader), type, channel.getLoc()));
    addProcess(label + "_fork",
               buildMover(channel.getLoc(), cast<ChannelType>(channel.getType()), SmallVector<ChannelType>(wanted.size(), type)),
               copies);
  }
  SmallVector<Value> &streams = supplies[buffer];
  for (auto [copy, type] : llvm::zip(ArrayRef(copies).take_back(wanted.size()), wanted))
    streams.insert(streams.begin(), adapt(copy, type, label));
}

LogicalResult DataflowBuilder::build(SymbolTable &kernels) {
  for (auto call : model.getOps<func::CallOp>()) {
    Process process(kernels.lookup<func::FuncOp>(call.getCallee()), call);
    DenseI64ArrayAttr unroll = kUnroll.get(process.kernel);
    std::optional<Shape> shape =
        process.getShape(unroll ? unroll.asArrayRef() : ArrayRef(SmallVector<int64_t>(process.sizes.size(), 1)));
    if (!shape)
      return process.kernel.emitOpError("cannot be unrolled by these factors");
    SmallVector<Type> channels = getChannels(process, *shape);
    const Type *channel = channels.begin();
    for (const Source &source : process.sources)
      if (!source.prepared)
        demands[call.getOperand(source.buffer)].push_back(cast<ChannelType>(*channel++));
    stages.push_back({call, std::move(process), std::move(*shape)});
  }

  SmallVector<DictionaryAttr> attributes;
  for (BlockArgument buffer : model.getArguments()) {
    unsigned number = buffer.getArgNumber();
    if (model.getArgAttr(number, kernel::kPreparedAttr))
      continue;
    auto type = cast<MemRefType>(buffer.getType());
    auto plain = ChannelType::get(model.getContext(), Link::Fifo, type.getNumElements(), 1, type.getElementType());
    ports[buffer] = top.front().addArgument(getPort(plain, link), buffer.getLoc());
    InterfaceOp::create(declarations, buffer.getLoc(), ports[buffer], std::ssize(attributes));
    attributes.push_back(model.getArgAttrDict(number));
    if (model.getArgAttr(number, kernel::kResultAttr))
      continue;
    if (demands[buffer].empty())
      return emitError(buffer.getLoc()) << "the input '" << nn::getPath(buffer.getLoc())
                                        << "' is never read, and a port must be";
    ChannelType widest = *llvm::max_element(
        demands[buffer], [](ChannelType a, ChannelType b) { return a.getWidth() < b.getWidth(); });
    distribute(buffer, addPort(buffer, widest), nn::getPath(buffer.getLoc()));
  }

  for (Stage &stage : stages) {
    SmallVector<Value> channels;
    for (const Source &source : stage.process.sources)
      if (!source.prepared)
        channels.push_back(supplies[stage.call.getOperand(source.buffer)].pop_back_val());
    std::string name = stage.call.getCallee().str();
    func::FuncOp function = buildProcess(stage.process, stage.shape);
    auto type = cast<ChannelType>(function.getArgumentTypes().back());
    channels.push_back(addStream(name + "_out", type, function.getLoc()));
    stage.process.kernel.erase();
    addProcess(name, function, channels);

    Value result = stage.call.getOperands().back();
    if (auto output = dyn_cast<BlockArgument>(result)) {
      Value port = addPort(output, type);
      auto wanted = cast<ChannelType>(port.getType());
      int64_t common = std::lcm(type.getWidth(), wanted.getWidth());
      Value last = common == wanted.getWidth() ? channels.back() : adapt(channels.back(), reshape(type, common), name);
      addProcess(name + "_store", buildMover(output.getLoc(), cast<ChannelType>(last.getType()), wanted), {last, port});
    } else {
      distribute(result, channels.back(), name);
    }
  }
  top.setType(calls.getFunctionType(top.front().getArgumentTypes(), {}));
  top.setAllArgAttrs(attributes);
  model.erase();
  return success();
}

namespace {
struct ConvertLinalgToHLSPass final : pantile::impl::ConvertLinalgToHLSPassBase<ConvertLinalgToHLSPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp model = getTop(getOperation());
    SymbolTable kernels(getOperation());
    if (failed(DataflowBuilder(model, axis ? Link::Axis : Link::Master).build(kernels)))
      signalPassFailure();
  }
};
} // namespace
