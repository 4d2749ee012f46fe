//===- Dataflow.cpp - Turn calls of kernels into a dataflow region --------===//
//
// Every stream has one writer and one reader. So a buffer with several readers
// gets a process that copies it, and a change of word width gets one too.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Support/Text.h"
#include <numeric>

namespace pantile {
#define GEN_PASS_DEF_CONVERTLINALGTODATAFLOWPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static ChannelType reshape(ChannelType type, int64_t width) {
  return ChannelType::get(type.getContext(), Link::Fifo,
                          type.getWords() * type.getWidth() / width, width,
                          type.getElement());
}

/// Words are 32 to 512 bits, so narrow integers travel as i32.
ChannelType hls::getPort(ChannelType stream, Link link) {
  constexpr int64_t kNarrowest = 32, kWidest = 512;
  Type element = stream.getElement();
  if (element.getIntOrFloatBitWidth() < kNarrowest)
    element = IntegerType::get(stream.getContext(), kNarrowest);
  int64_t count = stream.getWords() * stream.getWidth(), width = 1;
  while (width < stream.getWidth() && count % (2 * width) == 0 &&
         2 * width * element.getIntOrFloatBitWidth() <= kWidest)
    width *= 2;
  return ChannelType::get(stream.getContext(), link, count / width, width,
                          element);
}

namespace {
class DataflowBuilder {
public:
  DataflowBuilder(func::FuncOp model, Link link);
  LogicalResult build(std::vector<KernelNest> nests);

private:
  struct Stage {
    Process process;
    Shape shape;
  };

  Value addStream(const Twine &label, ChannelType type, Location location);
  void addProcess(const Twine &name, func::FuncOp function,
                  ValueRange channels);
  Value addPort(BlockArgument buffer, ChannelType stream);
  /// Gives the words of `channel` in the form of `wanted`.
  Value adapt(Value channel, ChannelType wanted, StringRef label);
  /// Makes a stream of `channel` for each reader of `buffer`.
  void distribute(Value buffer, Value channel, StringRef label);

  func::FuncOp model, top;
  Link link;
  OpBuilder calls;
  IdentifierPool names, labels;
  SmallVector<Stage, 0> stages;
  /// What each reader of a buffer wants, and then what it gets, in their order.
  DenseMap<Value, SmallVector<ChannelType>> demands;
  DenseMap<Value, SmallVector<Value>> supplies;
  DenseMap<Value, Value> ports;
};
} // namespace

func::FuncOp hls::createTop(func::FuncOp model, DenseMap<Value, Value> &ports) {
  OpBuilder builder(model);
  auto top = func::FuncOp::create(builder, model.getLoc(), model.getName(),
                                  builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(top.addEntryBlock());
  SmallVector<DictionaryAttr> attributes;
  for (BlockArgument buffer : model.getArguments()) {
    if (model.getArgAttr(buffer.getArgNumber(), kernel::kPreparedAttr))
      continue;
    auto type = cast<MemRefType>(buffer.getType());
    ports[buffer] = top.front().addArgument(
        ChannelType::get(model.getContext(), Link::Fifo, type.getNumElements(),
                         1, type.getElementType()),
        buffer.getLoc());
    InterfaceOp::create(builder, buffer.getLoc(), ports[buffer],
                        std::ssize(attributes));
    attributes.push_back(model.getArgAttrDict(buffer.getArgNumber()));
  }
  ControlOp::create(builder, model.getLoc(), ValueRange());
  DataflowOp::create(builder, model.getLoc());
  func::ReturnOp::create(builder, model.getLoc());
  top.setType(builder.getFunctionType(top.front().getArgumentTypes(), {}));
  top.setAllArgAttrs(attributes);
  return top;
}

DataflowBuilder::DataflowBuilder(func::FuncOp model, Link link)
    : model(model), link(link), calls(model) {
  top = createTop(model, ports);
  names.reserve(model.getName());
  calls.setInsertionPoint(top.front().getTerminator());
}

Value DataflowBuilder::addStream(const Twine &label, ChannelType type,
                                 Location location) {
  OpBuilder::InsertionGuard guard(calls);
  if (auto made = top.getOps<func::CallOp>(); !made.empty())
    calls.setInsertionPoint(*made.begin());
  return StreamOp::create(calls, location, type, labels.claim(label.str()),
                          /*depth=*/2);
}

void DataflowBuilder::addProcess(const Twine &name, func::FuncOp function,
                                 ValueRange channels) {
  function.setName(names.claim(name.str()));
  OpBuilder(top).insert(function);
  func::CallOp::create(calls, function.getLoc(), function, channels);
}

Value DataflowBuilder::addPort(BlockArgument buffer, ChannelType stream) {
  Value port = ports[buffer];
  port.setType(getPort(stream, link));
  return port;
}

Value DataflowBuilder::adapt(Value channel, ChannelType wanted,
                             StringRef label) {
  auto given = cast<ChannelType>(channel.getType());
  if (given == wanted)
    return channel;
  if (int64_t common = std::lcm(given.getWidth(), wanted.getWidth());
      common != given.getWidth() && common != wanted.getWidth())
    return adapt(adapt(channel, reshape(wanted, common), label), wanted, label);
  Value adapted = addStream(label + "_x" + Twine(wanted.getWidth()), wanted,
                            channel.getLoc());
  addProcess(label + (given.isPort() ? "_load" : "_repack"),
             buildMover(channel.getLoc(), given, wanted), {channel, adapted});
  return adapted;
}

void DataflowBuilder::distribute(Value buffer, Value channel, StringRef label) {
  ArrayRef<ChannelType> wanted = demands[buffer];
  SmallVector<Value> copies = {channel};
  if (wanted.size() > 1) {
    auto type = cast<ChannelType>(channel.getType());
    type = ChannelType::get(type.getContext(), Link::Fifo, type.getWords(),
                            type.getWidth(), wanted.front().getElement());
    for (size_t reader : llvm::seq(wanted.size()))
      copies.push_back(
          addStream(label + "_copy" + Twine(reader), type, channel.getLoc()));
    addProcess(label + "_fork",
               buildMover(channel.getLoc(),
                          cast<ChannelType>(channel.getType()),
                          SmallVector<ChannelType>(wanted.size(), type)),
               copies);
  }
  SmallVector<Value> &streams = supplies[buffer];
  for (auto [copy, type] :
       llvm::zip(ArrayRef(copies).take_back(wanted.size()), wanted))
    streams.insert(streams.begin(), adapt(copy, type, label));
}

LogicalResult DataflowBuilder::build(std::vector<KernelNest> nests) {
  for (KernelNest &nest : nests) {
    Process process(std::move(nest));
    DenseI64ArrayAttr unroll = kUnroll.get(process.kernel);
    std::optional<Shape> shape = process.getShape(
        unroll ? unroll.asArrayRef()
               : ArrayRef(SmallVector<int64_t>(process.sizes.size(), 1)),
        kReductionOutermost.get(process.kernel) != nullptr);
    if (!shape)
      return process.kernel.emitOpError("cannot be unrolled by these factors");
    SmallVector<Type> channels = getChannels(process, *shape);
    const Type *channel = channels.begin();
    for (const Source &source : process.sources)
      if (!source.prepared)
        demands[source.buffer].push_back(cast<ChannelType>(*channel++));
    stages.push_back({std::move(process), std::move(*shape)});
  }

  for (BlockArgument buffer : model.getArguments()) {
    if (!ports.contains(buffer) ||
        model.getArgAttr(buffer.getArgNumber(), kernel::kResultAttr))
      continue;
    if (demands[buffer].empty()) {
      // Its frames must be taken all the same.
      Value port = addPort(buffer, cast<ChannelType>(ports[buffer].getType()));
      addProcess(
          nn::getPath(buffer.getLoc()) + "_drop",
          buildMover(buffer.getLoc(), cast<ChannelType>(port.getType()), {}),
          port);
      continue;
    }
    ChannelType widest =
        *llvm::max_element(demands[buffer], [](ChannelType a, ChannelType b) {
          return a.getWidth() < b.getWidth();
        });
    distribute(buffer, addPort(buffer, widest), nn::getPath(buffer.getLoc()));
  }

  for (Stage &stage : stages) {
    SmallVector<Value> channels;
    for (const Source &source : stage.process.sources)
      if (!source.prepared)
        channels.push_back(supplies[source.buffer].pop_back_val());
    std::string name = stage.process.kernel.getName().str();
    func::FuncOp function = buildProcess(stage.process, stage.shape);
    auto type = cast<ChannelType>(function.getArgumentTypes().back());
    channels.push_back(addStream(name + "_out", type, function.getLoc()));
    stage.process.kernel.erase();
    addProcess(name, function, channels);

    Value result = stage.process.result.buffer;
    if (auto output = dyn_cast<BlockArgument>(result)) {
      Value port = addPort(output, type);
      auto wanted = cast<ChannelType>(port.getType());
      int64_t common = std::lcm(type.getWidth(), wanted.getWidth());
      Value last = common == wanted.getWidth()
                       ? channels.back()
                       : adapt(channels.back(), reshape(type, common), name);
      addProcess(name + "_store",
                 buildMover(output.getLoc(), cast<ChannelType>(last.getType()),
                            wanted),
                 {last, port});
    } else {
      distribute(result, channels.back(), name);
    }
  }
  top.setType(calls.getFunctionType(top.front().getArgumentTypes(), {}));
  model.erase();
  return success();
}

namespace {
struct ConvertLinalgToDataflowPass final
    : pantile::impl::ConvertLinalgToDataflowPassBase<
          ConvertLinalgToDataflowPass> {
  using Base::Base;

  void runOnOperation() override {
    std::vector<KernelNest> nests = KernelNest::getAll(getOperation());
    if (failed(DataflowBuilder(getTop(getOperation()),
                               axis ? Link::Axis : Link::Master)
                   .build(std::move(nests))))
      signalPassFailure();
  }
};
} // namespace
