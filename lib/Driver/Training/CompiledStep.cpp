//===- CompiledStep.cpp - Compiling and calling a step --------------------===//
//
// Once it is built, a step takes the same way to code as any model.
//
//===----------------------------------------------------------------------===//

#include "CompiledStep.h"
#include "../CpuFlow.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/Model.h"
#include "pantile/Tensor/Transpose.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::training;
using llvm::Expected;

/// Leaves the step as the session's model.
static FailureOr<nn::Step> importStep(Session &session,
                                      const TrainOptions &training, bool learns,
                                      NamedTensors *weights) {
  session.training = learns;
  session.seed = training.seed;
  if (failed(session.import()) || (weights && failed(session.readWeights())))
    return failure();
  if (weights)
    *weights = std::exchange(session.weights, {});
  // A schedule may name gradients, which a step that measures has none of.
  if (!learns)
    for (auto directive :
         llvm::to_vector(session.module->getOps<nn::DirectiveOp>()))
      directive.erase();

  auto function = nn::getModel(*session.module);
  FailureOr<nn::Step> step =
      nn::buildStep(function, training.objective, learns);
  if (succeeded(step)) {
    session.signature = nn::Signature::get(function);
    session.signature.name = "step";
  }
  return step;
}

llvm::Error CompiledStep::emit(Options options, const TrainOptions &training,
                               ShapeOverrides shapes, Stage stage,
                               raw_ostream &stream) {
  options.shapes = std::move(shapes);
  Session session(options);
  if (stage == Stage::AST)
    return session.finish(session.printSyntaxTree(stream));
  return session.finish(failed(importStep(session, training, true, nullptr))
                            ? failure()
                            : emitForCpu(session, stage, stream));
}

Expected<CompiledStep> CompiledStep::create(Options options,
                                            const TrainOptions &training,
                                            Samples &samples, int64_t size,
                                            bool learns,
                                            NamedTensors *weights) {
  options.shapes = samples.getShapes(size);
  if (options.weights.empty())
    options.weights = kRandomWeights;
  Session session(options);
  FailureOr<nn::Step> built = importStep(session, training, learns, weights);
  if (failed(built))
    return session.finish(failure());
  // The step takes its weights as arguments.
  options.weights.clear();

  CompiledStep compiled;
  compiled.step = *built;
  compiled.losses.resize(size);
  compiled.accuracies.resize(size);
  Manifest manifest = Manifest::get(session.signature);
  auto ports = ArrayRef(manifest.inputs).take_front(options.shapes.size() + 1);
  if (weights)
    if (llvm::Error error = samples.fitLabels(ports.back(), built->classes))
      return error;
  if (llvm::Error error = samples.allocateBatch(ports).moveInto(compiled.batch))
    return error;
  FailureOr<std::unique_ptr<Model>> model =
      loadForCpu(session, training.threads);
  if (failed(model))
    return session.finish(failure());
  compiled.model = std::move(*model);
  return compiled;
}

Expected<std::vector<Tensor>>
CompiledStep::pack(const NamedTensors &values) const {
  std::vector<Tensor> tensors;
  for (auto [slot, port] :
       llvm::zip(step.slots, ArrayRef(model->getManifest().inputs)
                                 .take_back(step.slots.size()))) {
    const auto *found = values.find(slot.key);
    if (found != values.end() &&
        (found->second.getElementType() != port.type ||
         !llvm::equal(found->second.getShape(),
                      applyPermutation(ArrayRef(port.maxShape),
                                       invertPermutationVector(slot.order)))))
      return llvm::createStringError(
          "'" + slot.key + "' is " +
          formatType(found->second.getElementType(), found->second.getShape()) +
          ", which is not what the model declares");
    Expected<Tensor> tensor = found == values.end()
                                  ? Tensor::allocate(port.type, port.maxShape)
                                  : transpose(found->second, slot.order);
    if (!tensor)
      return tensor.takeError();
    tensors.push_back(*tensor);
  }
  return tensors;
}

Expected<NamedTensors> CompiledStep::unpack(ArrayRef<Tensor> tensors) const {
  NamedTensors values;
  for (auto [slot, tensor] : llvm::zip(step.slots, tensors))
    if (llvm::Error error =
            transpose(tensor, invertPermutationVector(slot.order))
                .moveInto(values[slot.key]))
      return error;
  return values;
}

Expected<bool> CompiledStep::run(const Samples &samples, ArrayRef<int64_t> rows,
                                 float rate, uint32_t seed,
                                 ArrayRef<Tensor> now, ArrayRef<Tensor> next,
                                 Totals &totals) {
  samples.fill(rows, batch);
  buffers.clear();
  auto pass = [&](const Tensor &tensor) {
    buffers.push_back(const_cast<char *>(tensor.getBytes().data()));
  };
  llvm::for_each(batch, pass);
  buffers.insert(buffers.end(), {&rate, &seed});
  llvm::for_each(now, pass);
  buffers.insert(buffers.end(), {losses.data(), accuracies.data()});
  for (auto [slot, tensor] : llvm::zip(step.slots, next))
    if (slot.isUpdated)
      pass(tensor);

  // Every check gives the same status, so the losses tell which one failed.
  llvm::fill(losses, 0);
  if (llvm::Error error = getModel().run(buffers, {})) {
    if (llvm::all_of(losses, [](float loss) { return std::isfinite(loss); }))
      return error;
    consumeError(std::move(error));
    return false;
  }
  for (size_t place : llvm::seq(rows.size())) {
    totals.loss += losses[place];
    totals.accuracy += accuracies[place];
  }
  totals.samples += std::ssize(rows);
  return true;
}
