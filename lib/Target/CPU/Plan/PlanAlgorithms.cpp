//===- PlanAlgorithms.cpp - Choose between direct and Winograd ------------===//
//
// Winograd's algorithm trades multiplications for transforms and for larger
// weights, and which of the three dominates differs from layer to layer.
//
//===----------------------------------------------------------------------===//

#include "Planning.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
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
        filter(conv.getFilter().getType().getShape()),
        strides(conv.getStrides()),
        groups(static_cast<int64_t>(conv.getGroups())) {}

  double getDirectCycles() const {
    return getProductCycles(filter[1] * filter[2] * filter[3],
                            result[0] * result[2] * result[3], 1);
  }
  double getWinogradCycles(WinogradAttr form) const;

private:
  double countVectors(int64_t channels) const {
    return static_cast<double>(llvm::divideCeilSigned(channels, machine.lanes));
  }
  /// Sums of `terms` products for `rows` rows, whose weights are read `passes`
  /// times.
  double getProductCycles(int64_t terms, int64_t rows, double passes) const;

  double depth;
  const Machine &machine;
  double modelWeightBytes;
  SmallVector<int64_t> result;
  ArrayRef<int64_t> filter, strides;
  int64_t groups;
};
} // namespace

double ConvCost::getProductCycles(int64_t terms, int64_t rows,
                                  double passes) const {
  double vectors = static_cast<double>(terms) * countVectors(filter[0]) / depth;
  double bytes = vectors * static_cast<double>(machine.lanes * sizeof(float));
  // Vectors of different groups share no input, so each product takes a load.
  bool sharesInputs =
      groups == 1 || filter[0] / groups >= 2 * machine.lanes || filter[1] == 1;
  double arithmetic = vectors * static_cast<double>(rows) /
                      Machine::kMultiplies * (sharesInputs ? 1 : 1.4);
  return overlap(
      arithmetic,
      bytes / machine.getBandwidth(std::max(modelWeightBytes, bytes)) +
          (passes - 1) * bytes / machine.getBandwidth(bytes));
}

double ConvCost::getWinogradCycles(WinogradAttr form) const {
  int64_t points = form.getPoints(0) * form.getPoints(1), tiles = result[0],
          inputs = filter[1];
  for (unsigned axis : {0, 1}) {
    tiles *= llvm::divideCeilSigned(result[axis + 2], form.getTile()[axis]);
    inputs *= strides[axis] / form.getStride(axis);
  }
  // A block of transformed tiles, and its products for one panel, stay in L2.
  int64_t tileBytes = points * (inputs + 4 * machine.lanes) * 4;
  int64_t block = std::max<int64_t>(machine.l2 * 3 / 4 / tileBytes, 6);
  auto passes = static_cast<double>(llvm::divideCeilSigned(tiles, block));
  double transformed =
      static_cast<double>(tiles * points) *
      (countVectors(filter[0]) + countVectors(groups * inputs));
  // Each short product also stores its result and restarts its loop.
  double restarts =
      static_cast<double>(tiles * points) * countVectors(filter[0]);
  // Folding strides copies the input twice.
  constexpr double kFoldCycles = 10;
  double folded = inputs == filter[1]
                      ? 0
                      : static_cast<double>(result[0] * result[2] * result[3]) *
                            countVectors(groups * inputs);
  return getProductCycles(points * inputs, tiles, passes) +
         transformed * getTransformCycles(form) + restarts +
         folded * kFoldCycles;
}

/// Each form that can compute `conv`.
static SmallVector<WinogradAttr> listForms(nn::ConvOp conv) {
  ArrayRef<int64_t> taps = conv.getFilter().getType().getShape().drop_front(2),
                    strides = conv.getStrides();
  auto list = [&](ArrayRef<int64_t> sizes) {
    return DenseI64ArrayAttr::get(conv.getContext(), sizes);
  };
  bool isStrided = llvm::product_of(strides) > 1;
  ArrayRef<int64_t> image = conv.getInput().getType().getShape().drop_front(2);
  SmallVector<WinogradAttr> forms;
  for (int64_t rows : llvm::seq_inclusive<int64_t>(
           1, WinogradAttr::getLargestTile(taps[0], strides[0]))) {
    for (int64_t columns : llvm::seq_inclusive<int64_t>(
             1, WinogradAttr::getLargestTile(taps[1], strides[1]))) {
      forms.push_back(WinogradAttr::get(conv.getContext(),
                                        list({rows, columns}), list(taps),
                                        isStrided ? list(strides) : nullptr));
      if (isStrided && ShapedType::isStaticShape(image))
        forms.push_back(WinogradAttr::get(
            conv.getContext(), list({rows, columns}),
            list({llvm::divideCeilSigned(taps[0], strides[0]),
                  llvm::divideCeilSigned(taps[1], strides[1])}),
            nullptr));
    }
  }
  return forms;
}

/// The fastest algorithm that the user allows. Null is the direct one.
static WinogradAttr chooseForm(nn::ConvOp conv, const ConvCost &cost) {
  RequestAttr request = kRequest.get(conv);
  int64_t asked = request ? request.getWinograd() : -1;
  if (asked == 0 || (asked < 0 && request &&
                     (request.shapesLoops() || request.getVector() >= 0)))
    return {};
  ArrayRef<int64_t> taps = conv.getFilter().getType().getShape().drop_front(2);
  auto allows = [&](unsigned axis, int64_t tile) {
    if (DenseI64ArrayAttr chosen = kChosenWinograd.get(conv))
      return tile == chosen[axis];
    if (taps[axis] <= conv.getStrides()[axis])
      return true;
    bool dividesTile = !request || !request.getTile() ||
                       request.getTile()[axis + 2] % tile == 0;
    return asked > 1 ? tile == asked : dividesTile;
  };

  WinogradAttr best;
  // The direct algorithm rounds less, so it wins a close race.
  double least = asked > 0 ? HUGE_VAL : 0.9 * cost.getDirectCycles();
  for (WinogradAttr form : listForms(conv))
    if (double cycles = cost.getWinogradCycles(form);
        cycles < least && allows(0, form.getTile()[0]) &&
        allows(1, form.getTile()[1]))
      std::tie(best, least) = std::pair(form, cycles);
  return best;
}

/// Pairing saves up to a third of the multiplications. Scaling costs a few
/// passes over the input and the result, and the tile needs more registers than
/// AVX2 has.
static bool shouldPair(Operation *op, const Machine &machine) {
  constexpr int64_t kFewestInputs = 64, kFewestOutputs = 96, kFewestRows = 32;
  std::optional<ProductShape> shape = getPairableShape(op);
  return shape && !kRequest.get(op) && machine.hasAdders &&
         machine.registers > 16 && shape->inputs >= kFewestInputs &&
         shape->outputs >= kFewestOutputs &&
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
  auto small = WinogradAttr::get(conv.getContext(), both(2), both(3), nullptr);
  // It rounds more than either of the others, so it must win clearly.
  if (filter[1] % 2 != 0 || conv.getGroups() > 1 ||
      llvm::product_of(conv.getStrides()) > 1 ||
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
  op->setOperands({machine.hasBf16Dot() && !shouldSkipZeros(op, machine)
                       ? input
                       : input.getInput(),
                   weight});
}

/// Gives a convolution in one dimension a single row, if Winograd's algorithm
/// is then the faster.
static void tryAsImage(nn::ConvOp conv, const Machine &machine,
                       double weightBytes) {
  IRRewriter rewriter(conv);
  nn::GraphBuilder graph(rewriter, conv.getLoc());
  auto addRow = [&](Value value) {
    nn::Shape shape = nn::getShape(value);
    return graph.reshape(value, {shape[0], shape[1], 1, shape[2]});
  };
  Value input = addRow(conv.getInput());
  auto image = graph
                   .conv(input, addRow(conv.getFilter()),
                         {{1, conv.getStrides()[0]},
                          {1, conv.getDilations()[0]},
                          {0, conv.getPadBefore()[0]},
                          {0, conv.getPadAfter()[0]}},
                         static_cast<int64_t>(conv.getGroups()))
                   .getDefiningOp<nn::ConvOp>();
  if (admitsWinograd(image) &&
      chooseForm(image, ConvCost(image, machine, weightBytes)))
    rewriter.replaceOp(conv, graph.reshape(image, nn::getShape(conv)));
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
    for (auto attention : getOperation().getOps<nn::AttentionOp>())
      if (attention->hasAttr(nn::kMayRoundAttr) && machine->hasBf16Dot())
        kRoundsPoints.set(attention, UnitAttr::get(&getContext()));
    for (Operation &op : getOperation().front())
      if (shouldPair(&op, *machine) && constness.isConstant(op.getOperand(1)) &&
          !constness.isConstant(op.getOperand(0)))
        kPaired.set(&op, UnitAttr::get(&getContext()));
    for (auto conv :
         llvm::make_early_inc_range(getOperation().getOps<nn::ConvOp>()))
      if (conv.getStrides().size() == 1 && !kRequest.get(conv) &&
          !conv->hasAttr(nn::kSumTypeAttr) &&
          constness.isConstant(conv.getFilter()))
        tryAsImage(conv, *machine, weightBytes);
    nn::eraseDeadOps(getOperation().front());
    constness = {};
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
      if (kChosenWinograd.get(conv) && !kToWinograd.get(conv)) {
        emitError(request.getSource())
            << "'" << nn::getPath(conv)
            << "' has no Winograd tile of this shape";
        return signalPassFailure();
      }
    }
  }
};
} // namespace
