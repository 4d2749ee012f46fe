//===- Engine.cpp - Join an engine's stages, and run the layers -----------===//
//
// The top function counts the layers. For each it calls a dataflow loop over
// the tiles, in which a stage that no layer needs is left out.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/Transforms/RegionUtils.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/NN/IR/Signature.h"

namespace pantile {
#define GEN_PASS_DEF_CONVERTLINALGTOENGINEPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

namespace {
class EngineBuilder {
public:
  EngineBuilder(ModuleOp design, const Program &program, Location location)
      : design(design), program(program), location(location),
        tiles(program, location, "layer",
              StageBuilder::Named{"tiles",
                                  IndexType::get(design.getContext())}) {}
  void buildTiles();
  void buildTop(StringRef name);

private:
  Value addPort(StringRef label);
  Value addStream(StringRef label, int64_t depth);
  Value addBuffer(const Twine &label, ArrayRef<int64_t> shape);
  /// One for each operand of the stage that has the most.
  SmallVector<Value> addBuffers(StringRef label, GetFetches fetches);
  void addStage(StringRef name, ArrayRef<Value> connections,
                function_ref<void(StageBuilder &)> build);
  void
  addDatapath(StringRef name, Connections connections,
              function_ref<void(StageBuilder &, const Connections &)> build);
  void placeBuffers();
  void finish(func::FuncOp function);

  ModuleOp design;
  const Program &program;
  Location location;
  StageBuilder tiles;
  SmallVector<Value> control;
  SmallVector<StageBuilder::Named> ports;
  DenseMap<Value, StringRef> labels;
  /// Declarations go before this.
  DataflowOp dataflow;
};
} // namespace

Value EngineBuilder::addPort(StringRef label) {
  auto type = ChannelType::get(design.getContext(), Link::Master, program.words,
                               1, program.word);
  (void)tiles.function.insertArgument(
      ports.size(), type,
      tiles.getDictionaryAttr({{nn::kNameAttr, tiles.getStringAttr(label)}}),
      location);
  Value port = tiles.function.getArgument(ports.size());
  ports.emplace_back(labels[port] = label, type);
  return port;
}

Value EngineBuilder::addStream(StringRef label, int64_t depth) {
  OpBuilder builder(dataflow);
  Value stream = StreamOp::create(
      builder, location,
      ChannelType::get(design.getContext(), Link::Fifo, 0, 1, program.word),
      label, depth);
  labels[stream] = label;
  return stream;
}

Value EngineBuilder::addBuffer(const Twine &label, ArrayRef<int64_t> shape) {
  OpBuilder builder(dataflow);
  auto buffer = PingPongOp::create(
      builder, location, MemRefType::get(shape, program.word), label.str(),
      shape.front() == 1 ? Storage::Lut : chooseStorage(shape.front()));
  labels[buffer] = buffer.getLabel();
  return buffer;
}

SmallVector<Value> EngineBuilder::addBuffers(StringRef label,
                                             GetFetches fetches) {
  SmallVector<int64_t> sizes;
  for (const Job &job : program.jobs) {
    sizes.resize(std::max(sizes.size(), (job.schedule.*fetches).size()));
    // A read also takes the word after the one that it starts in.
    for (auto [size, fetch] : llvm::zip(sizes, job.schedule.*fetches))
      size = std::max(size, fetch.words + 1);
  }
  SmallVector<Value> buffers;
  for (auto [number, size] : llvm::enumerate(sizes))
    buffers.push_back(addBuffer(label + Twine(number), size));
  return buffers;
}

void EngineBuilder::finish(func::FuncOp function) {
  IRRewriter rewriter(design.getContext());
  (void)runRegionDCE(rewriter, function.getBody());
  design.push_back(function);
}

void EngineBuilder::addStage(StringRef name, ArrayRef<Value> connections,
                             function_ref<void(StageBuilder &)> build) {
  StageBuilder stage(program, location, name,
                     llvm::map_to_vector(connections, [&](Value value) {
                       return StageBuilder::Named{labels[value],
                                                  value.getType()};
                     }));
  build(stage);
  finish(stage.function);
  tiles.make<func::CallOp>(
      stage.function,
      llvm::to_vector(llvm::concat<const Value>(connections, control)));
}

void EngineBuilder::addDatapath(
    StringRef name, Connections connections,
    function_ref<void(StageBuilder &, const Connections &)> build) {
  SmallVector<Value *> used;
  for (Value &operand : connections.operands)
    used.push_back(&operand);
  for (Value *value : {&connections.weights, &connections.lookups,
                       &connections.sums, &connections.results})
    if (*value)
      used.push_back(value);
  addStage(name, llvm::map_to_vector(used, [](Value *value) { return *value; }),
           [&](StageBuilder &stage) {
             for (auto [value, argument] :
                  llvm::zip(used, stage.function.getArguments()))
               *value = argument;
             build(stage, connections);
           });
}

/// The deepest buffers go to URAM, while there is any.
void EngineBuilder::placeBuffers() {
  constexpr int64_t kUramWords = 4096, kUramBits = 72, kBlockWords = 512;
  auto buffers = llvm::to_vector(dataflow->getBlock()->getOps<PingPongOp>());
  llvm::sort(buffers, [](PingPongOp a, PingPongOp b) {
    return std::pair(b.getType().getDimSize(0), a.getLabel()) <
           std::pair(a.getType().getDimSize(0), b.getLabel());
  });
  int64_t left = program.shape.uram;
  for (PingPongOp buffer : buffers) {
    int64_t words = buffer.getType().getDimSize(0);
    int64_t needed = 2 * llvm::divideCeilSigned(words, kUramWords) *
                     llvm::divideCeilSigned(getBits(program.word), kUramBits) *
                     (buffer.getType().getNumElements() / words);
    if (words > kBlockWords && needed <= left) {
      buffer.setStorage(Storage::Ultra);
      left -= needed;
    }
  }
}

void EngineBuilder::buildTiles() {
  // The tile is not an argument here, but the counter.
  Value unused = tiles.place.front();
  auto loop = tiles.make<scf::ForOp>(
      tiles.index(0), tiles.function.getArgument(0), tiles.index(1));
  kernel::kLoop.set(loop, tiles.getStringAttr("tile"));
  llvm::append_range(control, tiles.function.getArguments().drop_front());
  llvm::replace(control, unused, loop.getInductionVar());
  (void)tiles.function.eraseArgument(
      cast<BlockArgument>(unused).getArgNumber());
  (*tiles.function.getOps<ShareOp>().begin()).erase();
  tiles.setInsertionPointToStart(loop.getBody());
  dataflow = tiles.make<DataflowOp>();

  auto any = [&](auto isTrue) { return llvm::any_of(program.jobs, isTrue); };
  auto load = [&](StringRef name, StringRef port, ArrayRef<Value> buffers,
                  GetFetches fetches) {
    if (buffers.empty())
      return;
    SmallVector<Value> connections = {addPort(port)};
    llvm::append_range(connections, buffers);
    addStage(name, connections,
             [&](StageBuilder &stage) { buildLoad(stage, fetches); });
  };
  constexpr int64_t kBurstWords = 64;
  Connections reduce{addBuffers("input", &Schedule::inputs)},
      last{addBuffers("operand", &Schedule::operands)};
  load("load_inputs", "inputs", reduce.operands, &Schedule::inputs);
  load("load_operands", "operands", last.operands, &Schedule::operands);
  if (any([](const Job &job) {
        return job.schedule.unit == Schedule::Array;
      })) {
    reduce.weights = addStream("weight_words", kBurstWords);
    addStage("load_weights", {addPort("weights"), reduce.weights},
             buildLoadWeights);
  }
  int64_t slots = 0;
  for (const Job &job : program.jobs)
    slots = std::max(slots, job.schedule.slots);
  if (slots > 0) {
    reduce.sums = last.sums = addBuffer("sums", {slots, program.shape.parts});
    if (any([](const Job &job) {
          return !job.layer.reduction.lookups.empty();
        }))
      reduce.lookups = addPort("reduce_lookups");
    addDatapath("reduce", reduce, buildReduce);
  }
  if (any([](const Job &job) { return !job.layer.epilogue.lookups.empty(); }))
    last.lookups = addPort("lookups");
  last.results = addStream("result_words", kBurstWords);
  addDatapath("finish", last, buildFinish);
  addStage("store", {last.results, addPort("results")}, buildStore);
  placeBuffers();
  dataflow->moveBefore(&loop.getBody()->front());
  design.push_back(tiles.function);

  // The array has most of the adders, and its stage comes first.
  int64_t left = program.shape.fabricAdders;
  for (auto call : loop.getOps<func::CallOp>())
    left = moveAddersToFabric(
        design.lookupSymbol<func::FuncOp>(call.getCallee()), left);
}

void EngineBuilder::buildTop(StringRef name) {
  // One layer's calls are built as a stage, and then moved into the loop.
  StageBuilder top(program, location, name, ports);
  auto count =
      top.get("tiles", [](const Job &job) { return job.schedule.tiles; });
  auto callTiles = [&](ValueRange outer) {
    SmallVector<Value> arguments(
        top.function.getArguments().take_front(ports.size()));
    arguments.append({count, top.layer});
    llvm::append_range(arguments, outer);
    llvm::append_range(arguments, top.function.getArguments().take_back(
                                      program.symbols.size()));
    top.make<func::CallOp>(tiles.function, arguments);
  };
  SmallVector<Value> outer(program.outerLoops);
  for (size_t outward : llvm::reverse(llvm::seq(program.outerLoops))) {
    Value trips = top.get("outer_trips", [&](const Job &job) {
      return outward < job.schedule.split
                 ? job.layer.sizes[job.schedule.split - 1 - outward]
                 : 1;
    });
    auto loop = top.make<scf::ForOp>(top.index(0), trips, top.index(1));
    kernel::kLoop.set(loop, top.getStringAttr("outer"));
    top.setInsertionPointToStart(loop.getBody());
    top.make<SequentialOp>();
    outer[outward] = loop.getInductionVar();
  }
  callTiles(outer);

  Block &body = top.function.front();
  (*body.getOps<ShareOp>().begin()).erase();
  Operation *first = &body.front();
  top.setInsertionPointToStart(&body);
  for (size_t number : llvm::seq(ports.size()))
    top.make<InterfaceOp>(body.getArgument(number), number);
  top.make<ControlOp>(body.getArguments().take_back(program.symbols.size()));
  auto layers = top.make<scf::ForOp>(
      top.index(0), top.index(std::ssize(program.jobs)), top.index(1));
  kernel::kLoop.set(layers, top.getStringAttr("layer"));
  top.setInsertionPointToStart(layers.getBody());
  top.make<SequentialOp>();
  layers.getBody()->getOperations().splice(
      top.getInsertionPoint(), body.getOperations(), Block::iterator(first),
      std::prev(body.end()));
  top.layer.replaceAllUsesWith(layers.getInductionVar());
  for (size_t left = 1 + top.place.size(); left > 0; --left)
    (void)top.function.eraseArgument(ports.size());

  top.function.setPublic();
  kLayers.set(top.function,
              top.getArrayAttr(llvm::map_to_vector(
                  program.jobs, [&](const Job &job) -> Attribute {
                    const KernelNest &nest = job.layer.nest;
                    return top.getArrayAttr(
                        {LocationAttr(nest.kernel->getLoc()),
                         (nest.getMacs() > 0 ? nn::getProduct(nest.loops) : 0)
                             .toAttribute(design.getContext())});
                  })));
  finish(top.function);
}

void hls::buildEngine(ModuleOp design, func::FuncOp model,
                      ArrayRef<Layer> layers, ArrayRef<Schedule> schedules,
                      const EngineShape &shape) {
  Program program{.shape = shape,
                  .symbols = nn::getSymbols(model),
                  .word = VectorType::get(
                      shape.lanes, IntegerType::get(design.getContext(), 32))};
  for (auto [layer, schedule] : llvm::zip(layers, schedules)) {
    program.jobs.push_back({layer, schedule});
    program.outerLoops = std::max(program.outerLoops, schedule.split);
  }
  program.planMemory(design, model);
  EngineBuilder builder(design, program, model.getLoc());
  builder.buildTiles();
  builder.buildTop("engine");
  for (StringRef name : {nn::kSymbolsAttr, nn::kLengthsAttr})
    if (Attribute sizes = model->getAttr(name))
      getTop(design)->setAttr(name, sizes);
}

namespace {
struct ConvertLinalgToEnginePass final
    : pantile::impl::ConvertLinalgToEnginePassBase<ConvertLinalgToEnginePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseI64ArrayAttr fields = kEngine.get(module);
    EngineShape shape = fields ? EngineShape::get(fields) : EngineShape();
    FailureOr<std::vector<Layer>> layers = Layer::getAll(module);
    if (failed(layers))
      return signalPassFailure();
    FailureOr<std::vector<Schedule>> schedules = scheduleLayers(*layers, shape);
    if (failed(schedules))
      return signalPassFailure();
    OwningOpRef<ModuleOp> design = ModuleOp::create(module.getLoc());
    buildEngine(*design, getTop(module), *layers, *schedules, shape);
    module.getBodyRegion().takeBody(design->getBodyRegion());
  }
};
} // namespace
