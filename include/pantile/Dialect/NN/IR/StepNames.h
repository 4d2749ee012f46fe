//===- StepNames.h - Names that tie a training step together ----*- C++ -*-===//
//
// The frontend, the passes and the driver each hold one end of these.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_STEPNAMES_H
#define PANTILE_DIALECT_NN_IR_STEPNAMES_H

#include "llvm/ADT/StringRef.h"

namespace pantile::nn {

/// On each result that a training graph adds after the declared ones: a unit
/// attribute. The result is the next value of the buffer that it is named for.
inline constexpr llvm::StringLiteral kBufferUpdateAttr = "nn.buffer_update";

/// On a result of a model: a unit attribute. It is written as soon as it is
/// known, even if a later check ends the run, and later ops read it from there.
inline constexpr llvm::StringLiteral kEagerAttr = "nn.eager";

/// The key of a `u32` parameter that is in no checkpoint. Each step gives it
/// another value.
inline constexpr llvm::StringLiteral kNoiseSeedKey = ":seed";

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_STEPNAMES_H
