//===- UnitSizes.h - The copy of a model for sizes of 1 ---------*- C++ -*-===//
//
// `nn-specialize-unit-sizes` makes it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_UNITSIZES_H
#define PANTILE_DIALECT_NN_TRANSFORMS_UNITSIZES_H

#include "llvm/ADT/StringRef.h"

namespace pantile::nn {

/// What the copy's name ends in.
inline constexpr llvm::StringLiteral kUnitSuffix = ".unit";

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_TRANSFORMS_UNITSIZES_H
