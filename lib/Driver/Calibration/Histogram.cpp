//===- Histogram.cpp - The values that a tensor takes ---------------------===//
//
// A range that holds the rarest outlier wastes most of its codes.
//
//===----------------------------------------------------------------------===//

#include "Histogram.h"
#include <bit>
#include <cmath>

using namespace pantile;

bool Histogram::add(llvm::ArrayRef<float> values) {
  bool isFinite = true;
  for (float value : values) {
    isFinite &= std::isfinite(value);
    extremes = {std::min(extremes.least, value),
                std::max(extremes.largest, value)};
    ++counts[std::bit_cast<uint32_t>(value) >> kDroppedBits];
  }
  return isFinite;
}

nn::Extremes Histogram::chooseRange() const {
  struct Bin {
    double value, count;
  };
  std::vector<Bin> bins;
  for (auto [number, count] : llvm::enumerate(counts)) {
    auto middle = static_cast<uint32_t>((2 * number + 1) << (kDroppedBits - 1));
    if (count > 0)
      bins.emplace_back(std::clamp(std::bit_cast<float>(middle), extremes.least,
                                   extremes.largest),
                        static_cast<double>(count));
  }
  // An error from clipping always has the same sign, and falls on the values
  // that matter most, so it counts for more than one from rounding.
  constexpr double kClippingWeight = 4;
  auto getLoss = [&](nn::Extremes range) {
    double step = (double{range.largest} - range.least) / UINT8_MAX, loss = 0;
    for (auto [value, count] : bins) {
      double clipped =
          value - std::clamp<double>(value, range.least, range.largest);
      loss += count * (kClippingWeight * clipped * clipped +
                       std::min(step * step / 12, value * value));
    }
    return loss;
  };
  nn::Extremes best = extremes;
  double least = getLoss(best);
  for (float nn::Extremes::*end :
       {&nn::Extremes::largest, &nn::Extremes::least}) {
    nn::Extremes trial = best;
    for (int attempt = 0; attempt < 64; ++attempt) {
      trial.*end *= 0.96F;
      if (double loss = getLoss(trial); loss < least)
        std::tie(best, least) = std::pair(trial, loss);
    }
  }
  return best;
}
