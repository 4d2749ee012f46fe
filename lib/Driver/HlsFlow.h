//===- HlsFlow.h - From a graph to an HLS project ---------------*- C++ -*-===//
//
// The counterpart of CpuFlow.h.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_HLSFLOW_H
#define PANTILE_LIB_DRIVER_HLSFLOW_H

#include "Session.h"

namespace pantile {

/// These three take a session whose model has just been imported.
mlir::LogicalResult emitForHls(Session &session, Stage stage,
                               llvm::raw_ostream &stream);
mlir::LogicalResult compileForHls(Session &session, llvm::StringRef directory);
mlir::FailureOr<std::unique_ptr<Model>> loadForHls(Session &session);

/// A project in `directory`, which runs by C simulation.
std::unique_ptr<Model> openProject(Manifest manifest,
                                   llvm::StringRef directory);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_HLSFLOW_H
