//===- pantile-opt.cpp - Run single passes on IR --------------------------===//
//
// The tool behind the lit tests.
//
//===----------------------------------------------------------------------===//

#include "Preconditions.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "pantile/Driver/Registration.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

int main(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  DialectRegistry registry;
  pantile::registerDialects(registry);
  pantile::registerPasses();
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "pantile's passes\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  config.setPassPipelineSetupFn([given = config](PassManager &passes) {
    pantile::checkPreconditions(passes);
    return given.setupPassPipeline(passes);
  });

  std::string error;
  auto input = openInputFile(inputPath, &error);
  auto output = input ? openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return EXIT_FAILURE;
  }
  LogicalResult result =
      MlirOptMain(output->os(), std::move(input), registry, config);
  if (succeeded(result))
    output->keep();
  return asMainReturnCode(result);
}
