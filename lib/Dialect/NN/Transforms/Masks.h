//===- Masks.h - What an attention mask holds -------------------*- C++ -*-===//
//
// A causal mask is recognised by what it holds, not by how it is spelt.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_TRANSFORMS_MASKS_H
#define PANTILE_LIB_DIALECT_NN_TRANSFORMS_MASKS_H

#include "pantile/Dialect/NN/IR/NN.h"

namespace pantile::nn {

/// What a tensor holds for the keys that a causal query sees, and for the
/// others.
using Halves = std::pair<double, double>;

/// Empty unless `mask`, whose last two dimensions stand for `queries` and
/// `keys`, is known to hold one number in each half.
std::optional<Halves> readHalves(mlir::Value mask, Size queries, Size keys);

/// Empty if `attribute` is null or no number.
std::optional<double> getNumber(mlir::Attribute attribute);

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_TRANSFORMS_MASKS_H
