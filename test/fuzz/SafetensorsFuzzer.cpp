//===- SafetensorsFuzzer.cpp - Fuzz the reader of safetensors -------------===//
//
// A file that is accepted must survive being written and read again.
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"
#include "pantile/Tensor/Safetensors.h"
#include "llvm/Support/Endian.h"

using namespace pantile;

void fuzz::tryInput(llvm::StringRef input) {
  SafetensorsMetadata metadata, metadataAgain;
  std::optional<NamedTensors> tensors =
      expectedToOptional(parseSafetensors(input, nullptr, &metadata));
  if (!tensors)
    return;
  std::string written;
  llvm::raw_string_ostream stream(written);
  writeSafetensors(stream, *tensors, metadata);
  std::optional<NamedTensors> again =
      expectedToOptional(parseSafetensors(written, nullptr, &metadataAgain));
  require(again && again->size() == tensors->size() &&
              metadata == metadataAgain,
          "the file that was written");
  for (const auto &[name, tensor] : *tensors) {
    exercise(tensor);
    requireSame(tensor, again->lookup(name));
  }
}

/// Mostly keeps the header's length in step with the bytes that it gains or
/// loses, since nothing else is read once that is wrong.
// NOLINTNEXTLINE(*-identifier-naming,*-internal-linkage)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t capacity, unsigned seed) {
  size_t newSize = fuzz::finishMutation({}, data, size, capacity);
  if (newSize >= sizeof(uint64_t) && fuzz::Chooser(seed).below(4))
    llvm::support::endian::write64le(
        data, llvm::support::endian::read64le(data) + newSize - size);
  return newSize;
}
