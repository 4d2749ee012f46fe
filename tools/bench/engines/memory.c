//===- memory.c - Reads and nothing else ----------------------------------===//
//
// The least time in which this machine can read a given number of bytes from
// memory.
//
//===----------------------------------------------------------------------===//

#include <stdint.h>

typedef uint64_t Line __attribute__((vector_size(64)));

/// Each thread walks `streams` places at once, which keeps more reads in
/// flight. The result means nothing, but keeps them from being optimised away.
uint64_t readAll(const Line *lines, int64_t bytes, int streams, int threads) {
  int64_t length = bytes / (int64_t)sizeof(Line) / streams;
  uint64_t total = 0;
#pragma omp parallel num_threads(threads) reduction(^ : total)
  {
    Line folded = {0};
#pragma omp for schedule(static)
    for (int64_t step = 0; step < length; ++step)
      for (int stream = 0; stream < streams; ++stream)
        folded ^= lines[stream * length + step];
    for (int lane = 0; lane < 8; ++lane)
      total ^= folded[lane];
  }
  return total;
}
