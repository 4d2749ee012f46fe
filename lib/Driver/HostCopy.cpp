//===- HostCopy.cpp - Run a copy of a graph on this machine ---------------===//
//
// The copy crosses into another session's context as text.
//
//===----------------------------------------------------------------------===//

#include "HostCopy.h"
#include "CpuFlow.h"
#include "mlir/Parser/Parser.h"
#include "pantile/Dialect/NN/IR/Model.h"

using namespace mlir;
using namespace pantile;

FailureOr<std::unique_ptr<Model>> pantile::loadHostCopy(Session &session,
                                                        ModuleOp graph,
                                                        bool isSimplified,
                                                        bool optimize) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  graph.print(stream, OpPrintingFlags().enableDebugInfo());
  Options options{.optimize = optimize};
  Session host(options);
  host.module = parseSourceString<ModuleOp>(text, &host.context);
  FailureOr<std::unique_ptr<Model>> model = failure();
  if (host.module) {
    host.signature = nn::Signature::get(nn::getModel(*host.module));
    host.signature.name = "copy";
    host.weights = session.weights;
    host.hasWeights = true;
    host.isSimplified = isSimplified;
    model = loadForCpu(host, /*threads=*/0);
  }
  if (failed(model))
    return session.report(host.finish(failure()));
  return model;
}
