//===- ShapeOverride.h - The value of --shape -------------------*- C++ -*-===//
//
// Both frontends let the user replace the shape that a model gives an input.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_SHAPEOVERRIDE_H
#define PANTILE_FRONTEND_SHAPEOVERRIDE_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace pantile {

/// A fixed size, or with `isBound` the largest value of a run-time size.
struct DimensionSpec {
  int64_t size = 0;
  bool isBound = false;

  friend bool operator==(DimensionSpec, DimensionSpec) = default;
};

/// Shapes by input name.
using ShapeOverrides = llvm::StringMap<llvm::SmallVector<DimensionSpec>>;

/// Adds `text`, such as `tokens=1x<=512`, to `overrides`.
llvm::Error parseShapeOverride(llvm::StringRef text, ShapeOverrides &overrides);

} // namespace pantile

#endif // PANTILE_FRONTEND_SHAPEOVERRIDE_H
