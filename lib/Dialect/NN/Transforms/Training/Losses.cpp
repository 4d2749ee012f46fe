//===- Losses.cpp - Squared error, the perceptron rule and cross-entropy --===//
//
// A loss is the mean over all its terms, as in PyTorch.
//
//===----------------------------------------------------------------------===//

#include "Losses.h"
#include "Gradients.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

FailureOr<RankedTensorType> nn::getLabelType(Loss loss, Value result) {
  auto type = cast<RankedTensorType>(result.getType());
  if (!type.getElementType().isFloat() || type.getNumElements() == 0)
    return emitError(result.getLoc())
           << "a loss needs floating-point results, found " << formatType(type);
  if (loss == Loss::SquaredError)
    return type;
  if (type.getRank() < 2 || type.getShape().back() < 2)
    return emitError(result.getLoc())
           << "cross-entropy needs a last axis with a logit for each of two "
              "classes or more, found "
           << formatType(type);
  if (result.getDefiningOp<SoftmaxOp>())
    return emitError(result.getLoc())
           << "cross-entropy takes logits, so the model must not end in "
              "softmax when 'training' is true";
  return RankedTensorType::get(type.getShape().drop_back(),
                               IntegerType::get(type.getContext(), 32));
}

static Value getSampleMeans(GraphBuilder &graph, Value terms) {
  auto axes =
      llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(getSizes(terms))));
  return graph.mean(graph.cast(terms, graph.builder.getF32Type()), axes, false);
}

/// Divides by the number of elements in `terms`, and multiplies by `factor`.
static Value average(GraphBuilder &graph, Value value, Value terms,
                     double factor = 1) {
  auto count = static_cast<double>(llvm::product_of(getSizes(terms)));
  return graph.mul(value, graph.scalarLike(value, factor / count));
}

/// `x`, if `result` is `step(x)`.
static Value getStepInput(Value result) {
  auto converted = result.getDefiningOp<CastOp>();
  auto test = converted ? converted.getInput().getDefiningOp<MapOp>() : nullptr;
  if (!test ||
      !llvm::is_contained({Function::Gt, Function::Ge}, test.getFunction()) ||
      !getSplat(test.getInputs()[1]) ||
      test.getInputs()[0].getType() != result.getType())
    return {};
  return test.getInputs()[0];
}

static Score buildSquaredError(GraphBuilder &graph, Value result,
                               Value labels) {
  Value error = graph.sub(result, labels);
  Value half = graph.scalarLike(result, 0.5);
  Value isRight =
      graph.map(Function::Eq, {graph.map(Function::Gt, {result, half}),
                               graph.map(Function::Gt, {labels, half})});
  // The perceptron rule hands the error straight to what the step compares.
  Value activation = getStepInput(result);
  return {getSampleMeans(graph, graph.mul(error, error)),
          getSampleMeans(graph, isRight), activation ? activation : result,
          average(graph, error, labels, activation ? 1 : 2)};
}

static Score buildCrossEntropy(GraphBuilder &graph, Value logits,
                               Value labels) {
  Shape column = getShape(logits);
  Value classes = graph.cast(graph.range(std::exchange(column.back(), 1)),
                             getElementTypeOrSelf(labels));
  labels = graph.reshape(labels, column);
  Value isLabel = graph.map(Function::Eq, {classes, labels});
  Value shifted =
      graph.sub(logits, graph.reduce(Combiner::Max, logits, -1, true));
  Value weights = graph.map(Function::Exp, shifted);
  Value total = graph.reduce(Combiner::Sum, weights, -1, true);
  Value picked =
      graph.reduce(Combiner::Sum, keepWhere(graph, isLabel, shifted), -1, true);

  Value isBest =
      graph.map(Function::Eq, {shifted, graph.scalarLike(logits, 0)});
  Value first = graph.reduce(
      Combiner::Min,
      graph.map(Function::Select,
                {isBest, classes, graph.scalarLike(classes, HUGE_VAL)}),
      -1, true);
  Value shares =
      graph.mul(weights, graph.div(graph.scalarLike(total, 1), total));
  Value error =
      graph.sub(shares, keepWhere(graph, isLabel, graph.scalarLike(logits, 1)));
  return {
      getSampleMeans(graph, graph.sub(graph.map(Function::Log, total), picked)),
      getSampleMeans(graph, graph.map(Function::Eq, {first, labels})), logits,
      average(graph, error, labels)};
}

Score nn::buildLoss(GraphBuilder &graph, Loss loss, Value result,
                    Value labels) {
  return loss == Loss::SquaredError ? buildSquaredError(graph, result, labels)
                                    : buildCrossEntropy(graph, result, labels);
}
