//===- Interface.h - A library's tables and entry points --------*- C++ -*-===//
//
// What joins the kernels of a model to the runtime.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_EMIT_INTERFACE_H
#define PANTILE_LIB_TARGET_CPU_EMIT_INTERFACE_H

#include "pantile/Target/CPU/Library.h"
#include "llvm/IR/Module.h"

namespace pantile::cpu {

/// Links the runtime into `module`, which holds the kernels, and adds the
/// tables and the functions whose arguments depend on the model. Only the C
/// interface stays global.
llvm::Error addInterface(llvm::Module &module, const Library &library);

/// Fills the empty `module` with what `generateDispatch` compiles.
void addDispatch(llvm::Module &module, llvm::StringRef name,
                 llvm::ArrayRef<Compiled> variants);

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_EMIT_INTERFACE_H
