//===- Codes.cpp - Between real numbers and 8-bit codes -------------------===//
//
// Between two products, all that is linear collapses into one factor for each
// tensor and one offset. Those depend only on weights, and so cost nothing.
//
//===----------------------------------------------------------------------===//

#include "Codes.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

static constexpr int kLargestCode = 255, kLargestWeight = 127;
/// No scale is smaller, so the inverse of each is finite.
static constexpr float kLeastScale = 1e-30F;

Grid Grid::covering(Extremes range) {
  double least = std::min(range.least, 0.0F),
         largest = std::max(range.largest, 0.0F);
  if (largest - least < kLeastScale * kLargestCode)
    return {};
  double zero = std::round(-least / (largest - least) * kLargestCode);
  // A side that has values keeps a code, and the scale then covers both.
  zero = std::clamp<double>(zero, least < 0 ? 1 : 0,
                            kLargestCode - (largest > 0 ? 1 : 0));
  return {static_cast<float>(
              std::max(-least / std::max(zero, 1.0),
                       largest / std::max(kLargestCode - zero, 1.0))),
          static_cast<int>(zero)};
}

static std::optional<double> getNumber(Value value) {
  auto number = dyn_cast_if_present<FloatAttr>(getSplat(value));
  if (!number || !getShape(value).empty())
    return std::nullopt;
  return number.getValueAsDouble();
}

namespace {
/// A sum of tensors, each times a constant, and of a constant.
class LinearForm {
public:
  LinearForm(GraphBuilder &graph, Constness &constness, Value offset)
      : graph(graph), constness(constness), offset(offset) {}

  /// Adds `value * factor`. With `opens`, the op that gives `value` is taken
  /// apart.
  void add(Value value, Value factor, bool opens, int depth = 16);
  Value build() {
    Value sum = offset;
    for (auto [value, factor] : terms)
      sum = graph.add(graph.mul(value, factor), sum);
    return sum;
  }

private:
  /// Two plain numbers give a plain number, which can stand in the code.
  Value combine(Function function, Value lhs, Value rhs) {
    std::optional<double> a = getNumber(lhs), b = getNumber(rhs);
    if (!a || !b)
      return graph.map(function, {lhs, rhs});
    return graph.scalarLike(lhs, function == Function::Add   ? *a + *b
                                 : function == Function::Mul ? *a * *b
                                                             : *a / *b);
  }

  GraphBuilder &graph;
  Constness &constness;
  Value offset;
  SmallVector<std::pair<Value, Value>> terms;
};
} // namespace

void LinearForm::add(Value value, Value factor, bool opens, int depth) {
  if (constness.isConstant(value)) {
    offset =
        combine(Function::Add, offset, combine(Function::Mul, value, factor));
    return;
  }
  auto addPart = [&](Value part, Value times) {
    add(part, times, part.hasOneUse(), depth - 1);
  };
  if (auto map = value.getDefiningOp<MapOp>(); map && opens && depth > 0) {
    Function function = map.getFunction();
    Value lhs = map.getInputs().front(), rhs = map.getInputs().back();
    if (function == Function::Add) {
      addPart(lhs, factor);
      return addPart(rhs, factor);
    }
    if (function == Function::Mul && constness.isConstant(lhs))
      std::swap(lhs, rhs);
    if ((function == Function::Mul || function == Function::Div) &&
        constness.isConstant(rhs))
      return addPart(lhs, combine(function, factor, rhs));
  }
  terms.emplace_back(value, factor);
}

Codes nn::quantize(GraphBuilder &graph, Constness &constness, Value real,
                   Grid grid, bool absorbs) {
  // Codes are not negative, so adding a half and truncating rounds them.
  double shift = grid.zero + 0.5, low = 0, high = kLargestCode;
  while (auto clamp = absorbs ? real.getDefiningOp<MapOp>() : nullptr) {
    Function function = clamp.getFunction();
    std::optional<double> bound = getNumber(clamp.getInputs().back());
    if ((function != Function::Max && function != Function::Min) || !bound ||
        std::isnan(*bound))
      break;
    (function == Function::Max ? low : high) =
        std::clamp(std::floor(*bound / grid.scale + shift), low, high);
    real = clamp.getInputs().front();
    absorbs = real.hasOneUse();
  }
  LinearForm form(graph, constness, graph.scalarLike(real, shift));
  form.add(real, graph.scalarLike(real, 1.0 / grid.scale), absorbs);
  Value code = form.build();
  code = graph.map(Function::Max, {code, graph.scalarLike(code, low)});
  code = graph.map(Function::Min, {code, graph.scalarLike(code, high)});
  return {graph.cast(code, graph.builder.getIntegerType(8, /*isSigned=*/false)),
          grid};
}

Value nn::dequantize(GraphBuilder &graph, Codes input) {
  Value real = graph.cast(input.codes, graph.builder.getF32Type());
  if (input.grid.zero != 0)
    real = graph.add(real, graph.scalarLike(real, -input.grid.zero));
  return graph.mul(real, graph.scalarLike(real, input.grid.scale));
}

static SmallVector<int64_t> getOtherAxes(Value value, int64_t axis) {
  return llvm::filter_to_vector(llvm::seq(std::ssize(getShape(value))),
                                [&](int64_t other) { return other != axis; });
}

WeightCodes nn::quantizeWeight(GraphBuilder &graph, Value weight,
                               int64_t axis) {
  Value largest = graph.reduce(Combiner::Max, graph.map(Function::Abs, weight),
                               getOtherAxes(weight, axis), /*keepDims=*/true);
  Value scales = graph.div(largest, graph.scalarLike(weight, kLargestWeight));
  Value divisors =
      graph.map(Function::Max, {scales, graph.scalarLike(weight, kLeastScale)});
  return {graph.cast(graph.map(Function::Round, graph.div(weight, divisors)),
                     graph.builder.getI8Type()),
          scales};
}

int64_t nn::getWeightAxis(Operation *product) {
  return isa<ConvOp>(product) ? 0 : 1;
}

bool nn::fitsInt32(Operation *product) {
  LoopNest nest = cast<LoopNestOpInterface>(product).getLoopNest();
  return llvm::product_of(ArrayRef(nest.getBounds()).drop_front(nest.rank)) <=
         INT32_MAX / (kLargestCode * (kLargestWeight + 1));
}

Value nn::alongChannels(GraphBuilder &graph, Operation *product, Value values) {
  Shape channels(
      isa<ConvOp>(product) ? getShape(product->getResult(0)).size() - 1 : 1, 1);
  channels.front() = -1;
  return graph.reshape(values, channels);
}

Value nn::sumCodes(GraphBuilder &graph, Operation *product, Value input,
                   Value zero, Value weight) {
  Type i32 = graph.builder.getI32Type();
  auto multiply = [&](Value lhs) {
    return cloneProduct(graph.builder, product, lhs, weight, i32)->getResult(0);
  };
  Value sums = multiply(input);
  if (isSplat(zero, 0))
    return sums;
  Operation *op = sums.getDefiningOp();
  if (cast<LoopNestOpInterface>(op).getLoopNest().accesses.front().isPadded()) {
    auto known = dyn_cast_if_present<IntegerAttr>(getSplat(zero));
    if (!known || known.getInt() < 0 || known.getInt() > kLargestCode) {
      // The padding cannot hold the zero point, so borders have less excess.
      Shape shape = getShape(input);
      shape.front() = 1;
      Value ones = graph.broadcast(graph.scalarLike(input, 1), shape);
      return graph.sub(sums, graph.mul(multiply(ones), zero));
    }
    op->setAttr(kPadValueAttr,
                IntegerAttr::get(getElementTypeOrSelf(input), known.getInt()));
  }
  Value totals = graph.reduce(Combiner::Sum, graph.cast(weight, i32),
                              getOtherAxes(weight, getWeightAxis(product)),
                              /*keepDims=*/false);
  return graph.sub(sums,
                   graph.mul(alongChannels(graph, product, totals), zero));
}

bool nn::onlyPicks(Operation *op) {
  auto pool = dyn_cast_if_present<PoolOp>(op);
  auto concat = dyn_cast_if_present<ConcatOp>(op);
  return isa_and_present<ViewOpInterface>(op) ||
         (pool && pool.getCombiner() == Combiner::Max) ||
         (concat && !concat.getInPlace());
}

Value nn::cloneOnCodes(OpBuilder &builder, Operation *op, ValueRange operands) {
  Operation *clone = builder.clone(*op);
  clone->setOperands(operands);
  Value result = clone->getResult(0);
  result.setType(
      getTensorType(getShape(result), getElementTypeOrSelf(operands.front())));
  return result;
}
