//===- Random.cpp - Filling tensors with seeded values --------------------===//
//
// The standard distributions and libm's logarithm differ between platforms, so
// this file uses only operations that IEEE 754 defines to the last bit.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Random.h"

#include "Elements.h"

#include <array>
#include <numbers>

// Only some CPUs can fuse a multiplication with an addition.
#pragma STDC FP_CONTRACT OFF

using namespace llvm;
using namespace pantile;

namespace {
/// The SplitMix64 generator.
class Generator {
public:
  explicit Generator(uint64_t seed) : state(seed) {}

  /// Draws from `[0, 1)`.
  double drawUnit() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    return static_cast<double>(static_cast<int64_t>(bits >> 11)) * 0x1p-53;
  }

private:
  uint64_t state;
};

/// Values are drawn a block at a time, apart from their conversion.
using Block = std::array<double, 256>;

enum class IntegerRounding { Down, Nearest };
} // namespace

/// The natural logarithm of a positive normal number, to about 1e-11.
static double computeLog(double value) {
  // Split off a power of two, to leave a factor within sqrt(2) of one.
  auto bits = std::bit_cast<int64_t>(value);
  int64_t exponent =
      (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  auto factor = std::bit_cast<double>(bits - (exponent << 52));
  // log(factor) is 2 atanh(z), whose series converges quickly.
  double z = (factor - 1) / (factor + 1);
  double s = z * z;
  double series =
      1 +
      s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s * (1. / 11)))));
  return static_cast<double>(exponent) * std::numbers::ln2 + 2 * z * series;
}

/// Marsaglia's polar method, which turns a point of the unit disc into two
/// normal values. The points come first, so that no branch is mispredicted.
static void drawNormal(Generator &generator, double mean, double deviation,
                       Block &block) {
  for (size_t i = 0; i < block.size();) {
    double x = block[i] = 2 * generator.drawUnit() - 1;
    double y = block[i + 1] = 2 * generator.drawUnit() - 1;
    double square = x * x + y * y;
    i += 2 * static_cast<size_t>(square > 0 && square < 1);
  }
  for (size_t i = 0; i < block.size(); i += 2) {
    double square = block[i] * block[i] + block[i + 1] * block[i + 1];
    double scale = deviation * std::sqrt(-2 * computeLog(square) / square);
    block[i] = mean + block[i] * scale;
    block[i + 1] = mean + block[i + 1] * scale;
  }
}

template <typename T>
static T roundTo(double value, IntegerRounding rounding) {
  double offset = rounding == IntegerRounding::Nearest ? 0.5 : 0;
  if constexpr (std::is_same_v<T, Boolean>) {
    return Boolean(value >= 1 - offset);
  } else if constexpr (std::is_integral_v<T>) {
    double whole = std::floor(value);
    whole += offset > 0 && value - whole >= offset;
    if (isInRange<T>(whole))
      return static_cast<T>(whole);
    return whole > 0 ? std::numeric_limits<T>::max()
                     : std::numeric_limits<T>::min();
  } else {
    return static_cast<T>(value);
  }
}

static void fill(Tensor &tensor, IntegerRounding rounding,
                 function_ref<void(Block &)> draw) {
  visitElementType(tensor.getElementType(), [&]<typename T>() {
    Block block;
    MutableArrayRef<T> rest = tensor.getMutableValues<T>();
    while (!rest.empty()) {
      draw(block);
      size_t count = std::min(rest.size(), block.size());
      std::transform(block.begin(), block.begin() + count, rest.begin(),
                     [=](double value) { return roundTo<T>(value, rounding); });
      rest = rest.drop_front(count);
    }
  });
}

void pantile::fillUniform(Tensor &tensor, double low, double high,
                          uint64_t seed) {
  Generator generator(seed);
  double last = std::nextafter(high, low);
  fill(tensor, IntegerRounding::Down, [&](Block &block) {
    for (double &value : block)
      value = std::min(low + (high - low) * generator.drawUnit(), last);
  });
}

void pantile::fillNormal(Tensor &tensor, double mean, double deviation,
                         uint64_t seed) {
  Generator generator(seed);
  fill(tensor, IntegerRounding::Nearest,
       [&](Block &block) { drawNormal(generator, mean, deviation, block); });
}

void pantile::fillConstant(Tensor &tensor, double value) {
  fill(tensor, IntegerRounding::Nearest,
       [&](Block &block) { block.fill(value); });
}
