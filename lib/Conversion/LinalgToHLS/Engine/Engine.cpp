//===- Engine.cpp - Join an engine's stages, and run the layers -----------===//
//
// The top function counts the layers. For each it calls a dataflow loop over
// all its tiles, in which a stage that no layer needs is left out.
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
  /// It has the words that `getWords` gives at most, and the location of the
  /// layer that needs them. Null if none needs any.
  Value addBuffer(const Twine &label,
                  function_ref<int64_t(const Schedule &)> getWords,
                  ArrayRef<int64_t> banks = {});
  /// One for each operand of the stage that has the most.
  SmallVector<Value> addBuffers(StringRef label, GetFetches fetches);
  void addStage(StringRef name, ArrayRef<Value> connections,
                function_ref<void(StageBuilder &)> build);
  void
  addDatapath(StringRef name, Connections connections,
              function_ref<void(StageBuilder &, const Connections &)> build);
  void placeBuffers();
  void chooseSizes(StageBuilder &top) const;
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

Value EngineBuilder::addBuffer(const Twine &label,
                               function_ref<int64_t(const Schedule &)> getWords,
                               ArrayRef<int64_t> banks) {
  const Job &largest =
      *llvm::max_element(program.jobs, [&](const Job &a, const Job &b) {
        return getWords(a.schedule) < getWords(b.schedule);
      });
  SmallVector<int64_t> shape = {getWords(largest.schedule)};
  if (shape.front() == 0)
    return {};
  llvm::append_range(shape, banks);
  OpBuilder builder(dataflow);
  auto buffer = PingPongOp::create(
      builder, largest.layer.nest.kernel->getLoc(),
      MemRefType::get(shape, program.word), label.str(),
      shape.front() == 1 ? Storage::Lut : chooseStorage(shape.front()));
  labels[buffer] = buffer.getLabel();
  return buffer;
}

SmallVector<Value> EngineBuilder::addBuffers(StringRef label,
                                             GetFetches fetches) {
  SmallVector<Value> buffers;
  while (Value buffer = addBuffer(
             label + Twine(buffers.size()), [&](const Schedule &schedule) {
               return buffers.size() < (schedule.*fetches).size()
                          ? (schedule.*fetches)[buffers.size()].words
                          : 0;
             }))
    buffers.push_back(buffer);
  return buffers;
}

void EngineBuilder::finish(func::FuncOp function) {
  if (!program.shape.sharesProducts)
    for (auto share : llvm::make_early_inc_range(function.getOps<ShareOp>()))
      share.erase();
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
  constexpr int64_t kUramWords = 4096, kUramBits = 72;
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
    if (buffer.getStorage() == Storage::Block && needed <= left) {
      buffer.setStorage(Storage::Ultra);
      left -= needed;
    }
  }
}

void EngineBuilder::buildTiles() {
  // The tile is not an argument here, but the counter.
  Value unused = tiles.done;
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
  reduce.sums = last.sums = addBuffer(
      "sums", [](const Schedule &schedule) { return schedule.slots; },
      program.shape.parts);
  if (reduce.sums) {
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
  if (!tiles.trips.empty())
    kPeriod.set(loop,
                tiles.getI64IntegerAttr(
                    cast<BlockArgument>(tiles.trips.front()).getArgNumber()));
  dataflow->moveBefore(&loop.getBody()->front());
  design.push_back(tiles.function);

  // The array has most of the adders, and its stage comes first.
  int64_t left = program.shape.fabricAdders;
  for (auto call : loop.getOps<func::CallOp>())
    left = moveAddersToFabric(
        design.lookupSymbol<func::FuncOp>(call.getCallee()), left);
}

/// Gives the stages the dynamic sizes that the layer uses.
void EngineBuilder::chooseSizes(StageBuilder &top) const {
  for (size_t slot : llvm::seq(program.sizeCount)) {
    auto getNumber = [&](const Job &job) {
      return slot < job.symbols.size()
                 ? std::optional<nn::Size>(
                       llvm::find(program.symbols, job.symbols[slot]) -
                       program.symbols.begin())
                 : std::nullopt;
    };
    Value chosen = top.get("size_number", getNumber), size;
    OpBuilder::InsertionGuard guard(top);
    top.setInsertionPoint(*top.function.getOps<ShareOp>().begin());
    for (int64_t number : llvm::seq(std::ssize(program.symbols))) {
      Value given = top.function.getArgument(ports.size() + number);
      if (llvm::any_of(program.jobs, [&](const Job &job) {
            return getNumber(job) == nn::Size(number);
          }))
        size = size ? top.fold<arith::SelectOp>(top.equals(chosen, number),
                                                given, size)
                    : given;
    }
    top.sizes[slot] = size;
  }
}

void EngineBuilder::buildTop(StringRef name) {
  // One layer's call is built as a stage, and then moved into the loop.
  SmallVector<StageBuilder::Named> own = ports;
  for (nn::SymbolAttr symbol : program.symbols)
    own.emplace_back(symbol.getName(), tiles.getIndexType());
  StageBuilder top(program, location, name, own);
  chooseSizes(top);
  SmallVector<Value> trips = {
      top.get("tiles", [](const Job &job) { return job.schedule.tiles; })};
  Value count = trips.front();
  for (size_t outward : llvm::seq(program.outerLoops)) {
    trips.push_back(top.get("outer_trips", [&](const Job &job) {
      return outward < job.schedule.split
                 ? job.layer.sizes[job.schedule.split - 1 - outward]
                 : 1;
    }));
    count = top.fold<arith::MulIOp>(count, trips.back());
  }
  SmallVector<Value> arguments(
      top.function.getArguments().take_front(ports.size()));
  arguments.append({count, top.layer});
  llvm::append_range(arguments, ArrayRef(trips).drop_back());
  llvm::append_range(arguments, top.sizes);
  top.make<func::CallOp>(tiles.function, arguments);

  Block &body = top.function.front();
  (*body.getOps<ShareOp>().begin()).erase();
  Operation *first = &body.front();
  top.setInsertionPointToStart(&body);
  // Printed without sizes, it would take the name of a result after it as one.
  top.make<ControlOp>(
      body.getArguments().slice(ports.size(), program.symbols.size()));
  for (size_t number : llvm::seq(ports.size()))
    top.make<InterfaceOp>(body.getArgument(number), number);
  auto layers = top.make<scf::ForOp>(
      top.index(0), top.index(std::ssize(program.jobs)), top.index(1));
  kernel::kLoop.set(layers, top.getStringAttr("layer"));
  top.setInsertionPointToStart(layers.getBody());
  top.make<SequentialOp>();
  layers.getBody()->getOperations().splice(
      top.getInsertionPoint(), body.getOperations(), Block::iterator(first),
      std::prev(body.end()));
  top.layer.replaceAllUsesWith(layers.getInductionVar());
  while (body.getNumArguments() > own.size())
    (void)top.function.eraseArgument(own.size());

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
    const Job &job = program.jobs.emplace_back(layer, schedule);
    program.sizeCount = std::max(program.sizeCount, job.symbols.size());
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
    FailureOr<std::vector<Schedule>> schedules =
        scheduleLayers(*layers, Workload::getAll(getTop(module)), shape);
    if (failed(schedules))
      return signalPassFailure();
    OwningOpRef<ModuleOp> design = ModuleOp::create(module.getLoc());
    buildEngine(*design, getTop(module), *layers, *schedules, shape);
    module.getBodyRegion().takeBody(design->getBodyRegion());
  }
};
} // namespace
