//===- Passes.h - Passes of the FPGA back end -------------------*- C++ -*-===//
//
// Planning before the conversion to the hls dialect, and checks after it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_PASSES_H
#define PANTILE_TARGET_HLS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Target/HLS/Device.h"

namespace pantile::hls {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "pantile/Target/HLS/Passes.h.inc"

/// The platform that a pass's options name. A bad device is reported at `op`.
mlir::FailureOr<Platform> getPlatform(mlir::Operation *op,
                                      llvm::StringRef device, double clock,
                                      Resources caps = {-1, -1, -1, -1, -1});

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_PASSES_H
