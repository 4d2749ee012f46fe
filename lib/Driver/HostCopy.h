//===- HostCopy.h - Run a copy of a graph on this machine -------*- C++ -*-===//
//
// Calibration and testbenches need a model's results while it is being
// compiled.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_HOSTCOPY_H
#define PANTILE_LIB_DRIVER_HOSTCOPY_H

#include "Session.h"

namespace pantile {

/// Compiles `graph` with the session's weights, and leaves both as they are.
/// `isSimplified` says whether it has been through the graph phase.
mlir::FailureOr<std::unique_ptr<Model>> loadHostCopy(Session &session,
                                                     mlir::ModuleOp graph,
                                                     bool isSimplified,
                                                     bool optimize);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_HOSTCOPY_H
