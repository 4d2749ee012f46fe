//===- Samples.h - Calibration data -----------------------------*- C++ -*-===//
//
// Samples are read one at a time, so any number of them fits in memory.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_SAMPLES_H
#define PANTILE_LIB_DRIVER_SAMPLES_H

#include "pantile/Driver/Manifest.h"
#include "pantile/Driver/Options.h"

namespace pantile {

class Samples {
public:
  /// Checks that there are samples, as many for each input and of its shape.
  static llvm::Expected<Samples> open(const Manifest &model,
                                      const Calibration &calibration);

  int64_t size() const { return sources.front().count; }
  /// A tensor for each input. Refuses NaN and infinity.
  llvm::Expected<std::vector<Tensor>> read(int64_t number) const;
  /// Those that were given, and the images in those that are folders.
  std::vector<std::string> getFiles() const;

private:
  struct Source {
    llvm::Error openArray();
    llvm::Error openFolder();
    /// The inputs of one run.
    llvm::Expected<Tensor> read(int64_t number,
                                const Calibration &calibration) const;

    Manifest::Port port;
    std::string path;
    int64_t count = 0;
    /// Either the images, or an array that is cut into tensors of `shape`.
    std::vector<std::string> images;
    Tensor array;
    llvm::SmallVector<int64_t> shape;
  };

  Manifest model;
  Calibration calibration;
  std::vector<Source> sources;
};

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_SAMPLES_H
