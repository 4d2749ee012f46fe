//===- Driver.cpp - The compiler as a library -----------------------------===//
//
// Imports the model and hands it to the flow of its target.
//
//===----------------------------------------------------------------------===//

#include "CpuFlow.h"
#include "HlsFlow.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

llvm::Error pantile::compile(const Options &options, StringRef directory,
                             std::vector<std::string> *filesRead) {
  Session session(options);
  auto flow = options.target == Target::CPU ? compileForCpu : compileForHls;
  if (failed(session.import()) || failed(flow(session, directory)))
    return session.finish(failure());
  if (filesRead)
    llvm::append_range(*filesRead, session.getFilesRead());
  return llvm::Error::success();
}

llvm::Error pantile::emit(const Options &options, Stage stage,
                          raw_ostream &stream) {
  Session session(options);
  if (stage == Stage::AST)
    return session.finish(session.printSyntaxTree(stream));
  auto flow = options.target == Target::CPU ? emitForCpu : emitForHls;
  return session.finish(
      failed(session.import()) ? failure() : flow(session, stage, stream));
}

static llvm::Expected<std::unique_ptr<Model>> open(StringRef directory,
                                                   int threads) {
  llvm::Expected<Manifest> manifest = Manifest::read(directory);
  if (!manifest)
    return manifest.takeError();
  if (!manifest->device.empty())
    return openProject(std::move(*manifest), directory);
  return CpuModel::open(std::move(*manifest), directory, threads);
}

llvm::Expected<std::unique_ptr<Model>> pantile::load(const Options &options,
                                                     int threads) {
  if (llvm::sys::fs::is_directory(options.model)) {
    if (!options.weights.empty() || !options.shapes.empty() ||
        !options.constants.empty() || !options.states.empty() ||
        !options.schedules.empty() || !options.optimize ||
        options.precision != Precision::F32 ||
        !options.calibration.files.empty() || options.target != Target::CPU ||
        options.cpu != Options().cpu)
      return llvm::createStringError(
          "'" + options.model +
          "' is compiled already, so --weights, --shape, --constant, --state, "
          "--schedule, "
          "--precision, --calibrate, --target, --cpu and -O0 cannot change it");
    return open(options.model, threads);
  }
  Session session(options);
  FailureOr<std::unique_ptr<Model>> model = failure();
  if (succeeded(session.import()))
    model = options.target == Target::CPU ? loadForCpu(session, threads)
                                          : loadForHls(session);
  if (failed(model))
    return session.finish(failure());
  return std::move(*model);
}
