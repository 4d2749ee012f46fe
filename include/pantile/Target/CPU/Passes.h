//===- Passes.h - Passes of the CPU back end --------------------*- C++ -*-===//
//
// The planners decide, and the rest turn tiled kernels into LLVM IR.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_CPU_PASSES_H
#define PANTILE_TARGET_CPU_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace pantile::cpu {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pantile/Target/CPU/Passes.h.inc"
/// The runtime's bits for each extension that has an instruction which the
/// vector code in `module` calls.
int64_t findUsableExtensions(mlir::Operation *module);
} // namespace pantile::cpu

#endif // PANTILE_TARGET_CPU_PASSES_H
