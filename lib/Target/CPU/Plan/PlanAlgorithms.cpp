//===- PlanAlgorithms.cpp - Choose between direct and Winograd ------------===//
//
// Winograd's algorithm trades multiplications for transforms and for larger
// weights, and which of the three dominates differs from layer to layer.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_PLANALGORITHMSPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

namespace {
class ConvCost {
public:
  /// One instruction does `depth` products in a lane.
  ConvCost(nn::ConvOp conv, const Machine &machine, double modelWeightBytes,
           double depth = 1)
      : depth(depth), machine(machine), modelWeightBytes(modelWeightBytes),
        result(nn::getMaxShape(nn::getShape(conv))),
        filter(conv.getFilter().getType().getShape()) {}

  double getDirectCycles() const {
    return getProductCycles(filter[2] * filter[3],
                            result[0] * result[2] * result[3], 1);
  }
  double getWinogradCycles(WinogradAttr form) const;

private:
  double countVectors(int64_t channels) const {
    return static_cast<double>(llvm::divideCeilSigned(channels, machine.lanes));
  }
  /// `count` products of `rows` rows, whose weights are read `passes` times.
  double getProductCycles(int64_t count, int64_t rows, double passes) const;

  double depth;
  const Machine &machine;
  double modelWeightBytes;
  SmallVector<int64_t> result;
  ArrayRef<int64_t> filter;
};
} // namespace

double ConvCost::getProductCycles(int64_t count, int64_t rows,
                                  double passes) const {
  double vectors =
      static_cast<double>(count * filter[1]) * countVectors(filter[0]) / depth;
  double bytes = vectors * static_cast<double>(machine.lanes * sizeof(float));
  double arithmetic =
      vectors * static_cast<double>(rows) / Machine::kMultiplies;
  return overlap(
      arithmetic,
      bytes / machine.getBandwidth(std::max(modelWeightBytes, bytes)) +
          (passes - 1) * bytes / machine.getBandwidth(bytes));
}

double ConvCost::getWinogradCycles(WinogradAttr form) const {
  int64_t points = form.getPoints(0) * form.getPoints(1), tiles = result[0];
  for (unsigned axis : {0, 1})
    tiles *= llvm::divideCeilSigned(result[axis + 2], form.getTile()[axis]);
  // A block of transformed tiles, and its products for one panel, stay in L2.
  int64_t tileBytes = points * (filter[1] + 4 * machine.lanes) * 4;
  int64_t block = std::max<int64_t>(machine.l2 * 3 / 4 / tileBytes, 6);
  auto passes = static_cast<double>(llvm::divideCeilSigned(tiles, block));
  double transformed = static_cast<double>(tiles * points) *
                       (countVectors(filter[0]) + countVectors(filter[1]));
  // Each short product also stores its result and restarts its loop.
  double restarts =
      static_cast<double>(tiles * points) * countVectors(filter[0]);
  return getProductCycles(points, tiles, passes) +
         transformed * getTransformCycles(form) + restarts;
}

/// The fastest algorithm that the user allows. Null is the direct one.
static WinogradAttr chooseForm(nn::ConvOp conv, const ConvCost &cost) {
  RequestAttr request = kRequest.get(conv);
  int64_t asked = request ? request.getWinograd() : -1;
  if (asked == 0 || (asked < 0 && request &&
                     (request.shapesLoops() || request.getVector() >= 0)))
    return {};
  MLIRContext *context = conv.getContext();
  ArrayRef<int64_t> taps = conv.getFilter().getType().getShape().drop_front(2);
  auto allows = [&](unsigned axis, int64_t tile) {
    if (taps[axis] == 1)
      return tile == 1;
    bool dividesTile = !request || !request.getTile() ||
                       request.getTile()[axis + 2] % tile == 0;
    return asked > 1 ? tile == asked : dividesTile;
  };

  WinogradAttr best;
  // The direct algorithm rounds less, so it wins a close race.
  double least = asked > 0 ? HUGE_VAL : 0.9 * cost.getDirectCycles();
  constexpr int64_t kLimit = WinogradAttr::kMaxPoints + 2;
  for (int64_t rows : llvm::seq<int64_t>(1, kLimit - taps[0])) {
    for (int64_t columns : llvm::seq<int64_t>(1, kLimit - taps[1])) {
      if (!allows(0, rows) || !allows(1, columns))
        continue;
      auto form = WinogradAttr::get(
          context, DenseI64ArrayAttr::get(context, {rows, columns}),
          DenseI64ArrayAttr::get(context, taps));
      if (double cycles = cost.getWinogradCycles(form); cycles < least)
        std::tie(best, least) = std::pair(form, cycles);
    }
  }
  return best;
}

/// Pairing saves a quarter of the multiplications. Scaling costs a few passes
/// over the input and the result, and the tile needs more registers than AVX2
/// has.
static bool shouldPair(Operation *op, const Machine &machine) {
  constexpr int64_t kFewestFeatures = 128, kFewestRows = 32;
  std::optional<ProductShape> shape = getPairableShape(op);
  return shape && !kRequest.get(op) && machine.hasAdders &&
         machine.registers > 16 &&
         std::min(shape->inputs, shape->outputs) >= kFewestFeatures &&
         nn::getProduct(nn::getShape(op->getResult(0))).getMax() >=
             kFewestRows * shape->outputs;
}

/// Chooses for a bf16 convolution, whose operands are in f32 again. Returns
/// whether it is to be direct and in bf16. It may also multiply in bf16 within
/// the smallest Winograd form, whose transforms only add and halve: a larger
/// one would magnify the rounding many times.
static bool staysDirect(nn::ConvOp conv, const Machine &machine,
                        double weightBytes, bool isInaccurate) {
  ArrayRef<int64_t> filter = conv.getFilter().getType().getShape();
  if (!machine.hasBf16Dot() || (filter[1] % 2 != 0 && filter.back() == 1))
    return false;
  if (!admitsWinograd(conv))
    return true;
  ConvCost wide(conv, machine, weightBytes),
      narrow(conv, machine, weightBytes, /*depth=*/2);
  WinogradAttr form = isInaccurate ? nullptr : chooseForm(conv, wide);
  double inF32 = form ? wide.getWinogradCycles(form) : HUGE_VAL,
         direct = narrow.getDirectCycles();
  if (RequestAttr request = kRequest.get(conv))
    return request.getWinograd() <= 0 && direct <= inF32;
  auto both = [&](int64_t size) {
    return DenseI64ArrayAttr::get(conv.getContext(), {size, size});
  };
  auto small = WinogradAttr::get(conv.getContext(), both(2), both(3));
  // It rounds more than either of the others, so it must win clearly.
  if (filter[1] % 2 != 0 ||
      filter.drop_front(2) != small.getTaps().asArrayRef() ||
      narrow.getWinogradCycles(small) > 0.9 * std::min(direct, inF32))
    return direct <= inF32;
  kToWinograd.set(conv, small);
  kRoundsPoints.set(conv, UnitAttr::get(conv.getContext()));
  return false;
}

/// Takes the rounding off the operands of a bf16 product where it only costs.
static void reconsiderBf16(Operation *op, const Machine &machine,
                           double weightBytes, bool isInaccurate) {
  auto input = op->getOperand(0).getDefiningOp<nn::CastOp>(),
       weight = op->getOperand(1).getDefiningOp<nn::CastOp>();
  auto isRounding = [](nn::CastOp cast) {
    return cast && cast.getTo().isBF16() &&
           cast.getInput().getType().getElementType().isF32();
  };
  if (!isRounding(input) || !isRounding(weight))
    return;
  op->setOperands({input.getInput(), weight.getInput()});
  if (auto conv = dyn_cast<nn::ConvOp>(op);
      conv && !staysDirect(conv, machine, weightBytes, isInaccurate)) {
    op->removeAttr(nn::kSumTypeAttr);
    return;
  }
  // A matrix that is read once takes half the time in bf16 on any CPU.
  op->setOperands({machine.hasBf16Dot() ? input : input.getInput(), weight});
}

namespace {
struct PlanAlgorithmsPass final
    : cpu::impl::PlanAlgorithmsPassBase<PlanAlgorithmsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = getMachine(getOperation(), cpu);
    if (failed(machine))
      return signalPassFailure();
    nn::Constness constness;
    double weightBytes = getWeightBytes(getOperation());
    for (Operation &op : getOperation().front())
      if (op.hasAttr(nn::kSumTypeAttr))
        reconsiderBf16(&op, *machine, weightBytes,
                       llvm::is_contained(inaccurate, nn::getPath(&op)));
    for (Operation &op : getOperation().front())
      if (shouldPair(&op, *machine) && constness.isConstant(op.getOperand(1)) &&
          !constness.isConstant(op.getOperand(0)))
        kPaired.set(&op, UnitAttr::get(&getContext()));
    for (auto conv : getOperation().getOps<nn::ConvOp>()) {
      RequestAttr request = kRequest.get(conv);
      bool isAsked = request && request.getWinograd() > 0;
      bool isInaccurate = llvm::is_contained(inaccurate, nn::getPath(conv));
      if (isAsked && isInaccurate) {
        emitError(request.getSource())
            << "with these weights, Winograd's algorithm is not accurate "
               "enough for '"
            << nn::getPath(conv) << "'";
        return signalPassFailure();
      }
      if (isAsked && !admitsWinograd(conv)) {
        emitError(request.getSource())
            << "Winograd's algorithm needs f32, and '" << nn::getPath(conv)
            << "' is quantized";
        return signalPassFailure();
      }
      if (admitsWinograd(conv) && !isInaccurate && !kRoundsPoints.get(conv) &&
          (isAsked || constness.isConstant(conv.getFilter())))
        kToWinograd.set(
            conv, chooseForm(conv, ConvCost(conv, *machine, weightBytes)));
    }
  }
};
} // namespace
