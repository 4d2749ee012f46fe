//===- Program.h - What the compiler hands to the runtime -------*- C++ -*-===//
//
// A compiled model is its kernels and these tables. A table is cheaper to
// compile than a function with thousands of calls, and can be profiled as it
// is. Every field is 64 bits wide, which is how the compiler writes them.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_RUNTIME_PROGRAM_H
#define PANTILE_RUNTIME_PROGRAM_H

#include <cstddef>
#include <cstdint>

namespace pantile::runtime {

struct Worker;

using Kernel = void (*)(void *const *buffers, const int64_t *sizes,
                        Worker *worker, void *scratch);

/// Where a buffer is. A state of fixed size has two copies, which trade places
/// after a run that succeeds; one that grows is only written past its length.
/// So a run that fails changes nothing. From `kCaller` on, the caller passes
/// it.
enum Space : int64_t {
  kArena,
  kWeights,
  kGrowingState,
  kOldState,
  kNewState,
  kCaller
};

struct Binding {
  int64_t space, offset;
};

enum StepKind : int64_t {
  /// The calling thread runs the kernel.
  kSerial,
  /// Every thread runs the kernel, which shares out its own tasks.
  kParallel,
  /// There is no kernel. The run ends if the buffer holds zero.
  kCheck
};

struct Step {
  Kernel kernel;
  int64_t kind, firstBinding;
};

struct SizeRange {
  int64_t min, max;
};

/// Instructions beyond a level of the psABI, or beyond Armv8.0, as bits.
inline constexpr int64_t kAvx512Vnni = 1, kAvxVnni = 2, kAvx512Bf16 = 4,
                         kArmDot = 8;

struct Program {
  /// The x86-64 psABI level that the kernels need (0 on Arm), and what they
  /// need beyond it.
  int64_t level, extensions;
  int64_t arenaBytes, scratchBytes, weightBytes, fixedStateBytes,
      growingStateBytes;
  /// Identifies the layout of the weights.
  int64_t fingerprint;
  /// Null if the weights are in a file.
  const char *weights;
  const char *weightsFileName;
  /// The last `unitStepCount` steps run in place of the others when every size
  /// that the caller passes is 1.
  int64_t stepCount, unitStepCount;
  const Step *steps;
  int64_t bindingCount;
  const Binding *bindings;
  /// Kernels see the caller's sizes and then the lengths of the growing states.
  int64_t sizeCount, lengthCount;
  const SizeRange *sizes;
  /// Works out the lengths after a run.
  void (*grow)(const int64_t *sizes, int64_t *lengths);
};

/// The start of a weights file. The weights follow at `kWeightsOffset`.
struct WeightsHeader {
  char magic[8] = {'P', 'N', 'T', 'W', 'G', 'T', 'S', '\n'};
  int64_t version = 1;
  int64_t fingerprint, weightBytes;
};
inline constexpr int64_t kWeightsOffset = 4096;

/// `NAME_options` of the generated header.
struct Options {
  size_t structSize = sizeof(Options);
  int threads = 0;
  void (*parallelFor)(void *context, int count,
                      void (*task)(void *data, int index),
                      void *data) = nullptr;
  void *parallelForContext = nullptr;
  const char *weightsPath = nullptr;
};

enum Status : int {
  kOk,
  kInvalidArgument,
  kOutOfMemory,
  kUnsupportedCpu,
  kWeightsUnreadable,
  kWeightsMismatch,
  kSizeOutOfRange,
  kIndexOutOfRange,
  kStateFull,
};

struct StatusName {
  const char *constant, *message;
};

/// In the order of `Status`.
inline constexpr StatusName kStatusNames[] = {
    {"OK", "success"},
    {"INVALID_ARGUMENT", "an argument is null or invalid"},
    {"OUT_OF_MEMORY", "out of memory"},
    {"UNSUPPORTED_CPU",
     "this CPU lacks instructions that the model was compiled for"},
    {"WEIGHTS_UNREADABLE", "the weights file cannot be read"},
    {"WEIGHTS_MISMATCH",
     "the weights file is damaged or was made for other code"},
    {"SIZE_OUT_OF_RANGE", "a dynamic size is out of range"},
    {"INDEX_OUT_OF_RANGE", "an index is out of range"},
    {"STATE_FULL", "a state is full; reset the model"},
};

} // namespace pantile::runtime

#endif // PANTILE_RUNTIME_PROGRAM_H
