//===- Random.h - Filling tensors with seeded values ------------*- C++ -*-===//
//
// A seed gives the same values on every platform, and the same values, but for
// rounding, in every element type. Integer types and Bool saturate.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_RANDOM_H
#define PANTILE_TENSOR_RANDOM_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

/// Draws from `[low, high)`. Integer types round down, so they stay below
/// `high`; the narrower float types round to nearest, so they can reach it.
void fillUniform(Tensor &tensor, double low, double high, uint64_t seed);

/// Draws from a normal distribution, rounding to nearest.
void fillNormal(Tensor &tensor, double mean, double deviation, uint64_t seed);

/// Sets each element to `value`, rounded to nearest.
void fillConstant(Tensor &tensor, double value);

} // namespace pantile

#endif // PANTILE_TENSOR_RANDOM_H
