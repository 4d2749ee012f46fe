//===- Program.h - A model file with its imports ----------------*- C++ -*-===//
//
// Parses the prelude, the main file and all that it imports, and finds their
// definitions by name.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_PROGRAM_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_PROGRAM_H

#include "pantile/Frontend/Language/AST.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FileSystem/UniqueID.h"
#include "llvm/Support/SourceMgr.h"

#include <map>

namespace pantile::language {

/// The source of the prelude.
llvm::MemoryBufferRef getPrelude();

class Program {
public:
  Program(llvm::SourceMgr &sources, mlir::MLIRContext *context);

  mlir::LogicalResult load();
  /// Loads only the prelude, followed by `more` of it.
  mlir::LogicalResult loadPrelude(ArrayRef<StringRef> more = {});

  bool isPrelude(Position position) const { return position.file == prelude; }

  /// The function or constant that `name` means at `position`, or null. A
  /// user's definition hides the prelude's, but not from the prelude.
  const Declaration *lookUp(StringRef name, Position position) const;
  /// The names that a user's file sees.
  llvm::SmallVector<StringRef> getNames() const;

  const FunctionDecl *model = nullptr;
  /// These are in the order of the text, with an import in place of its line.
  llvm::SmallVector<const ConstDecl *> constants;
  llvm::SmallVector<StringRef> ignored;
  llvm::SmallVector<const ScheduleDecl *> schedules;

private:
  mlir::LogicalResult loadFile(llvm::MemoryBufferRef source);
  mlir::LogicalResult loadImport(Identifier path);
  mlir::LogicalResult add(const Declaration &declaration);
  mlir::LogicalResult define(Identifier name, const Declaration &declaration);

  llvm::SourceMgr &sources;
  mlir::MLIRContext *context;
  mlir::StringAttr prelude;
  llvm::BumpPtrAllocator arena;
  llvm::MapVector<StringRef, const Declaration *> preludeNames, userNames;
  /// For each file met so far, whether it has been read to its end.
  std::map<llvm::sys::fs::UniqueID, bool> isRead;
  /// The imports in progress.
  llvm::SmallVector<Identifier> imports;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_PROGRAM_H
