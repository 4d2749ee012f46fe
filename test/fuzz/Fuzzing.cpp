//===- Fuzzing.cpp - What the fuzzers share -------------------------------===//
//
// Time is CPU time here, so a busy machine neither shortens a run nor makes a
// finding of an input.
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <sys/time.h>

using namespace pantile;

/// The evaluator's limit on steps is reached well within this, under
/// sanitizers.
static constexpr time_t kSecondsPerInput = 60;

// NOLINTBEGIN(*-identifier-naming,*-reserved-identifier,*-internal-linkage)
extern "C" {
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/// LLVM's allocators poison memory in headers, and the shared library, which
/// has no sanitizer, never takes that back.
const char *__asan_default_options() {
  return "allow_user_poisoning=0:allocator_may_return_null=1:handle_abort=1:"
         "detect_stack_use_after_return=0:malloc_context_size=6";
}
const char *__ubsan_default_options() { return "print_stacktrace=1"; }

int LLVMFuzzerInitialize(int *, char ***) {
  // libFuzzer takes this signal as a request to stop after the current input.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  std::signal(SIGPROF, [](int) { std::abort(); });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  itimerval limit{.it_value = {.tv_sec = kSecondsPerInput}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  fuzz::tryInput({reinterpret_cast<const char *>(data), size});
  return 0;
}
}
// NOLINTEND(*-identifier-naming,*-reserved-identifier,*-internal-linkage)

void fuzz::require(bool condition, const llvm::Twine &expectation) {
  if (condition)
    return;
  llvm::errs() << "expected: " << expectation << "\n";
  std::abort();
}

void fuzz::requireSame(const Tensor &left, const Tensor &right) {
  require(left.getElementType() == right.getElementType() &&
              left.getShape() == right.getShape() &&
              left.getBytes() == right.getBytes(),
          "the tensor that was written");
}

void fuzz::exercise(const Tensor &tensor) {
  for (ElementType type :
       {ElementType::Bool, ElementType::I32, ElementType::I64, ElementType::U8,
        ElementType::BF16, ElementType::F32})
    llvm::consumeError(tensor.convertTo(type).takeError());
  for (int64_t index = 0; index < tensor.getNumElements(); ++index)
    tensor.getAsDouble(index);
}

int64_t fuzz::Chooser::number() {
  if (below(2))
    return static_cast<int64_t>(below(12)) - 3;
  static constexpr int kPowers[] = {8, 16, 20, 31, 32, 40, 62, 63, 63};
  uint64_t edge = (uint64_t{1} << among(kPowers)) - below(2);
  return static_cast<int64_t>(below(4) ? edge : -edge);
}

size_t fuzz::finishMutation(llvm::StringRef mutated, uint8_t *data, size_t size,
                            size_t capacity) {
  if (mutated.empty() || mutated.size() > capacity)
    return LLVMFuzzerMutate(data, size, capacity);
  llvm::copy(mutated, data);
  return mutated.size();
}
