//===- Costs.cpp - What operators and memories take -----------------------===//
//
// Cores are those that Vitis HLS 2023.2 reports for an UltraScale+ part. It
// gives no area for dividers and comparators, so theirs is a guess.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Costs.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

Core hls::getCore(CoreKind kind, const Platform &platform) {
  // A faster clock than that of the reports is taken to need stages in
  // proportion.
  double stages = std::max(3.3 / platform.clockNanoseconds, 1.0);
  auto core = [&](int64_t latency, int64_t dsp, int64_t ff, int64_t lut) {
    return Core{
        static_cast<int64_t>(std::ceil(static_cast<double>(latency) * stages)),
        {.dsp = dsp, .lut = lut, .ff = ff}};
  };
  // A slow clock needs fewer stages for the same logic.
  bool isSlow = platform.clockNanoseconds >= 5;
  // The one report for a 7-series part has a much larger adder.
  int64_t more = platform.device.isSeries7() ? 170 : 0;
  switch (kind) {
    // clang-format off
  case CoreKind::Adder:             return isSlow ? core(4, 2, 205, 220 + more) : core(6, 2, 318, 198 + more);
  case CoreKind::FabricAdder:       return isSlow ? core(3, 0, 168, 338 + more) : core(4, 0, 243, 338 + more);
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

/// The bits of an integer that are not copies of its sign.
static int64_t getSignificantBits(Value value) {
  constexpr int64_t kIndexBits = 20;
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSignificantBits();
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
    return getSignificantBits(op->getOperand(0)) + isa<arith::ExtUIOp>(op);
  int64_t bits =
      value.getType().isIndex() ? kIndexBits : getBits(value.getType());
  if (value.getType().isIndex())
    return bits;
  if (isa_and_present<arith::MulIOp>(op))
    return std::min(bits, getSignificantBits(op->getOperand(0)) +
                              getSignificantBits(op->getOperand(1)));
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op) && op->hasOneUse())
    return std::min(bits, std::max(getSignificantBits(op->getOperand(0)),
                                   getSignificantBits(op->getOperand(1))) +
                              1);
  if (isa_and_present<arith::TruncIOp>(op))
    return std::min(bits, getSignificantBits(op->getOperand(0)));
  if (APInt amount; isa_and_present<arith::ShRSIOp, arith::ShRUIOp>(op) &&
                    matchPattern(op->getOperand(1), m_ConstantInt(&amount)))
    return std::max<int64_t>(
        getSignificantBits(op->getOperand(0)) - amount.getSExtValue(), 1);
  // Two sums of four products of bytes, 18 bits apart.
  return op && kTwoProducts.get(op) ? 36 : bits;
}

/// Whether `value` is known when the design is built.
static bool isWired(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
    return isWired(op->getOperand(0));
  if (auto load = dyn_cast_if_present<memref::LoadOp>(op))
    return load.getMemref().getDefiningOp<RomOp>() &&
           load.getMemRefType().getDimSize(0) == 1;
  if (isa_and_present<arith::AddIOp>(op) && value.getType().isIndex())
    return llvm::all_of(op->getOperands(), isWired);
  return op ? isa<arith::ConstantOp>(op)
            : isa<LanesOp>(value.getParentBlock()->getParentOp());
}

static Core getIntegerMultiplier(Operation *op, const Platform &platform) {
  Core core = getCore(CoreKind::IntegerMultiplier, platform);
  if (kTwoProducts.get(op))
    return core;
  int64_t lhs = getSignificantBits(op->getOperand(0)),
          rhs = getSignificantBits(op->getOperand(1));
  // A small constant factor is two additions on average.
  if (std::min(lhs, rhs) <= 9 && llvm::any_of(op->getOperands(), isWired))
    return {.resources = {.lut = lhs + rhs, .ff = lhs + rhs}, .delay = 2};
  // A DSP multiplies 18 bits by 25 or more, and only the low half is kept.
  int64_t wide = llvm::divideCeilSigned(std::max(lhs, rhs), 25),
          narrow = llvm::divideCeilSigned(std::min(lhs, rhs), 18);
  core.resources.dsp = wide * narrow - (wide > 1 && narrow > 1);
  return core;
}

static Core getWalk(WalkOp walk) {
  int64_t adders =
      llvm::count_if(walk.getStrides(), std::not_fn(isZeroInteger)) +
      std::ssize(walk.getTrips());
  return {.resources =
              Resources{.lut = 26, .ff = 20} * static_cast<double>(adders)};
}

/// How many bytes from its start anything reads of `word`.
static int64_t getUsedBytes(Value word) {
  int64_t bits = 0;
  for (Operation *user : word.getUsers()) {
    auto element = dyn_cast<ElementOp>(user);
    Value index = element ? element.getIndex() : nullptr;
    if (!index || !isWired(index) || index.getDefiningOp<arith::AddIOp>())
      return getBits(word.getType()) / 8;
    std::optional<int64_t> place = getConstantIntValue(index);
    bits = std::max(bits, (place ? *place + 1 : getCopies(user)) *
                              getBits(element.getType()));
  }
  return llvm::divideCeilSigned(bits, 8);
}

/// Each level of LUTs chooses among four inputs, and the last moves by one
/// granule. Synthesis drops the bits that nothing reads.
static Core getShifter(ShiftOp shift, double gateDelay) {
  int64_t whole = getBits(shift.getType()) / 8, used = getUsedBytes(shift),
          farthest = whole;
  if (auto masked = shift.getBytes().getDefiningOp<arith::AndIOp>())
    farthest =
        std::min(whole, getConstantIntValue(masked.getRhs()).value_or(whole));
  auto granule = static_cast<int64_t>(shift.getGranule());
  Core core{.resources = {.ff = 8 * used}};
  for (int64_t step = granule; step <= farthest; step *= 4) {
    core.resources.lut += 8 * std::min(whole, used + step - granule);
    core.delay += gateDelay;
  }
  return core;
}

Core hls::getCore(Operation *op, const Platform &platform) {
  constexpr double kGateDelay = 0.4, kAdderDelay = 1;
  if (auto walk = dyn_cast<WalkOp>(op))
    return getWalk(walk);
  if (op->getNumResults() == 0 ||
      !isa<IntegerType, IndexType, FloatType, VectorType>(
          op->getResult(0).getType()) ||
      (kTwoProducts.get(op) && !isa<arith::MulIOp>(op)) || widensBF16(op) ||
      (op->getResult(0).getType().isIndex() && isWired(op->getResult(0))))
    return {};
  Type type = op->getResult(0).getType();
  int64_t bits = type.isIntOrIndex() ? getSignificantBits(op->getResult(0))
                                     : getBits(type);
  auto logic = [](int64_t lut, int64_t ff, double delay) {
    return Core{0, {.lut = lut, .ff = ff}, delay};
  };
  auto times = [&](CoreKind kind, int64_t count) {
    Core core = getCore(kind, platform);
    return Core{core.latency * count,
                core.resources * static_cast<double>(count)};
  };
  int64_t scale = type.isF64() ? 2 : 1;
  return TypeSwitch<Operation *, Core>(op)
      .Case<arith::AddFOp, arith::SubFOp>([&](auto) {
        return times(kFabric.get(op) ? CoreKind::FabricAdder : CoreKind::Adder,
                     scale);
      })
      .Case([&](arith::MulFOp) {
        return times(type.isF64() ? CoreKind::DoubleMultiplier
                                  : CoreKind::Multiplier,
                     1);
      })
      .Case<arith::DivFOp, arith::RemFOp, math::SqrtOp, arith::DivSIOp,
            arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return times(CoreKind::Divider, scale); })
      .Case<math::ExpOp, math::LogOp, math::Log1pOp>(
          [&](auto) { return times(CoreKind::Exponential, scale); })
      .Case<math::TanhOp, math::ErfOp, math::SinOp, math::CosOp, math::AtanOp,
            math::PowFOp>(
          [&](auto) { return times(CoreKind::Exponential, 3 * scale); })
      .Case<arith::CmpFOp, arith::MaximumFOp, arith::MinimumFOp>(
          [&](auto) { return times(CoreKind::Comparator, 1); })
      .Case<arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp,
            arith::ExtFOp, arith::TruncFOp, math::FloorOp, math::CeilOp,
            math::RoundEvenOp>(
          [&](auto) { return times(CoreKind::Converter, 1); })
      .Case([&](arith::MulIOp) { return getIntegerMultiplier(op, platform); })
      .Case([&](affine::AffineApplyOp apply) {
        int64_t adders = op->getNumOperands();
        // A division by a constant is a product with its reciprocal.
        apply.getMap().getResult(0).walk([&](AffineExpr part) {
          if (part.getKind() == AffineExprKind::FloorDiv ||
              part.getKind() == AffineExprKind::Mod)
            adders +=
                llvm::isPowerOf2_64(cast<AffineConstantExpr>(
                                        cast<AffineBinaryOpExpr>(part).getRHS())
                                        .getValue())
                    ? 0
                    : 8;
        });
        return logic(bits * adders, bits,
                     kAdderDelay * (1 + llvm::Log2_64(adders + 1) / 2.0));
      })
      .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp>([&](auto) {
        return llvm::any_of(op->getOperands(), isWired)
                   ? Core()
                   : logic((bits + 1) / 2, 0, kGateDelay);
      })
      .Case<arith::SelectOp, SpliceOp>(
          [&](auto) { return logic((bits + 1) / 2, 0, kGateDelay); })
      .Case([&](scf::IfOp choice) {
        int64_t changed = 0;
        for (auto [one, other] : llvm::zip(choice.thenYield().getOperands(),
                                           choice.elseYield().getOperands()))
          changed += one != other;
        return logic(changed * bits / 3, 0, kGateDelay / 2);
      })
      .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>([&](auto) {
        return isWired(op->getOperand(1)) ? Core()
                                          : logic(2 * bits, bits, kAdderDelay);
      })
      .Case([&](arith::AddIOp) {
        // A DSP adds one term to its product.
        bool isInDsp =
            !type.isIndex() && llvm::any_of(op->getOperands(), [&](Value term) {
              auto product = term.getDefiningOp<arith::MulIOp>();
              return product && term.hasOneUse() &&
                     getIntegerMultiplier(product, platform).resources.dsp == 1;
            });
        return isInDsp ? Core{1} : logic(bits, bits, kAdderDelay);
      })
      .Case<arith::SubIOp, arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp,
            arith::MinUIOp, math::AbsIOp>(
          [&](auto) { return logic(bits, bits, kAdderDelay); })
      .Case([&](arith::CmpIOp) { return logic(10, 0, kGateDelay); })
      .Case([&](ShiftOp shift) { return getShifter(shift, kGateDelay); })
      .Case([&](TableOp table) {
        int64_t width = 1;
        for (int64_t value : table.getValues())
          width = std::max<int64_t>(
              width, APInt(64, value, /*isSigned=*/true).getSignificantBits());
        return Core{1,
                    {.lut = width * llvm::divideCeilSigned(
                                        std::ssize(table.getValues()), 64),
                     .ff = width}};
      })
      .Default(Core());
}

/// Vitis keeps 27% of the period for routing.
double hls::getStageNanoseconds(double clockNanoseconds) {
  return 0.73 * clockNanoseconds;
}

void hls::describeHardware(ModuleOp module, const Platform &platform) {
  if (!platform.device.isSeries7())
    kPairsProducts.set(module, UnitAttr::get(module.getContext()));
  // Vitis has been seen to need 8 cycles whatever the adder.
  int64_t latency = 6;
  module.walk([&](linalg::GenericOp op) {
    if (op.getNumReductionLoops() > 0)
      if (Operation *combiner =
              op.getBody()->getTerminator()->getOperand(0).getDefiningOp())
        latency = std::max(latency, getCore(combiner, platform).latency);
  });
  // A cycle to read the sum, and one to write it.
  kSumSeparation.set(module, Builder(module).getI64IntegerAttr(latency + 2));
}

std::optional<int64_t> hls::fitAdders(Resources &total, int64_t adders,
                                      const Platform &platform) {
  Resources saved = withGlue(getCore(CoreKind::Adder, platform).resources);
  int64_t moved = llvm::divideCeilSigned(
      std::max<int64_t>(total.dsp - platform.budget.dsp, 0), saved.dsp);
  total += saved * static_cast<double>(-moved);
  total += withGlue(getCore(CoreKind::FabricAdder, platform).resources) *
           static_cast<double>(moved);
  if (moved > adders || total.findExcess(platform.budget))
    return std::nullopt;
  return moved;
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
    return {.uram = llvm::divideCeilSigned(words, 4096) *
                    llvm::divideCeilSigned(bits, 72)};
  case Storage::Block:
    if (bits > 64)
      return getBankCost(storage, words, 32) *
             std::ceil(static_cast<double>(bits) / 32);
    // Up to 8,192 words, Vitis rounds the depth up to a power of two.
    if (words <= 8192)
      words = static_cast<int64_t>(llvm::PowerOf2Ceil(words));
    return {.bram18 = std::max<int64_t>((words * bits + 8192) / 16384, 1)};
  }
  llvm_unreachable("unknown storage");
}

bool hls::isShiftRegister(int64_t depth, int64_t bits) {
  constexpr int64_t kMostLuts = 1024;
  return depth <= 32 || (chooseStorage(depth) != Storage::Block &&
                         bits * llvm::divideCeilSigned(depth, 32) <= kMostLuts);
}

Resources hls::getFifoCost(int64_t depth, int64_t bits) {
  Resources cost{.lut = 60, .ff = 40};
  if (isShiftRegister(depth, bits))
    return cost += {.lut = bits * llvm::divideCeilSigned(depth, 32)};
  return cost += getBankCost(Storage::Block, depth, bits);
}
