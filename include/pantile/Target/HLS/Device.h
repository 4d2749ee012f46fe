//===- Device.h - The FPGAs that designs are made for -----------*- C++ -*-===//
//
// Each is known by its board, or described by a small file.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_DEVICE_H
#define PANTILE_TARGET_HLS_DEVICE_H

#include "llvm/Support/Error.h"
#include <array>

namespace pantile::hls {

struct Resources {
  int64_t dsp = 0, bram18 = 0, uram = 0, lut = 0, ff = 0;

  struct Kind {
    /// As reports spell it.
    llvm::StringLiteral name;
    int64_t Resources::*amount;
  };
  static constexpr std::array<Kind, 5> getKinds() {
    return {{{"dsp", &Resources::dsp},
             {"bram18", &Resources::bram18},
             {"uram", &Resources::uram},
             {"lut", &Resources::lut},
             {"ff", &Resources::ff}}};
  }

  Resources &operator+=(const Resources &other);
  Resources operator*(double factor) const;
  /// The first kind of which this has more than `budget`.
  std::optional<Kind> findExcess(const Resources &budget) const;
};

struct Device {
  /// `name` is a board's, or the path of a `.json` file.
  static llvm::Expected<Device> get(llvm::StringRef name);

  /// What a design may take and still be likely to meet its timing.
  Resources getBudget() const;

  /// Their DSPs take 25 bits, where later ones take 27.
  bool isSeries7() const {
    return llvm::StringRef(part).starts_with_insensitive("xc7");
  }

  std::string name;
  /// As Vitis spells it.
  std::string part;
  Resources resources;
  /// The peak of its off-chip memory.
  double gigabytesPerSecond;
};

/// What a design is made for.
struct Platform {
  /// A negative amount in `caps` stands for the usual share of the device.
  static Platform get(Device device, double clockNanoseconds, Resources caps);

  Device device;
  double clockNanoseconds = 10;
  Resources budget;

  /// What all ports together can move in one cycle.
  double getBytesPerCycle() const {
    return 0.8 * device.gigabytesPerSecond * clockNanoseconds;
  }
};

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_DEVICE_H
