//===- pantile-translate.cpp - Frontends alone ----------------------------===//
//
// Runs one frontend and prints what it gives, for tests and for debugging.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Diagnostics.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "pantile/Frontend/Language/Language.h"
#include "pantile/Frontend/Onnx/Onnx.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace pantile;
namespace cl = llvm::cl;

int main(int argc, char **argv) {
  cl::list<std::string> shapes("shape",
                               cl::desc("Replace the shape of an input"),
                               cl::value_desc("NAME=1x<=512"));
  cl::opt<std::string> schedule("schedule",
                                cl::desc("Append the directives of a file"),
                                cl::value_desc("FILE"));
  cl::opt<bool> training("training", cl::desc("Set the flag 'training'"));

  TranslateToMLIRRegistration importPnt(
      "import-pnt", "Evaluate a model into the nn dialect",
      [&](const std::shared_ptr<llvm::SourceMgr> &sources,
          MLIRContext *context) -> OwningOpRef<Operation *> {
        auto refuse = [&](const std::string &message) {
          emitError(UnknownLoc::get(context), message);
          return nullptr;
        };
        LanguageOptions options{.training = training};
        for (const std::string &shape : shapes)
          if (llvm::Error error = parseShapeOverride(shape, options.shapes))
            return refuse(llvm::toString(std::move(error)));
        OwningOpRef<ModuleOp> module =
            importLanguage(*sources, context, options);
        if (!module || schedule.empty())
          return module;

        std::string message;
        std::unique_ptr<llvm::MemoryBuffer> file =
            openInputFile(schedule, &message);
        if (!file)
          return refuse(message);
        unsigned id = sources->AddNewSourceBuffer(std::move(file), {});
        if (failed(importSchedule(*sources, id, *module)))
          return nullptr;
        return module;
      });
  TranslateRegistration dumpPntAst(
      "dump-pnt-ast", "Print the syntax tree of a model",
      [](const std::shared_ptr<llvm::SourceMgr> &sources, raw_ostream &os,
         MLIRContext *context) { return dumpAst(*sources, context, os); });
  TranslateRegistration pntToReference(
      "pnt-to-reference", "Print the manual's page for the prelude",
      [](const std::shared_ptr<llvm::SourceMgr> &sources, raw_ostream &os,
         MLIRContext *) {
        printReference(
            sources->getMemoryBuffer(sources->getMainFileID())->getBuffer(),
            os);
        return success();
      });

  TranslateRegistration onnxOperators(
      "onnx-operators", "Print the manual's page of ONNX operators",
      [](const std::shared_ptr<llvm::SourceMgr> &, raw_ostream &os,
         MLIRContext *context) {
        printOnnxOperators(context, os);
        return success();
      });

  return failed(mlirTranslateMain(argc, argv, "pantile's frontends"));
}
