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
      llvm::count(op.getElements().getTypes(), type.getElement()) !=
          type.getWidth())
    return op.emitOpError("needs the elements of one word");
  if (type.isPort() != static_cast<bool>(op.getIndex()))
    return op.emitOpError("needs an index exactly if its channel is a port");
  return success();
}

LogicalResult ReadOp::verify() { return verifyTransfer(*this); }
LogicalResult WriteOp::verify() { return verifyTransfer(*this); }

LogicalResult RomOp::verify() {
  if (getType().getRank() != 2 ||
      getType().getDimSize(1) != std::ssize(getOffsets()) ||
      getContents().getNumInputs() != 1 || getContents().getNumResults() != 1)
    return emitOpError("needs addresses, banks, and an offset for each bank");
  return success();
}

Storage hls::chooseStorage(int64_t words, bool sparesLuts) {
  int64_t largestInLuts = sparesLuts ? 32 : 128;
  return words == 1               ? Storage::Registers
         : words <= largestInLuts ? Storage::Lut
                                  : Storage::Block;
}

func::FuncOp hls::getTop(ModuleOp design) {
  for (auto function : design.getOps<func::FuncOp>())
    if (function.isPublic())
      return function;
  return {};
}

Block *hls::getRegion(ModuleOp design) {
  Block *region = nullptr;
  // The function that holds it follows the processes.
  for (Operation &function : llvm::reverse(*design.getBody()))
    if (!region)
      function.walk(
          [&](DataflowOp dataflow) { region = dataflow->getBlock(); });
  return region;
}

bool hls::isEngine(ModuleOp design) {
  return isa<scf::ForOp>(getRegion(design)->getParentOp());
}

int64_t hls::getBits(Type type) {
  auto word = dyn_cast<VectorType>(type);
  return word ? word.getNumElements() * word.getElementTypeBitWidth()
              : type.getIntOrFloatBitWidth();
}

int64_t ChannelType::getBits() const {
  return getWidth() * hls::getBits(getElement());
}

int64_t hls::getCopies(Operation *op) {
  auto lanes = op->getParentOfType<LanesOp>();
  return lanes ? static_cast<int64_t>(lanes.getCount()) : 1;
}

bool hls::widensBF16(Operation *op) {
  return isa<arith::ExtFOp>(op) && op->getOperand(0).getType().isBF16();
}

LogicalResult LanesOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (getBody()->getNumArguments() != 1 || !yield ||
      yield.getNumOperands() != getNumResults())
    return emitOpError(
        "needs a lane as its argument, and an element for each result");
  for (auto [element, word] :
       llvm::zip(yield.getOperandTypes(), getResultTypes()))
    if (!element.isIntOrFloat() ||
        getBits(element) * static_cast<int64_t>(getCount()) > getBits(word))
      return emitOpError("has more elements than a word holds");
  return success();
}

LogicalResult WalkOp::verifyRegions() {
  size_t cursors = getLabels().size();
  if (getTrips().empty() || getBody()->getNumArguments() != cursors ||
      getStarts().size() != cursors ||
      getStrides().size() != cursors * getTrips().size())
    return emitOpError("needs levels, and for each cursor a label, a start and "
                       "a stride for each level");
  return success();
}
