//===- Precision.h - The precisions that products can have ------*- C++ -*-===//
//
// The command line, schedules and passes all spell them alike.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_PRECISION_H
#define PANTILE_SUPPORT_PRECISION_H

#include "llvm/ADT/StringRef.h"
#include <optional>

namespace pantile {

enum class Precision : uint8_t { F32, BF16, Int8, Int4 };

/// In the order of the enumerators.
inline constexpr llvm::StringRef kPrecisionNames[] = {"f32", "bf16", "int8",
                                                      "int4"};

inline llvm::StringRef getName(Precision precision) {
  return kPrecisionNames[static_cast<int>(precision)];
}

inline std::optional<Precision> parsePrecision(llvm::StringRef name) {
  for (const llvm::StringRef &known : kPrecisionNames)
    if (known == name)
      return static_cast<Precision>(&known - kPrecisionNames);
  return std::nullopt;
}

} // namespace pantile

#endif // PANTILE_SUPPORT_PRECISION_H
