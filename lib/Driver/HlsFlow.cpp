//===- HlsFlow.cpp - From a graph to an HLS project -----------------------===//
//
// The testbench's expected values come from the CPU at `-O0`.
//
//===----------------------------------------------------------------------===//

#include "HlsFlow.h"
#include "CpuFlow.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Target/HLS/Project.h"
#include "pantile/Tensor/Random.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

namespace {
class HlsModel final : public Model {
public:
  HlsModel(Manifest manifest, StringRef directory, bool isTemporary)
      : Model(std::move(manifest)), directory(directory),
        isTemporary(isTemporary) {}
  ~HlsModel() override {
    if (isTemporary)
      (void)llvm::sys::fs::remove_directories(directory);
  }

  llvm::Expected<std::vector<Tensor>> run(ArrayRef<Tensor> inputs) override {
    if (auto sizes = getManifest().findSizes(inputs); !sizes)
      return sizes.takeError();
    std::vector<Tensor> outputs;
    for (const Manifest::Port &port : getManifest().outputs) {
      llvm::Expected<Tensor> output =
          Tensor::allocate(port.type, port.maxShape);
      if (!output)
        return output.takeError();
      outputs.push_back(*output);
    }
    if (llvm::Error error =
            hls::simulate(directory, getManifest().name, inputs, outputs))
      return error;
    return outputs;
  }

private:
  std::string directory;
  bool isTemporary;
};
} // namespace

static LogicalResult layOut(Session &session, Stage last) {
  for (auto directive : session.module->getOps<nn::DirectiveOp>())
    if (directive.getTarget() == "hls")
      return emitError(directive.getLoc(),
                       "FPGA designs take no schedule directives");
  if (failed(session.run(*session.module, session.getGraphPhase())) ||
      failed(
          hls::checkSupported(*session.module->getOps<func::FuncOp>().begin())))
    return failure();
  if (last == Stage::NN)
    return success();
  return session.run(
      *session.module,
      {Stage::Layout, [](OpPassManager &passes) {
         passes.addNestedPass<func::FuncOp>(
             kernel::createAssignLayoutsPass({.rowMajor = true}));
         passes.addPass(kernel::createHoistWeightsPass());
       }});
}

static LogicalResult lowerKernels(Session &session, Stage last) {
  Phase phases[] = {{Stage::Linalg,
                     [](OpPassManager &passes) {
                       passes.addPass(createConvertNNToLinalgPass());
                     }},
                    {Stage::HLS, [](OpPassManager &passes) {
                       OpPassManager &function = passes.nest<func::FuncOp>();
                       function.addPass(kernel::createLowerToLoopsPass());
                       function.addPass(memref::createFoldMemRefAliasOpsPass());
                       function.addPass(createConvertLoopsToHLSPass());
                       function.addPass(createCanonicalizerPass());
                       function.addPass(createCSEPass());
                     }}};
  for (const Phase &phase : phases)
    if (phase.stage <= last && failed(session.run(*session.module, phase)))
      return failure();
  return success();
}

LogicalResult pantile::emitForHls(Session &session, Stage stage,
                                  raw_ostream &stream) {
  if (stage >= Stage::Vector && stage != Stage::HLS)
    return session.report(
        llvm::createStringError("that stage exists only for --target cpu"));
  if (failed(layOut(session, stage)))
    return failure();
  OwningOpRef<ModuleOp> prepare =
      stage > Stage::Layout ? session.takePrepare() : nullptr;
  if (failed(lowerKernels(session, stage)))
    return failure();
  printModule(*session.module, stream);
  return success();
}

static llvm::Error addTestVectors(Options options, hls::Project &project) {
  options.target = Target::CPU;
  options.optimize = false;
  llvm::Expected<std::unique_ptr<Model>> oracle = load(options, /*threads=*/1);
  if (!oracle)
    return oracle.takeError();
  for (const Manifest::Port &port : (*oracle)->getManifest().inputs) {
    llvm::Expected<Tensor> input = Tensor::allocate(port.type, port.maxShape);
    if (!input)
      return input.takeError();
    fillNormal(*input, 0, 1, project.inputs.size());
    project.inputs.push_back(*input);
  }
  return (*oracle)->run(project.inputs).moveInto(project.expected);
}

static Manifest getManifest(Session &session) {
  Manifest manifest = Manifest::get(session.signature);
  manifest.device = StringRef(session.options.device).lower();
  return manifest;
}

LogicalResult pantile::compileForHls(Session &session, StringRef directory) {
  llvm::Expected<hls::Device> device = hls::Device::get(session.options.device);
  if (!device)
    return session.report(device.takeError());
  if (failed(session.readWeights()) || failed(layOut(session, Stage::Layout)))
    return failure();
  OwningOpRef<ModuleOp> prepare = session.takePrepare();
  cpu::WeightLayout layout = cpu::WeightLayout::get(&prepare->front());
  if (failed(lowerKernels(session, Stage::HLS)))
    return failure();
  FailureOr<int64_t> bram18 = hls::estimateMemory(*session.module, *device);
  if (failed(bram18))
    return failure();
  FailureOr<Tensor> weights = runPrepare(session, *prepare, layout);
  if (failed(weights))
    return failure();

  hls::Project project{
      session.signature, *device, session.options.clockNanoseconds,
      hls::printSources(*session.module, session.signature.name), *bram18};
  for (int64_t offset : layout.offsets)
    project.weights.push_back(weights->getBytes().data() + offset);
  if (failed(session.report(addTestVectors(session.options, project))))
    return failure();
  llvm::Expected<OutputDirectory> output = OutputDirectory::create(directory);
  return failure(
      failed(session.report(output ? hls::writeProject(*output, project)
                                   : output.takeError())) ||
      failed(session.report(
          output->write(Manifest::kFileName, getManifest(session).toJson()))) ||
      failed(session.report(output->commit())));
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
