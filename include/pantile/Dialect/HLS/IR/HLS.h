//===- HLS.h - The hls dialect ----------------------------------*- C++ -*-===//
//
// The memories, ports and pipelines of an FPGA design.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_HLS_IR_HLS_H
#define PANTILE_DIALECT_HLS_IR_HLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "pantile/Dialect/HLS/IR/HLSDialect.h.inc"

#define GET_OP_CLASSES
#include "pantile/Dialect/HLS/IR/HLSOps.h.inc"

#endif // PANTILE_DIALECT_HLS_IR_HLS_H
