//===- Driver.h - The compiler as a library ---------------------*- C++ -*-===//
//
// The one API that every tool calls. Each function is safe to call from several
// threads, and prints nothing.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_DRIVER_H
#define PANTILE_DRIVER_DRIVER_H

#include "pantile/Driver/Model.h"
#include "pantile/Driver/Options.h"
#include "pantile/Frontend/Onnx/Specialization.h"

namespace pantile {

/// An error that is already laid out as `file:line:col: error: ...`, with its
/// source lines and notes.
class DiagnosticError
    : public llvm::ErrorInfo<DiagnosticError, llvm::StringError> {
public:
  using ErrorInfo::ErrorInfo;
  static char ID; // NOLINT(readability-identifier-naming): LLVM looks for it.
};

/// The error for an ONNX model that needs more `shapes` or `constants`.
class SpecializationError
    : public llvm::ErrorInfo<SpecializationError, DiagnosticError> {
public:
  SpecializationError(const llvm::Twine &message, Specialization needs)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()),
        needs(std::move(needs)) {}
  static char ID; // NOLINT(readability-identifier-naming): LLVM looks for it.

  Specialization needs;
};

/// Writes the output for the options' target. The files in `directory` are
/// replaced all or none. `filesRead` gets the files that they depend on.
llvm::Error compile(const Options &options, llvm::StringRef directory,
                    std::vector<std::string> *filesRead = nullptr);

/// Prints the IR after `stage`. This needs no weights.
llvm::Error emit(const Options &options, Stage stage,
                 llvm::raw_ostream &stream);

/// Compiles the model into this process. `options.model` may also be a
/// directory that `compile` wrote. Zero `threads` is one for each core.
llvm::Expected<std::unique_ptr<Model>> load(const Options &options,
                                            int threads);

} // namespace pantile

#endif // PANTILE_DRIVER_DRIVER_H
