//===- HLS.h - The hls dialect ----------------------------------*- C++ -*-===//
//
// The streams, memories, ports and pipelines of an FPGA design.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_HLS_IR_HLS_H
#define PANTILE_DIALECT_HLS_IR_HLS_H

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "pantile/Dialect/HLS/IR/HLSDialect.h.inc"
#include "pantile/Dialect/HLS/IR/HLSEnums.h.inc"
#include "pantile/Dialect/Kernel/IR/Hardware.h"

#define GET_TYPEDEF_CLASSES
#include "pantile/Dialect/HLS/IR/HLSTypes.h.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/HLS/IR/HLSOps.h.inc"

namespace pantile::hls {

/// On a kernel: the factor by which each of its loops is unrolled.
inline constexpr kernel::Annotation<mlir::DenseI64ArrayAttr> kUnroll{
    "hls.unroll"};
/// On a kernel: its reduction loops are outside all others.
inline constexpr kernel::Annotation<mlir::UnitAttr> kReductionOutermost{
    "hls.reduction_outermost"};
/// On a kernel: its small arrays are in block RAM too.
inline constexpr kernel::Annotation<mlir::UnitAttr> kSparesLuts{
    "hls.spares_luts"};
/// On a kernel: how many of its float adders are built from LUTs, not DSPs.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kFabricAdders{
    "hls.fabric_adders"};
/// On a float addition or subtraction: it is one of those.
inline constexpr kernel::Annotation<mlir::UnitAttr> kFabric{"hls.fabric"};
/// On a process: the multiply-accumulates of one frame.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kMacs{"hls.macs"};

/// On a module of kernels: the cycles that a sum takes to go round its adder.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kSumSeparation{
    "hls.separation"};
/// On a module of kernels: a DSP is wide enough for two 8-bit products.
inline constexpr kernel::Annotation<mlir::UnitAttr> kPairsProducts{
    "hls.pairs_products"};
/// On a module of kernels: the fields of its `EngineShape`.
inline constexpr kernel::Annotation<mlir::DenseI64ArrayAttr> kEngine{
    "hls.engine"};
/// On an engine's top function: for each layer its location and its
/// multiply-accumulates, as an `nn::Size`.
inline constexpr kernel::Annotation<mlir::ArrayAttr> kLayers{"hls.layers"};
/// On the loop over an engine's tiles: the number of the argument that says
/// after how many of them the work repeats.
inline constexpr kernel::Annotation<mlir::IntegerAttr> kPeriod{"hls.period"};
/// On the integer ops inside a DSP that makes two narrow products.
inline constexpr kernel::Annotation<mlir::UnitAttr> kTwoProducts{
    "hls.two_products"};

/// From the request for a burst to its first word. This is an assumption.
inline constexpr int64_t kPortLatency = 64;

/// Of a scalar or a word.
int64_t getBits(mlir::Type type);
/// How many times the hardware of `op` exists, by the lanes around it.
int64_t getCopies(mlir::Operation *op);

/// Whether `op` widens a bf16, which takes only wires.
bool widensBF16(mlir::Operation *op);

/// The memory that suits a bank of `words`. With `sparesLuts`, all but the
/// smallest banks take block RAM.
Storage chooseStorage(int64_t words, bool sparesLuts = false);

/// The function that holds the ports.
mlir::func::FuncOp getTop(mlir::ModuleOp design);
/// The block whose calls are the processes. Null if there is none.
mlir::Block *getRegion(mlir::ModuleOp design);
/// Whether the region runs once for each tile of each layer.
bool isEngine(mlir::ModuleOp design);

} // namespace pantile::hls

#endif // PANTILE_DIALECT_HLS_IR_HLS_H
