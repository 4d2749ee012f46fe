//===- Elements.h - The C++ type of each element type -----------*- C++ -*-===//
//
// Lets one generic loop serve every element type. Each C++ type here converts
// to and from double with static_cast.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TENSOR_ELEMENTS_H
#define PANTILE_LIB_TENSOR_ELEMENTS_H

#include "pantile/Tensor/Tensor.h"
#include "llvm/Support/ErrorHandling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace pantile {

static_assert(std::endian::native == std::endian::little,
              "tensors are mapped straight from little-endian files");

/// A 16-bit IEEE float. `llvm::APFloat` gives the same bits, but is too slow
/// for a checkpoint's worth of them.
template <int kFractionBits>
class Float16 {
public:
  /// Rounds to nearest, ties to even.
  explicit Float16(double value) {
    double magnitude = std::abs(value);
    int exponent =
        std::max(static_cast<int>(getBits(magnitude) >> 52) - 1023, 1 - kBias);
    uint64_t rounded = std::isnan(value) ? kInfinity | kOne >> 1 : kInfinity;
    if (exponent <= kBias) {
      // The last bit of this sum weighs as much as the last bit of the result,
      // so the addition does the rounding. A carry moves on into the exponent.
      double shift = getPowerOfTwo(exponent - kFractionBits + 52);
      rounded = getBits(magnitude + shift) - getBits(shift) +
                (exponent + kBias - 1) * kOne;
    }
    bits = static_cast<uint16_t>(rounded | (getBits(value) >> 48 & kSign));
  }

  explicit operator double() const {
    int field = (bits & kInfinity) >> kFractionBits;
    unsigned fraction = bits & (kOne - 1);
    double magnitude =
        (field == 0 ? fraction : fraction + kOne) *
        getPowerOfTwo(std::max(field, 1) - kBias - kFractionBits);
    if ((bits & kInfinity) == kInfinity)
      magnitude = fraction == 0 ? INFINITY : NAN;
    return std::bit_cast<double>(getBits(magnitude) | uint64_t{bits & kSign}
                                                          << 48);
  }

private:
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr unsigned kSign = 0x8000;
  /// The leading bit of the significand, which is not stored.
  static constexpr unsigned kOne = 1U << kFractionBits;
  static constexpr unsigned kInfinity = kSign - kOne;

  static uint64_t getBits(double value) {
    return std::bit_cast<uint64_t>(value);
  }
  static double getPowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  uint16_t bits;
};

/// Unlike `bool`, this may hold any byte that a file does.
class Boolean {
public:
  explicit Boolean(double value) : byte(value != 0) {}
  explicit operator double() const { return byte != 0; }

private:
  uint8_t byte;
};

/// Returns `visitor.operator()<T>()`, where `T` stores an element of `type`.
template <typename Visitor>
auto visitElementType(ElementType type, Visitor visitor) {
  switch (type) {
  case ElementType::Bool:
    return visitor.template operator()<Boolean>();
  case ElementType::I8:
    return visitor.template operator()<int8_t>();
  case ElementType::I16:
    return visitor.template operator()<int16_t>();
  case ElementType::I32:
    return visitor.template operator()<int32_t>();
  case ElementType::I64:
    return visitor.template operator()<int64_t>();
  case ElementType::U8:
    return visitor.template operator()<uint8_t>();
  case ElementType::U16:
    return visitor.template operator()<uint16_t>();
  case ElementType::U32:
    return visitor.template operator()<uint32_t>();
  case ElementType::U64:
    return visitor.template operator()<uint64_t>();
  case ElementType::F16:
    return visitor.template operator()<Float16<10>>();
  case ElementType::BF16:
    return visitor.template operator()<Float16<7>>();
  case ElementType::F32:
    return visitor.template operator()<float>();
  case ElementType::F64:
    return visitor.template operator()<double>();
  }
  llvm_unreachable("unknown element type");
}

/// Whether `value` lies in the range of the integer type `T`.
template <typename T>
bool isInRange(double value) {
  // A 64-bit maximum is no double, but the power of two above it is.
  constexpr double kEnd =
      static_cast<double>(std::numeric_limits<T>::max()) + 1;
  return value >= static_cast<double>(std::numeric_limits<T>::min()) &&
         value < kEnd;
}

} // namespace pantile

#endif // PANTILE_LIB_TENSOR_ELEMENTS_H
