//===- HLSDialect.cpp - The hls dialect -----------------------------------===//
//
// Verifiers keep each op whole. The rules of Vitis, which concern a whole
// design, are the legality check's.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectImplementation.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

#include "pantile/Dialect/HLS/IR/HLSDialect.cpp.inc"
#include "pantile/Dialect/HLS/IR/HLSEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "pantile/Dialect/HLS/IR/HLSTypes.cpp.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/HLS/IR/HLSOps.cpp.inc"

void HLSDialect::initialize() {
  addTypes<ChannelType>();
  addOperations<
#define GET_OP_LIST
#include "pantile/Dialect/HLS/IR/HLSOps.cpp.inc"
      >();
}

template <typename Op>
static LogicalResult verifyTransfer(Op op) {
  ChannelType type = op.getChannel().getType();
  if (std::ssize(op.getElements()) != type.getWidth() ||
      llvm::count(op.getElements().getTypes(), type.getElement()) != type.getWidth())
    return op.emitOpError("needs the elements of one word");
  if (type.isPort() != static_cast<bool>(op.getIndex()))
    return op.emitOpError("needs an index exactly if its channel is a port");
  return success();
}

LogicalResult ReadOp::verify() { return verifyTransfer(*this); }
LogicalResult WriteOp::verify() { return verifyTransfer(*this); }

LogicalResult RomOp::verify() {
  if (getType().getRank() != 2 || getType().getDimSize(1) != std::ssize(getOffsets()) ||
      getContents().getNumInputs() != 1 || getContents().getNumResults() != 1)
    return emitOpError("needs addresses, banks, and an offset for each bank");
  return success();
}

Storage hls::chooseStorage(int64_t words) {
  constexpr int64_t kLargestInLuts = 128;
  return words == 1 ? Storage::Registers : words <= kLargestInLuts ? Storage::Lut : Storage::Block;
}

func::FuncOp hls::getTop(ModuleOp design) {
  for (auto function : design.getOps<func::FuncOp>())
    if (function.isPublic())
      return function;
  return {};
}
