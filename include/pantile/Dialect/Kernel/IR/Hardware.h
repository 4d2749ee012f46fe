//===- Hardware.h - What a schedule asks of an FPGA design ------*- C++ -*-===//
//
// Directives and marks that only the FPGA back end reads.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_HARDWARE_H
#define PANTILE_DIALECT_KERNEL_IR_HARDWARE_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

/// On an op: the cycles between two iterations of its pipeline.
inline constexpr Annotation<mlir::IntegerAttr> kInterval{"kernel.interval"};
/// On a product: its first factor passes through a softmax over the reduction.
/// If true, a row that is all minus infinity gives zeros.
inline constexpr Annotation<mlir::BoolAttr> kSoftmax{"kernel.softmax"};
/// On a module: "dataflow" or "engine", at the directive that asks for it.
inline constexpr Annotation<mlir::NameLoc> kArchitecture{"kernel.architecture"};

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_HARDWARE_H
