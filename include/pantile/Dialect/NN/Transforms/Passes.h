//===- Passes.h - Passes that keep a graph a graph --------------*- C++ -*-===//
//
// These run for every target, before any planning.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_PASSES_H
#define PANTILE_DIALECT_NN_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace pantile::nn {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_TRANSFORMS_PASSES_H
