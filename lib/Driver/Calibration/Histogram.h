//===- Histogram.h - The values that a tensor takes -------------*- C++ -*-===//
//
// The bins are the leading bits of a float. They need no range beforehand, so
// one pass over the samples is enough.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_HISTOGRAM_H
#define PANTILE_LIB_DRIVER_HISTOGRAM_H

#include "pantile/Dialect/NN/Transforms/Quantization.h"

namespace pantile {

class Histogram {
public:
  /// Returns false if a value is not finite.
  bool add(llvm::ArrayRef<float> values);
  /// The range whose 8-bit grid loses least, to clipping and rounding together.
  nn::Extremes chooseRange() const;

private:
  static constexpr int kDroppedBits = 17;

  std::vector<int64_t> counts = std::vector<int64_t>(1 << (32 - kDroppedBits));
  nn::Extremes extremes = {0, 0};
};

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_HISTOGRAM_H
