//===- NpyFuzzer.cpp - Fuzz the reader of .npy files ----------------------===//
//
// An array that is accepted must survive being written and read again.
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"
#include "pantile/Tensor/Npy.h"

void pantile::fuzz::tryInput(llvm::StringRef input) {
  std::optional<Tensor> tensor = expectedToOptional(parseNpy(input, nullptr));
  if (!tensor)
    return;
  exercise(*tensor);
  std::string written;
  llvm::raw_string_ostream stream(written);
  writeNpy(stream, *tensor);
  std::optional<Tensor> again = expectedToOptional(parseNpy(written, nullptr));
  require(again.has_value(), "a written file that can be read");
  requireSame(*tensor, *again);
}
