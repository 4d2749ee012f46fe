//===- ThreadPool.h - The threads of one model instance ---------*- C++ -*-===//
//
// A job never waits for a thread that has not started on it. So the pool works
// with more threads than cores, with a host's own parallel-for, and in the
// child of a fork, where no worker exists.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_RUNTIME_THREADPOOL_H
#define PANTILE_LIB_RUNTIME_THREADPOOL_H

#include "pantile/Runtime/Program.h"
#include <atomic>
#include <pthread.h>

namespace pantile::runtime {

class ThreadPool;

/// Two cache lines, since CPUs fetch them in pairs.
inline constexpr size_t kSeparation = 128;

/// Each worker owns an equal run of a kernel's tasks. It takes them from the
/// front, and when they are gone it takes other workers' from the back.
struct alignas(kSeparation) Worker {
  /// Tasks taken from the front in the low half, and from the back in the high.
  std::atomic<uint64_t> taken;
  alignas(kSeparation) ThreadPool *pool;
  int index, emptied;
  /// The workers that share the current kernel, and the tasks given out if that
  /// is this one alone.
  int team;
  int64_t done;
  char *scratch;
  pthread_t thread;
};

class ThreadPool {
public:
  /// The cores that this process may use, within its container's quota.
  static int countCores();

  /// `workers` is zeroed memory for `count` of them. The caller is the first.
  void start(Worker *workers, int count, const Options &options);
  void stop();

  void runAlone(Kernel kernel, void *const *buffers, const int64_t *sizes);
  void runTogether(Kernel kernel, void *const *buffers, const int64_t *sizes);
  static int64_t claimTask(Worker &worker, int64_t count);

private:
  static void *serve(void *worker);
  static void work(void *pool, int index);
  uint32_t awaitJob(uint32_t seen);
  void announce();

  Worker *workers;
  int count, started, process;
  Options options;

  /// Counts jobs. Sleeping workers wait on it.
  alignas(kSeparation) std::atomic<uint32_t> job;
  /// Twice the workers inside the job, plus 1 while more may enter.
  std::atomic<uint32_t> gate;
  std::atomic<int> sleepers;
  std::atomic<bool> isStopping;
  Kernel kernel;
  void *const *buffers;
  const int64_t *sizes;
};

} // namespace pantile::runtime

#endif // PANTILE_LIB_RUNTIME_THREADPOOL_H
