//===- Groups.cpp - Which ops form a kernel together ----------------------===//
//
// Epilogues always pay and join first. Every other fusion, from a layer norm's
// parts to a convolution with its pooling, is one merge that the cost model
// accepts.
//
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/NN/Transforms/UnitSizes.h"
#include <map>
#include <queue>

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// These bound the code of a kernel and the time that planning takes.
static constexpr size_t kMostOps = 48, kMostContractions = 4;

static int64_t getFuseRequest(Operation *op) {
  RequestAttr request = kRequest.get(op);
  return request ? request.getFuse() : -1;
}

static bool hasShapedLoops(Operation *op) {
  RequestAttr request = kRequest.get(op);
  return request && request.shapesLoops();
}

/// Whether `use` takes each element once, in the vectors that it comes in.
static bool isEpilogueUse(OpOperand &use) {
  Operation *user = use.getOwner(), *producer = use.get().getDefiningOp();
  return isa<nn::MapOp, nn::CastOp, nn::CopyOp>(user) &&
         !hasShapedLoops(user) &&
         nn::getShape(use.get()) == nn::getShape(user->getResult(0)) &&
         kRegisters.get(user).getVector() ==
             kRegisters.get(producer).getVector();
}

/// The plan of a kernel in which `chooser` has the user's tasks.
static TaskPlan getChosenPlan(Operation *chooser, ArrayRef<Operation *> ops,
                              KernelCost &cost) {
  nn::Shape shape = nn::getShape(chooser->getResult(0));
  if (shape != nn::getShape(ops.back()->getResult(0)) ||
      std::any_of(llvm::find(ops, chooser) + 1, ops.end(), reduces))
    return {};
  TaskPlan plan{.sizes = nn::getMaxShape(shape)};
  TilingAttr tasks = kChosenTasks.get(chooser);
  for (auto [dim, step] : llvm::zip(tasks.getLoops().asArrayRef(),
                                    tasks.getSteps().asArrayRef())) {
    if (step >= plan.sizes[dim])
      continue;
    plan.sizes[dim] = step;
    plan.order.push_back(dim);
  }
  plan.cycles = cost.getCycles(plan.sizes, plan.order);
  return plan;
}

static Operation *findChooser(ArrayRef<Operation *> ops) {
  const auto *found =
      llvm::find_if(ops, [](Operation *op) { return kChosenTasks.get(op); });
  return found == ops.end() ? nullptr : *found;
}

namespace {
class Grouper {
public:
  Grouper(func::FuncOp model, const Machine &machine)
      : model(model), machine(machine), weightBytes(getWeightBytes(model)) {}

  void joinEpilogues();
  LogicalResult checkChosenTasks() const;
  LogicalResult mergeByCost();
  std::vector<Group> take();

private:
  struct Merge {
    double gain;
    size_t producer, consumer;
    /// The sizes of both groups, which show if either has changed since.
    size_t producerSize, consumerSize;
    bool operator<(const Merge &other) const {
      return std::pair(gain, other.producer) < std::pair(other.gain, producer);
    }
  };

  /// The group that holds all users of `op`, if there is one.
  std::optional<size_t> getConsumer(Operation *op) const;
  SmallVector<Operation *> getUnion(size_t producer, size_t consumer) const;
  TaskPlan getPlan(ArrayRef<Operation *> ops);
  LogicalResult propose(size_t producer);

  func::FuncOp model;
  const Machine &machine;
  double weightBytes;
  std::vector<Group> groups;
  DenseMap<Operation *, size_t> groupOf;
  std::priority_queue<Merge> merges;
  /// Models repeat their blocks, and equal groups have equal plans.
  std::map<std::vector<const void *>, TaskPlan> plans;
};
} // namespace

std::optional<size_t> Grouper::getConsumer(Operation *op) const {
  std::optional<size_t> consumer;
  for (Operation *user : op->getUsers()) {
    auto found = groupOf.find(user);
    if (found == groupOf.end() ||
        consumer.value_or(found->second) != found->second)
      return std::nullopt;
    consumer = found->second;
  }
  return consumer;
}

void Grouper::joinEpilogues() {
  for (Operation &op : llvm::reverse(model.front())) {
    if (!kRegisters.get(&op))
      continue;
    std::optional<size_t> consumer = getConsumer(&op);
    if (consumer) {
      ArrayRef<Operation *> ops = groups[*consumer].ops;
      bool isEpilogue = llvm::all_of(op.getUses(), isEpilogueUse) &&
                        ops.size() < kMostOps && getFuseRequest(&op) != 0 &&
                        !((reduces(&op) || hasShapedLoops(&op)) &&
                          llvm::any_of(
                              ops,
                              [](Operation *other) {
                                return reduces(other) || hasShapedLoops(other);
                              }));
      // Winograd's products never leave the cache.
      if (!isEpilogue && !isa<WinogradOutputOp>(*op.user_begin()))
        consumer.reset();
    }
    if (!consumer)
      groups.emplace_back();
    size_t group = groupOf[&op] = consumer.value_or(groups.size() - 1);
    groups[group].ops.insert(groups[group].ops.begin(), &op);
  }
  for (Group &group : groups)
    group.plan = getPlan(group.ops);
}

TaskPlan Grouper::getPlan(ArrayRef<Operation *> ops) {
  std::vector<const void *> key;
  for (Operation *op : ops) {
    key.insert(key.end(), {op->getName().getAsOpaquePointer(),
                           op->getAttrDictionary().getAsOpaquePointer(),
                           op->getResult(0).getType().getAsOpaquePointer()});
    for (Value operand : op->getOperands()) {
      ptrdiff_t producer =
          llvm::find(ops, operand.getDefiningOp()) - ops.begin();
      key.insert(key.end(),
                 {operand.getType().getAsOpaquePointer(),
                  Builder(op)
                      .getIndexAttr(isa<BlockArgument>(operand) ? -1 : producer)
                      .getAsOpaquePointer()});
    }
  }
  auto [entry, isNew] = plans.try_emplace(std::move(key));
  if (isNew) {
    KernelCost cost(ops, machine, weightBytes);
    Operation *chooser = findChooser(ops);
    entry->second =
        chooser ? getChosenPlan(chooser, ops, cost) : cost.findBestPlan();
  }
  return entry->second;
}

LogicalResult Grouper::checkChosenTasks() const {
  LogicalResult result = success();
  for (const Group &group : groups)
    if (Operation *chooser = findChooser(group.ops);
        chooser && std::isinf(group.plan.cycles))
      result = emitError(kChosenAt.get(chooser))
               << "the tasks of '" << nn::getPath(chooser)
               << "' cut through a panel of its weights, a group of channels "
                  "or a Winograd tile";
  return result;
}

SmallVector<Operation *> Grouper::getUnion(size_t producer,
                                           size_t consumer) const {
  SmallVector<Operation *> ops;
  std::ranges::merge(
      groups[producer].ops, groups[consumer].ops, std::back_inserter(ops),
      [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

LogicalResult Grouper::propose(size_t producer) {
  Operation *root = groups[producer].ops.back();
  std::optional<size_t> consumer = getConsumer(root);
  if (!consumer || getFuseRequest(root) == 0 ||
      llvm::any_of(groups[producer].ops, hasShapedLoops))
    return success();
  SmallVector<Operation *> ops = getUnion(producer, *consumer);
  Operation *asker = nullptr;
  for (Operation *user : root->getUsers()) {
    // A convolution's request is on the last of its three Winograd ops.
    while (isa<WinogradInputOp>(user) ||
           (user->hasOneUse() && isa<WinogradOutputOp>(*user->user_begin())))
      user = *user->user_begin();
    if (getFuseRequest(user) == 0 && !isa<WinogradInputOp>(root))
      return success();
    if (getFuseRequest(user) == 1 ||
        (isa<WinogradInputOp>(root) && hasShapedLoops(user)))
      asker = user;
  }
  auto contractions =
      static_cast<size_t>(llvm::count_if(ops, [](Operation *op) {
        return op->getNumOperands() > 1 && reduces(op);
      }));
  if (!asker && (ops.size() > kMostOps || contractions > kMostContractions ||
                 llvm::any_of(ops, hasShapedLoops)))
    return success();

  double cycles = getPlan(ops).cycles;
  if (asker && std::isinf(cycles))
    return emitError(kRequest.get(asker).getSource())
           << "'" << nn::getPath(root)
           << "' cannot be computed inside the tiles of '" << nn::getPath(asker)
           << "'";
  double gain =
      groups[producer].plan.cycles + groups[*consumer].plan.cycles - cycles;
  if (asker || gain > 0)
    merges.push({asker ? HUGE_VAL : gain, producer, *consumer,
                 groups[producer].ops.size(), groups[*consumer].ops.size()});
  return success();
}

LogicalResult Grouper::mergeByCost() {
  for (size_t group : llvm::seq(groups.size()))
    if (failed(propose(group)))
      return failure();
  while (!merges.empty()) {
    Merge merge = merges.top();
    merges.pop();
    Group &producer = groups[merge.producer],
          &consumer = groups[merge.consumer];
    if (producer.ops.size() != merge.producerSize ||
        consumer.ops.size() != merge.consumerSize)
      continue;
    consumer.ops = getUnion(merge.producer, merge.consumer);
    consumer.plan = getPlan(consumer.ops);
    for (Operation *op : std::exchange(producer.ops, {}))
      groupOf[op] = merge.consumer;

    llvm::SmallSetVector<size_t, 8> changed;
    changed.insert(merge.consumer);
    for (Operation *op : consumer.ops)
      for (Value operand : op->getOperands())
        if (auto found = groupOf.find(operand.getDefiningOp());
            found != groupOf.end())
          changed.insert(found->second);
    for (size_t group : changed)
      if (failed(propose(group)))
        return failure();
  }
  return success();
}

std::vector<Group> Grouper::take() {
  llvm::erase_if(groups, [](const Group &group) { return group.ops.empty(); });
  std::ranges::reverse(groups);
  return std::move(groups);
}

FailureOr<std::vector<Group>> cpu::formGroups(func::FuncOp model,
                                              const Machine &machine) {
  // Tasks that suit a prompt would leave one token's products on one thread.
  if (model.getName().ends_with(nn::kUnitSuffix))
    model.walk([](Operation *op) { kChosenTasks.set(op, {}); });
  Grouper grouper(model, machine);
  grouper.joinEpilogues();
  if (failed(grouper.checkChosenTasks()) || failed(grouper.mergeByCost()))
    return failure();
  return grouper.take();
}
