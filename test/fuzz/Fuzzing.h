//===- Fuzzing.h - What the fuzzers share -----------------------*- C++ -*-===//
//
// A fuzzer fails when a sanitizer objects, when `require` does, or when one
// input takes too long.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TEST_FUZZ_FUZZING_H
#define PANTILE_TEST_FUZZ_FUZZING_H

#include "pantile/Tensor/Tensor.h"

#include <random>

namespace pantile::fuzz {

/// Each fuzzer defines this, to try one input.
void tryInput(llvm::StringRef input);

/// Makes a finding of the current input unless `condition` holds.
void require(bool condition, const llvm::Twine &expectation);

/// Requires equal types and bytes.
void requireSame(const Tensor &left, const Tensor &right);

/// Reads every element, in each way that a compilation might.
void exercise(const Tensor &tensor);

/// The choices of a mutator.
class Chooser {
public:
  explicit Chooser(unsigned seed) : engine(seed) {}

  /// Returns a number from 0 to `count` - 1.
  size_t below(size_t count) { return engine() % count; }

  /// Returns an element of a container that is not empty.
  auto &among(auto &items) { return items[below(std::size(items))]; }

  /// Returns a small number, or one at the edge of an integer type or a limit.
  int64_t number();

private:
  std::mt19937 engine;
};

/// Replaces the input of a mutator with `mutated`, or if there is none or it is
/// too long, lets libFuzzer change its bytes. Returns the new size.
size_t finishMutation(llvm::StringRef mutated, uint8_t *data, size_t size,
                      size_t capacity);

} // namespace pantile::fuzz

#endif // PANTILE_TEST_FUZZ_FUZZING_H
