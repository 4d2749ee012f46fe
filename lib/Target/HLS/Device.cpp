//===- Device.cpp - The FPGAs that designs are made for -------------------===//
//
// Also what a design may ask of one.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static constexpr Device kDevices[] = {{"xc7z020", "xc7z020clg400-1", 280},
                                      {"vc707", "xc7vx485tffg1761-2", 2060},
                                      {"kv260", "xck26-sfvc784-2LV-c", 288},
                                      {"zcu104", "xczu7ev-ffvc1156-2-e", 624},
                                      {"zcu102", "xczu9eg-ffvb1156-2-e", 1824},
                                      {"vu9p", "xcvu9p-flga2104-2-i", 4320},
                                      {"u250", "xcu250-figd2104-2L-e", 5376},
                                      {"u280", "xcu280-fsvh2892-2L-e", 4032},
                                      {"u55c", "xcu55c-fsvh2892-2L-e", 4032}};

llvm::Expected<Device> Device::get(StringRef name) {
  for (const Device &device : kDevices)
    if (name.equals_insensitive(device.name))
      return device;
  return llvm::createStringError(
      (name.empty() ? "--target hls needs --device"
                    : "unknown device '" + name.str() + "'") +
      "; the devices are " +
      llvm::join(llvm::map_range(kDevices,
                                 [](const Device &each) { return each.name; }),
                 ", "));
}

LogicalResult hls::checkSupported(func::FuncOp model) {
  SmallVector<Value> values(model.getArguments());
  for (BlockArgument argument : model.getArguments())
    if (model.getArgAttr(argument.getArgNumber(), nn::kStateAttr))
      return emitError(argument.getLoc(), "an FPGA design cannot keep state");
  for (Operation &op : model.front()) {
    if (isa<nn::CheckOp>(op))
      return emitError(
          op.getLoc(),
          "an FPGA design cannot report an index that is out of range, "
          "so it cannot look up at indices that it is given");
    llvm::append_range(values, op.getResults());
  }
  for (Value value : values) {
    auto type = cast<ShapedType>(value.getType());
    if (!type.hasStaticShape() || type.getNumElements() == 0)
      return emitError(value.getLoc())
             << "an FPGA design needs fixed, positive sizes, got "
             << nn::formatType(type) << "; set them with --shape";
    if (type.getElementType().isF16() || type.getElementType().isBF16())
      return emitError(value.getLoc())
             << "an FPGA design cannot hold " << nn::formatType(type)
             << "; cast it to f32";
  }
  return success();
}

/// Vitis keeps a small array in LUTs, and rounds the depth of a middling one up
/// to a power of two.
static int64_t countBlockRams(MemRefType type) {
  constexpr int64_t kLargestInLuts = 128, kLargestRounded = 8192,
                    kBitsEach = 16384;
  int64_t words = type.getNumElements();
  if (words <= kLargestInLuts)
    return 0;
  if (words <= kLargestRounded)
    words = static_cast<int64_t>(llvm::PowerOf2Ceil(words));
  return llvm::divideCeilSigned(words * type.getElementTypeBitWidth(),
                                kBitsEach);
}

FailureOr<int64_t> hls::estimateMemory(ModuleOp design, const Device &device) {
  int64_t total = 0, most = -1;
  Operation *largest = nullptr;
  design.walk([&](Operation *op) {
    if (!isa<RamOp, RomOp>(op))
      return;
    int64_t count =
        countBlockRams(cast<MemRefType>(op->getResult(0).getType()));
    total += count;
    if (count > most)
      std::tie(most, largest) = std::pair(count, op);
  });
  // A fuller device is unlikely to meet its timing.
  int64_t budget = device.bram18 * 8 / 10;
  if (total <= budget)
    return total;
  return emitError(largest->getLoc())
         << "the design needs an estimated " << total << " BRAM18, and "
         << device.name << " can give " << budget << "; '"
         << nn::getPath(largest) << "' alone has an array of " << most;
}
