//===- Costs.h - What operators and memories take ---------------*- C++ -*-===//
//
// The formulas behind every estimate. Those for floats and for memories are
// held to reports of Vitis HLS; those for integers are not.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_COSTS_H
#define PANTILE_TARGET_HLS_COSTS_H

#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Target/HLS/Device.h"

namespace pantile::hls {

enum class CoreKind : uint8_t {
  Adder,
  FabricAdder,
  Multiplier,
  Divider,
  Exponential,
  Reciprocal,
  Comparator,
  Converter,
  DoubleMultiplier,
  IntegerMultiplier
};

/// One operator's hardware.
struct Core {
  int64_t latency = 0;
  Resources resources;
  /// For logic without registers: its nanoseconds.
  double delay = 0;
};

Core getCore(CoreKind kind, const Platform &platform);
/// The core of a scalar op. Others have none.
Core getCore(mlir::Operation *op, const Platform &platform);

/// The nanoseconds of logic that one stage of a pipeline may have.
double getStageNanoseconds(double clockNanoseconds);
/// Records on `module` how far apart the updates of its sums must be, and
/// whether a DSP can make two products.
void describeHardware(mlir::ModuleOp module, const Platform &platform);
/// Builds as many of `adders` from LUTs as bring `total` within the budget of
/// DSPs, and returns how many. Empty if it is over any budget even so.
std::optional<int64_t> fitAdders(Resources &total, int64_t adders,
                                 const Platform &platform);

/// Adds the registers and logic that join the cores and memories of a pipeline.
Resources withGlue(Resources parts);

int64_t getLoopCycles(int64_t trips, int64_t interval, int64_t depth);
/// Entering and leaving a loop.
inline constexpr int64_t kLoopOverhead = 2;

Resources getBankCost(Storage storage, int64_t words, int64_t bits);
/// Whether a FIFO is made of LUTs, and not of block RAM.
bool isShiftRegister(int64_t depth, int64_t bits);
/// By capacity, which the reports of Vitis do not count.
Resources getFifoCost(int64_t depth, int64_t bits);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_COSTS_H
