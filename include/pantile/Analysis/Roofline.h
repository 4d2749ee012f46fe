//===- Roofline.h - The least time that work takes --------------*- C++ -*-===//
//
// A machine is two numbers: how fast it computes and how fast it moves bytes.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_ANALYSIS_ROOFLINE_H
#define PANTILE_ANALYSIS_ROOFLINE_H

#include <algorithm>
#include <string>

namespace pantile::analysis {

/// FLOPs per byte.
inline double getIntensity(double flops, double bytes) {
  return bytes > 0 ? flops / bytes : 0;
}

struct Roofline {
  std::string name;
  double flopsPerSecond = 0, bytesPerSecond = 0;

  /// The intensity above which arithmetic is the limit.
  double getRidge() const { return flopsPerSecond / bytesPerSecond; }
  const char *getBound(double flops, double bytes) const {
    return flops > getRidge() * bytes ? "compute" : "memory";
  }
  double getSeconds(double flops, double bytes) const {
    return std::max(flops / flopsPerSecond, bytes / bytesPerSecond);
  }
};

} // namespace pantile::analysis

#endif // PANTILE_ANALYSIS_ROOFLINE_H
