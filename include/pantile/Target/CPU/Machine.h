//===- Machine.h - What the compiler knows of a CPU -------------*- C++ -*-===//
//
// Schedules come from these numbers, never from a model's name or shapes.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_CPU_MACHINE_H
#define PANTILE_TARGET_CPU_MACHINE_H

#include "llvm/Support/Error.h"
#include <string>

namespace pantile::cpu {

struct Machine {
  /// `name` is `native`, or a CPU as LLVM calls it.
  static llvm::Expected<Machine> get(llvm::StringRef name);

  std::string triple;
  /// The level of the x86-64 psABI that code may use. A library checks it when
  /// it is created. 0 on Arm.
  int level;
  /// The dot instructions beyond that level, as the runtime's bits. A library
  /// asks only for those that it uses.
  int64_t extensions;
  /// The CPU that LLVM orders instructions for.
  std::string tuning;

  /// Lanes of f32 in a vector register, and the number of those registers.
  int64_t lanes, registers;
  /// Whether float additions have units of their own, beside the multiply-adds.
  bool hasAdders;
  /// Bytes of cache. L3 is shared.
  int64_t l1, l2, l3;

  /// Instructions that can start in each cycle.
  static constexpr double kMultiplies = 2, kLoads = 2, kStores = 1;
  /// Cycles from one multiply-add to the next on the same sum.
  static constexpr double kLatency = 4;
  /// Bytes that one core reads in a cycle.
  static constexpr double kL2Bandwidth = 36, kL3Bandwidth = 18,
                          kMemoryBandwidth = 8;

  bool isArm() const;
  std::string getArchitecture() const;
  /// The extensions as LLVM names them: `+avx512vnni,+avx512bf16`.
  std::string getFeatures() const;
  /// The architecture with its extensions: `x86-64-v4+avx512vnni`.
  std::string describe() const;
  bool hasByteDot() const;
  bool hasBf16Dot() const;
  /// The bandwidth of the nearest memory that keeps `bytes` between two uses.
  double getBandwidth(double bytes) const;
};

/// Fails if code for `description`, from `Machine::describe`, is for another
/// kind of processor than the one that the compiler runs on.
llvm::Error checkNotForeign(llvm::StringRef description);

} // namespace pantile::cpu

#endif // PANTILE_TARGET_CPU_MACHINE_H
