//===- HlsDesign.h - From a graph to a design that fits ---------*- C++ -*-===//
//
// Chooses the architecture, and holds the result to the device and to Vitis.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_HLSDESIGN_H
#define PANTILE_LIB_DRIVER_HLSDESIGN_H

#include "Session.h"
#include "pantile/Target/HLS/Project.h"

namespace pantile {

mlir::FailureOr<hls::Platform> getPlatform(Session &session);

/// Takes the session's graph, which has been simplified, as far as `last`.
/// Returns `@prepare`, once there is one. `ports` gets the layouts of inputs
/// and results.
mlir::FailureOr<mlir::OwningOpRef<mlir::ModuleOp>>
lowerForHls(Session &session, Stage last, bool streamsAttention,
            std::vector<hls::Port> &ports);

struct Design {
  hls::Estimate estimate;
  mlir::OwningOpRef<mlir::ModuleOp> prepare;
  std::vector<hls::Port> ports;
};

/// Replaces the session's graph, which has been simplified, by a design.
mlir::FailureOr<Design> makeDesign(Session &session,
                                   const hls::Platform &platform);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_HLSDESIGN_H
