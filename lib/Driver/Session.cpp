//===- Session.cpp - One compilation of one model -------------------------===//
//
// Diagnostics are collected as text, so that each tool decides where they go.
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "Calibration/Calibration.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Driver/Registration.h"
#include "pantile/Frontend/Language/Language.h"
#include "pantile/Frontend/Onnx/Onnx.h"
#include "pantile/Support/Files.h"
#include "pantile/Support/Text.h"
#include "pantile/Tensor/Checkpoint.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace pantile;

char DiagnosticError::ID;
char SpecializationError::ID;

Session::Session(const Options &options)
    : options(options), handler(sources, &context, diagnosticStream) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  // Two pipelines run at once, and loading a dialect is not safe then.
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);
  diagnosticStream.enable_colors(options.color);
  if (isOnnx())
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      return printWithoutLine(diagnostic);
    });
}

bool Session::isOnnx() const {
  return options.modelBytes ||
         StringRef(options.model).ends_with_insensitive(".onnx");
}

LogicalResult Session::printWithoutLine(Diagnostic &diagnostic) {
  if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>() ||
      diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return failure();
  auto print = [&](llvm::SourceMgr::DiagKind kind, Diagnostic &each) {
    StringRef path = nn::getPath(each.getLocation());
    llvm::SMDiagnostic(options.model, kind,
                       (path.empty() ? "" : "in '" + path.str() + "': ") +
                           each.str())
        .print(nullptr, diagnosticStream);
  };
  print(llvm::SourceMgr::DK_Error, diagnostic);
  for (Diagnostic &note : diagnostic.getNotes())
    print(llvm::SourceMgr::DK_Note, note);
  return success();
}

LogicalResult Session::report(llvm::Error error) {
  if (!error)
    return success();
  std::scoped_lock lock(mutex);
  if (error.isA<DiagnosticError>())
    diagnostics += toString(std::move(error));
  else
    unplaced = toString(std::move(error));
  return failure();
}

llvm::Error Session::finish(LogicalResult result) {
  if (succeeded(result))
    return llvm::Error::success();
  if (diagnostics.empty())
    return llvm::createStringError(unplaced);
  if (needs)
    return llvm::make_error<SpecializationError>(StringRef(diagnostics).rtrim(),
                                                 *needs);
  return llvm::make_error<DiagnosticError>(StringRef(diagnostics).rtrim(),
                                           llvm::inconvertibleErrorCode());
}

FailureOr<unsigned> Session::addSource(StringRef path) {
  auto file = mapFile(path);
  if (!file)
    return report(file.takeError());
  if (StringRef text = (*file)->getBuffer();
      text.starts_with("PK\3\4") || text.starts_with("\x80"))
    return report(llvm::createFileError(
        path,
        llvm::createStringError(
            "this is a pickle or zip archive such as torch.save writes, not a "
            "model's source; export the module in Python with:\n"
            "  torch.onnx.export(module.eval(), (example,), \"model.onnx\")")));
  return sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy((*file)->getBuffer(), path),
      SMLoc());
}

std::vector<std::string> Session::getFilesRead() const {
  llvm::SetVector<StringRef> files;
  files.insert(options.model);
  for (unsigned number : llvm::seq(sources.getNumBuffers()))
    files.insert(sources.getMemoryBuffer(number + 1)->getBufferIdentifier());
  files.insert_range(dataFiles);
  if (StringRef(options.device).ends_with(".json"))
    files.insert(options.device);
  // The prelude is a source, but no file.
  files.remove_if([](StringRef file) { return !llvm::sys::fs::exists(file); });
  return {files.begin(), files.end()};
}

LogicalResult Session::printSyntaxTree(raw_ostream &stream) {
  if (isOnnx())
    return report(llvm::createStringError(
        "an ONNX model has no syntax tree; try --emit nn"));
  return failed(addSource(options.model)) ? failure()
                                          : dumpAst(sources, &context, stream);
}

bool Session::reducesPrecision() {
  return options.precision != Precision::F32 ||
         llvm::any_of(module->getOps<nn::DirectiveOp>(),
                      [](nn::DirectiveOp op) {
                        return op.getKind() == "precision" &&
                               !llvm::is_contained(
                                   op.getNames().getAsValueRange<StringAttr>(),
                                   getName(Precision::F32));
                      });
}

LogicalResult Session::readLanguage() {
  if (!options.constants.empty() || !options.states.empty())
    return report(llvm::createStringError(
        "--constant and --state apply only to ONNX models"));
  if (failed(addSource(options.model)))
    return failure();
  module = importLanguage(sources, &context,
                          {.shapes = options.shapes, .training = training});
  return success(static_cast<bool>(module));
}

LogicalResult Session::readOnnx() {
  std::shared_ptr<llvm::MemoryBuffer> file;
  if (!options.modelBytes &&
      failed(report(mapFile(options.model).moveInto(file))))
    return failure();
  OnnxOptions onnx{options.model, options.shapes, {}, options.states};
  if (!options.weights.empty() && options.weights != kRandomWeights &&
      failed(report(readCheckpoint(options.weights, &dataFiles)
                        .moveInto(onnx.constants))))
    return failure();
  for (const auto &[name, tensor] : options.constants)
    onnx.constants[name] = tensor;
  OnnxImport imported = importOnnx(
      file ? file->getBuffer() : *options.modelBytes, &context, onnx);
  module = std::move(imported.module);
  weights = std::move(imported.weights);
  needs = std::move(imported.needs);
  llvm::append_range(dataFiles, imported.files);
  return success(static_cast<bool>(module));
}

LogicalResult Session::import() {
  if (failed(isOnnx() ? readOnnx() : readLanguage()))
    return failure();
  for (const std::string &path : options.schedules) {
    FailureOr<unsigned> buffer = addSource(path);
    if (failed(buffer) || failed(importSchedule(sources, *buffer, *module)))
      return failure();
  }

  func::FuncOp model = *module->getOps<func::FuncOp>().begin();
  signature = nn::Signature::get(model);
  signature.name =
      toIdentifier(options.name.empty() ? signature.name : options.name);
  if (model.getName() == kernel::kPrepareName)
    model.setName("model");
  if (options.calibration.files.empty())
    return success();
  if (!reducesPrecision())
    return report(llvm::createStringError(
        "--calibrate needs a --precision other than f32"));
  return readWeights();
}

Phase Session::getGraphPhase() {
  return {
      Stage::NN, [this](OpPassManager &passes) {
        if (isSimplified)
          return;
        // What is rounded depends on what has been folded, and must not
        // depend on the optimisation level.
        bool reduces = reducesPrecision();
        if (options.optimize)
          passes.addNestedPass<func::FuncOp>(nn::createFindAttentionPass());
        passes.addNestedPass<func::FuncOp>(nn::createDecomposePass(
            {.keepAttention = options.optimize,
             .keepOrdered =
                 options.optimize && options.target == Target::CPU}));
        passes.addPass(kernel::createApplyDirectivesPass(
            {.target = options.target == Target::CPU ? "cpu" : "hls"}));
        if (!options.optimize && !reduces)
          return;
        OpPassManager &model = passes.nest<func::FuncOp>();
        model.addPass(nn::createFindQuantizedPass());
        model.addPass(nn::createSimplifyPass());
        model.addPass(createCSEPass());
        model.addPass(nn::createHoistSlicesPass());
        model.addPass(nn::createFoldScalesPass());
        model.addPass(nn::createSimplifyPass());
        if (assumesRanges || !options.calibration.files.empty())
          passes.addPass(createCalibratePass(*this));
        passes.addNestedPass<func::FuncOp>(nn::createQuantizePass(
            {getName(options.precision).str(), options.target == Target::CPU}));
        if (training)
          passes.addNestedPass<func::FuncOp>(
              kernel::createShortenLifetimesPass());
      }};
}

LogicalResult Session::run(ModuleOp target, const Phase &phase) {
  PassManager passes(&context);
#ifdef NDEBUG
  passes.enableVerifier(false);
#endif
  phase.addPasses(passes);
  return passes.run(target);
}

OwningOpRef<ModuleOp> Session::takePrepare() {
  OwningOpRef<ModuleOp> separate = ModuleOp::create(module->getLoc());
  Operation *prepare = module->lookupSymbol(kernel::kPrepareName);
  prepare->moveBefore(separate->getBody(), separate->end());
  return separate;
}

void pantile::printModule(ModuleOp module, raw_ostream &stream) {
  module.print(
      stream,
      OpPrintingFlags().printNameLocAsPrefix().elideLargeElementsAttrs(64));
  stream << "\n";
}
