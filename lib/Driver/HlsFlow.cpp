//===- HlsFlow.cpp - From a graph to an HLS project -----------------------===//
//
// The testbench's expected values come from the CPU at `-O0`.
//
//===----------------------------------------------------------------------===//

#include "HlsFlow.h"
#include "CpuFlow.h"
#include "HlsDesign.h"
#include "HostCopy.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Target/HLS/Project.h"
#include "pantile/Tensor/Random.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

namespace {
class HlsModel final : public Model {
public:
  HlsModel(Manifest manifest, StringRef directory, bool isTemporary)
      : Model(std::move(manifest)), simulation(directory, getManifest().name),
        directory(directory), isTemporary(isTemporary) {}
  ~HlsModel() override {
    if (isTemporary)
      (void)llvm::sys::fs::remove_directories(directory);
  }

  llvm::Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs) override {
    llvm::Expected<SmallVector<int64_t>> sizes =
        getManifest().findSizes(inputs);
    if (!sizes)
      return sizes.takeError();
    return simulation.run(inputs, *sizes,
                          llvm::map_to_vector(getManifest().outputs,
                                              [](const Manifest::Port &port) {
                                                return port.type;
                                              }));
  }

private:
  hls::Simulation simulation;
  std::string directory;
  bool isTemporary;
};
} // namespace

LogicalResult pantile::emitForHls(Session &session, Stage stage,
                                  raw_ostream &stream) {
  if (stage >= Stage::Tiled && stage != Stage::HLS)
    return session.report(
        llvm::createStringError("that stage exists only for --target cpu"));
  if (failed(session.run(*session.module, session.getGraphPhase())))
    return failure();
  std::vector<hls::Port> ports;
  if (stage < Stage::HLS &&
      failed(lowerForHls(session, stage, /*streamsAttention=*/false, ports)))
    return failure();
  if (stage == Stage::HLS)
    if (FailureOr<hls::Platform> platform = getPlatform(session);
        failed(platform) || failed(makeDesign(session, *platform)))
      return failure();
  printModule(*session.module, stream);
  return success();
}

/// Runs the oracle on seeded inputs, and adds the run to the project. Integers
/// stay below `limit`.
static llvm::Error addRun(hls::Project &project, Model &oracle, int64_t size,
                          double limit) {
  auto getValue = [&](nn::SymbolAttr symbol) {
    return std::clamp(size, symbol.getMin(), symbol.getMax());
  };
  std::vector<Tensor> tensors;
  for (const nn::Port &port : project.signature.inputs) {
    llvm::Expected<Tensor> input = Tensor::allocate(
        port.element, llvm::map_to_vector(port.shape, [&](nn::Size each) {
          return each.substitute(getValue).getStatic();
        }));
    if (!input)
      return input.takeError();
    uint64_t seed = project.runs.size() * project.ports.size() + tensors.size();
    if (isFloat(port.element))
      fillNormal(*input, 0, 1, seed);
    else
      fillUniform(*input, 0, port.element == ElementType::Bool ? 2 : limit,
                  seed);
    tensors.push_back(*input);
  }
  llvm::Expected<std::vector<Tensor>> outputs = oracle.run(tensors);
  if (!outputs)
    return outputs.takeError();
  llvm::append_range(tensors, *outputs);
  for (auto [port, tensor] : llvm::zip_equal(project.ports, tensors))
    port.samples.append(tensor.getBytes().begin(), tensor.getBytes().end());
  project.runs.push_back(
      llvm::map_to_vector(project.signature.symbols, getValue));
  return llvm::Error::success();
}

/// A model with dynamic sizes or state gets a prompt and two short runs after
/// it. Dataflow gets two frames, back to back.
static llvm::Error addRuns(hls::Project &project, Model &oracle,
                           bool hasState) {
  SmallVector<int64_t> sizes = {19, 1, 2};
  if (!hasState && project.signature.symbols.empty())
    sizes.truncate(hls::isEngine(project.design) ? 1 : 2);
  for (int64_t size : sizes) {
    llvm::Error error = addRun(project, oracle, size, 100);
    // The integers may be indices, or the state may be too small for this run.
    if (error) {
      consumeError(std::move(error));
      error = addRun(project, oracle, size, 1);
    }
    if (error && project.runs.empty() && size == sizes.back())
      return error;
    consumeError(std::move(error));
  }
  return llvm::Error::success();
}

static Manifest getManifest(Session &session) {
  Manifest manifest = Manifest::get(session.signature);
  manifest.device = StringRef(session.options.device).lower();
  return manifest;
}

LogicalResult pantile::compileForHls(Session &session, StringRef directory) {
  FailureOr<hls::Platform> platform = getPlatform(session);
  if (failed(platform) || failed(session.readWeights()))
    return failure();
  bool hasState = hls::getTop(*session.module).getNumArguments() >
                  session.signature.inputs.size();
  // A design must round as the CPU does, so the oracle starts after
  // quantization.
  bool isRounded = session.reducesPrecision();
  OwningOpRef<ModuleOp> graph = session.module->clone();
  if (failed(session.run(*session.module, session.getGraphPhase())))
    return failure();
  if (isRounded) {
    graph = session.module->clone();
    if (failed(session.run(*graph, {Stage::NN, [](OpPassManager &passes) {
                                      passes.addNestedPass<func::FuncOp>(
                                          nn::createDecomposePass());
                                    }})))
      return failure();
  }
  FailureOr<Design> design = makeDesign(session, *platform);
  if (failed(design))
    return failure();

  hls::Project project{session.signature, *platform, *session.module,
                       std::move(design->estimate), std::move(design->ports)};
  hls::placePorts(project);
  if (auto oracle =
          loadHostCopy(session, *graph, isRounded, /*optimize=*/false);
      failed(oracle) ||
      failed(session.report(addRuns(project, **oracle, hasState))))
    return failure();
  cpu::WeightLayout layout = cpu::WeightLayout::get(&design->prepare->front());
  FailureOr<Tensor> weights = runPrepare(session, *design->prepare, layout);
  if (failed(weights))
    return failure();
  layout.offsets.push_back(layout.bytes);
  for (auto [start, end] :
       llvm::zip(layout.offsets, llvm::drop_begin(layout.offsets)))
    project.weights.push_back(weights->getBytes().slice(start, end - start));
  llvm::Expected<OutputDirectory> output = OutputDirectory::create(directory);
  return failure(
      failed(session.report(output ? hls::writeProject(*output, project)
                                   : output.takeError())) ||
      failed(session.report(
          output->write(Manifest::kFileName, getManifest(session).toJson()))) ||
      failed(session.report(output->commit(Manifest::kFileName))));
}

FailureOr<std::unique_ptr<Model>> pantile::loadForHls(Session &session) {
  SmallString<128> directory;
  if (std::error_code code =
          llvm::sys::fs::createUniqueDirectory("pantile", directory))
    return session.report(llvm::createFileError(directory, code));
  std::unique_ptr<Model> model = std::make_unique<HlsModel>(
      getManifest(session), directory, /*isTemporary=*/true);
  if (failed(compileForHls(session, directory)))
    return failure();
  return model;
}

std::unique_ptr<Model> pantile::openProject(Manifest manifest,
                                            StringRef directory) {
  return std::make_unique<HlsModel>(std::move(manifest), directory,
                                    /*isTemporary=*/false);
}
