//===- HLS.h - The hls dialect ----------------------------------*- C++ -*-===//
//
// The streams, memories, ports and pipelines of an FPGA design.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_HLS_IR_HLS_H
#define PANTILE_DIALECT_HLS_IR_HLS_H

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "pantile/Dialect/HLS/IR/HLSDialect.h.inc"
#include "pantile/Dialect/HLS/IR/HLSEnums.h.inc"
#include "pantile/Dialect/Kernel/IR/Kernel.h"

#define GET_TYPEDEF_CLASSES
#include "pantile/Dialect/HLS/IR/HLSTypes.h.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/HLS/IR/HLSOps.h.inc"

namespace pantile::hls {

/// On a kernel: the factor by which each of its loops is unrolled.
inline constexpr kernel::Annotation<mlir::DenseI64ArrayAttr> kUnroll{"hls.unroll"};
/// On a kernel: how many of its float adders are built from LUTs, not DSPs.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kFabricAdders{"hls.fabric_adders"};
/// On a float addition or subtraction: it is one of those.
inline constexpr kernel::Annotation<mlir::UnitAttr> kFabric{"hls.fabric"};
/// On a process: the multiply-accumulates of one frame.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kMacs{"hls.macs"};

/// The memory that suits a bank of `words`.
Storage chooseStorage(int64_t words);

/// The function that holds the ports.
mlir::func::FuncOp getTop(mlir::ModuleOp design);

} // namespace pantile::hls

#endif // PANTILE_DIALECT_HLS_IR_HLS_H
