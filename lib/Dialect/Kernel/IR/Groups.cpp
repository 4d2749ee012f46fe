//===- Groups.cpp - The ops that form each kernel -------------------------===//
//
// A kernel runs where its root stands in the graph.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Groups.h"

using namespace mlir;
using namespace pantile;

llvm::MapVector<Operation *, SmallVector<Operation *>>
kernel::getKernels(func::FuncOp model) {
  DenseMap<Attribute, SmallVector<Operation *>> groups;
  for (Operation &op : model.front())
    if (IntegerAttr group = kGroup.get(&op))
      groups[group].push_back(&op);

  llvm::MapVector<Operation *, SmallVector<Operation *>> kernels;
  for (Operation &op : model.front()) {
    if (!isa<nn::LoopNestOpInterface, nn::OrderedOpInterface>(op) ||
        isa<nn::ConstantOp>(op) ||
        nn::getMaxBytes(op.getResult(0).getType()) == 0)
      continue;
    IntegerAttr group = kGroup.get(&op);
    if (!group)
      kernels[&op] = {&op};
    else if (groups[group].back() == &op)
      kernels[&op] = groups[group];
  }
  return kernels;
}

Operation *kernel::findMainOp(ArrayRef<Operation *> ops) {
  if (ops.size() == 1)
    return ops.front();
  auto getWork = [](Operation *op) {
    double work = 1;
    for (int64_t bound :
         cast<nn::LoopNestOpInterface>(op).getLoopNest().getBounds())
      work *= static_cast<double>(bound);
    return work;
  };
  return *llvm::max_element(
      ops, [&](Operation *a, Operation *b) { return getWork(a) < getWork(b); });
}

bool kernel::staysInRegisters(Operation *op) {
  Operation *user = *op->user_begin();
  return llvm::all_equal(op->getUsers()) &&
         (isa<nn::MapOp, nn::CastOp>(user) ||
          (isa<nn::CopyOp>(user) &&
           kRegisters.get(user).getVector() == kRegisters.get(op).getVector()));
}

Value kernel::getGrown(Value value) {
  for (OpOperand &use : value.getUses())
    if (auto concat = dyn_cast<nn::ConcatOp>(use.getOwner());
        concat && concat.getInPlace() && use.getOperandNumber() == 0)
      return getGrown(concat);
  return value;
}

bool kernel::isPrepared(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), kPreparedAttr);
}
