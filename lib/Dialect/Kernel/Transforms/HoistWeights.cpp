//===- HoistWeights.cpp - Move weight-only work into @prepare -------------===//
//
// `@prepare` is a model like any other. The driver compiles and runs it, so no
// pass needs an evaluator of its own or a weight's bytes.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/IRMapping.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

namespace {
/// Appends arguments to a function, in time that does not grow with it.
class ArgumentList {
public:
  explicit ArgumentList(func::FuncOp function) : function(function) {
    function.getAllArgAttrs(attributes);
  }
  Value append(Value like, ArrayRef<NamedAttribute> annotations) {
    attributes.push_back(DictionaryAttr::get(like.getContext(), annotations));
    return function.front().addArgument(like.getType(), like.getLoc());
  }
  /// Updates the function's type. Its body must be complete.
  void finish() {
    Block &body = function.front();
    function.setType(FunctionType::get(function.getContext(),
                                       body.getArgumentTypes(),
                                       body.back().getOperandTypes()));
    function.setAllArgAttrs(attributes);
  }

private:
  func::FuncOp function;
  SmallVector<DictionaryAttr> attributes;
};

class Hoister {
public:
  explicit Hoister(func::FuncOp prepare)
      : builder(OpBuilder::atBlockEnd(prepare.addEntryBlock())),
        sources(prepare) {}

  void hoist(func::FuncOp model);
  void finish(Location location);

private:
  void cloneIntoPrepare(Operation *op);

  OpBuilder builder;
  ArgumentList sources;
  IRMapping clones;
  /// Several models, or one that repeats itself, share what is equal.
  DenseMap<Attribute, Value> sourceArguments;
  DenseMap<llvm::hash_code, SmallVector<Operation *, 1>> similar;
  llvm::MapVector<Value, int64_t> results;
};
} // namespace

/// Whether `op` must stay although it is constant: it writes into a buffer that
/// exists only at run time.
static bool writesAtRunTime(Operation *op, nn::Constness &constness) {
  if (!isa<nn::CopyOp>(op) || !op->hasOneUse())
    return false;
  Operation *user = *op->user_begin();
  return isa<func::ReturnOp>(user) ||
         (isa<nn::ConcatOp>(user) && !constness.isConstant(user->getResult(0)));
}

void Hoister::finish(Location location) {
  func::ReturnOp::create(builder, location, llvm::to_vector(results.keys()));
  sources.finish();
  // A part's copy writes into its concatenation, so those that have been merged
  // must be parted again.
  for (auto concat : builder.getBlock()->getOps<nn::ConcatOp>())
    for (OpOperand &part : concat->getOpOperands())
      if (!part.get().hasOneUse())
        part.set(
            OpBuilder(concat).clone(*part.get().getDefiningOp())->getResult(0));
}

void Hoister::cloneIntoPrepare(Operation *op) {
  Attribute source;
  if (auto param = dyn_cast<nn::ParamOp>(op))
    source = param.getKeyAttr();
  if (auto constant = dyn_cast<nn::ConstantOp>(op);
      constant && !nn::getSplat(constant))
    source = constant.getValue();
  if (source) {
    Value &argument = sourceArguments[source];
    if (!argument)
      argument = sources.append(op->getResult(0), {{kSourceAttr, source}});
    return clones.map(op->getResult(0), argument);
  }
  Operation *clone = builder.clone(*op, clones);
  auto &candidates = similar[OperationEquivalence::computeHash(
      clone, OperationEquivalence::directHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations)];
  for (Operation *candidate : candidates) {
    if (OperationEquivalence::isEquivalentTo(
            candidate, clone, OperationEquivalence::IgnoreLocations)) {
      clones.map(op->getResult(0), candidate->getResult(0));
      return clone->erase();
    }
  }
  candidates.push_back(clone);
}

void Hoister::hoist(func::FuncOp model) {
  nn::Constness constness;
  llvm::SetVector<Operation *> hoisted;
  for (Operation &op : model.front())
    if (op.getNumResults() == 1 && constness.isConstant(op.getResult(0)) &&
        !writesAtRunTime(&op, constness))
      hoisted.insert(&op);
  for (Operation *op : hoisted)
    cloneIntoPrepare(op);

  ArgumentList arguments(model);
  DenseMap<Value, Value> prepared;
  for (Operation &op : model.front()) {
    if (hoisted.contains(&op))
      continue;
    for (OpOperand &operand : op.getOpOperands()) {
      Value value = operand.get();
      if (!hoisted.contains(value.getDefiningOp()) || nn::getSplat(value))
        continue;
      Value &argument = prepared[value];
      if (!argument) {
        int64_t number =
            results.try_emplace(clones.lookup(value), std::ssize(results))
                .first->second;
        argument = arguments.append(
            value, {{kPreparedAttr, builder.getI64IntegerAttr(number)},
                    {kLayout.name, getLayout(value)}});
      }
      operand.set(argument);
    }
  }
  arguments.finish();
  for (Operation *op : llvm::reverse(hoisted))
    if (op->use_empty())
      op->erase();
}

namespace {
struct HoistWeightsPass final
    : kernel::impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto models = llvm::to_vector(module.getOps<func::FuncOp>());
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    auto prepare = func::FuncOp::create(builder, module.getLoc(), kPrepareName,
                                        builder.getFunctionType({}, {}));
    Hoister hoister(prepare);
    for (func::FuncOp model : models)
      hoister.hoist(model);
    hoister.finish(module.getLoc());
    nn::eraseDeadOps(prepare.front());
  }
};
} // namespace
