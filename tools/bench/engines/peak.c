//===- peak.c - Multiply-adds and nothing else ----------------------------===//
//
// The least time in which this machine can do a given number of f32
// operations.
//
//===----------------------------------------------------------------------===//

#include <stdint.h>

#if defined(__AVX512F__)
enum { kLanes = 16 };
#elif defined(__AVX__)
enum { kLanes = 8 };
#else
enum { kLanes = 4 };
#endif

// Enough independent sums to hide the latency of every FMA unit, and few enough
// for sixteen registers.
enum { kSums = 12 };

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

/// The result means nothing, but keeps the work from being optimised away.
float multiplyAndAdd(int64_t flops, int threads) {
  int64_t steps = flops / (2 * kLanes * kSums) / threads;
  float total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
  {
    Vector sums[kSums];
    for (int i = 0; i < kSums; ++i)
      sums[i] = (Vector){0} + (float)(i + threads);
    for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (int i = 0; i < kSums; ++i)
        sums[i] = sums[i] * 0.999f + 0.001f;
    }
    for (int i = 0; i < kSums; ++i)
      for (int lane = 0; lane < kLanes; ++lane)
        total += sums[i][lane];
  }
  return total;
}
