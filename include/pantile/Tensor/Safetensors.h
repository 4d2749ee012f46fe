//===- Safetensors.h - Reading and writing safetensors ----------*- C++ -*-===//
//
// A safetensors file is the length of a JSON header, that header, and the bytes
// of the tensors that it lists.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_SAFETENSORS_H
#define PANTILE_TENSOR_SAFETENSORS_H

#include "pantile/Tensor/Tensor.h"

#include <map>
#include <string>

namespace pantile {

using SafetensorsMetadata = std::map<std::string, std::string>;

/// Maps the file at `path`, and returns its tensors in the order of their
/// bytes. Only those that are misaligned for their type are copied.
llvm::Expected<NamedTensors>
readSafetensors(llvm::StringRef path, SafetensorsMetadata *metadata = nullptr);

/// As `readSafetensors`, for `contents` that live as long as `owner` does.
llvm::Expected<NamedTensors>
parseSafetensors(llvm::StringRef contents,
                 const std::shared_ptr<const void> &owner,
                 SafetensorsMetadata *metadata = nullptr);

/// Writes the widest element types first, which aligns every tensor. All text
/// must be UTF-8, and no tensor may be named "__metadata__".
void writeSafetensors(llvm::raw_ostream &stream, const NamedTensors &tensors,
                      const SafetensorsMetadata &metadata = {});

/// Checks the tensors' names, then replaces the file at `path` atomically.
llvm::Error writeSafetensors(llvm::StringRef path, const NamedTensors &tensors,
                             const SafetensorsMetadata &metadata = {});

} // namespace pantile

#endif // PANTILE_TENSOR_SAFETENSORS_H
