//===- Checkpoint.h - Reading a model's weights -----------------*- C++ -*-===//
//
// Finds the weights in a file or folder laid out as Hugging Face does it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_CHECKPOINT_H
#define PANTILE_TENSOR_CHECKPOINT_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

/// Reads a safetensors file, the `.index.json` of a sharded checkpoint, or a
/// folder that holds `model.safetensors` or `model.safetensors.index.json`.
/// An index may name only shards below its own folder, but these may be
/// symbolic links to anywhere, as they are in Hugging Face's cache. The path
/// of each file that is read is added to `files`.
llvm::Expected<NamedTensors>
readCheckpoint(llvm::StringRef path, std::vector<std::string> *files = nullptr);

} // namespace pantile

#endif // PANTILE_TENSOR_CHECKPOINT_H
