//===- Limits.h - The largest models that pantile accepts -------*- C++ -*-===//
//
// Input beyond a limit is refused at once, with a message that names it. The
// manual lists these values.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_LIMITS_H
#define PANTILE_SUPPORT_LIMITS_H

#include <cstdint>

namespace pantile::limits {

/// Brackets and blocks open at once in a source file.
inline constexpr int kNestingDepth = 200;
/// Calls of model functions in progress at once.
inline constexpr int kCallDepth = 200;
/// Expressions and blocks being evaluated at once, over all those calls.
inline constexpr int kEvaluationDepth = 10'000;
/// Steps to evaluate a model: roughly, expressions and list items.
inline constexpr int64_t kEvaluationSteps = 10'000'000;
/// Operations in a graph once its loops are unrolled.
inline constexpr int64_t kOperations = 250'000;
/// Dimensions of a tensor.
inline constexpr int64_t kRank = 12;
/// Bytes in a tensor, with each dynamic size at its bound.
inline constexpr int64_t kTensorBytes = int64_t{1} << 40;

} // namespace pantile::limits

#endif // PANTILE_SUPPORT_LIMITS_H
