//===- LoopBuilder.cpp - Pipelines, guards, arrays and channels -----------===//
//
// A condition that the ranges of the counters decide takes no logic.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/IR/IntegerSet.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

void LoopBuilder::pipeline(ArrayRef<int64_t> trips, ArrayRef<int64_t> order,
                           int64_t interval, function_ref<void()> body) {
  InsertionGuard guard(*this);
  counters.assign(trips.size(), nullptr);
  ranges = llvm::map_to_vector(
      trips, [](int64_t count) { return nn::Interval{0, count - 1}; });
  auto open = [&](int64_t count) {
    auto loop = make<affine::AffineForOp>(0, count);
    setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  };
  Value any;
  for (int64_t loop : order)
    if (trips[loop] > 1) {
      any = counters[loop] = open(trips[loop]);
      if (names)
        kernel::kLoop.set(getInsertionBlock()->getParentOp(),
                          cast<StringAttr>(names[loop]));
    }
  // Even one iteration needs a loop to be a pipeline.
  llvm::replace(counters, Value(), any ? any : open(1));
  make<PipelineOp>(interval);
  body();
}

AffineExpr LoopBuilder::resolve(AffineExpr expr) {
  SmallVector<AffineExpr> dims;
  for (auto [loop, range] : llvm::enumerate(ranges))
    dims.push_back(range.max == 0 ? number(0) : counter(loop));
  return simplifyAffineExpr(expr.replaceDims(dims), dims.size(), 0);
}

bool LoopBuilder::filter(ArrayRef<AffineExpr> conditions,
                         SmallVectorImpl<AffineExpr> &open) {
  for (AffineExpr condition : conditions) {
    nn::Interval range = nn::getInterval(resolve(condition), ranges, {});
    if (range.max < 0)
      return false;
    if (range.min < 0)
      open.push_back(resolve(condition));
  }
  return true;
}

void LoopBuilder::when(ArrayRef<AffineExpr> conditions,
                       function_ref<void()> body) {
  SmallVector<AffineExpr> open;
  if (!filter(conditions, open))
    return;
  InsertionGuard guard(*this);
  if (!open.empty()) {
    auto set = IntegerSet::get(counters.size(), 0, open,
                               SmallVector<bool>(open.size(), false));
    setInsertionPointToStart(
        make<affine::AffineIfOp>(set, counters, /*withElseRegion=*/false)
            .getThenBlock());
  }
  body();
}

Value LoopBuilder::evaluate(AffineExpr expr) {
  AffineMap map = AffineMap::get(counters.size(), 0, resolve(expr));
  SmallVector<Value> operands = counters;
  affine::canonicalizeMapAndOperands(&map, &operands);
  return createOrFold<affine::AffineApplyOp>(location, map, operands);
}

Value LoopBuilder::test(ArrayRef<AffineExpr> conditions) {
  SmallVector<AffineExpr> open;
  if (!filter(conditions, open))
    return make<arith::ConstantOp>(getBoolAttr(false));
  Value all;
  for (AffineExpr condition : open) {
    Value holds = make<arith::CmpIOp>(arith::CmpIPredicate::sge,
                                      evaluate(condition), evaluate(number(0)));
    all = all ? make<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

ValueRange LoopBuilder::read(Value channel, AffineExpr word) {
  auto type = cast<ChannelType>(channel.getType());
  return make<ReadOp>(SmallVector<Type>(type.getWidth(), type.getElement()),
                      channel, type.isPort() ? evaluate(word) : nullptr)
      .getResults();
}

void LoopBuilder::write(Value channel, ValueRange elements, AffineExpr word) {
  make<WriteOp>(channel,
                cast<ChannelType>(channel.getType()).isPort() ? evaluate(word)
                                                              : nullptr,
                elements);
}
