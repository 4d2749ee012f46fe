//===- Indexing.cpp - Operators whose inputs give their shape -------------===//
//
// These read the inputs that must be known. The formulas are in indexing.pnt
// and sampling.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Size;

static Results importOneHot(Node &node) {
  FailureOr<SmallVector<double>> depth = node.readFloats(1);
  if (failed(depth))
    return {};
  if (depth->size() != 1 || !(depth->front() >= 0 && depth->front() < 0x1p62))
    return node.error() << "the depth must be one number that is not negative";
  return node.call("_one_hot",
                   {node[0], Size(static_cast<int64_t>(depth->front())),
                    node[2], Size(node.getInt("axis", -1)), node.opset >= 11});
}

static Results importTopK(Node &node) {
  std::optional<int64_t> axis =
      node.graph.resolveAxis(node[0], node.getInt("axis", -1));
  FailureOr<int64_t> count =
      node.opset < 10 ? node.getInt("k") : node.readInt(1);
  // Sorted results will do where any order would.
  node.getFlag("sorted");
  if (node.hasFailed())
    return {};
  Size length = nn::getShape(node[0])[*axis];
  if (*count < 0 || *count > length.getMin())
    return node.error() << "cannot take " << *count << " of " << length.str()
                        << " elements";
  nn::GraphBuilder &graph = node.graph;
  Ints order = llvm::to_vector(llvm::seq(getRank(node[0])));
  std::swap(order[*axis], order.back());
  Value input = graph.transpose(node.getWide(0), order);
  nn::Shape shape = nn::getShape(input);
  Value rows = graph.reshape(
      input, {nn::getProduct(ArrayRef(shape).drop_back()), length});
  if (!rows)
    return {};
  shape.back() = *count;
  Value indices = graph.reshape(
      graph.create<nn::TopKOp>(rows, *count, node.getFlag("largest", true)),
      shape);
  Value values =
      node.call("_take_along", {input, indices, Size(std::ssize(shape) - 1)});
  return ArrayRef<Value>{graph.transpose(values, order),
                         graph.transpose(indices, order)};
}

static Results importMaxUnpool(Node &node) {
  Ints shape = node.hasInput(2) ? node.readInts(2).value_or(Ints()) : Ints();
  return node.call("_max_unpool",
                   {node[0], node[1], shape, node.getInts("kernel_shape"),
                    node.getInts("strides", Ints{1}),
                    node.getInts("pads", Ints{0})});
}

static Results importCenterCropPad(Node &node) {
  return node.call("_center_crop_pad",
                   {node[0], node.readInts(1).value_or(Ints()),
                    node.getInts("axes", Ints())});
}

static Results importAffineGrid(Node &node) {
  nn::Shape shape = node.readSizes(1).value_or(nn::Shape());
  if (node.hasFailed())
    return {};
  // The batch is that of `theta`, and may vary.
  if (!shape.empty() && getRank(node[0]) > 0 &&
      shape[0] == nn::getShape(node[0])[0] &&
      llvm::all_of(llvm::drop_begin(shape, std::min<size_t>(2, shape.size())),
                   std::mem_fn(&Size::isStatic)))
    return node.call("_affine_grid", {node.getWide(0), nn::getMaxShape(shape),
                                      node.getFlag("align_corners")});
  return node.error() << "the size " << nn::formatShape(shape)
                      << " must have the batch of "
                      << nn::formatType(node[0].getType())
                      << " and a fixed image";
}

static Results importCol2Im(Node &node) {
  Ints image = node.readInts(1).value_or(Ints());
  return node.call("_col2im",
                   {node.getWide(0), image, node.readInts(2).value_or(Ints()),
                    node.getInts("dilations", Ints{1}),
                    node.getInts("pads", Ints{0}),
                    node.getInts("strides", Ints{1})});
}

ArrayRef<Operator> pantile::onnx::getIndexingOperators() {
  static constexpr Operator kOperators[] = {
      {"AffineGrid", 2, importAffineGrid, "`size` is known."},
      {"CenterCropPad", 2, importCenterCropPad, "`shape` is known."},
      {"Col2Im", 3, importCol2Im, "Both shapes are known."},
      {"GroupedMatMul", 0, nullptr, "Every group's product is computed."},
      {"MaxUnpool", 2, importMaxUnpool, "`output_shape` is known."},
      {"OneHot", 3, importOneHot, "`depth` is known."},
      {"RoiAlign", 0, nullptr, "`sampling_ratio` is positive."},
      {"TopK", 1, importTopK, "`K` is known."},
  };
  return kOperators;
}
