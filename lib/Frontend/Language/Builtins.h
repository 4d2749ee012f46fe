//===- Builtins.h - Functions that the compiler provides --------*- C++ -*-===//
//
// The prelude declares each with `builtin`, which gives it its signature.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_BUILTINS_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_BUILTINS_H

#include "Emitter.h"

namespace pantile::language {

/// `arguments` match the declaration of `name` in number and kind.
Object callBuiltin(Emitter &emitter, StringRef name,
                   ArrayRef<Object> arguments);

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_BUILTINS_H
