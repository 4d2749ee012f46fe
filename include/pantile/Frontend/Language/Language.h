//===- Language.h - The model language's frontend ---------------*- C++ -*-===//
//
// Reads `.pnt` files into the nn dialect. Faults are reported as MLIR
// diagnostics at the user's line.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_LANGUAGE_LANGUAGE_H
#define PANTILE_FRONTEND_LANGUAGE_LANGUAGE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "pantile/Frontend/ShapeOverride.h"
#include "llvm/Support/SourceMgr.h"

namespace pantile {

struct LanguageOptions {
  /// Replaces the declared shapes of inputs. If one changes, only the element
  /// types and ranks of the declared results are enforced.
  ShapeOverrides shapes;
  /// The value of the model's `training` flag.
  bool training = false;
};

/// Evaluates the model in the main buffer, and adds the files that it imports
/// to `sources`. Returns null after an error.
mlir::OwningOpRef<mlir::ModuleOp>
importLanguage(llvm::SourceMgr &sources, mlir::MLIRContext *context,
               const LanguageOptions &options);

/// Appends to `module` the directives of a buffer of `schedule` blocks.
mlir::LogicalResult importSchedule(llvm::SourceMgr &sources, unsigned bufferId,
                                   mlir::ModuleOp module);

/// Prints the syntax tree of the main buffer.
mlir::LogicalResult dumpAst(llvm::SourceMgr &sources,
                            mlir::MLIRContext *context, llvm::raw_ostream &os);

/// Prints, as Markdown, the functions that the source of a prelude documents.
void printReference(llvm::StringRef prelude, llvm::raw_ostream &os);

} // namespace pantile

#endif // PANTILE_FRONTEND_LANGUAGE_LANGUAGE_H
