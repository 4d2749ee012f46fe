//===- Checkpoint.cpp - Reading a model's weights -------------------------===//
//
// The index of a sharded checkpoint maps each tensor's name to its file.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Checkpoint.h"

#include "pantile/Support/Files.h"
#include "pantile/Tensor/Safetensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>
#include <vector>

using namespace llvm;
using namespace pantile;

/// The names of the tensors in each shard.
using ShardIndex = std::map<std::string, std::vector<std::string>>;

static std::string joinPath(StringRef folder, StringRef name) {
  SmallString<256> path = folder;
  sys::path::append(path, name);
  return std::string(path);
}

static Expected<ShardIndex> parseIndex(StringRef text) {
  Expected<json::Object> object = parseJsonObject(text);
  if (!object)
    return object.takeError();
  std::map<std::string, std::string> weightMap;
  json::Path::Root root;
  if (!json::fromJSON((*object)["weight_map"], weightMap, root))
    return createStringError(
        "expected a 'weight_map' from tensor names to file names");

  ShardIndex index;
  for (const auto &[name, shard] : weightMap) {
    if (!staysInsideFolder(shard))
      return createStringError("shard '" + shard +
                               "' is outside the checkpoint's folder");
    index[shard].push_back(name);
  }
  return index;
}

static Error addShard(StringRef path, ArrayRef<std::string> listed,
                      NamedTensors &tensors) {
  Expected<NamedTensors> shard = readSafetensors(path);
  if (!shard)
    return shard.takeError();
  for (const std::string &name : listed)
    if (!shard->contains(name))
      return createFileError(
          path, createStringError("the index places tensor '" + name +
                                  "' here, but it is missing"));
  for (const auto &entry : *shard)
    if (!tensors.insert(entry).second)
      return createFileError(path,
                             createStringError("tensor '" + entry.first +
                                               "' is in another shard too"));
  return Error::success();
}

static Expected<NamedTensors> readShards(StringRef indexPath,
                                         std::vector<std::string> *files) {
  Expected<std::shared_ptr<MemoryBuffer>> file = mapFile(indexPath);
  if (!file)
    return file.takeError();
  Expected<ShardIndex> index = parseIndex((*file)->getBuffer());
  if (!index)
    return createFileError(indexPath, index.takeError());

  NamedTensors tensors;
  StringRef folder = sys::path::parent_path(indexPath);
  for (const auto &[shard, listed] : *index) {
    std::string path = joinPath(folder, shard);
    if (Error error = addShard(path, listed, tensors))
      return error;
    if (files)
      files->push_back(path);
  }
  return tensors;
}

Expected<NamedTensors>
pantile::readCheckpoint(StringRef path, std::vector<std::string> *files) {
  if (!sys::fs::is_directory(path)) {
    if (files)
      files->push_back(path.str());
    return path.ends_with(".index.json") ? readShards(path, files)
                                         : readSafetensors(path);
  }

  // Reading the pickle fails with the advice on how to convert it.
  for (StringRef name : {"model.safetensors", "model.safetensors.index.json",
                         "pytorch_model.bin"})
    if (std::string file = joinPath(path, name); sys::fs::is_regular_file(file))
      return readCheckpoint(file, files);
  return createFileError(
      path, createStringError("the folder holds neither model.safetensors nor "
                              "model.safetensors.index.json"));
}
