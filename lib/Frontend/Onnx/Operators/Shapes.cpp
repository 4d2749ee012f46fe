//===- Shapes.cpp - Operators that make or reshape tensors ----------------===//
//
// A shape is a tensor of sizes like any other. It leaves no code unless the
// model uses it as data.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include "pantile/Support/Limits.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Shape;
using nn::Size;

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

template <typename T>
static Value makeVector(Node &node, ArrayRef<T> values, Type element) {
  return node.graph.constant(DenseElementsAttr::get(
      RankedTensorType::get({std::ssize(values)}, element), values));
}

static Results importConstant(Node &node) {
  Builder &builder = node.graph.builder;
  if (node.hasAttribute("value"))
    return node.getTensor("value");
  if (node.hasAttribute("value_int"))
    return node.graph.scalar(
        builder.getI64IntegerAttr(node.getInt("value_int")));
  if (node.hasAttribute("value_float"))
    return node.graph.scalar(node.getFloat("value_float"),
                             builder.getF32Type());
  if (node.hasAttribute("value_ints"))
    return makeVector<int64_t>(node, node.getInts("value_ints"),
                               builder.getI64Type());
  if (node.hasAttribute("value_floats"))
    return makeVector<float>(
        node, llvm::to_vector_of<float>(node.getFloats("value_floats")),
        builder.getF32Type());
  return node.error() << "only a dense constant of numbers is supported";
}

static Results importConstantOfShape(Node &node) {
  FailureOr<Shape> shape = node.readSizes(0);
  Value value = node.hasAttribute("value")
                    ? node.getTensor("value")
                    : node.graph.scalar(0, node.graph.builder.getF32Type());
  return failed(shape)
             ? Value()
             : node.graph.broadcast(node.graph.reshape(value, {}), *shape);
}

static Value makeSizes(Node &node, ArrayRef<Size> sizes) {
  Type i64 = node.graph.builder.getI64Type();
  if (llvm::all_of(sizes, std::mem_fn(&Size::isStatic)))
    return makeVector<int64_t>(node, nn::getMaxShape(sizes), i64);
  return node.graph.concat(
      llvm::map_to_vector(sizes,
                          [&](Size size) { return node.graph.range(1, size); }),
      0);
}

static Results importShape(Node &node) {
  int64_t rank = getRank(node[0]);
  auto resolve = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = resolve(node.getInt("start", 0)),
          end = resolve(node.getInt("end", rank));
  return makeSizes(node, ArrayRef(nn::getShape(node[0]))
                             .slice(start, std::max(end, start) - start));
}

static Results importSize(Node &node) {
  return node.graph.sizeValue(nn::getProduct(nn::getShape(node[0])),
                              node.graph.builder.getI64Type());
}

static Results importRange(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  // 16-bit floats are always computed in f32, which is this one's default.
  if (node.getInt("stash_type", 1) != 1)
    return node.error() << "only stash_type=1 is supported";
  Value start = graph.reshape(node.getWide(0), {}),
        delta = graph.reshape(node.getWide(2), {});
  if (!start || !delta || !graph.reshape(node[1], {}))
    return {};
  auto fromPositions = [&](Size count) {
    return graph.add(
        graph.mul(graph.cast(graph.range(count), getElement(start)), delta),
        start);
  };
  if (getElement(start).isFloat()) {
    FailureOr<SmallVector<double>> first = node.readFloats(0),
                                   limit = node.readFloats(1),
                                   step = node.readFloats(2);
    if (node.hasFailed())
      return {};
    double count = (limit->front() - first->front()) / step->front();
    count = std::ceil(getElement(start).isF64() ? count
                                                : static_cast<float>(count));
    if (!(std::abs(count) < limits::kTensorBytes))
      return node.error() << "the range has no end, or too many elements";
    return fromPositions(std::max<int64_t>(static_cast<int64_t>(count), 0));
  }
  FailureOr<Shape> first = node.readSizes(0), limit = node.readSizes(1);
  FailureOr<int64_t> step = node.readInt(2);
  if (node.hasFailed())
    return {};
  if (*step == 0 || *step == INT64_MIN)
    return node.error() << "the step cannot be " << *step;
  Size count = ((limit->front() - first->front()) * (*step < 0 ? -1 : 1))
                   .ceilDiv(std::abs(*step));
  if (count.getMax() <= 0)
    count = 0;
  return *step == 1
             ? graph.cast(graph.range(count, first->front()), getElement(start))
             : fromPositions(count);
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static Results importReshape(Node &node) {
  FailureOr<Shape> shape = node.readSizes(1);
  if (failed(shape))
    return {};
  if (!node.getFlag("allowzero"))
    for (auto [size, old] : llvm::zip(*shape, nn::getShape(node[0])))
      if (size == 0)
        size = old;
  return node.graph.reshape(node[0], *shape);
}

static Results importFlatten(Node &node) {
  Shape shape = nn::getShape(node[0]);
  int64_t given = node.getInt("axis", 1);
  std::optional<int64_t> axis = given == std::ssize(shape)
                                    ? given
                                    : node.graph.resolveAxis(node[0], given);
  if (!axis)
    return {};
  return node.graph.reshape(
      node[0], {nn::getProduct(ArrayRef(shape).take_front(*axis)),
                nn::getProduct(ArrayRef(shape).drop_front(*axis))});
}

static Results importSqueeze(Node &node) {
  bool isAll = !node.hasInput(1) && !node.hasAttribute("axes");
  FailureOr<Ints> axes = node.readInts(1, "axes");
  if (failed(axes) || failed(node.resolveAxes(*axes, getRank(node[0]))))
    return {};
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(nn::getShape(node[0]))) {
    if (isAll && !size.isStatic() && size.getMin() <= 1)
      return node.error() << "without 'axes', the rank would depend on whether "
                          << size.str() << " is 1";
    if (isAll ? size != 1
              : !llvm::is_contained(*axes, static_cast<int64_t>(axis)))
      shape.push_back(size);
  }
  return node.graph.reshape(node[0], shape);
}

static Results importUnsqueeze(Node &node) {
  FailureOr<Ints> axes =
      node.hasInput(1) ? node.readInts(1) : node.getInts("axes");
  if (failed(axes) ||
      failed(node.resolveAxes(*axes, getRank(node[0]) + std::ssize(*axes))))
    return {};
  llvm::sort(*axes);
  Shape shape = nn::getShape(node[0]);
  for (int64_t axis : *axes)
    shape.insert(shape.begin() + axis, 1);
  return node.graph.reshape(node[0], shape);
}

static Results importTranspose(Node &node) {
  Ints reversed = llvm::to_vector(llvm::reverse(llvm::seq(getRank(node[0]))));
  return node.graph.transpose(node[0], node.getInts("perm", reversed));
}

static Results importExpand(Node &node) {
  FailureOr<Shape> shape = node.readSizes(1);
  if (failed(shape))
    return {};
  return node.graph.broadcast(
      node[0],
      nn::broadcastShapes(nn::getShape(node[0]), *shape).value_or(*shape));
}

static Results importTile(Node &node) {
  FailureOr<Shape> repeats = node.readSizes(1);
  if (failed(repeats))
    return {};
  if (std::ssize(*repeats) != getRank(node[0]))
    return node.error() << "expected a count for each axis of "
                        << nn::formatType(node[0].getType()) << ", found "
                        << nn::formatShape(*repeats);
  Shape single, repeated, merged;
  for (auto [size, count] : llvm::zip(nn::getShape(node[0]), *repeats)) {
    if (count != 1) {
      single.push_back(1);
      repeated.push_back(count);
    }
    single.push_back(size);
    repeated.push_back(size);
    merged.push_back(size * count);
  }
  nn::GraphBuilder &graph = node.graph;
  return graph.reshape(
      graph.broadcast(graph.reshape(node[0], single), repeated), merged);
}

ArrayRef<Operator> pantile::onnx::getShapeOperators() {
  static constexpr Operator kOperators[] = {
      {"Constant", 0, importConstant, "Not sparse."},
      {"ConstantOfShape", 1, importConstantOfShape, "The shape is known."},
      {"Expand", 2, importExpand, "`shape` is known."},
      {"Flatten", 1, importFlatten},
      {"Range", 3, importRange, "All inputs are known."},
      {"Reshape", 2, importReshape, "`shape` is known."},
      {"Shape", 1, importShape},
      {"Size", 1, importSize},
      {"Squeeze", 1, importSqueeze, "`axes` is known."},
      {"Tile", 2, importTile, "`repeats` is known."},
      {"Transpose", 1, importTranspose},
      {"Unsqueeze", 1, importUnsqueeze, "`axes` is known."},
  };
  return kOperators;
}
