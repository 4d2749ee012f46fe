//===- ShapeOverride.cpp - The value of --shape ---------------------------===//
//
// The name ends at the first `=`, because a bound holds one too.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/ShapeOverride.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

Error pantile::parseShapeOverride(StringRef text, ShapeOverrides &overrides) {
  auto [name, shape] = text.split('=');
  if (name.empty() || name.ends_with("<") || shape.empty())
    return createStringError("invalid shape '" + text +
                             "': expected NAME=SIZES, such as "
                             "image=1x3x224x224 or tokens=1x<=512");
  SmallVector<DimensionSpec> dimensions;
  for (StringRef size : split(shape, 'x')) {
    DimensionSpec &dimension = dimensions.emplace_back();
    dimension.isBound = size.consume_front("<=");
    if (size.getAsInteger(10, dimension.size) || dimension.size < 1)
      return createStringError("invalid shape '" + text + "': '" + size +
                               "' is not a positive integer");
  }
  if (!overrides.try_emplace(name, std::move(dimensions)).second)
    return createStringError("the shape of '" + name + "' is given twice");
  return Error::success();
}
