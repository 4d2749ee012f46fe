//===- CpuFlow.cpp - From a graph to CPU code -----------------------------===//
//
// After hoisting there are two models: the user's and `@prepare`. They take the
// same passes from there, side by side.
//
//===----------------------------------------------------------------------===//

#include "CpuFlow.h"
#include "mlir/Dialect/Func/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Analysis/Counts.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Target/CPU/Library.h"
#include "pantile/Target/CPU/Passes.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"
#include <bit>
#include <future>
#include <list>

using namespace mlir;
using namespace pantile;
using cpu::Compiled;

/// Code reaches its data by 32-bit offsets, and linkers fail not far above
/// this.
static constexpr int64_t kLargestLinkedWeights = int64_t{3} << 29;

/// Half of what the accuracy contract allows a whole model.
static constexpr float kLargestLayerError = 5e-5F;

namespace {
/// How Winograd's algorithm is held to the accuracy contract.
struct Accuracy {
  /// Whether to measure each layer's error, which needs the weights.
  bool measures = false;
  /// The paths of the layers that have failed.
  SmallVector<std::string> inaccurate;
  /// Whether to leave every product as its loops say.
  bool isDirect = false;
};
} // namespace

static Phase getLayoutPhase(const Options &options, const std::string &cpu,
                            const Accuracy &accuracy) {
  return {
      Stage::Layout, [&](OpPassManager &passes) {
        using Function = func::FuncOp;
        if (options.optimize && !accuracy.isDirect) {
          passes.addNestedPass<Function>(cpu::createNarrowWeightsPass({cpu}));
          passes.addNestedPass<Function>(
              cpu::createPlanAlgorithmsPass({cpu, accuracy.inaccurate}));
          if (accuracy.measures)
            passes.addPass(kernel::createProbeWinogradPass());
          passes.addNestedPass<Function>(kernel::createExpandWinogradPass());
          passes.addNestedPass<Function>(kernel::createPairProductsPass());
        }
        if (options.optimize) {
          passes.addNestedPass<Function>(cpu::createGroupProductsPass({cpu}));
          passes.addNestedPass<Function>(cpu::createPlanRegistersPass({cpu}));
          // With the same register tiles, both copies pack their weights alike.
          passes.addPass(nn::createSpecializeUnitSizesPass());
        }
        passes.addNestedPass<Function>(
            kernel::createAssignLayoutsPass({.rowMajor = !options.optimize}));
        passes.addPass(kernel::createHoistWeightsPass());
      }};
}

static SmallVector<Phase> getKernelPhases(bool optimize,
                                          const std::string &cpu) {
  using Function = func::FuncOp;
  return {
      {Stage::Scheduled,
       [=](OpPassManager &passes) {
         if (optimize)
           passes.addNestedPass<Function>(cpu::createPlanKernelsPass({cpu}));
       }},
      {Stage::Linalg,
       [=](OpPassManager &passes) {
         passes.addPass(createConvertNNToLinalgPass());
         if (optimize)
           passes.addPass(cpu::createLiftOffsetsPass());
         passes.addPass(func::createDuplicateFunctionEliminationPass());
         passes.addNestedPass<Function>(kernel::createFuseElementwisePass());
       }},
      {Stage::Tiled,
       [](OpPassManager &passes) {
         passes.addNestedPass<Function>(kernel::createTilePass());
       }},
      {Stage::Fused,
       [](OpPassManager &passes) {
         passes.addNestedPass<Function>(kernel::createFuseProducersPass());
         passes.addNestedPass<Function>(kernel::createDecomposeAttentionPass());
       }},
      {Stage::Vector, [=](OpPassManager &passes) {
         OpPassManager &function = passes.nest<Function>();
         function.addPass(optimize ? cpu::createVectorizePass()
                                   : kernel::createLowerToLoopsPass());
         function.addPass(cpu::createExpandMathPass());
         function.addPass(cpu::createPlanArenaPass());
       }}};
}

static LogicalResult lowerKernels(Session &session, ModuleOp module,
                                  const std::string &cpu, Stage last,
                                  Stage first = Stage::Scheduled) {
  // The generator takes x86-64's instructions unless the module says otherwise.
  if (cpu::Machine machine = cantFail(cpu::Machine::get(cpu)); machine.isArm())
    module->setAttr("llvm.target_triple",
                    StringAttr::get(module.getContext(), machine.triple));
  for (const Phase &phase : getKernelPhases(session.options.optimize, cpu))
    if (phase.stage >= first && phase.stage <= last &&
        failed(session.run(module, phase)))
      return failure();
  return success();
}

/// Gives each step that runs a kernel its row. There are rows for each model.
static void addCounts(cpu::Program &program,
                      ArrayRef<std::vector<analysis::Row>> models) {
  auto step = program.steps.begin();
  for (const std::vector<analysis::Row> &rows : models) {
    SmallVector<int64_t> positions;
    for (const analysis::Row &row : rows) {
      while (step->kernel.empty())
        ++step;
      positions.push_back(step - program.steps.begin());
      step->counts = row;
      for (int64_t &producer : step->counts.producers)
        producer = positions[producer];
      ++step;
    }
  }
}

/// Takes `module` from its layouts to code, and fills in the library's program.
static FailureOr<std::string> generate(Session &session, ModuleOp module,
                                       const std::string &cpu,
                                       cpu::Library &library,
                                       cpu::CodeForm form) {
  llvm::Expected<cpu::Machine> machine = cpu::Machine::get(cpu);
  if (!machine)
    return session.report(machine.takeError());
  library.machine = *machine;
  if (failed(lowerKernels(session, module, cpu, Stage::Scheduled)))
    return failure();
  SmallVector<std::vector<analysis::Row>> counts;
  for (auto model : module.getOps<func::FuncOp>())
    counts.push_back(analysis::countKernels(model, analysis::Sizes(model)));
  if (failed(lowerKernels(session, module, cpu, Stage::Vector, Stage::Linalg)))
    return failure();
  library.machine.extensions &= cpu::findUsableExtensions(module);
  library.program = cpu::Program::get(module, library.program.weights);
  addCounts(library.program, counts);
  if (failed(session.run(module, {Stage::LLVM, [](OpPassManager &passes) {
                                    passes.addPass(
                                        cpu::createConvertKernelsToLLVMPass());
                                  }})))
    return failure();
  llvm::Expected<std::string> code = cpu::generateCode(module, library, form);
  if (!code)
    return session.report(code.takeError());
  return std::move(*code);
}

static std::vector<Manifest::Buffer> getArena(const cpu::Program &program) {
  std::vector<Manifest::Buffer> arena;
  for (const auto &[layer, offset, bytes, first, last] : program.arena)
    arena.push_back({layer, offset, bytes, first, last});
  return arena;
}

static Manifest getManifest(const cpu::Library &library) {
  Manifest manifest = Manifest::get(library.signature);
  manifest.cpu = library.machine.describe();
  manifest.arenaBytes = library.program.arenaBytes;
  manifest.scratchBytes = library.program.scratchBytes;
  manifest.weightBytes = library.program.weights.bytes;
  manifest.hasExternalWeights = library.hasExternalWeights;
  manifest.hasState = library.program.fixedStateBytes > 0 ||
                      library.program.growingStateBytes > 0;
  for (const cpu::Program::Step &step : library.program.steps)
    manifest.steps.push_back({step.kernel,
                              {step.layers.begin(), step.layers.end()},
                              step.counts.flops,
                              step.counts.bytes,
                              step.counts.schedule,
                              step.counts.producers});
  manifest.unitSteps = library.program.unitStepCount;
  manifest.arena = getArena(library.program);
  return manifest;
}

/// The bytes of a constant, with a byte for each boolean.
static const void *getBytes(DenseElementsAttr constant,
                            std::list<std::vector<char>> &storage) {
  if (!constant.getElementType().isInteger(1))
    return constant.getRawData().data();
  auto values = constant.getValues<bool>();
  return storage.emplace_back(values.begin(), values.end()).data();
}

FailureOr<Tensor> pantile::runPrepare(Session &session, ModuleOp prepare,
                                      const cpu::WeightLayout &layout) {
  llvm::Expected<Tensor> block =
      Tensor::allocate(ElementType::U8, layout.bytes);
  if (!block)
    return session.report(block.takeError());
  if (layout.offsets.empty())
    return *block;

  func::FuncOp function = *prepare.getOps<func::FuncOp>().begin();
  SmallVector<void *> buffers;
  std::list<std::vector<char>> storage;
  for (unsigned number : llvm::seq(function.getNumArguments())) {
    Attribute source = function.getArgAttr(number, kernel::kSourceAttr);
    auto key = dyn_cast<StringAttr>(source);
    buffers.push_back(const_cast<void *>(
        key ? session.weights[key.str()].getBytes().data()
            : getBytes(cast<DenseElementsAttr>(source), storage)));
  }
  for (int64_t offset : layout.offsets)
    buffers.push_back(block->getMutableBytes().data() + offset);

  cpu::Library library{.signature = {.name = kernel::kPrepareName.str()}};
  FailureOr<std::string> object =
      generate(session, prepare, "native", library, cpu::CodeForm::Object);
  if (failed(object))
    return failure();
  auto model =
      CpuModel::link(getManifest(library), *object, Tensor(), /*threads=*/0);
  if (failed(session.report(model ? (*model)->run(buffers, {})
                                  : model.takeError())))
    return failure();
  return *block;
}

static LogicalResult layOut(Session &session, const std::string &cpu,
                            Stage last, const Accuracy &accuracy = {}) {
  if (llvm::Expected<cpu::Machine> machine = cpu::Machine::get(cpu); !machine)
    return session.report(machine.takeError());
  for (const Phase &phase : {session.getGraphPhase(),
                             getLayoutPhase(session.options, cpu, accuracy)})
    if (phase.stage <= last && failed(session.run(*session.module, phase)))
      return failure();
  return success();
}

static cpu::Library startLibrary(Session &session, ModuleOp prepare,
                                 bool isForFiles) {
  cpu::Library library{session.signature};
  library.program.weights = cpu::WeightLayout::get(&prepare.front());
  library.program.weights.addConstants(*session.module);
  library.hasExternalWeights =
      isForFiles && (session.options.externalWeights ||
                     library.program.weights.bytes > kLargestLinkedWeights);
  return library;
}

/// Adds the layers whose measured error is too large, or NaN, to `accuracy`.
static void readErrors(func::FuncOp probe, const Compiled &compiled,
                       Accuracy &accuracy) {
  for (BlockArgument result : probe.getArguments()) {
    auto number = probe.getArgAttrOfType<IntegerAttr>(result.getArgNumber(),
                                                      kernel::kPreparedAttr);
    float error = 0;
    std::memcpy(&error,
                &compiled.weights.getBytes()[compiled.library.program.weights
                                                 .offsets[number.getInt()]],
                sizeof(error));
    if (!(error <= kLargestLayerError))
      accuracy.inaccurate.push_back(nn::getPath(result.getLoc()).str());
  }
}

/// Compiles the session's module, and uses it up.
static FailureOr<Compiled> compileOnce(Session &session, const std::string &cpu,
                                       bool isForFiles, Accuracy &accuracy) {
  if (failed(layOut(session, cpu, Stage::Layout, accuracy)))
    return failure();
  OwningOpRef<func::FuncOp> probe =
      session.module->lookupSymbol<func::FuncOp>(kernel::kProbeName);
  if (probe)
    probe->getOperation()->remove();
  OwningOpRef<ModuleOp> prepare = session.takePrepare();
  cpu::Library library = startLibrary(session, *prepare, isForFiles);
  auto prepared = std::async(std::launch::async, runPrepare, std::ref(session),
                             *prepare, library.program.weights);
  FailureOr<std::string> object =
      generate(session, *session.module, cpu, library, cpu::CodeForm::Object);
  FailureOr<Tensor> weights = prepared.get();
  if (failed(object) || failed(weights))
    return failure();
  Compiled compiled{std::move(library), std::move(*object),
                    std::move(*weights)};
  if (probe)
    readErrors(*probe, compiled, accuracy);
  return compiled;
}

/// External weights must suit the code that any others would have given.
static LogicalResult refuseOtherCode(Session &session,
                                     ArrayRef<std::string> inaccurate) {
  std::string message =
      "with these weights, Winograd's algorithm is not accurate enough for '" +
      inaccurate.front() +
      "', and external weights must not change the code; compile the library "
      "and all its weights with this --schedule:\nschedule cpu {\n";
  for (const std::string &path : inaccurate)
    message += "  \"" + kernel::getSelector(path) + "\": algorithm(direct)\n";
  return session.report(llvm::createStringError(message + "}"));
}

static FailureOr<Compiled> compile(Session &session, const std::string &cpu,
                                   bool isForFiles) {
  if (failed(session.readWeights()))
    return failure();
  // The layout of weights that are meant to be swapped must not follow their
  // type.
  if (!session.options.externalWeights)
    session.markExactWeights();
  OwningOpRef<ModuleOp> original = session.module->clone();
  Accuracy accuracy{.measures = true};
  FailureOr<Compiled> compiled =
      compileOnce(session, cpu, isForFiles, accuracy);
  if (!accuracy.inaccurate.empty() && isForFiles &&
      session.options.externalWeights)
    return refuseOtherCode(session, accuracy.inaccurate);
  if (!accuracy.inaccurate.empty()) {
    // Each layer's plan is its own, so the others need no second measurement.
    compiled = failure();
    accuracy.measures = false;
    session.module = std::move(original);
    compiled = compileOnce(session, cpu, isForFiles, accuracy);
  }
  return compiled;
}

/// Compiles for each CPU that the options list. The most capable comes first.
static FailureOr<std::vector<Compiled>> compileVariants(Session &session) {
  SmallVector<StringRef> names;
  StringRef(session.options.cpu).split(names, ',');
  auto refuse = [&](const Twine &what) {
    return session.report(
        llvm::createStringError("a library for several CPUs cannot " + what));
  };
  llvm::StringSet<> triples;
  for (StringRef name : names) {
    llvm::Expected<cpu::Machine> machine = cpu::Machine::get(name);
    if (!machine)
      return session.report(machine.takeError());
    triples.insert(machine->triple);
  }
  if (triples.size() > 1)
    return refuse("mix x86-64 with Arm");
  bool isSeveral = names.size() > 1;
  if (isSeveral && session.options.externalWeights)
    return refuse("have external weights");

  if (failed(session.readWeights()))
    return failure();
  OwningOpRef<ModuleOp> original =
      isSeveral ? session.module->clone() : nullptr;
  llvm::SaveAndRestore name(session.signature.name);
  std::vector<Compiled> variants;
  int64_t weightBytes = 0;
  for (auto [index, cpu] : llvm::enumerate(names)) {
    if (isSeveral) {
      session.module = original->clone();
      // With a dot, this is the name of no other model.
      session.signature.name = name.get() + "_cpu." + std::to_string(index);
    }
    FailureOr<Compiled> compiled =
        compile(session, cpu.str(), /*isForFiles=*/true);
    if (failed(compiled))
      return failure();
    weightBytes += compiled->library.program.weights.bytes;
    if (isSeveral && weightBytes > kLargestLinkedWeights)
      return refuse(
          "hold more than 1.5 GiB of weights, with a copy for each CPU");
    variants.push_back(std::move(*compiled));
  }
  session.weights.clear();
  llvm::sort(variants, [](const Compiled &first, const Compiled &second) {
    auto getRank = [](const cpu::Library &library) {
      return std::tuple(
          library.machine.level,
          std::popcount(static_cast<uint64_t>(library.machine.extensions)),
          StringRef(library.signature.name));
    };
    return getRank(first.library) > getRank(second.library);
  });
  return variants;
}

/// Of several variants, it gives the most memory that any needs, and no steps.
static Manifest getManifest(const nn::Signature &signature,
                            ArrayRef<Compiled> variants) {
  Manifest manifest = getManifest(variants.front().library);
  if (variants.size() == 1)
    return manifest;
  manifest.name = signature.name;
  manifest.cpu = cpu::describeCpus(variants);
  manifest.steps.clear();
  manifest.arena.clear();
  manifest.unitSteps = 0;
  for (const Compiled &variant : variants) {
    const cpu::Program &program = variant.library.program;
    manifest.arenaBytes = std::max(manifest.arenaBytes, program.arenaBytes);
    manifest.scratchBytes =
        std::max(manifest.scratchBytes, program.scratchBytes);
    manifest.weightBytes =
        std::max(manifest.weightBytes, program.weights.bytes);
  }
  return manifest;
}

LogicalResult pantile::emitForCpu(Session &session, Stage stage,
                                  raw_ostream &stream) {
  if (stage == Stage::HLS)
    return session.report(
        llvm::createStringError("--emit hls needs --target hls"));
  if (failed(layOut(session, session.options.cpu, stage)))
    return failure();
  OwningOpRef<ModuleOp> prepare =
      stage > Stage::Layout ? session.takePrepare() : nullptr;
  if (stage <= Stage::Vector) {
    if (failed(
            lowerKernels(session, *session.module, session.options.cpu, stage)))
      return failure();
    printModule(*session.module, stream);
    return success();
  }
  cpu::Library library = startLibrary(session, *prepare, /*isForFiles=*/true);
  FailureOr<std::string> code = generate(
      session, *session.module, session.options.cpu, library,
      stage == Stage::LLVM ? cpu::CodeForm::LLVM : cpu::CodeForm::Assembly);
  if (succeeded(code))
    stream << *code;
  return code;
}

FailureOr<cpu::WeightLayout> pantile::planForCpu(Session &session,
                                                 bool isDirect) {
  if (failed(layOut(session, session.options.cpu, Stage::Layout,
                    {.isDirect = isDirect})))
    return failure();
  OwningOpRef<ModuleOp> prepare = session.takePrepare();
  if (failed(lowerKernels(session, *session.module, session.options.cpu,
                          Stage::Scheduled)))
    return failure();
  return cpu::WeightLayout::get(&prepare->front());
}

FailureOr<std::vector<Manifest::Buffer>>
pantile::placeArena(Session &session, const cpu::WeightLayout &weights) {
  // What kernels do inside has no bearing on the arena.
  if (failed(session.run(*session.module,
                         {Stage::Linalg, [](OpPassManager &passes) {
                            passes.addPass(createConvertNNToLinalgPass());
                            passes.addNestedPass<func::FuncOp>(
                                cpu::createPlanArenaPass());
                          }})))
    return failure();
  return getArena(cpu::Program::get(*session.module, weights));
}

LogicalResult pantile::compileForCpu(Session &session, StringRef directory) {
  // A directory that cannot be written is better found before the work.
  llvm::Expected<OutputDirectory> output = OutputDirectory::create(directory);
  if (!output)
    return session.report(output.takeError());
  FailureOr<std::vector<Compiled>> variants = compileVariants(session);
  return failure(failed(variants) ||
                 failed(session.report(cpu::writeLibrary(
                     *output, session.signature, *variants))) ||
                 failed(session.report(output->write(
                     Manifest::kFileName,
                     getManifest(session.signature, *variants).toJson()))) ||
                 failed(session.report(output->commit(Manifest::kFileName))));
}

FailureOr<std::unique_ptr<Model>> pantile::loadForCpu(Session &session,
                                                      int threads) {
  llvm::Expected<cpu::Machine> machine = cpu::Machine::get(session.options.cpu);
  if (failed(session.report(machine ? cpu::checkNotForeign(machine->describe())
                                    : machine.takeError())))
    return failure();
  FailureOr<Compiled> compiled =
      ::compile(session, session.options.cpu, /*isForFiles=*/false);
  session.weights.clear();
  if (failed(compiled))
    return failure();
  auto model = CpuModel::link(getManifest(compiled->library), compiled->object,
                              compiled->weights, threads);
  if (!model)
    return session.report(model.takeError());
  return std::unique_ptr<Model>(std::move(*model));
}
