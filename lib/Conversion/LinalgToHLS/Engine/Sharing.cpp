//===- Sharing.cpp - Let datapaths that exclude each other share cores ----===//
//
// Matching the longest common subsequence of their cores keeps both in order,
// so the merged datapath has no cycle.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

/// Whether `op` costs more than a multiplexer at each operand.
static bool isCore(Operation &op) {
  auto isFloat = llvm::IsaPred<FloatType>;
  return (llvm::any_of(op.getOperandTypes(), isFloat) ||
          llvm::any_of(op.getResultTypes(), isFloat)) &&
         !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp,
              arith::NegFOp, ElementOp>(op) &&
         !widensBF16(&op);
}

static bool areAlike(Operation *a, Operation *b) {
  return a->getName() == b->getName() &&
         a->getOperandTypes() == b->getOperandTypes() &&
         a->getResultTypes() == b->getResultTypes() &&
         (!isa<arith::CmpFOp>(a) ||
          a->getAttrDictionary() == b->getAttrDictionary());
}

Value SharedCores::add(Value isActive, function_ref<Value()> build) {
  Block *block = builder.getInsertionBlock();
  Operation *last = block->empty() ? nullptr : &block->back();
  Value result = build();
  SmallVector<Operation *> own;
  for (Operation &op : llvm::make_range(last ? std::next(Block::iterator(last))
                                             : block->begin(),
                                        block->end()))
    if (isCore(op))
      own.push_back(&op);

  // common[i][j] is the most matches among the cores from i and those from j
  // on.
  std::vector common(cores.size() + 1, std::vector<int>(own.size() + 1, 0));
  for (size_t i : llvm::reverse(llvm::seq(cores.size())))
    for (size_t j : llvm::reverse(llvm::seq(own.size())))
      common[i][j] = areAlike(cores[i], own[j])
                         ? common[i + 1][j + 1] + 1
                         : std::max(common[i + 1][j], common[i][j + 1]);
  SmallVector<Operation *> merged;
  for (size_t i = 0, j = 0; i < cores.size() || j < own.size();) {
    if (i == cores.size() || j == own.size() || !areAlike(cores[i], own[j])) {
      merged.push_back(j == own.size() || (i < cores.size() &&
                                           common[i][j] == common[i + 1][j])
                           ? cores[i++]
                           : own[j++]);
      continue;
    }
    Operation *core = merged.emplace_back(cores[i++]), *twin = own[j++];
    for (auto [operand, other] :
         llvm::zip(core->getOpOperands(), twin->getOperands()))
      operand.set(
          builder.fold<arith::SelectOp>(isActive, other, operand.get()));
    result = result == twin->getResult(0) ? core->getResult(0) : result;
    twin->replaceAllUsesWith(core);
    twin->erase();
  }
  cores = merged;
  sortTopologically(block);
  return result;
}
