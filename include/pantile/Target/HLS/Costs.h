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
};

Core getCore(CoreKind kind, double clockNanoseconds);
/// The core of a scalar op. Others have none.
Core getCore(mlir::Operation *op, double clockNanoseconds);

/// Adds the registers and logic that join the cores and memories of a pipeline.
Resources withGlue(Resources parts);

int64_t getLoopCycles(int64_t trips, int64_t interval, int64_t depth);
/// Entering and leaving a loop.
inline constexpr int64_t kLoopOverhead = 2;
/// From the request for a burst to its first word. This is an assumption.
inline constexpr int64_t kPortLatency = 64;

Resources getBankCost(Storage storage, int64_t words, int64_t bits);
/// By capacity, which the reports of Vitis do not count.
Resources getFifoCost(int64_t depth, int64_t bits);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_COSTS_H
