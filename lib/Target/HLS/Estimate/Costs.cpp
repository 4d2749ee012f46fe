//===- Costs.cpp - What operators and memories take -----------------------===//
//
// Cores are those that Vitis HLS 2023.2 reports for an UltraScale+ part. It gives
// no area for dividers and comparators, so theirs is a guess.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Costs.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

Core hls::getCore(CoreKind kind, double clockNanoseconds) {
  auto core = [](int64_t latency, int64_t dsp, int64_t ff, int64_t lut) {
    return Core{latency, {.dsp = dsp, .lut = lut, .ff = ff}};
  };
  // A slow clock needs fewer stages for the same logic.
  bool isSlow = clockNanoseconds >= 10;
  switch (kind) {
    // clang-format off
  case CoreKind::Adder:             return isSlow ? core(4, 2, 205, 390) : core(6, 2, 318, 198);
  case CoreKind::FabricAdder:       return isSlow ? core(4, 0, 243, 530) : core(4, 0, 243, 338);
  case CoreKind::Multiplier:        return core(3, 3, 143, 78);
  case CoreKind::Divider:           return core(11, 0, 800, 800);
  case CoreKind::Exponential:       return core(13, 7, 316, 748);
  case CoreKind::Reciprocal:        return core(13, 8, 286, 115);
  case CoreKind::Comparator:        return core(1, 0, 32, 70);
  case CoreKind::Converter:         return core(4, 0, 200, 250);
  case CoreKind::DoubleMultiplier:  return core(7, 8, 388, 127);
  case CoreKind::IntegerMultiplier: return core(3, 1, 0, 0);
    // clang-format on
  }
  llvm_unreachable("unknown core");
}

Core hls::getCore(Operation *op, double clock) {
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isIntOrIndexOrFloat())
    return {};
  Type type = op->getResult(0).getType();
  int64_t bits = type.isIndex() ? 20 : type.getIntOrFloatBitWidth();
  auto times = [&](CoreKind kind, int64_t count) {
    Core core = getCore(kind, clock);
    return Core{core.latency * count, core.resources * static_cast<double>(count)};
  };
  int64_t scale = type.isF64() ? 2 : 1;
  return TypeSwitch<Operation *, Core>(op)
      .Case<arith::AddFOp, arith::SubFOp>(
          [&](auto) { return times(kFabric.get(op) ? CoreKind::FabricAdder : CoreKind::Adder, scale); })
      .Case([&](arith::MulFOp) { return times(type.isF64() ? CoreKind::DoubleMultiplier : CoreKind::Multiplier, 1); })
      .Case<arith::DivFOp, arith::RemFOp, math::SqrtOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return times(CoreKind::Divider, scale); })
      .Case<math::ExpOp, math::LogOp, math::Log1pOp>([&](auto) { return times(CoreKind::Exponential, scale); })
      .Case<math::TanhOp, math::ErfOp, math::SinOp, math::CosOp, math::AtanOp, math::PowFOp>(
          [&](auto) { return times(CoreKind::Exponential, 3 * scale); })
      .Case<arith::CmpFOp, arith::MaximumFOp, arith::MinimumFOp>([&](auto) { return times(CoreKind::Comparator, 1); })
      .Case<arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp, arith::ExtFOp, arith::TruncFOp,
            math::FloorOp, math::CeilOp, math::RoundEvenOp>([&](auto) { return times(CoreKind::Converter, 1); })
      .Case([&](arith::MulIOp) {
        // A DSP multiplies 18 bits, and only the low half of the product is kept.
        int64_t parts = llvm::divideCeilSigned(bits, 18);
        return Core{3, getCore(CoreKind::IntegerMultiplier, clock).resources * static_cast<double>(parts * (parts + 1) / 2)};
      })
      .Case([&](affine::AffineApplyOp apply) {
        return Core{1, {.lut = bits * static_cast<int64_t>(apply.getNumOperands()), .ff = bits}};
      })
      .Case<arith::SelectOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>([&](auto) { return Core{0, {.lut = (bits + 1) / 2}}; })
      .Case<arith::AddIOp, arith::SubIOp, arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp, arith::MinUIOp,
            arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp, math::AbsIOp>([&](auto) { return Core{1, {.lut = bits, .ff = bits}}; })
      .Case([&](arith::CmpIOp) { return Core{0, {.lut = 10}}; })
      .Default(Core());
}

Resources hls::withGlue(Resources parts) {
  parts.lut = parts.lut * 12 / 10;
  parts.ff = parts.ff * 14 / 10;
  return parts;
}

int64_t hls::getLoopCycles(int64_t trips, int64_t interval, int64_t depth) {
  return (trips - 1) * interval + std::max<int64_t>(depth - 1, 1);
}

Resources hls::getBankCost(Storage storage, int64_t words, int64_t bits) {
  switch (storage) {
  case Storage::Registers:
    return {.lut = bits * (words / 3), .ff = bits * words};
  case Storage::Lut:
    return {.lut = bits * llvm::divideCeilSigned(words, 64), .ff = bits};
  case Storage::Ultra:
    return {.uram = llvm::divideCeilSigned(words, 4096) * llvm::divideCeilSigned(bits, 72)};
  case Storage::Block:
    // Up to 8,192 words, Vitis rounds the depth up to a power of two.
    if (words <= 8192)
      words = static_cast<int64_t>(llvm::PowerOf2Ceil(words));
    return {.bram18 = std::max<int64_t>((words * bits + 8192) / 16384, 1)};
  }
  llvm_unreachable("unknown storage");
}

Resources hls::getFifoCost(int64_t depth, int64_t bits) {
  Resources cost{.lut = 60, .ff = 40};
  if (chooseStorage(depth) != Storage::Block)
    return cost += {.lut = bits * llvm::divideCeilSigned(depth, 32)};
  return cost += getBankCost(Storage::Block, depth, 32) * std::ceil(static_cast<double>(bits) / 32);
}
