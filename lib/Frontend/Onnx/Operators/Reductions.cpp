//===- Reductions.cpp - Operators that reduce axes ------------------------===//
//
// This file finds the axes. The formulas are in layers.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

static Results importReduce(Node &node) {
  FailureOr<Ints> axes = node.readInts(1, "axes");
  if (failed(axes))
    return {};
  if (!node.getFlag("noop_with_empty_axes") && axes->empty())
    axes = llvm::to_vector(llvm::seq(getRank(node[0])));
  return node.call(("_" + node.getType()).str(),
                   {node.getWide(0), *axes, node.getFlag("keepdims", true)});
}

template <nn::Combiner combiner>
static Results importArgReduce(Node &node) {
  return node.graph.argReduce(combiner, node[0], node.getInt("axis", 0),
                              node.getFlag("keepdims", true),
                              node.getFlag("select_last_index"));
}

/// 16-bit floats are not widened, since each step is rounded.
static Results importSoftmax(Node &node) {
  FunctionLibrary::Argument axis;
  if (node.hasAttribute("axis"))
    axis = nn::Size(node.getInt("axis"));
  return node.call("_softmax", {node[0], nn::Size(node.opset), axis});
}

/// Its statistics keep their own type, whatever that of the input.
static Results importLayerNormalization(Node &node) {
  Type stash =
      node.getElementType("stash_type", node.graph.builder.getF32Type());
  Type wide = getElement(node[0]).isF64() ? getElement(node[0])
                                          : node.graph.builder.getF32Type();
  FunctionLibrary::Argument bias;
  if (node[2])
    bias = node.graph.cast(node[2], wide);
  return node.callForAll("_layer_norm",
                         {node[0], node.graph.cast(node[1], wide), bias,
                          nn::Size(node.getInt("axis", -1)),
                          node.getFloat("epsilon", 1e-5), stash});
}

ArrayRef<Operator> pantile::onnx::getReductionOperators() {
  static constexpr StringRef kKnownAxes = "`axes` is known.";
  static constexpr Operator kOperators[] = {
      {"ArgMax", 1, importArgReduce<nn::Combiner::Max>},
      {"ArgMin", 1, importArgReduce<nn::Combiner::Min>},
      {"LayerNormalization", 2, importLayerNormalization},
      {"ReduceL1", 1, importReduce, kKnownAxes},
      {"ReduceL2", 1, importReduce, kKnownAxes},
      {"ReduceLogSum", 1, importReduce, kKnownAxes},
      {"ReduceLogSumExp", 1, importReduce, kKnownAxes},
      {"ReduceMax", 1, importReduce, kKnownAxes},
      {"ReduceMean", 1, importReduce, kKnownAxes},
      {"ReduceMin", 1, importReduce, kKnownAxes},
      {"ReduceProd", 1, importReduce, kKnownAxes},
      {"ReduceSum", 1, importReduce, kKnownAxes},
      {"ReduceSumSquare", 1, importReduce, kKnownAxes},
      {"Softmax", 1, importSoftmax},
  };
  return kOperators;
}
