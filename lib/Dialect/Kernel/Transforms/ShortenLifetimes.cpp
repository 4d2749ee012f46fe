//===- ShortenLifetimes.cpp - Keep fewer tensors in memory ----------------===//
//
// A kernel has one result, so a value that two kernels use must be stored. In a
// training step that would be nearly every value of the forward pass.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Request.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_SHORTENLIFETIMESPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// The longest chain of ops that is computed twice.
static constexpr int kLongestChain = 16;

static bool haveOneShape(Value first, Value second) {
  return nn::getShape(first) == nn::getShape(second);
}

/// Whether `op` is elementwise, and each user can compute it where it reads it.
static bool canJoinUsers(Operation *op) {
  return isa<nn::MapOp, nn::CastOp>(op) && !kRequest.get(op) &&
         llvm::all_of(op->getUsers(), [&](Operation *user) {
           return isa<nn::ReduceOp>(user) ||
                  (isa<nn::MapOp, nn::CastOp>(user) &&
                   haveOneShape(op->getResult(0), user->getResult(0)));
         });
}

/// The ops that take no more loads to compute again than to read: those that
/// come, through others like them, from one tensor of their shape at most.
static DenseSet<Operation *> findCheapOps(Block &body) {
  struct Chain {
    Value source;
    int length = 0;
  };
  DenseMap<Value, Chain> chains;
  DenseSet<Operation *> cheap;
  for (Operation &op : body) {
    if (!canJoinUsers(&op))
      continue;
    SmallPtrSet<Value, 2> sources;
    int length = 0;
    for (Value operand : op.getOperands()) {
      if (!haveOneShape(operand, op.getResult(0)))
        continue;
      Chain chain = chains.lookup_or(operand, Chain{operand});
      length = std::max(length, chain.length);
      if (chain.source)
        sources.insert(chain.source);
    }
    if (sources.size() > 1 || length == kLongestChain)
      continue;
    chains[op.getResult(0)] = {sources.empty() ? Value() : *sources.begin(),
                               length + 1};
    cheap.insert(&op);
  }
  return cheap;
}

/// Gives each kernel that uses a cheap op a copy of its own.
static void recompute(Block &body) {
  DenseSet<Operation *> cheap = findCheapOps(body);
  // The op whose kernel each op will be part of, if that is not its own.
  DenseMap<Operation *, Operation *> roots;
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::reverse(body)))) {
    if (!canJoinUsers(op))
      continue;
    llvm::MapVector<Operation *, SmallVector<OpOperand *>> kernels;
    for (OpOperand &use : op->getUses())
      kernels[roots.lookup_or(use.getOwner(), use.getOwner())].push_back(&use);
    if (kernels.size() == 1)
      roots[op] = kernels.front().first;
    if (kernels.size() == 1 || !cheap.contains(op))
      continue;
    for (auto &[root, uses] : kernels) {
      OpOperand *first = *llvm::min_element(uses, [](auto *a, auto *b) {
        return a->getOwner()->isBeforeInBlock(b->getOwner());
      });
      Operation *copy = OpBuilder(first->getOwner()).clone(*op);
      roots[copy] = root;
      for (OpOperand *use : uses)
        use->set(copy->getResult(0));
    }
  }
  nn::eraseDeadOps(body);
}

static bool isSum(Operation *op) {
  auto map = dyn_cast<nn::MapOp>(op);
  return map && map.getFunction() == nn::Function::Add;
}

/// A chain of sums would form one kernel, for which every term would wait in
/// memory. So a sum is stored if a product is computed before it goes on.
static void closeRunningSums(Block &body) {
  DenseMap<Operation *, int64_t> productsBefore;
  int64_t products = 0;
  for (Operation &op : body) {
    productsBefore[&op] = products;
    products += isa<nn::MatmulOp, nn::ConvOp, nn::IndexOp>(op);
  }
  for (Operation &op : body) {
    if (!isSum(&op) || !op.hasOneUse() || kRequest.get(&op))
      continue;
    Operation *next = *op.user_begin();
    if (isSum(next) && productsBefore[next] > productsBefore[&op] &&
        haveOneShape(op.getOperand(0), op.getOperand(1))) {
      Request request(&op);
      request.fuse = 0;
      request.record();
    }
  }
}

namespace {
struct ShortenLifetimesPass final
    : kernel::impl::ShortenLifetimesPassBase<ShortenLifetimesPass> {
  void runOnOperation() override {
    closeRunningSums(getOperation().front());
    recompute(getOperation().front());
  }
};
} // namespace
