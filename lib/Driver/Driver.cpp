//===- Driver.cpp - The compiler as a library -----------------------------===//
//
// Imports the model and hands it to the flow of its target.
//
//===----------------------------------------------------------------------===//

#include "CpuFlow.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

llvm::Error pantile::compile(const Options &options, StringRef directory) {
  Session session(options);
  return session.finish(failed(session.import()) ? failure() : compileForCpu(session, directory));
}

llvm::Error pantile::emit(const Options &options, Stage stage, raw_ostream &stream) {
  Session session(options);
  if (stage == Stage::AST)
    return session.finish(session.printSyntaxTree(stream));
  return session.finish(failed(session.import()) ? failure() : emitForCpu(session, stage, stream));
}

llvm::Expected<std::unique_ptr<Model>> pantile::load(const Options &options, int threads) {
  if (llvm::sys::fs::is_directory(options.model))
    return CpuModel::open(options.model, threads);
  Session session(options);
  FailureOr<std::unique_ptr<Model>> model = failure();
  if (succeeded(session.import()))
    model = loadForCpu(session, threads);
  if (failed(model))
    return session.finish(failure());
  return std::move(*model);
}
