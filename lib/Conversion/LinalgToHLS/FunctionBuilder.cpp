//===- FunctionBuilder.cpp - Building a function of a design --------------===//
//
// A datapath is made of copies of a kernel's body, so any op gets hardware.
//
//===----------------------------------------------------------------------===//

#include "FunctionBuilder.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

FunctionBuilder::FunctionBuilder(Location location, ArrayRef<Type> arguments)
    : OpBuilder(location.getContext()), location(location),
      function(func::FuncOp::create(location, "process",
                                    getFunctionType(arguments, {}))) {
  function.setPrivate();
  setInsertionPointToEnd(function.addEntryBlock());
  setInsertionPoint(make<func::ReturnOp>());
}

Value FunctionBuilder::declare(StringRef label, ArrayRef<int64_t> shape,
                               Type element, Storage storage) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function.front());
  return make<RamOp>(MemRefType::get(shape, element), label, storage);
}

static SmallVector<Value> getIndices(FunctionBuilder &builder, Value address,
                                     ArrayRef<int64_t> bank) {
  SmallVector<Value> indices = {address};
  for (int64_t index : bank)
    indices.push_back(builder.index(index));
  return indices;
}

Value FunctionBuilder::load(Value array, Value address,
                            ArrayRef<int64_t> bank) {
  return make<memref::LoadOp>(array, getIndices(*this, address, bank));
}

void FunctionBuilder::store(Value value, Value array, Value address,
                            ArrayRef<int64_t> bank) {
  make<memref::StoreOp>(value, array, getIndices(*this, address, bank));
}

bool hls::isLeaf(Value value) {
  return isa<BlockArgument>(value) ||
         isa<tensor::ExtractOp, linalg::IndexOp, kernel::SymbolOp>(
             value.getDefiningOp());
}

Value FunctionBuilder::copyBody(Value result, Leaves getLeaf,
                                IRMapping copies) {
  auto copy = [&](auto &self, Value original) -> Value {
    if (Value known = copies.lookupOrNull(original))
      return known;
    Operation *op = original.getDefiningOp();
    SmallVector<Value> operands;
    if (op)
      for (Value operand :
           op->getOperands().drop_front(isa<tensor::ExtractOp>(op) ? 1 : 0))
        operands.push_back(self(self, operand));
    Value value = isLeaf(original)
                      ? getLeaf(original, operands)
                      : mlir::clone(*this, op, op->getResultTypes(), operands)
                            ->getResult(0);
    if (SmallVector<Value> folded;
        !isLeaf(original) && value.getType().isIndex() &&
        succeeded(tryFold(value.getDefiningOp(), folded)) && !folded.empty())
      std::exchange(value, folded.front()).getDefiningOp()->erase();
    copies.map(original, value);
    return value;
  };
  return copy(copy, result);
}

Value FunctionBuilder::getDistance(kernel::LayoutAttr layout,
                                   ValueRange indices) {
  Value distance = index(0);
  for (auto [position, step] : llvm::zip(indices, layout.getSteps()))
    distance = fold<arith::AddIOp>(
        fold<arith::MulIOp>(position, index(step.getStatic())), distance);
  return distance;
}

Value FunctionBuilder::buildTree(Operation *combiner, ArrayRef<Value> terms) {
  if (terms.size() == 1)
    return terms.front();
  Value left = buildTree(combiner, terms.drop_back(terms.size() / 2));
  Value right = buildTree(combiner, terms.take_back(terms.size() / 2));
  return mlir::clone(*this, combiner, left.getType(), {left, right})
      ->getResult(0);
}

int64_t hls::moveAddersToFabric(func::FuncOp function, int64_t count) {
  function.walk([&](Operation *op) {
    if (!isa<arith::AddFOp, arith::SubFOp>(op) || count <= 0)
      return;
    kFabric.set(op, UnitAttr::get(op->getContext()));
    count -= getCopies(op);
  });
  return count;
}
