//===- Plan.h - The search for a design that fits ---------------*- C++ -*-===//
//
// Each takes a module of kernels, and leaves its choices there as attributes.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_PLAN_H
#define PANTILE_TARGET_HLS_PLAN_H

#include "mlir/IR/BuiltinOps.h"
#include "pantile/Target/HLS/Device.h"

namespace pantile::hls {

/// What `hls-plan-dataflow` and `hls-plan-engine` do.
mlir::LogicalResult planDataflow(mlir::ModuleOp kernels,
                                 const Platform &platform);
mlir::LogicalResult planEngine(mlir::ModuleOp kernels,
                               const Platform &platform);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_PLAN_H
