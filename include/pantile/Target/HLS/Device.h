//===- Device.h - The FPGAs that designs are made for -----------*- C++ -*-===//
//
// Each is known by its board or part.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_DEVICE_H
#define PANTILE_TARGET_HLS_DEVICE_H

#include "llvm/Support/Error.h"

namespace pantile::hls {

struct Device {
  static llvm::Expected<Device> get(llvm::StringRef name);

  llvm::StringRef name;
  /// As Vitis spells it.
  llvm::StringRef part;
  /// Block RAMs of 18 Kibit.
  int64_t bram18;
};

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_DEVICE_H
