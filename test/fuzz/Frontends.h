//===- Frontends.h - What every frontend promises ---------------*- C++ -*-===//
//
// It gives valid IR, or says why not.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TEST_FUZZ_FRONTENDS_H
#define PANTILE_TEST_FUZZ_FRONTENDS_H

#include "Fuzzing.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

namespace pantile::fuzz {

inline void checkFrontend(
    llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>(mlir::MLIRContext *)>
        import) {
  // A context takes long to make, and keeps every type that it has seen.
  static constexpr int kInputsPerContext = 200;
  static std::optional<mlir::MLIRContext> context;
  static int inputs = 0;
  if (inputs++ % kInputsPerContext == 0) {
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }

  std::string errors;
  mlir::ScopedDiagnosticHandler handler(
      &*context, [&](mlir::Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
          errors += diagnostic.str() + "\n";
      });
  mlir::OwningOpRef<mlir::ModuleOp> module = import(&*context);
  bool isValid = module && succeeded(verify(*module));
  require(module ? isValid && errors.empty() : !errors.empty(),
          "either valid IR or an error; the errors are: " + errors);
}

} // namespace pantile::fuzz

#endif // PANTILE_TEST_FUZZ_FRONTENDS_H
