//===- Files.cpp - Reading users' files -----------------------------------===//
//
// Mapping a file, confining a name to a folder, and parsing untrusted JSON.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Files.h"

#include "pantile/Support/Limits.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

Expected<std::shared_ptr<MemoryBuffer>> pantile::mapFile(StringRef path) {
  sys::fs::file_status status;
  if (std::error_code error = sys::fs::status(path, status))
    return createFileError(path, error);
  if (!sys::fs::is_regular_file(status))
    return createFileError(path, createStringError("not a regular file"));

  auto file =
      WritableMemoryBuffer::getFile(path, /*IsVolatile=*/false, Align(64));
  if (!file)
    return createFileError(path, file.getError());
  std::shared_ptr<MemoryBuffer> buffer = std::move(*file);
  if (buffer->getBuffer().starts_with("version https://git-lfs."))
    return createFileError(
        path, createStringError("this is a Git LFS pointer, not the file "
                                "itself; fetch it with 'git lfs pull'"));
  return buffer;
}

bool pantile::staysInsideFolder(StringRef name) {
  return !name.empty() && !name.starts_with("/") && !name.contains('\0') &&
         !is_contained(split(name, '/'), "..");
}

/// Counts the keys written in `text`, checking its depth on the way.
static Expected<size_t> countWrittenKeys(StringRef text) {
  size_t keys = 0;
  int64_t depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char character = text[i];
    if (character == '"')
      inString = !inString;
    else if (inString)
      i += character == '\\';
    else if (character == ':')
      ++keys;
    else if (character == '[' || character == '{')
      ++depth;
    else if (character == ']' || character == '}')
      --depth;
    if (depth > pantile::limits::kNestingDepth)
      return createStringError("JSON nests deeper than the limit of " +
                               Twine(pantile::limits::kNestingDepth));
  }
  return keys;
}

static size_t countDistinctKeys(const json::Value &value) {
  size_t keys = 0;
  if (const json::Object *object = value.getAsObject())
    for (const auto &member : *object)
      keys += 1 + countDistinctKeys(member.second);
  if (const json::Array *array = value.getAsArray())
    for (const json::Value &element : *array)
      keys += countDistinctKeys(element);
  return keys;
}

Expected<json::Object> pantile::parseJsonObject(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  Expected<size_t> writtenKeys = countWrittenKeys(text);
  if (!writtenKeys)
    return writtenKeys.takeError();
  Expected<json::Value> value = json::parse(text);
  if (!value)
    return createStringError("invalid JSON: " + toString(value.takeError()));
  if (!value->getAsObject())
    return createStringError("expected a JSON object");
  if (countDistinctKeys(*value) != *writtenKeys)
    return createStringError("a JSON object has the same key twice");
  return std::move(*value->getAsObject());
}
