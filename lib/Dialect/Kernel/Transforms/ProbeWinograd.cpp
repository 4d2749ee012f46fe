//===- ProbeWinograd.cpp - Measure Winograd's error on the real weights ---===//
//
// How much the transforms round depends on the weights, which no pass may read.
// So the measurement is itself a graph, and runs as part of `@prepare`.
//
//===----------------------------------------------------------------------===//

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Tensor/Random.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_PROBEWINOGRADPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

/// One tile of positive numbers, like those after a ReLU. Their mean is what
/// makes the transforms cancel.
static Value makeInput(nn::GraphBuilder &graph, nn::ConvOp conv) {
  auto shape = llvm::to_vector(conv.getFilter().getType().getShape());
  shape[0] = 1;
  shape[1] *= static_cast<int64_t>(conv.getGroups());
  for (unsigned axis : {0, 1})
    shape[axis + 2] +=
        (kToWinograd.get(conv).getTile()[axis] - 1) * conv.getStrides()[axis];
  Tensor tile = llvm::cantFail(Tensor::allocate(ElementType::F32, shape));
  fillUniform(tile, 0, 1, /*seed=*/0);
  return graph.constant(DenseElementsAttr::get(
      RankedTensorType::get(shape, graph.builder.getF32Type()),
      tile.getValues<float>()));
}

static Value measureError(OpBuilder &builder, nn::ConvOp conv,
                          IRMapping &clones) {
  SetVector<Operation *> sources;
  BackwardSliceOptions options;
  options.inclusive = true;
  (void)getBackwardSlice(conv.getFilter(), &sources, options);
  for (Operation *op : sources)
    if (!clones.contains(op->getResult(0)))
      builder.clone(*op, clones);

  nn::GraphBuilder graph(builder, conv.getLoc());
  Value input = makeInput(graph, conv);
  auto convolve = [&] {
    return graph.conv(
        input, clones.lookup(conv.getFilter()),
        {llvm::to_vector(conv.getStrides()), {1, 1}, {0, 0}, {0, 0}},
        static_cast<int64_t>(conv.getGroups()));
  };
  auto getLargest = [&](Value value) {
    return graph.reduce(nn::Combiner::Max, graph.map(nn::Function::Abs, value),
                        {0, 1, 2, 3}, false);
  };
  Value direct = convolve(), transformed = convolve();
  kToWinograd.copy(conv, transformed.getDefiningOp());
  // A filter of zeros has no error.
  Value scale = graph.map(
      nn::Function::Max, {getLargest(direct), graph.scalarLike(direct, 1e-30)});
  return graph.div(getLargest(graph.sub(transformed, direct)), scale);
}

namespace {
struct ProbeWinogradPass final
    : kernel::impl::ProbeWinogradPassBase<ProbeWinogradPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    nn::Constness constness;
    SmallVector<nn::ConvOp> convs;
    module.walk([&](nn::ConvOp conv) {
      if (kToWinograd.get(conv) && !kRoundsPoints.get(conv) &&
          constness.isConstant(conv.getFilter()))
        convs.push_back(conv);
    });
    if (convs.empty())
      return;
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    SmallVector<Type> results(convs.size(),
                              RankedTensorType::get({}, builder.getF32Type()));
    auto probe = func::FuncOp::create(builder, module.getLoc(), kProbeName,
                                      builder.getFunctionType({}, results));
    builder.setInsertionPointToEnd(probe.addEntryBlock());
    IRMapping clones;
    auto errors = llvm::map_to_vector(convs, [&](nn::ConvOp conv) {
      return measureError(builder, conv, clones);
    });
    func::ReturnOp::create(builder, module.getLoc(), errors);
  }
};
} // namespace
