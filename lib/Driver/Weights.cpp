//===- Weights.cpp - Match a checkpoint to a model's parameters -----------===//
//
// A tensor that is missing, misshapen or left over is an error: each of them
// would otherwise give wrong results in silence.
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "pantile/Dialect/NN/IR/StepNames.h"
#include "pantile/Support/Text.h"
#include "pantile/Tensor/Checkpoint.h"
#include "pantile/Tensor/Random.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace pantile;

/// Seeded by the key, so a parameter keeps its values when others change.
static void initialize(Tensor &tensor, nn::ParamOp param, uint64_t seed) {
  seed ^= llvm::xxh3_64bits(param.getKey());
  nn::InitAttr init = param.getInitAttr();
  if (!init) {
    // Scaled as for a layer whose inputs run along the later dimensions.
    auto inputs = static_cast<double>(llvm::product_of(
        tensor.getShape().drop_front(tensor.getShape().size() > 1 ? 1 : 0)));
    double bound = 1 / std::sqrt(std::max(inputs, 1.0));
    return fillUniform(tensor, -bound, bound, seed);
  }
  double a = init.getA().getValueAsDouble(), b = init.getB().getValueAsDouble();
  if (init.getDistribution() == nn::Distribution::Constant)
    fillConstant(tensor, a);
  else if (init.getDistribution() == nn::Distribution::Uniform)
    fillUniform(tensor, a, b, seed);
  else
    fillNormal(tensor, a, b, seed);
}

static FailureOr<Tensor> find(nn::ParamOp param, const NamedTensors &checkpoint,
                              ArrayRef<StringRef> unclaimed, StringRef path) {
  const auto *found = checkpoint.find(param.getKey().str());
  if (found == checkpoint.end()) {
    InFlightDiagnostic error = emitError(param.getLoc())
                               << "'" << path << "' has no tensor '"
                               << param.getKey() << "'";
    const StringRef *longer = llvm::find_if(unclaimed, [&](StringRef key) {
      return key.ends_with(("." + param.getKey()).str());
    });
    if (auto nearest = longer != unclaimed.end()
                           ? longer->str()
                           : findNearest(param.getKey(), unclaimed))
      error << "; did you mean '" << *nearest << "'?";
    return error;
  }
  const Tensor &tensor = found->second;
  ElementType type = nn::toElementType(param.getType().getElementType());
  if (tensor.getShape() != param.getType().getShape() ||
      isFloat(tensor.getElementType()) != isFloat(type))
    return emitError(param.getLoc())
           << "'" << param.getKey() << "' is "
           << nn::formatType(param.getType()) << " in the model, but "
           << formatType(tensor.getElementType(), tensor.getShape()) << " in '"
           << path << "'";
  llvm::Expected<Tensor> converted = tensor.convertTo(type);
  if (!converted)
    return emitError(param.getLoc())
           << "'" << param.getKey() << "': " << toString(converted.takeError());
  return *converted;
}

static LogicalResult checkAllClaimed(ModuleOp module,
                                     ArrayRef<StringRef> unclaimed,
                                     StringRef path) {
  auto globs = module->getAttrOfType<ArrayAttr>(nn::kIgnoreAttr);
  auto extra = llvm::filter_to_vector(unclaimed, [&](StringRef key) {
    return !globs || llvm::none_of(globs.getAsValueRange<StringAttr>(),
                                   [&](StringRef glob) {
                                     return matchesGlob(glob, key);
                                   });
  });
  if (extra.empty())
    return success();
  InFlightDiagnostic error =
      emitError((*module.getOps<func::FuncOp>().begin()).getLoc())
      << "no parameter claims '" << extra.front() << "' of '" << path << "'";
  if (extra.size() > 1)
    error << ", nor " << extra.size() - 1 << " more of its tensors";
  return error << "; if the model does not need it, add the line: ignore \""
               << escapeCString(extra.front()) << "\"";
}

LogicalResult Session::readWeights() {
  // An ONNX model's came with the graph.
  if (isOnnx() || std::exchange(hasWeights, true))
    return success();
  SmallVector<nn::ParamOp> params;
  llvm::StringSet<> keys;
  module->walk([&](nn::ParamOp param) {
    if (param.getKey() != nn::kNoiseSeedKey &&
        keys.insert(param.getKey()).second)
      params.push_back(param);
  });
  if (options.weights.empty() && !params.empty())
    return emitError(params.front().getLoc())
           << "the model has parameters, such as '" << params.front().getKey()
           << "'; pass --weights FILE, or --weights random for seeded values";

  if (options.weights.empty() || options.weights == kRandomWeights) {
    for (nn::ParamOp param : params) {
      llvm::Expected<Tensor> tensor =
          Tensor::allocate(nn::toElementType(param.getType().getElementType()),
                           param.getType().getShape());
      if (!tensor)
        return report(tensor.takeError());
      initialize(weights[param.getKey().str()] = *tensor, param, seed);
    }
    return success();
  }

  llvm::Expected<NamedTensors> checkpoint =
      readCheckpoint(options.weights, &dataFiles);
  if (!checkpoint)
    return report(checkpoint.takeError());
  SmallVector<StringRef> unclaimed;
  for (const std::string &key : llvm::make_first_range(*checkpoint))
    if (!keys.contains(key))
      unclaimed.push_back(key);
  for (nn::ParamOp param : params) {
    FailureOr<Tensor> tensor =
        find(param, *checkpoint, unclaimed, options.weights);
    if (failed(tensor))
      return failure();
    weights[param.getKey().str()] = *tensor;
  }
  return checkAllClaimed(*module, unclaimed, options.weights);
}
