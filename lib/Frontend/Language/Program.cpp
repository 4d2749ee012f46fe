//===- Program.cpp - A model file with its imports ------------------------===//
//
// A user's files share one namespace, and each is read once however often it is
// imported.
//
//===----------------------------------------------------------------------===//

#include "Program.h"
#include "pantile/Support/Limits.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace pantile::language;
namespace fs = llvm::sys::fs;

llvm::MemoryBufferRef pantile::language::getPrelude() {
  static constexpr char kText[] = {
#embed "prelude.pnt"
  };
  return {StringRef(kText, sizeof(kText)), kPreludeName};
}

static bool isPrivate(StringRef name) { return name.starts_with("_"); }

Program::Program(llvm::SourceMgr &sources, MLIRContext *context)
    : sources(sources), context(context),
      prelude(StringAttr::get(context, kPreludeName)) {}

LogicalResult Program::loadPrelude(ArrayRef<StringRef> more) {
  return success(succeeded(loadFile(getPrelude())) &&
                 llvm::all_of(more, [&](StringRef text) {
                   return succeeded(loadFile({text, kPreludeName}));
                 }));
}

LogicalResult Program::load() {
  llvm::MemoryBufferRef main =
      *sources.getMemoryBuffer(sources.getMainFileID());
  fs::UniqueID id;
  if (!fs::getUniqueID(main.getBufferIdentifier(), id))
    isRead[id] = false;
  if (failed(loadPrelude()) || failed(loadFile(main)))
    return failure();
  if (!model)
    return emitError(
        FileLineColLoc::get(context, main.getBufferIdentifier(), 1, 1),
        "the file has no 'model'");
  return success();
}

LogicalResult Program::loadFile(llvm::MemoryBufferRef source) {
  FailureOr<ArrayRef<Declaration>> declarations =
      parseFile(source, context, arena);
  return success(succeeded(declarations) &&
                 llvm::all_of(*declarations, [&](const Declaration &each) {
                   return succeeded(add(each));
                 }));
}

LogicalResult Program::loadImport(Identifier path) {
  auto refuse = [&] {
    return emitError(path.position.getLocation())
           << "cannot import '" << path.text << "': ";
  };
  if (!path.text.ends_with(".pnt"))
    return refuse() << "the name must end in '.pnt'";
  if (std::ssize(imports) == limits::kNestingDepth)
    return refuse() << "imports nest deeper than the limit of "
                    << limits::kNestingDepth;

  SmallString<128> file;
  if (llvm::sys::path::is_relative(path.text))
    file = llvm::sys::path::parent_path(path.position.file);
  llvm::sys::path::append(file, path.text);
  fs::file_status status;
  if (std::error_code code = fs::status(file, status))
    return refuse() << code.message();
  if (!fs::is_regular_file(status))
    return refuse() << "it is not a regular file";

  auto [entry, isNew] = isRead.try_emplace(status.getUniqueID(), false);
  if (!isNew && entry->second)
    return success();
  if (!isNew) {
    InFlightDiagnostic error = refuse() << "the imports form a cycle";
    for (Identifier outer : llvm::reverse(imports))
      error.attachNote(outer.position.getLocation())
          << "'" << outer.text << "' is imported here";
    return error;
  }

  auto buffer = llvm::MemoryBuffer::getFile(file);
  if (!buffer)
    return refuse() << buffer.getError().message();
  llvm::MemoryBufferRef source = **buffer;
  sources.AddNewSourceBuffer(std::move(*buffer), llvm::SMLoc());
  imports.push_back(path);
  LogicalResult result = loadFile(source);
  imports.pop_back();
  entry->second = true;
  return result;
}

LogicalResult Program::add(const Declaration &declaration) {
  if (const auto *import = std::get_if<ImportDecl>(&declaration.node))
    return loadImport(import->path);
  if (const auto *ignore = std::get_if<IgnoreDecl>(&declaration.node)) {
    ignored.push_back(ignore->glob.text);
    return success();
  }
  if (const auto *schedule = std::get_if<ScheduleDecl>(&declaration.node)) {
    schedules.push_back(schedule);
    return success();
  }
  if (const auto *constant = std::get_if<ConstDecl>(&declaration.node)) {
    constants.push_back(constant);
    return define(constant->name, declaration);
  }

  const auto *function = std::get_if<FunctionDecl>(&declaration.node);
  if (function->kind != FunctionDecl::Kind::Model)
    return define(function->name, declaration);
  if (!imports.empty())
    return success();
  if (model) {
    InFlightDiagnostic error = emitError(function->name.position.getLocation(),
                                         "a file holds only one model");
    error.attachNote(model->name.position.getLocation()) << "the first is here";
    return error;
  }
  model = function;
  return success();
}

LogicalResult Program::define(Identifier name, const Declaration &declaration) {
  auto &names = isPrelude(name.position) ? preludeNames : userNames;
  auto [entry, isNew] = names.insert({name.text, &declaration});
  if (isNew)
    return success();
  InFlightDiagnostic error = emitError(name.position.getLocation())
                             << "'" << name.text << "' is defined twice";
  error.attachNote(entry->second->position.getLocation())
      << "the first definition is here";
  return error;
}

const Declaration *Program::lookUp(StringRef name, Position position) const {
  if (!isPrelude(position)) {
    const Declaration *own = userNames.lookup(name);
    if (own || isPrivate(name))
      return own;
  }
  return preludeNames.lookup(name);
}

SmallVector<StringRef> Program::getNames() const {
  SmallVector<StringRef> names(llvm::make_first_range(userNames));
  llvm::copy_if(llvm::make_first_range(preludeNames), std::back_inserter(names),
                std::not_fn(isPrivate));
  return names;
}
