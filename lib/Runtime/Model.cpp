//===- Model.cpp - The C interface of a compiled model --------------------===//
//
// The runtime is linked into every output as bitcode, where the compiler gives
// each `pantile_` function the model's name. It may use nothing but libc, and
// only the oldest instructions, so that it can check for the others.
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

using namespace pantile::runtime;

extern "C" const Program kProgram;

namespace {
struct Mapping {
  char *start;
  size_t bytes;

  void release() const {
    if (start)
      munmap(start, bytes);
  }
};

/// Lies, with all that it points to, in one mapping that starts out as zeros.
struct Model {
  ThreadPool pool;
  Mapping memory, weightsFile;
  /// The address for each binding, and the bindings that change from run to
  /// run.
  void **buffers;
  int64_t *changing, changingCount;
  char *oldState, *newState;
  /// What kernels see, and the lengths that a run will leave.
  int64_t *sizes, *grown;
  /// If not null, each step adds its nanoseconds here.
  int64_t *profile;
};
} // namespace

static constexpr size_t kHugePage = size_t{2} << 20;
static constexpr int kMostThreads = 256;

static size_t roundUp(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

#ifdef __aarch64__
static int getCpuLevel() { return 0; }

static int64_t getCpuExtensions() {
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? kArmDot : 0;
}
#else
static int getCpuLevel() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  auto has = [](unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
  };
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has(ecx, bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT))
    return 1;
  if (!has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE))
    return 2;
  // The system must also save the wide registers.
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  ebx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  if (!has(saved, 0x6) || !has(ebx, bit_AVX2 | bit_BMI | bit_BMI2))
    return 2;
  return has(saved, 0xe0) &&
                 has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512CD |
                              bit_AVX512DQ | bit_AVX512VL)
             ? 4
             : 3;
}

static int64_t getCpuExtensions() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  int64_t extensions = ecx & bit_AVX512VNNI ? kAvx512Vnni : 0;
  // The first leaf says whether there is a second.
  if (eax < 1 || !__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx))
    return extensions;
  return extensions | (eax & bit_AVXVNNI ? kAvxVnni : 0) |
         (eax & bit_AVX512BF16 ? kAvx512Bf16 : 0);
}
#endif

static Status mapWeights(const char *path, Mapping &mapping) {
  int file = open(path ? path : kProgram.weightsFileName, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return kWeightsUnreadable;
  WeightsHeader expected{.fingerprint = kProgram.fingerprint,
                         .weightBytes = kProgram.weightBytes};
  WeightsHeader found{};
  int64_t bytes = kWeightsOffset + kProgram.weightBytes;
  Status status = kWeightsMismatch;
  if (read(file, &found, sizeof(found)) == sizeof(found) &&
      memcmp(&found, &expected, sizeof(found)) == 0 &&
      lseek(file, 0, SEEK_END) == bytes) {
    void *start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    status = start == MAP_FAILED ? kOutOfMemory : kOk;
    if (status == kOk)
      mapping = {static_cast<char *>(start), static_cast<size_t>(bytes)};
  }
  close(file);
  return status;
}

/// Asks that weights which must come from disk are read into huge pages.
static void adviseHugePages(const char *weights) {
  size_t skipped = -reinterpret_cast<uintptr_t>(weights) % kHugePage;
  auto bytes = static_cast<size_t>(kProgram.weightBytes);
  if (bytes >= skipped + kHugePage)
    madvise(const_cast<char *>(weights) + skipped,
            (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

static int countThreads(const Options &options) {
  bool isParallel = false;
  for (int64_t step = 0; step < kProgram.stepCount; ++step)
    isParallel |= kProgram.steps[step].kind == kParallel;
  if (!isParallel)
    return 1;
  int threads =
      options.threads > 0 ? options.threads : ThreadPool::countCores();
  return threads < kMostThreads ? threads : kMostThreads;
}

static Model *allocate(const Options &options, const char *weights) {
  int threads = countThreads(options);
  size_t bytes = 0;
  auto reserve = [&](size_t more) {
    size_t offset = bytes;
    bytes += roundUp(more, kSeparation);
    return offset;
  };
  reserve(sizeof(Model));
  size_t workers = reserve(threads * sizeof(Worker));
  size_t buffers = reserve(kProgram.bindingCount * sizeof(void *));
  size_t changing = reserve(kProgram.bindingCount * sizeof(int64_t));
  size_t sizes = reserve((kProgram.sizeCount + 2 * kProgram.lengthCount) *
                         sizeof(int64_t));
  size_t oldState = reserve(kProgram.fixedStateBytes);
  size_t newState = reserve(kProgram.fixedStateBytes);
  size_t scratchBytes = roundUp(kProgram.scratchBytes, kSeparation);
  size_t scratch = reserve(threads * scratchBytes);
  size_t arena = reserve(kProgram.arenaBytes);
  size_t growingState = reserve(kProgram.growingStateBytes);

  // On huge pages, memory that is contiguous also spreads evenly over the
  // cache.
  bool isLarge = bytes > kHugePage / 8;
  if (isLarge)
    bytes = roundUp(bytes, kHugePage) + kHugePage;
  void *mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    return nullptr;
  char *start = static_cast<char *>(mapped);
  if (isLarge) {
    madvise(mapped, bytes, MADV_HUGEPAGE);
    start += -reinterpret_cast<uintptr_t>(start) % kHugePage;
  }

  auto *model = reinterpret_cast<Model *>(start);
  model->memory = {static_cast<char *>(mapped), bytes};
  model->buffers = reinterpret_cast<void **>(start + buffers);
  model->changing = reinterpret_cast<int64_t *>(start + changing);
  model->sizes = reinterpret_cast<int64_t *>(start + sizes);
  model->grown = model->sizes + kProgram.sizeCount + kProgram.lengthCount;
  model->oldState = start + oldState;
  model->newState = start + newState;
  char *spaces[] = {start + arena, const_cast<char *>(weights),
                    start + growingState};
  for (int64_t index = 0; index < kProgram.bindingCount; ++index) {
    Binding binding = kProgram.bindings[index];
    if (binding.space >= kOldState)
      model->changing[model->changingCount++] = index;
    else
      model->buffers[index] = spaces[binding.space] + binding.offset;
  }
  auto *team = reinterpret_cast<Worker *>(start + workers);
  for (int index = 0; index < threads; ++index)
    team[index].scratch = start + scratch + index * scratchBytes;
  model->pool.start(team, threads, options);
  return model;
}

static int64_t getNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

static Status bind(Model &model, void *const *buffers) {
  for (int64_t i = 0; i < model.changingCount; ++i) {
    Binding binding = kProgram.bindings[model.changing[i]];
    char *start =
        binding.space >= kCaller
            ? static_cast<char *>(buffers[binding.space - kCaller])
            : (binding.space == kOldState ? model.oldState : model.newState);
    if (!start)
      return kInvalidArgument;
    model.buffers[model.changing[i]] = start + binding.offset;
  }
  return kOk;
}

static Status runSteps(Model &model) {
  const int64_t *sizes = model.sizes;
  bool isUnit = kProgram.unitStepCount > 0;
  for (int64_t index = 0; index < kProgram.sizeCount; ++index)
    isUnit &= sizes[index] == 1;
  int64_t split = kProgram.stepCount - kProgram.unitStepCount;
  int64_t before = model.profile ? getNanoseconds() : 0;
  for (int64_t index = isUnit ? split : 0;
       index < (isUnit ? kProgram.stepCount : split); ++index) {
    const Step &step = kProgram.steps[index];
    void *const *buffers = model.buffers + step.firstBinding;
    if (step.kind == kSerial)
      model.pool.runAlone(step.kernel, buffers, sizes);
    else if (step.kind == kParallel)
      model.pool.runTogether(step.kernel, buffers, sizes);
    else if (*static_cast<const char *>(*buffers) == 0)
      return kIndexOutOfRange;
    if (model.profile) {
      int64_t after = getNanoseconds();
      model.profile[index] += after - before;
      before = after;
    }
  }
  return kOk;
}

// NOLINTBEGIN(readability-identifier-naming): these are C names.
extern "C" {

/// For kernels, and for the functions that the compiler adds.
int64_t claimTask(Worker *worker, int64_t count) {
  return ThreadPool::claimTask(*worker, count);
}

Status checkSizes(const int64_t *sizes) {
  if (kProgram.sizeCount > 0 && !sizes)
    return kInvalidArgument;
  for (int64_t index = 0; index < kProgram.sizeCount; ++index)
    if (sizes[index] < kProgram.sizes[index].min ||
        sizes[index] > kProgram.sizes[index].max)
      return kSizeOutOfRange;
  return kOk;
}

Status pantile_create(const Options *given, Model **model) {
  if (!model)
    return kInvalidArgument;
  *model = nullptr;
  // A caller that was built against an older header has fewer options.
  Options options;
  if (given)
    memcpy(&options, given,
           given->structSize < sizeof(options) ? given->structSize
                                               : sizeof(options));
  if (given && (given->structSize < sizeof(size_t) || options.threads < 0))
    return kInvalidArgument;
  if (getCpuLevel() < kProgram.level ||
      (kProgram.extensions & ~getCpuExtensions()) != 0)
    return kUnsupportedCpu;

  Mapping file{};
  if (!kProgram.weights || options.weightsPath)
    if (Status status = mapWeights(options.weightsPath, file))
      return status;
  const char *weights =
      file.start ? file.start + kWeightsOffset : kProgram.weights;
  adviseHugePages(weights);
  *model = allocate(options, weights);
  if (!*model) {
    file.release();
    return kOutOfMemory;
  }
  (*model)->weightsFile = file;
  return kOk;
}

void pantile_destroy(Model *model) {
  if (!model)
    return;
  model->pool.stop();
  model->weightsFile.release();
  Mapping(model->memory).release();
}

Status pantile_run_packed(Model *model, void *const *buffers,
                          const int64_t *sizes) {
  if (!model || !buffers)
    return kInvalidArgument;
  if (Status status = checkSizes(sizes))
    return status;
  for (int64_t index = 0; index < kProgram.sizeCount; ++index)
    model->sizes[index] = sizes[index];
  kProgram.grow(model->sizes, model->grown);
  for (int64_t index = 0; index < kProgram.lengthCount; ++index)
    if (model->grown[index] > kProgram.sizes[kProgram.sizeCount + index].max)
      return kStateFull;
  if (Status status = bind(*model, buffers))
    return status;
  if (Status status = runSteps(*model))
    return status;

  for (int64_t index = 0; index < kProgram.lengthCount; ++index)
    model->sizes[kProgram.sizeCount + index] = model->grown[index];
  char *written = model->newState;
  model->newState = model->oldState;
  model->oldState = written;
  return kOk;
}

void pantile_reset(Model *model) {
  if (!model)
    return;
  memset(model->oldState, 0, kProgram.fixedStateBytes);
  memset(model->sizes + kProgram.sizeCount, 0,
         kProgram.lengthCount * sizeof(int64_t));
}

void pantile_profile(Model *model, int64_t *nanoseconds) {
  if (model)
    model->profile = nanoseconds;
}

const char *pantile_status_message(int status) {
  constexpr int kCount = sizeof(kStatusNames) / sizeof(*kStatusNames);
  return status >= 0 && status < kCount ? kStatusNames[status].message
                                        : "unknown status";
}
}
// NOLINTEND(readability-identifier-naming)
