//===- FindQuantized.cpp - Multiply the codes of a quantized model --------===//
//
// A model that arrives quantized widens its codes and multiplies the results.
// The same sums, with the model's own scales, come from the codes themselves.
//
//===----------------------------------------------------------------------===//

#include "Codes.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/IR/Views.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_FINDQUANTIZEDPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

namespace {
/// `(cast(codes) - zero) * scale`, in f32 or, without a scale, in i32.
struct Widened {
  Value codes, zero, scale;
};
} // namespace

/// Whether every element of `zero` is an 8-bit integer.
static bool isCode(Value zero) {
  if (TypedAttr splat = getSplat(zero)) {
    auto real = dyn_cast<FloatAttr>(splat);
    double number =
        real ? real.getValueAsDouble()
             : static_cast<double>(cast<IntegerAttr>(splat).getInt());
    return number == std::round(number) && number >= INT8_MIN &&
           number <= UINT8_MAX;
  }
  auto widening = getViewed(zero).getDefiningOp<CastOp>();
  return widening && getElementTypeOrSelf(widening.getInput()).isInteger(8);
}

static std::optional<Widened> matchWidened(Value value) {
  Type element = getElementTypeOrSelf(value);
  Shape shape = getShape(value);
  auto peel = [&](Function function) -> Value {
    auto map = value.getDefiningOp<MapOp>();
    if (!map || map.getFunction() != function)
      return {};
    value = map.getInputs().front();
    return map.getInputs().back();
  };
  Value scale = element.isF32() ? peel(Function::Mul) : Value();
  if (!scale && !element.isSignlessInteger(32))
    return std::nullopt;
  Value zero = peel(Function::Sub);
  auto widening = value.getDefiningOp<CastOp>();
  if (!zero || !isCode(zero) || !widening || getShape(value) != shape ||
      !getElementTypeOrSelf(widening.getInput()).isInteger(8))
    return std::nullopt;
  return Widened{widening.getInput(), zero, scale};
}

/// Whether `parameter` is null, or varies only along `axis` of `tensor`.
static bool followsOnly(Value parameter, Value tensor, int64_t axis = -1) {
  Shape shape = parameter ? getShape(parameter) : Shape();
  int64_t own = axis - std::ssize(getShape(tensor)) + std::ssize(shape);
  if (axis >= 0 && own >= 0)
    shape[own] = 1;
  return getProduct(shape) == 1;
}

/// Lets a view or a max pooling work on the codes, and widens its result.
static Value pickCodes(GraphBuilder &graph, Operation *op) {
  std::optional<Widened> input = op->getNumOperands() == 1 && onlyPicks(op)
                                     ? matchWidened(op->getOperand(0))
                                     : std::nullopt;
  if (!input || !input->scale)
    return {};
  auto scale = dyn_cast_if_present<FloatAttr>(getSplat(input->scale));
  if (isa<PoolOp>(op) && !(scale && scale.getValueAsDouble() > 0))
    return {};
  auto transpose = dyn_cast<TransposeOp>(op);
  for (Value *parameter : {&input->zero, &input->scale}) {
    Shape shape = getShape(*parameter);
    if (shape.empty())
      continue;
    if (!transpose)
      return {};
    shape.insert(shape.begin(),
                 transpose.getPermutation().size() - shape.size(), 1);
    *parameter = graph.transpose(graph.reshape(*parameter, shape),
                                 transpose.getPermutation());
  }
  Value wide = graph.cast(cloneOnCodes(graph.builder, op, input->codes),
                          graph.builder.getF32Type());
  return graph.mul(graph.sub(wide, input->zero), input->scale);
}

/// Makes the zero point an i32, and gives the codes the sign that is wanted.
static void convertSign(GraphBuilder &graph, Widened &operand,
                        bool isUnsigned) {
  Type i32 = graph.builder.getI32Type();
  Type element = isUnsigned ? graph.builder.getIntegerType(8, false)
                            : graph.builder.getI8Type();
  int shift = getElementTypeOrSelf(operand.codes) == element ? 0
              : isUnsigned                                   ? 128
                                                             : -128;
  if (shift != 0)
    operand.codes =
        graph.map(Function::Xor, {graph.cast(operand.codes, element),
                                  graph.scalar(shift, element)});
  TypedAttr splat = getSplat(operand.zero);
  if (auto real = dyn_cast_if_present<FloatAttr>(splat))
    operand.zero = graph.scalar(real.getValueAsDouble() + shift, i32);
  else if (splat)
    operand.zero = graph.scalar(
        static_cast<double>(cast<IntegerAttr>(splat).getInt() + shift), i32);
  else
    operand.zero =
        graph.add(graph.cast(operand.zero, i32), graph.scalar(shift, i32));
}

static Value multiplyWidened(GraphBuilder &graph, Constness &constness,
                             Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!conv && !isa<MatmulOp>(op)) || op->hasAttr(kSumTypeAttr) ||
      !fitsInt32(op))
    return {};
  std::optional<Widened> input = matchWidened(op->getOperand(0)),
                         weight = matchWidened(op->getOperand(1));
  int64_t axis = getWeightAxis(op);
  if (!input || !weight || !constness.isConstant(weight->codes) ||
      (!conv && getShape(weight->codes).size() != 2) ||
      !followsOnly(input->zero, input->codes) ||
      !followsOnly(input->scale, input->codes) ||
      !followsOnly(weight->zero, weight->codes, axis) ||
      !followsOnly(weight->scale, weight->codes, axis))
    return {};
  convertSign(graph, *input, /*isUnsigned=*/true);
  convertSign(graph, *weight, /*isUnsigned=*/false);
  Value zero = graph.reshape(input->zero, {});
  Value sums = sumCodes(graph, op, input->codes, zero, weight->codes);
  if (!isSplat(weight->zero, 0)) {
    // The weight's zero point multiplies the sum of the inputs, which all
    // channels share unless there are groups.
    Shape shape = getShape(weight->codes);
    if (!conv || conv.getGroups() == 1)
      shape[axis] = 1;
    Value ones = graph.broadcast(graph.scalarLike(weight->codes, 1), shape);
    Value totals = sumCodes(graph, op, input->codes, zero, ones);
    sums = graph.sub(sums,
                     graph.mul(totals, alongChannels(graph, op, weight->zero)));
  }
  if (!input->scale)
    return sums;
  Value scale = graph.reshape(input->scale, {});
  scale = graph.mul(scale, alongChannels(graph, op, weight->scale));
  return graph.mul(graph.cast(sums, graph.builder.getF32Type()), scale);
}

namespace {
struct FindQuantizedPass final
    : nn::impl::FindQuantizedPassBase<FindQuantizedPass> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    Constness constness;
    bool hasChanged = false;
    for (Operation &op : body) {
      OpBuilder builder(&op);
      GraphBuilder graph(builder, op.getLoc());
      Value result = pickCodes(graph, &op);
      if (result || (result = multiplyWidened(graph, constness, &op))) {
        op.getResult(0).replaceAllUsesWith(result);
        hasChanged = true;
      }
    }
    if (hasChanged)
      eraseDeadOps(body);
  }
};
} // namespace
