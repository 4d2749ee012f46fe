//===- Counts.cpp - FLOPs and bytes of layers and kernels -----------------===//
//
// A tensor counts whole, unless less of it can be seen: through a slice, or by
// a lookup of a few rows.
//
//===----------------------------------------------------------------------===//

#include "pantile/Analysis/Counts.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Views.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::analysis;

using Group = SmallVector<Operation *>;

/// What grows in place stays where it is, so appending does not touch it.
static MutableArrayRef<OpOperand> getReads(Operation *op) {
  auto concat = dyn_cast<nn::ConcatOp>(op);
  return op->getOpOperands().drop_front(concat && concat.getInPlace() ? 1 : 0);
}

static double countTrainable(ArrayRef<nn::ParamOp> params) {
  DenseSet<StringRef> keys;
  double elements = 0;
  for (nn::ParamOp param : params)
    if (!param.getBuffer() && keys.insert(param.getKey()).second)
      elements += static_cast<double>(param.getType().getNumElements());
  return elements;
}

namespace {
class Counter {
public:
  Counter(ArrayRef<Group> groups, const Sizes &sizes) : sizes(sizes) {
    for (auto [number, group] : llvm::enumerate(groups))
      for (Operation *op : group)
        owners[op] = static_cast<int64_t>(number);
  }

  /// Leaves the names empty.
  Row count(ArrayRef<Operation *> ops);

private:
  int64_t getOwner(Operation *op) const { return owners.lookup_or(op, -1); }
  bool isWeight(Value value);
  bool leaves(Value value, int64_t owner) const;
  double getBytesRead(OpOperand &operand) const;
  std::string formatType(Value value) const;
  void addSources(ArrayRef<Value> inputs, Row &row);

  const Sizes &sizes;
  DenseMap<Operation *, int64_t> owners;
  nn::Constness constness;
};
} // namespace

bool Counter::isWeight(Value value) {
  return kernel::isPrepared(value) || constness.isConstant(value);
}

bool Counter::leaves(Value value, int64_t owner) const {
  SmallVector<Operation *> users(value.getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (isa<nn::ViewOpInterface>(user))
      llvm::append_range(users, user->getUsers());
    else if (getOwner(user) != owner)
      return true;
  }
  return false;
}

double Counter::getBytesRead(OpOperand &operand) const {
  Value value = operand.get();
  double bytes = sizes.getBytes(value);
  if (auto op = dyn_cast<nn::LoopNestOpInterface>(operand.getOwner()))
    if (nn::LoopNest nest = op.getLoopNest();
        !nest.accesses[operand.getOperandNumber()].map)
      bytes = std::min(bytes, getVolume(sizes.getTrips(nest)) *
                                  static_cast<double>(nn::getElementBytes(
                                      getElementTypeOrSelf(value))));
  while (auto view = value.getDefiningOp<nn::ViewOpInterface>())
    bytes = std::min(bytes, sizes.getBytes(value = view->getOperand(0)));
  return bytes;
}

std::string Counter::formatType(Value value) const {
  SmallVector<int64_t> shape = sizes.getShape(value);
  return nn::formatElement(getElementTypeOrSelf(value)) +
         nn::formatShape(nn::Shape(shape.begin(), shape.end()));
}

/// Follows `inputs` back to the rows and the parameters that they come from.
void Counter::addSources(ArrayRef<Value> inputs, Row &row) {
  llvm::SetVector<Value> reached(inputs.begin(), inputs.end());
  llvm::SetVector<int64_t> producers;
  SmallVector<nn::ParamOp> params;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (!op)
      continue;
    if (int64_t owner = getOwner(op); owner >= 0)
      producers.insert(owner);
    else if (auto param = dyn_cast<nn::ParamOp>(op))
      params.push_back(param);
    else
      reached.insert_range(op->getOperands());
  }
  row.producers.assign(producers.begin(), producers.end());
  row.parameters = countTrainable(params);
}

Row Counter::count(ArrayRef<Operation *> ops) {
  Row row;
  int64_t owner = getOwner(ops.front());
  llvm::MapVector<Value, double> reads;
  llvm::SetVector<StringRef> paths;
  for (Operation *op : ops) {
    paths.insert(nn::getPath(op));
    Work work = countWork(op, sizes);
    row.flops += work.flops;
    row.macs += work.macs;
    for (OpOperand &operand : getReads(op))
      if (Value value = operand.get();
          getOwner(nn::getViewed(value).getDefiningOp()) != owner &&
          !nn::getSplat(value))
        reads[value] = std::max(reads.lookup(value), getBytesRead(operand));
    for (Value result : op->getResults()) {
      if (!leaves(result, owner))
        continue;
      row.outputs.push_back(formatType(result));
      row.bytes += sizes.getBytes(result);
      if (getReads(op).size() < op->getNumOperands())
        row.bytes -= sizes.getBytes(op->getOperand(0));
    }
  }
  paths.remove("");
  row.layers = {paths.begin(), paths.end()};

  // Several views of one tensor never come to more than the tensor.
  llvm::MapVector<Value, double> tensors;
  for (auto [value, bytes] : reads) {
    tensors[nn::getViewed(value)] += bytes;
    if (!isWeight(nn::getViewed(value)))
      row.inputs.push_back(formatType(value));
  }
  for (auto [tensor, bytes] : tensors)
    row.bytes += std::min(bytes, sizes.getBytes(tensor));
  addSources(llvm::to_vector(tensors.keys()), row);
  return row;
}

/// The product, if there is one.
static Operation *findHeaviest(ArrayRef<Operation *> ops, const Sizes &sizes) {
  auto weights = llvm::map_to_vector(ops, [&](Operation *op) {
    Work work = countWork(op, sizes);
    return std::tuple(work.macs, sizes.getElements(op->getResult(0)),
                      work.flops);
  });
  return ops[llvm::max_element(weights) - weights.begin()];
}

static void nameAfter(Operation *op, Row &row) {
  row.op = op->getName().stripDialect();
  row.name = nn::getPath(op).empty() ? row.op : nn::getPath(op).str();
}

std::vector<Row> analysis::countLayers(func::FuncOp model, const Sizes &sizes) {
  // A layer stands where its last op does, which is after its producers.
  nn::Constness constness;
  llvm::MapVector<StringRef, Group> layers;
  DenseSet<Operation *> needed = {&model.front().back()};
  for (Operation &op : llvm::reverse(model.front())) {
    if (llvm::none_of(op.getUsers(),
                      [&](Operation *user) { return needed.contains(user); }))
      continue;
    needed.insert(&op);
    if (!isa<nn::ViewOpInterface>(op) && !constness.isConstant(op.getResult(0)))
      layers[nn::getPath(&op)].push_back(&op);
  }
  std::vector<Group> groups;
  for (const Group &ops : llvm::reverse(layers.values()))
    groups.emplace_back(ops.rbegin(), ops.rend());

  Counter counter(groups, sizes);
  std::vector<Row> rows;
  for (const Group &ops : groups) {
    rows.push_back(counter.count(ops));
    nameAfter(findHeaviest(ops, sizes), rows.back());
  }
  return rows;
}

double analysis::countParameters(func::FuncOp model) {
  return countTrainable(llvm::to_vector(model.getOps<nn::ParamOp>()));
}

static std::string describeSchedule(ArrayRef<Operation *> ops,
                                    Operation *main) {
  SmallVector<std::string> parts;
  auto addTiling = [&](StringRef title, kernel::TilingAttr tiling) {
    if (!tiling)
      return;
    SmallVector<std::string> steps;
    for (auto [name, step] :
         llvm::zip(tiling.getNames().getAsValueRange<StringAttr>(),
                   tiling.getSteps().asArrayRef()))
      steps.push_back(llvm::formatv("{0}={1}", name, step));
    parts.push_back(llvm::formatv("{0}({1})", title, llvm::join(steps, ", ")));
  };
  for (Operation *op : ops)
    if (auto output = dyn_cast<kernel::WinogradOutputOp>(op))
      parts.push_back(llvm::formatv("winograd({0}x{1})",
                                    output.getForm().getTile()[0],
                                    output.getForm().getTile()[1]));
  addTiling("tasks", kernel::kTasks.get(ops.back()));
  for (Operation *op : ops)
    addTiling("loops", kernel::kTiles.get(op));
  if (kernel::RegistersAttr tile = kernel::kRegisters.get(main))
    parts.push_back(llvm::formatv("registers({0}x{1})", tile.getHeight(),
                                  tile.getVectors() * tile.getLanes()));
  return llvm::join(parts, " ");
}

std::vector<Row> analysis::countKernels(func::FuncOp model,
                                        const Sizes &sizes) {
  auto groups = llvm::to_vector(kernel::getKernels(model).values());
  Counter counter(groups, sizes);
  std::vector<Row> rows;
  for (const Group &ops : groups) {
    Row &row = rows.emplace_back(counter.count(ops));
    nameAfter(kernel::findMainOp(ops), row);
    row.schedule = describeSchedule(ops, findHeaviest(ops, sizes));
  }
  return rows;
}
