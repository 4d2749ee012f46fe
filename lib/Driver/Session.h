//===- Session.h - One compilation of one model -----------------*- C++ -*-===//
//
// Holds the sources, the IR and the diagnostics, and does the part of the work
// that is the same for every target.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_SESSION_H
#define PANTILE_LIB_DRIVER_SESSION_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Driver/Driver.h"
#include "llvm/Support/SourceMgr.h"
#include <mutex>

namespace pantile {

/// The passes that lead from the stage before to `stage`.
struct Phase {
  Stage stage;
  std::function<void(mlir::OpPassManager &)> addPasses;
};

class Session {
public:
  explicit Session(const Options &options);

  mlir::LogicalResult printSyntaxTree(llvm::raw_ostream &stream);
  bool isOnnx() const;
  /// Reads the model and its schedules.
  mlir::LogicalResult import();
  /// Reads the checkpoint and checks it against the model, which no pass may
  /// have changed yet. A second call does nothing.
  mlir::LogicalResult readWeights();
  /// Gives each parameter the narrower type that holds its weights, if one
  /// does.
  void markExactWeights();

  /// Whether the options or the schedule ask for anything but f32.
  bool reducesPrecision();
  /// The passes up to `Stage::NN`.
  Phase getGraphPhase();
  mlir::LogicalResult run(mlir::ModuleOp module, const Phase &phase);
  /// Moves `@prepare` into a module of its own.
  mlir::OwningOpRef<mlir::ModuleOp> takePrepare();

  /// Each file that the output depends on, once.
  std::vector<std::string> getFilesRead() const;

  /// Keeps an error that has no place in a source file.
  mlir::LogicalResult report(llvm::Error error);
  /// What went wrong, if `result` is a failure.
  llvm::Error finish(mlir::LogicalResult result);

  const Options &options;
  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  nn::Signature signature;
  /// A tensor of the right type for each parameter.
  NamedTensors weights;
  /// The files that weights and samples came from.
  std::vector<std::string> dataFiles;
  bool hasWeights = false;
  /// Whether calibration makes its ranges up. The plan is then that of a
  /// calibrated model, and its results mean nothing.
  bool assumesRanges = false;
  /// Whether the module has been through the graph phase, in another session.
  bool isSimplified = false;
  /// Whether the error of a reduced precision has been reported.
  bool hasReported = false;

  /// Whether the model is imported and compiled for a step of training.
  bool training = false;
  /// Varies the values that parameters start from.
  uint64_t seed = 0;

private:
  mlir::FailureOr<unsigned> addSource(llvm::StringRef path);
  mlir::LogicalResult readOnnx();
  mlir::LogicalResult readLanguage();
  /// Prints a diagnostic of an ONNX model, which has no lines to point at.
  mlir::LogicalResult printWithoutLine(mlir::Diagnostic &diagnostic);

  std::optional<Specialization> needs;

  llvm::SourceMgr sources;
  std::mutex mutex;
  std::string unplaced, diagnostics;
  /// LLVM colours a diagnostic only for a stream that says it has colours.
  struct DiagnosticStream final : llvm::raw_string_ostream {
    using raw_string_ostream::raw_string_ostream;
    bool has_colors() const override { return colors_enabled(); }
  } diagnosticStream{diagnostics};
  mlir::SourceMgrDiagnosticHandler handler;
};

/// Prints IR with each value named after its layer.
void printModule(mlir::ModuleOp module, llvm::raw_ostream &stream);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_SESSION_H
