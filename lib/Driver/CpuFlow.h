//===- CpuFlow.h - From a graph to CPU code ---------------------*- C++ -*-===//
//
// Also runs `@prepare`, for every target.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_CPUFLOW_H
#define PANTILE_LIB_DRIVER_CPUFLOW_H

#include "Session.h"
#include "pantile/Target/CPU/Program.h"

namespace pantile {

/// These three take a session whose model has just been imported.
mlir::LogicalResult emitForCpu(Session &session, Stage stage,
                               llvm::raw_ostream &stream);
mlir::LogicalResult compileForCpu(Session &session, llvm::StringRef directory);
mlir::FailureOr<std::unique_ptr<Model>> loadForCpu(Session &session,
                                                   int threads);

/// Takes a model that has just been imported to its kernels and tiles. With
/// `isDirect`, no algorithm trades multiplications for other work.
mlir::FailureOr<cpu::WeightLayout> planForCpu(Session &session, bool isDirect);
/// Goes on from there, as far as it takes to know the arena.
mlir::FailureOr<std::vector<Manifest::Buffer>>
placeArena(Session &session, const cpu::WeightLayout &weights);

/// Compiles `prepare` for the host and runs it on the session's weights.
/// Returns the bytes of all its results, placed as `layout` says.
mlir::FailureOr<Tensor> runPrepare(Session &session, mlir::ModuleOp prepare,
                                   const cpu::WeightLayout &layout);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_CPUFLOW_H
