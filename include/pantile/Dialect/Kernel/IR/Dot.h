//===- Dot.h - Products in groups for dot instructions ----------*- C++ -*-===//
//
// Such an instruction sums a few narrow products in each 32-bit lane. The terms
// of a group are a loop of their own, so the op means the same without it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_DOT_H
#define PANTILE_DIALECT_KERNEL_IR_DOT_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

/// On a sum of products of an activation and a weight, in that order: its last
/// loop is to be one instruction, with lanes along the loop given here. Both
/// operands want the last loop innermost in memory. Operands of i32
/// have no such loop: each element holds two terms in bf16.
inline constexpr Annotation<mlir::IntegerAttr> kDot{"kernel.dot"};

/// On a convolution in f32 with a Winograd form: the transformed tiles and
/// filter are rounded to bf16. On attention, the operands of its products are.
inline constexpr Annotation<mlir::UnitAttr> kRoundsPoints{
    "kernel.rounds_points"};

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_DOT_H
