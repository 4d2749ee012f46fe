//===- Files.h - Reading users' files ---------------------------*- C++ -*-===//
//
// What every reader of a user's file needs before it can look at the format.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_FILES_H
#define PANTILE_SUPPORT_FILES_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>

namespace pantile {

/// Maps the regular file at `path`, aligned to 64 bytes. The mapping is
/// private: writing to it does not change the file. Refuses a Git LFS pointer
/// that stands where the real file should be.
llvm::Expected<std::shared_ptr<llvm::MemoryBuffer>>
mapFile(llvm::StringRef path);

/// Whether `name`, appended to a folder's path, names something below that
/// folder. Only the spelling counts: a symbolic link there may lead anywhere.
bool staysInsideFolder(llvm::StringRef name);

/// Parses a JSON object. Unlike `llvm::json::parse`, this refuses a repeated
/// key, and nesting that would overflow the stack.
llvm::Expected<llvm::json::Object> parseJsonObject(llvm::StringRef text);

} // namespace pantile

#endif // PANTILE_SUPPORT_FILES_H
