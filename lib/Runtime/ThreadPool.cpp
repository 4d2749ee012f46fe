//===- ThreadPool.cpp - The threads of one model instance -----------------===//
//
// Workers spin through the short gaps between kernels and then sleep, so an
// idle model uses no CPU.
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"
#include <climits>
#include <csignal>
#include <fcntl.h>
#include <initializer_list>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace pantile::runtime;

/// Some hundreds of microseconds: longer than a wake-up takes.
static constexpr int kSpinsBeforeSleep = 16384;

/// Waits a moment, and now and then lets a thread on the same core go first.
static void relax(int spins) {
  if (spins % 512 == 511)
    sched_yield();
  else
#ifdef __aarch64__
    __builtin_arm_isb(0xf); // These cores spend no time on `yield`.
#else
    __builtin_ia32_pause();
#endif
}

/// Reads the numbers at the start of a file, and returns where the next would
/// go.
static long *readNumbers(const char *path, long *number, const long *end) {
  char text[64] = {};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return number;
  ssize_t length = read(file, text, sizeof(text));
  close(file);
  for (ssize_t i = 0; i < length && number < end; ++i) {
    if (text[i] >= '0' && text[i] <= '9')
      *number = *number * 10 + (text[i] - '0');
    else
      ++number;
  }
  return number;
}

/// The cores that the container's quota amounts to, or 0 if there is none.
static long readQuota() {
  // The time that it may run, and in each of what period. No quota is "max" in
  // version 2 of cgroups, and -1 in version 1, which both leave a zero first.
  long numbers[2] = {}, *next = numbers;
  for (const char *path :
       {"/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
        "/sys/fs/cgroup/cpu/cpu.cfs_period_us"})
    next = readNumbers(path, next, numbers + 2);
  return numbers[1] > 0 ? (numbers[0] + numbers[1] - 1) / numbers[1] : 0;
}

int ThreadPool::countCores() {
  // libc's wrapper has an older version with other arguments.
  uint64_t mask[64] = {};
  syscall(SYS_sched_getaffinity, 0, sizeof(mask), mask);
  long cores = 0, quota = readQuota();
  for (uint64_t word : mask)
    cores += __builtin_popcountll(word);
  if (quota > 0 && quota < cores)
    cores = quota;
  return cores > 0 ? static_cast<int>(cores) : 1;
}

void ThreadPool::start(Worker *newWorkers, int newCount,
                       const Options &newOptions) {
  workers = newWorkers;
  count = newCount;
  options = newOptions;
  process = getpid();
  for (int index = 0; index < count; ++index) {
    workers[index].pool = this;
    workers[index].index = index;
  }
  started = 1;
  if (count == 1 || options.parallelFor)
    return;
  // The host's signals are for the host's threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // The others take over the tasks of a thread that cannot be started.
  while (started < count && pthread_create(&workers[started].thread, nullptr,
                                           serve, &workers[started]) == 0)
    ++started;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void ThreadPool::stop() {
  isStopping = true;
  announce();
  for (int index = 1; index < started && process == getpid(); ++index)
    pthread_join(workers[index].thread, nullptr);
}

void ThreadPool::announce() {
  ++job;
  if (sleepers > 0)
    syscall(SYS_futex, &job, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

uint32_t ThreadPool::awaitJob(uint32_t seen) {
  for (int spins = 0; job.load(std::memory_order_acquire) == seen; ++spins) {
    if (spins < kSpinsBeforeSleep) {
      relax(spins);
      continue;
    }
    ++sleepers;
    syscall(SYS_futex, &job, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
    --sleepers;
  }
  return job;
}

void *ThreadPool::serve(void *argument) {
  Worker &worker = *static_cast<Worker *>(argument);
  ThreadPool &pool = *worker.pool;
  for (uint32_t seen = pool.awaitJob(0); !pool.isStopping;
       seen = pool.awaitJob(seen)) {
    uint32_t gate = pool.gate;
    while (gate % 2 == 1 && !pool.gate.compare_exchange_weak(gate, gate + 2))
      ;
    if (gate % 2 == 0)
      continue;
    work(&pool, worker.index);
    pool.gate -= 2;
  }
  return nullptr;
}

void ThreadPool::work(void *argument, int index) {
  ThreadPool &pool = *static_cast<ThreadPool *>(argument);
  Worker &worker = pool.workers[index];
  worker.team = pool.count;
  worker.emptied = 0;
  pool.kernel(pool.buffers, pool.sizes, &worker, worker.scratch);
}

void ThreadPool::runAlone(Kernel code, void *const *arguments,
                          const int64_t *values) {
  workers->team = 1;
  workers->done = 0;
  code(arguments, values, workers, workers->scratch);
}

void ThreadPool::runTogether(Kernel code, void *const *arguments,
                             const int64_t *values) {
  if (count == 1)
    return runAlone(code, arguments, values);
  for (int index = 0; index < count; ++index)
    workers[index].taken.store(0, std::memory_order_relaxed);
  kernel = code;
  buffers = arguments;
  sizes = values;
  if (options.parallelFor)
    return options.parallelFor(options.parallelForContext, count, work, this);

  gate.store(1, std::memory_order_release);
  announce();
  work(this, 0);
  --gate;
  for (int spins = 0; gate.load(std::memory_order_acquire) != 0; ++spins)
    relax(spins);
}

int64_t ThreadPool::claimTask(Worker &worker, int64_t count) {
  if (worker.team == 1)
    return worker.done < count ? worker.done++ : -1;
  for (; worker.emptied < worker.team; ++worker.emptied) {
    int owner = (worker.index + worker.emptied) % worker.team;
    int64_t first = count * owner / worker.team,
            end = count * (owner + 1) / worker.team;
    bool isOwn = worker.emptied == 0;
    uint64_t taken = worker.pool->workers[owner].taken.fetch_add(
        isOwn ? 1 : uint64_t{1} << 32, std::memory_order_relaxed);
    auto front = static_cast<int64_t>(taken & UINT32_MAX);
    auto back = static_cast<int64_t>(taken >> 32);
    if (front + back < end - first)
      return isOwn ? first + front : end - 1 - back;
  }
  return -1;
}
