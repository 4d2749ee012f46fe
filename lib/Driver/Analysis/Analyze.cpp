//===- Analyze.cpp - FLOPs and bytes of a model ---------------------------===//
//
// Layers are counted as the model wrote them, and kernels as they are planned.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Analyze.h"
#include "../Calibration/Calibration.h"
#include "../CpuFlow.h"
#include "pantile/Analysis/Counts.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Model.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Target/CPU/Machine.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace pantile;
using analysis::Sizes;

/// The length that each cache has before decoding.
static FailureOr<Sizes> getDecodeSizes(Session &session, func::FuncOp model,
                                       std::optional<int64_t> context) {
  Sizes prefill(model), empty(model, /*isUnit=*/true), decode = empty;
  for (auto [length, grown] : session.signature.lengths) {
    int64_t room = std::max<int64_t>(length.getMax() - empty.get(grown), 0);
    if (context > room)
      return session.report(llvm::createStringError(llvm::formatv(
          "--context is {0}, but '{1}' can be at most {2} before a step",
          *context, length.getName(), room)));
    decode.set(length, context.value_or(std::min(prefill.get(grown), room)));
  }
  return decode;
}

/// A copy of the model at the precision asked for, with nothing simplified.
/// Null if all of it stays in f32.
static FailureOr<OwningOpRef<ModuleOp>> narrow(Session &session) {
  const Options &options = session.options;

  if (!session.reducesPrecision())
    return OwningOpRef<ModuleOp>();
  OwningOpRef<ModuleOp> copy = session.module->clone();
  for (auto directive :
       llvm::make_early_inc_range(copy->getOps<nn::DirectiveOp>()))
    if (directive.getKind() != "precision")
      directive.erase();
  auto addPasses = [&](OpPassManager &passes) {
    passes.addNestedPass<func::FuncOp>(
        nn::createDecomposePass({.keepAttention = true}));
    passes.addPass(kernel::createApplyDirectivesPass(
        {.target = options.target == Target::CPU ? "cpu" : "hls"}));
    if (session.assumesRanges)
      passes.addPass(createCalibratePass(session));
    passes.addNestedPass<func::FuncOp>(
        nn::createQuantizePass({getName(options.precision).str()}));
  };
  if (failed(session.run(*copy, {Stage::NN, addPasses})))
    return failure();
  return copy;
}

/// Precision changes what a layer moves. Its arithmetic stays the model's own,
/// without the rounding and scaling.
static std::vector<analysis::Row>
countLayers(func::FuncOp model, ModuleOp narrowed, const Sizes &sizes) {
  std::vector<analysis::Row> written = analysis::countLayers(model, sizes);
  if (!narrowed)
    return written;
  // A scale that joins the next layer's leaves its own with nothing to move.
  llvm::StringMap<analysis::Row *> byName;
  for (analysis::Row &row : written) {
    row.bytes = 0;
    byName[row.name] = &row;
  }
  std::vector<analysis::Row> rows;
  for (const analysis::Row &row :
       analysis::countLayers(nn::getModel(narrowed), sizes)) {
    // An input that is rounded gets a row of its own.
    analysis::Row *own = byName.lookup(row.name);
    if (!own)
      own = &rows.emplace_back(analysis::Row{row.name, row.op, row.layers});
    std::tie(own->inputs, own->outputs, own->bytes) =
        std::tie(row.inputs, row.outputs, row.bytes);
  }
  for (analysis::Row &row : written)
    for (int64_t &producer : row.producers)
      producer += std::ssize(rows);
  llvm::append_range(rows, written);
  return rows;
}

/// Decoding has a plan of its own, which comes second.
static func::FuncOp getPlan(Session &session, size_t run) {
  auto models = llvm::to_vector(session.module->getOps<func::FuncOp>());
  return run == 0 ? models.front() : models.back();
}

static LogicalResult addKernels(Session &session, ArrayRef<Sizes> sizes,
                                const AnalysisOptions &request,
                                Analysis &result) {
  OwningOpRef<ModuleOp> original = session.module->clone();
  if (failed(planForCpu(session, /*isDirect=*/true)))
    return failure();
  for (auto [index, run] : llvm::enumerate(result.runs))
    run.fused = analysis::countKernels(getPlan(session, index), sizes[index]);

  session.module = std::move(original);
  FailureOr<cpu::WeightLayout> weights =
      planForCpu(session, /*isDirect=*/false);
  if (failed(weights))
    return failure();
  cpu::Machine machine = cantFail(cpu::Machine::get(session.options.cpu));
  result.caches = {machine.l1, machine.l2, machine.l3};
  for (auto [index, run] : llvm::enumerate(result.runs)) {
    func::FuncOp model = getPlan(session, index);
    run.kernels = analysis::countKernels(model, sizes[index]);
    if (!request.countsTiles)
      continue;
    auto kernels = kernel::getKernels(model);
    for (auto [row, ops] : llvm::zip_equal(run.kernels, kernels.values()))
      row.tiles = analysis::countTiles(ops, sizes[index], result.caches);
  }
  if (!request.placesArena)
    return success();
  FailureOr<std::vector<Manifest::Buffer>> arena =
      placeArena(session, *weights);
  if (succeeded(arena))
    result.arena = std::move(*arena);
  return arena;
}

static LogicalResult analyze(Session &session, const AnalysisOptions &request,
                             Analysis &result) {
  func::FuncOp model = nn::getModel(*session.module);
  const nn::Signature &signature = session.signature;
  SmallVector<Sizes> sizes = {Sizes(model)};
  if (!signature.lengths.empty()) {
    FailureOr<Sizes> decode = getDecodeSizes(session, model, request.context);
    if (failed(decode))
      return failure();
    sizes.push_back(*decode);
  } else if (request.context) {
    return session.report(llvm::createStringError(
        "--context applies only to a model with a state that grows"));
  }

  // Without ranges, int8 would leave convolutions as they are.
  session.assumesRanges |= !model.getOps<nn::ConvOp>().empty() ||
                           !model.getOps<nn::ConvTransposeOp>().empty();
  FailureOr<OwningOpRef<ModuleOp>> narrowed = narrow(session);
  if (failed(narrowed))
    return failure();
  result.name = signature.name;
  result.assumesRanges = session.assumesRanges;
  result.parameters = analysis::countParameters(model);
  for (auto [index, each] : llvm::enumerate(sizes)) {
    Analysis::Run &run = result.runs.emplace_back();
    for (nn::SymbolAttr symbol : signature.symbols)
      run.sizes.emplace_back(symbol.getName(), each.get(nn::Size(symbol)));
    if (sizes.size() > 1) {
      run.phase = index == 0 ? "prefill" : "decode";
      run.sizes.emplace_back("context",
                             each.get(nn::Size(signature.lengths[0].first)));
    }
    run.layers = countLayers(model, narrowed->get(), each);
  }
  return session.options.target == Target::CPU
             ? addKernels(session, sizes, request, result)
             : success();
}

/// A prompt's length that `--shape` fixes becomes a bound, or there would be no
/// decoding to count.
static void keepPromptsDynamic(Options &options) {
  Options declared = options;
  declared.shapes.clear();
  Session session(declared);
  if (failed(session.import()) || session.signature.lengths.empty())
    return;
  for (const nn::Port &input : session.signature.inputs)
    if (auto shape = options.shapes.find(input.name);
        shape != options.shapes.end())
      for (auto [size, spec] : llvm::zip(input.shape, shape->second))
        spec.isBound |= !size.isStatic();
}

llvm::Expected<Analysis> pantile::analyze(Options options,
                                          const AnalysisOptions &request) {
  bool isCalibrated = !std::exchange(options.calibration, {}).files.empty();
  if (!options.shapes.empty())
    keepPromptsDynamic(options);
  Session session(options);
  session.assumesRanges = isCalibrated;
  Analysis result;
  if (failed(session.import()) || failed(::analyze(session, request, result)))
    return session.finish(failure());
  return result;
}
