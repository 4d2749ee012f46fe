//===- Layers.cpp - Read layers and their plans from the IR ---------------===//
//
// A layer goes by its path, which its ops keep through every algorithm.
//
//===----------------------------------------------------------------------===//

#include "Layers.h"
#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;
using namespace pantile::tuning;

std::string Choice::toString() const {
  SmallVector<StringRef> parts = {algorithm, layout, registers, tiles, fuse};
  llvm::erase(parts, "");
  return llvm::join(parts, ", ");
}

static std::string describe(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << op->getName().stripDialect() << " ";
  llvm::interleaveComma(op->getOperandTypes(), stream,
                        [&](Type type) { stream << nn::formatType(type); });
  stream << " -> " << nn::formatType(op->getResult(0).getType());
  return text;
}

static Layer startLayer(nn::LoopNestOpInterface op) {
  Layer layer{.description = describe(op),
              .nest = op.getLoopNest(),
              .isAttention = isa<nn::AttentionOp>(*op),
              .isContraction = isContraction(op)};
  // At a reduced precision, the algorithm would decide what is rounded.
  if (op->hasAttr(nn::kSumTypeAttr))
    return layer;
  layer.isPairable = getPairableShape(op).has_value();
  if (auto conv = dyn_cast<nn::ConvOp>(*op); conv && admitsWinograd(conv))
    for (auto [taps, stride] :
         llvm::zip(conv.getFilter().getType().getShape().drop_front(2),
                   conv.getStrides()))
      layer.largestWinogradTile.push_back(
          WinogradAttr::getLargestTile(taps, stride));
  return layer;
}

std::vector<Layer> tuning::findLayers(func::FuncOp model,
                                      const Manifest &manifest) {
  nn::Constness constness;
  llvm::MapVector<StringRef, SmallVector<nn::LoopNestOpInterface, 1>> byPath;
  for (auto op : model.getOps<nn::LoopNestOpInterface>())
    if ((isContraction(op) || isa<nn::AttentionOp, nn::PoolOp>(*op)) &&
        !constness.isConstant(op->getResult(0)))
      byPath[nn::getPath(op)].push_back(op);
  llvm::StringMap<std::string> kernels;
  for (const Manifest::Step &step : manifest.steps)
    for (const std::string &path : step.layers)
      if (!StringRef(kernels[path]).ends_with(step.kernel))
        kernels[path] += step.kernel;

  std::vector<Layer> layers;
  llvm::StringMap<size_t> positions;
  for (auto &[path, ops] : byPath) {
    std::string selector = getSelector(path),
                description = describe(ops.front());
    auto isFree = [&](Operation *op) {
      return describe(op) == description && !kRequest.get(op) &&
             !kChosenAt.get(op);
    };
    auto isAlsoSelected = [&](StringRef other) {
      return other != path && selects(selector, other);
    };
    if (path.empty() || !llvm::all_of(ops, isFree) ||
        llvm::any_of(byPath.keys(), isAlsoSelected))
      continue;
    auto [position, isNew] =
        positions.try_emplace(description + kernels[path], layers.size());
    if (isNew)
      layers.push_back(startLayer(ops.front()));
    layers[position->second].paths.push_back(path.str());
  }
  return layers;
}

static void readOp(nn::LoopNestOpInterface op, Operation *root,
                   LayerPlan &plan) {
  if (auto output = dyn_cast<WinogradOutputOp>(*op))
    plan.winograd.assign(output.getForm().getTile().asArrayRef());
  // The paired sum follows its layer's other contractions.
  if (isContraction(op) && kRegisters.get(op)) {
    plan.registers = kRegisters.get(op);
    plan.isPaired = op->getNumOperands() > 3;
    SmallVector<int64_t> bounds = op.getLoopNest().getBounds();
    plan.rows = 1;
    for (int64_t loop : plan.registers.getRows().asArrayRef())
      plan.rows *= bounds[loop];
  }
  plan.cuts.clear();
  TilingAttr inner = isa<nn::AttentionOp>(*op) ? kTiles.get(op) : nullptr;
  for (TilingAttr tiling : {kTasks.get(root), inner})
    if (tiling)
      for (auto [loop, step] : llvm::zip(tiling.getLoops().asArrayRef(),
                                         tiling.getSteps().asArrayRef()))
        plan.cuts.emplace_back(loop, step);
}

llvm::StringMap<LayerPlan> tuning::readPlans(func::FuncOp model) {
  llvm::StringMap<LayerPlan> plans;
  int64_t number = 0;
  for (auto &[root, ops] : getKernels(model)) {
    auto reductions = llvm::filter_to_vector(ops, [](Operation *op) {
      auto nest = dyn_cast<nn::LoopNestOpInterface>(op);
      return nest && nest.getLoopNest().hasReduction();
    });
    for (Operation *op : reductions) {
      StringRef path = nn::getPath(op);
      LayerPlan &plan = plans[path];
      plan.kernel = number;
      plan.hasProducer = nn::getPath(reductions.front()) != path;
      plan.hasConsumer =
          nn::getPath(reductions.back()) != path ||
          nn::getShape(op->getResult(0)) != nn::getShape(root->getResult(0));
      readOp(cast<nn::LoopNestOpInterface>(op), root, plan);
    }
    ++number;
  }
  return plans;
}
