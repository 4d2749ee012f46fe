//===- BuildStep.cpp - Forward, backward and update as one model ----------===//
//
// Parameters become arguments, and their next values results. So a step has no
// state of its own, and steps for batches of two sizes can share their tensors.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"
#include "Losses.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/StepNames.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Training.h"
#include "pantile/Support/Text.h"

#include <deque>

namespace pantile::nn {
#define GEN_PASS_DEF_BUILDSTEPPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

static constexpr double kAdamBetas[] = {0.9, 0.999}, kAdamEpsilon = 1e-8;

/// The order of dimensions that suits the one product that reads `param`: those
/// that it sums over come first, so vectors run along its outputs.
static SmallVector<int64_t> chooseOrder(ParamOp param) {
  auto order = llvm::to_vector(llvm::seq(param.getType().getRank()));
  SmallVector<int64_t> dims = order;
  Value value = param;
  if (auto transpose = value.hasOneUse()
                           ? dyn_cast<TransposeOp>(*value.user_begin())
                           : nullptr) {
    dims.assign(transpose.getPermutation());
    value = transpose;
  }
  if (!value.hasOneUse() || !isa<MatmulOp, ConvOp>(*value.user_begin()) ||
      value.use_begin()->getOperandNumber() != 1)
    return order;
  // Taps, then input channels, then output channels.
  if (isa<ConvOp>(*value.user_begin())) {
    std::swap(dims[0], dims[1]);
    std::rotate(dims.begin(), dims.begin() + 2, dims.end());
  }
  return dims;
}

/// Drops the taps that only ever meet padding. On a map of one pixel those are
/// eight of nine, in each of three products.
static void trimFilter(ConvOp conv) {
  OpBuilder builder(conv);
  GraphBuilder graph(builder, conv.getLoc());
  // The stored tensor is sliced, so that its gradient needs no transposition.
  auto view = conv.getFilter().getDefiningOp<TransposeOp>();
  if (!view || !conv.getInput().getType().hasStaticShape())
    return;
  Value stored = view.getInput();
  SmallVector<int64_t> before(conv.getPadBefore()), after(conv.getPadAfter());
  for (auto [dim, dilation] : llvm::enumerate(conv.getDilations())) {
    int64_t travel = (getSizes(conv)[dim + 2] - 1) * conv.getStrides()[dim];
    int64_t taps = getSizes(view)[dim + 2];
    int64_t first = std::max<int64_t>(before[dim] - travel, 0) / dilation;
    int64_t last =
        (before[dim] + getSizes(conv.getInput())[dim + 2] - 1) / dilation;
    // Each tap takes `dilation` off the padding, which cannot go below zero.
    int64_t cut =
        std::clamp<int64_t>(taps - 1 - last, 0, after[dim] / dilation);
    if (first + cut >= taps)
      continue;
    stored = graph.slice(stored, view.getPermutation()[dim + 2], first,
                         taps - first - cut);
    before[dim] -= first * dilation;
    after[dim] -= cut * dilation;
  }
  conv.getFilterMutable().assign(
      graph.transpose(stored, view.getPermutation()));
  conv.setPadBefore(before);
  conv.setPadAfter(after);
}

static bool isUnder(StringRef glob, StringRef key) {
  return matchesGlob(glob, key) || matchesGlob(glob.str() + ".*", key);
}

namespace {
class StepBuilder {
public:
  StepBuilder(func::FuncOp model, const Objective &objective)
      : model(model), objective(objective),
        builder(model.front().getTerminator()), graph(builder, model.getLoc()) {
  }

  FailureOr<Step> build(bool learns);

private:
  /// A slot with its argument, and the value that it is to take.
  struct Variable {
    Slot slot;
    BlockArgument now;
    bool isBuffer = false;
    Value next;
  };

  LogicalResult checkModel(Value result);
  BlockArgument addArgument(StringRef name, Type type, Location location);
  Variable &addVariable(Slot slot, Type type, Location location);
  void replaceParams(Value seed);
  bool isFrozen(StringRef key) const {
    return llvm::any_of(objective.frozen,
                        [&](StringRef glob) { return isUnder(glob, key); });
  }
  LogicalResult learn(const Score &score, Value rate);
  /// Gives a new variable, like `weight` and at first zero, the next value
  /// `decay * itself + term`.
  Value accumulate(const Variable &weight, StringRef name, double decay,
                   Value term);
  Value getAdamCorrection(unsigned moment);
  Value getDirection(const Variable &weight, Value gradient, Value correction);
  SmallVector<Slot> finish(const Score &score);

  func::FuncOp model;
  const Objective &objective;
  OpBuilder builder;
  GraphBuilder graph;
  SmallVector<DictionaryAttr> argumentAttrs;
  /// Adding one leaves references to the others valid.
  std::deque<Variable> variables;
};
} // namespace

LogicalResult StepBuilder::checkModel(Value result) {
  for (BlockArgument argument : model.getArguments())
    if (model.getArgAttr(argument.getArgNumber(), kStateAttr))
      return emitError(argument.getLoc())
             << "a model with a state cannot be trained or validated; declare '"
             << getPath(argument.getLoc())
             << "' under 'if not training', and hold out no samples";
  auto getBatch = [](Value value) {
    auto type = cast<ShapedType>(value.getType());
    return type.hasStaticShape() && type.getRank() > 0 ? type.getDimSize(0) : 0;
  };
  if (model.getNumArguments() == 0 || getBatch(model.getArgument(0)) == 0)
    return emitError(model.getLoc(),
                     "training needs an input whose first axis is the batch");
  if (int64_t batch = getBatch(model.getArgument(0)); getBatch(result) != batch)
    return emitError(result.getLoc())
           << "the result must have a row for each sample, but a batch of "
           << batch << " gives " << formatType(result.getType());
  return success();
}

BlockArgument StepBuilder::addArgument(StringRef name, Type type,
                                       Location location) {
  argumentAttrs.push_back(builder.getDictionaryAttr(
      builder.getNamedAttr(kNameAttr, builder.getStringAttr(name))));
  return model.front().addArgument(type, location);
}

StepBuilder::Variable &StepBuilder::addVariable(Slot slot, Type type,
                                                Location location) {
  BlockArgument argument = addArgument(slot.key, type, location);
  return variables.emplace_back(Variable{std::move(slot), argument});
}

void StepBuilder::replaceParams(Value seed) {
  OpBuilder::InsertionGuard guard(builder);
  llvm::StringMap<Value> values = {{kNoiseSeedKey, seed}};
  for (ParamOp param : llvm::to_vector(model.getOps<ParamOp>())) {
    Value &value = values[param.getKey()];
    if (!value) {
      SmallVector<int64_t> order = chooseOrder(param);
      Variable &variable = addVariable(
          {param.getKey().str(), order},
          param.getType().clone(applyPermutation(getSizes(param), order)),
          param.getLoc());
      variable.isBuffer = param.getBuffer();
      builder.setInsertionPoint(param);
      graph.location = param.getLoc();
      value = graph.transpose(variable.now, invertPermutationVector(order));
    }
    param.replaceAllUsesWith(value);
    param.erase();
  }
  // The transposition in a linear layer cancels the one that was just made.
  for (TransposeOp transpose : llvm::to_vector(model.getOps<TransposeOp>())) {
    builder.setInsertionPoint(transpose);
    graph.location = transpose.getLoc();
    transpose.replaceAllUsesWith(
        graph.transpose(transpose.getInput(), transpose.getPermutation()));
  }
}

Value StepBuilder::accumulate(const Variable &weight, StringRef name,
                              double decay, Value term) {
  Variable &sum =
      addVariable({(weight.slot.key + ":" + name).str(), weight.slot.order},
                  weight.now.getType(), weight.now.getLoc());
  return sum.next = graph.add(
             graph.mul(sum.now, graph.scalarLike(sum.now, decay)), term);
}

/// `1 - beta ** steps`, which is what Adam's mean makes of a constant 1.
Value StepBuilder::getAdamCorrection(unsigned moment) {
  double beta = kAdamBetas[moment];
  Value term = graph.scalar(1 - beta, builder.getF64Type());
  Variable &sum = addVariable({":correction" + std::to_string(moment + 1)},
                              term.getType(), model.getLoc());
  return sum.next =
             graph.add(graph.mul(sum.now, graph.scalarLike(term, beta)), term);
}

/// What the rate multiplies. `correction` scales the root of Adam's squares.
Value StepBuilder::getDirection(const Variable &weight, Value gradient,
                                Value correction) {
  auto scale = [&](Value value, double factor) {
    return graph.mul(value, graph.scalarLike(value, factor));
  };
  if (objective.weightDecay != 0)
    gradient = graph.add(gradient, scale(weight.now, objective.weightDecay));
  if (objective.optimizer == Optimizer::SGD)
    return objective.momentum == 0
               ? gradient
               : accumulate(weight, "momentum", objective.momentum, gradient);

  auto [first, second] = kAdamBetas;
  Value mean = accumulate(weight, "mean", first, scale(gradient, 1 - first));
  Value square = accumulate(weight, "square", second,
                            scale(graph.mul(gradient, gradient), 1 - second));
  Value root = graph.mul(graph.map(Function::Sqrt, square),
                         graph.cast(correction, getElementTypeOrSelf(square)));
  return graph.div(mean, graph.add(root, graph.scalarLike(root, kAdamEpsilon)));
}

LogicalResult StepBuilder::learn(const Score &score, Value rate) {
  for (const std::string &glob : objective.frozen)
    if (llvm::none_of(variables, [&](const Variable &variable) {
          return isUnder(glob, variable.slot.key);
        }))
      return emitError(model.getLoc())
             << "there is no parameter to freeze at '" << glob << "'";
  SmallVector<Variable *> weights;
  SmallVector<Value> sources;
  for (Variable &variable : variables) {
    if (variable.isBuffer || isFrozen(variable.slot.key) ||
        !getElementTypeOrSelf(variable.now).isFloat())
      continue;
    weights.push_back(&variable);
    sources.push_back(variable.now);
  }
  if (weights.empty())
    return emitError(model.getLoc(), "the model has no parameter to train");

  Value correction;
  graph.location = withPath("optimizer", model.getLoc());
  if (objective.optimizer == Optimizer::Adam) {
    rate =
        graph.div(graph.cast(rate, builder.getF64Type()), getAdamCorrection(0));
    Value root = graph.map(Function::Sqrt, getAdamCorrection(1));
    correction = graph.div(graph.scalarLike(root, 1), root);
  }
  Operation *last = model.front().getTerminator()->getPrevNode();
  auto gradients = backpropagate(builder, score.start, score.gradient, sources);
  if (failed(gradients))
    return failure();

  // Each update comes as early as it can, which frees what its gradient needs.
  OpBuilder::InsertionGuard guard(builder);
  for (auto [weight, gradient] : llvm::zip(weights, *gradients)) {
    if (!gradient)
      return emitError(weight->now.getLoc())
             << "no gradient reaches '" << weight->slot.key
             << "', so it cannot learn; freeze it, or change the model";
    Operation *producer = gradient.getDefiningOp();
    builder.setInsertionPointAfter(producer->isBeforeInBlock(last) ? last
                                                                   : producer);
    graph.location = withPath(weight->slot.key + ".update", model.getLoc());
    Value direction = getDirection(*weight, gradient, correction);
    weight->next =
        graph.sub(weight->now,
                  graph.mul(direction,
                            graph.cast(rate, getElementTypeOrSelf(direction))));
  }
  return success();
}

SmallVector<Slot> StepBuilder::finish(const Score &score) {
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> resultAttrs;
  auto addResult = [&](StringRef name, Value value, bool isEager) {
    NamedAttrList list;
    list.set(kNameAttr, builder.getStringAttr(name));
    if (isEager)
      list.set(kEagerAttr, builder.getUnitAttr());
    results.push_back(value);
    resultAttrs.push_back(list.getDictionary(builder.getContext()));
  };
  addResult("losses", score.losses, true);
  addResult("accuracies", score.accuracies, true);
  SmallVector<Slot> slots;
  for (Variable &variable : variables) {
    variable.slot.isUpdated = static_cast<bool>(variable.next);
    variable.slot.bytes = getMaxBytes(variable.now.getType());
    slots.push_back(variable.slot);
    // A buffer's next value is known before the loss has been checked.
    if (variable.next)
      addResult(variable.slot.key + ":next", variable.next, !variable.isBuffer);
  }
  Block &body = model.front();
  body.getTerminator()->setOperands(results);
  model.removeArgAttrsAttr();
  model.removeResAttrsAttr();
  model.setType(
      builder.getFunctionType(body.getArgumentTypes(), ValueRange(results)));
  model.setAllArgAttrs(argumentAttrs);
  model.setAllResultAttrs(resultAttrs);
  eraseDeadOps(body);
  return slots;
}

FailureOr<Step> StepBuilder::build(bool learns) {
  Operation *end = model.front().getTerminator();
  if (end->getNumOperands() == 0)
    return emitError(model.getLoc(), "the model has no result");
  if (failed(checkModel(end->getOperand(0))))
    return failure();
  // Outside training, a model may well give probabilities.
  if (auto softmax = end->getOperand(0).getDefiningOp<SoftmaxOp>();
      softmax && !learns && objective.loss == Loss::CrossEntropy)
    end->setOperand(0, softmax.getInput());
  auto labelType = getLabelType(objective.loss, end->getOperand(0));
  if (failed(labelType))
    return failure();

  model.getAllArgAttrs(argumentAttrs);
  Location location = withPath("loss", model.getLoc());
  Value labels = addArgument("labels", *labelType, location);
  Value rate =
      addArgument("rate", getTensorType({}, builder.getF32Type()), location);
  replaceParams(addArgument(
      "seed", getTensorType({}, builder.getIntegerType(32, false)), location));
  llvm::for_each(model.getOps<ConvOp>(), trimFilter);
  graph.location = location;
  Value result = end->getOperand(0);
  Score score = buildLoss(graph, objective.loss, result, labels);

  if (learns) {
    Value sizes = graph.map(Function::Abs, score.losses);
    CheckOp::create(
        builder, location,
        graph.map(Function::Lt, {graph.reduce(Combiner::Max, sizes, 0, false),
                                 graph.scalarLike(sizes, HUGE_VAL)}));
    for (OpOperand &update : end->getOpOperands()) {
      unsigned number = update.getOperandNumber();
      auto key = model.getResultAttrOfType<StringAttr>(number, kNameAttr);
      if (!model.getResultAttr(number, kBufferUpdateAttr) || isFrozen(key))
        continue;
      for (Variable &buffer : variables)
        if (buffer.slot.key == key.getValue())
          buffer.next = graph.transpose(update.get(), buffer.slot.order);
    }
    if (failed(learn(score, rate)))
      return failure();
  }
  int64_t classes =
      objective.loss == Loss::CrossEntropy ? getSizes(result).back() : 0;
  return Step{finish(score), classes};
}

FailureOr<Step> nn::buildStep(func::FuncOp model, const Objective &objective,
                              bool learns) {
  return StepBuilder(model, objective).build(learns);
}

namespace {
struct BuildStepPass final : nn::impl::BuildStepPassBase<BuildStepPass> {
  using Base::Base;

  void runOnOperation() override {
    Objective objective{crossEntropy ? Loss::CrossEntropy : Loss::SquaredError,
                        adam ? Optimizer::Adam : Optimizer::SGD,
                        momentum,
                        weightDecay,
                        {frozen.begin(), frozen.end()}};
    if (failed(buildStep(getOperation(), objective, learns)))
      signalPassFailure();
  }
};
} // namespace
