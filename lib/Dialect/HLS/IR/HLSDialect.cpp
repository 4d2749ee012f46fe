//===- HLSDialect.cpp - The hls dialect -----------------------------------===//
//
// TableGen says all there is to say about these ops.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/HLS/IR/HLS.h"

#include "pantile/Dialect/HLS/IR/HLSDialect.cpp.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/HLS/IR/HLSOps.cpp.inc"

void pantile::hls::HLSDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "pantile/Dialect/HLS/IR/HLSOps.cpp.inc"
      >();
}
