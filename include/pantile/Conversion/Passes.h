//===- Passes.h - Passes from one dialect to another ------------*- C++ -*-===//
//
// Each has a folder of its own under lib/Conversion.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_CONVERSION_PASSES_H
#define PANTILE_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace pantile {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile

#endif // PANTILE_CONVERSION_PASSES_H
