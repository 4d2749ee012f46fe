//===- HlsDesign.h - From kernels to a design that fits ---------*- C++ -*-===//
//
// Chooses the architecture, and holds the result to the device and to Vitis.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_HLSDESIGN_H
#define PANTILE_LIB_DRIVER_HLSDESIGN_H

#include "Session.h"
#include "pantile/Target/HLS/Estimator.h"

namespace pantile {

mlir::FailureOr<hls::Platform> getPlatform(Session &session);

/// Replaces the kernels in the session's module by a design.
mlir::FailureOr<hls::Estimate> makeDesign(Session &session,
                                          const hls::Platform &platform);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_HLSDESIGN_H
