//===- Constness.cpp - Which values depend only on weights ----------------===//
//
// Graphs can be thousands of ops deep, so the search keeps its own stack.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Constness.h"

using namespace mlir;
using namespace pantile::nn;

/// Whether `op` gives a constant when all its operands are constants.
static bool keepsConstants(Operation *op) {
  return isPure(op) &&
         cast<ShapedType>(op->getResult(0).getType()).hasStaticShape() &&
         llvm::none_of(op->getOperands(), llvm::IsaPred<BlockArgument>) &&
         !op->getAttrDictionary()
              .walk([](SizeAttr) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

bool Constness::isConstant(Value value) {
  Operation *root = value.getDefiningOp();
  if (!root)
    return false;
  SmallVector<Operation *> stack = {root};
  while (!stack.empty()) {
    Operation *op = stack.back();
    size_t depth = stack.size();
    if (!known.contains(op)) {
      bool isConstant = keepsConstants(op);
      for (Value operand : op->getOperands()) {
        if (!isConstant)
          break;
        auto found = known.find(operand.getDefiningOp());
        if (found == known.end())
          stack.push_back(operand.getDefiningOp());
        else
          isConstant = found->second;
      }
      if (stack.size() > depth)
        continue;
      known[op] = isConstant;
    }
    stack.pop_back();
  }
  return known[root];
}
