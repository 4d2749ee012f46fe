//===- Folding.h - Arithmetic at compile time -------------------*- C++ -*-===//
//
// The half of the operators that emits no op.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_FOLDING_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_FOLDING_H

#include "Emitter.h"

namespace pantile::language {

/// Returns nothing if the result is not known at compile time, or if `function`
/// does not take such operands.
std::optional<Object> fold(Emitter &emitter, nn::Function function,
                           ArrayRef<Object> operands);

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_FOLDING_H
