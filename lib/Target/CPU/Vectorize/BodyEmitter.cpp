//===- BodyEmitter.cpp - Scalar bodies on vectors -------------------------===//
//
// A value stays a scalar for as long as it is the same in every lane. An index
// that rises by one from lane to lane is kept as its first, so that a lookup
// through it is a plain load.
//
//===----------------------------------------------------------------------===//

#include "Nest.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

namespace {
struct LaneValue {
  Value value;
  /// Lane `i` holds `value + i`.
  bool isRamp = false;

  bool isVector() const { return isa<VectorType>(value.getType()); }
};
} // namespace

static Value expand(VectorBuilder &builder, LaneValue lane,
                    const Lanes &lanes) {
  if (!lane.isRamp)
    return lane.value;
  return builder.make<arith::AddIOp>(builder.broadcast(lane.value, lanes),
                                     builder.iota(lanes));
}

static Value lookUp(VectorBuilder &builder, const View &view,
                    ArrayRef<LaneValue> indices, const Lanes &lanes) {
  LaneOffsets offsets;
  offsets.fixed.resize(lanes.width);
  SmallVector<Index> first;
  for (auto [index, dim] : llvm::zip(indices, view.dims)) {
    first.push_back(index.isVector() ? Index(0) : Index(index.value));
    if (index.isVector())
      builder.addOffsets(offsets, index.value, dim.step, lanes);
    else if (index.isRamp)
      builder.addRamp(offsets, dim.step, lanes);
  }
  return builder.load(view, builder.getAddress(view, first), offsets, lanes);
}

Value BodyEmitter::widen(Operation *op, ValueRange operands,
                         const Lanes &lanes) {
  OperationState state(op->getLoc(), op->getName(), operands,
                       op->getResultTypes(), op->getAttrs());
  if (llvm::any_of(operands.getTypes(), llvm::IsaPred<VectorType>)) {
    for (Value &operand : state.operands)
      operand = builder.broadcast(operand, lanes);
    state.types.front() = VectorType::get(lanes.width, state.types.front());
  }
  return builder.create(state)->getResult(0);
}

Value BodyEmitter::emit(const Body &body, Value incoming, const Point &point,
                        const Lanes &lanes, Value result) {
  auto read = [&](const std::optional<Access> &input) {
    return input ? builder.load(*input, locate(*input, point), lanes)
                 : incoming;
  };
  if (!body.block)
    return body.inputs.empty() ? incoming : read(body.inputs.front());

  DenseMap<Value, LaneValue> values;
  std::function<LaneValue(Value)> get;
  auto compute = [&](Value original) -> LaneValue {
    if (original.getParentBlock() != body.block)
      return {surroundings.getScalar(original)};
    if (auto argument = dyn_cast<BlockArgument>(original))
      return {read(body.inputs[argument.getArgNumber()])};
    Operation *op = original.getDefiningOp();
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      auto loop = static_cast<int64_t>(index.getDim());
      return {builder.materialize(point.exact[loop]),
              loop == lanes.loop && lanes.width > 1};
    }
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return {lookUp(builder, surroundings.getView(extract.getTensor()),
                     llvm::map_to_vector(extract.getIndices(), get), lanes)};
    auto operands = llvm::map_to_vector(op->getOperands(), get);
    bool isRamp = isa<arith::AddIOp>(op) &&
                  operands[0].isRamp != operands[1].isRamp &&
                  !operands[0].isVector() && !operands[1].isVector();
    return {widen(op,
                  llvm::map_to_vector(operands,
                                      [&](LaneValue operand) {
                                        return isRamp ? operand.value
                                                      : expand(builder, operand,
                                                               lanes);
                                      }),
                  lanes),
            isRamp};
  };
  get = [&](Value original) {
    LaneValue known = values.lookup(original);
    if (!known.value)
      values[original] = known = compute(original);
    return known;
  };
  return get(result ? result : body.block->getTerminator()->getOperand(0))
      .value;
}

void BodyEmitter::finish(const Nest &nest, Value value, const Point &point,
                         const Lanes &lanes) {
  builder.store(emit(nest.epilogue, value, point, lanes), nest.result,
                locate(nest.result, point), lanes);
}
