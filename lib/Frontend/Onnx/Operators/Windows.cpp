//===- Windows.cpp - Convolution and pooling ------------------------------===//
//
// All of them describe their window with the same attributes.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include "pantile/Dialect/NN/IR/Layers.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Shape;
using nn::Size;

static StringRef getAutoPad(Node &node) {
  // Old exporters write an empty string for the default.
  return node.getChoice("auto_pad",
                        {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
}

/// The attributes as they are written, before `auto_pad`.
static FailureOr<nn::Window> readWindow(Node &node, Value input, size_t rank) {
  Ints pads = node.getInts("pads", Ints(2 * rank, 0));
  nn::Window window{node.getInts("strides", Ints(rank, 1)),
                    node.getInts("dilations", Ints(rank, 1))};
  if (getRank(input) != static_cast<int64_t>(rank) + 2)
    return node.error() << "expected a batch, channels and " << rank
                        << " spatial dimensions, found "
                        << nn::formatType(input.getType());
  if (pads.size() != 2 * rank || window.strides.size() != rank ||
      window.dilations.size() != rank)
    return node.error() << "the strides, dilations or pads do not suit " << rank
                        << " dimensions";
  if (llvm::any_of(window.strides, [](int64_t stride) { return stride < 1; }))
    return node.error() << "a stride must be positive";
  if (getAutoPad(node) == "VALID")
    llvm::fill(pads, 0);
  window.padBefore.assign(pads.begin(), pads.begin() + rank);
  window.padAfter.assign(pads.begin() + rank, pads.end());
  return window;
}

/// Shares `total` between the ends of `dim`.
static LogicalResult splitPadding(Node &node, nn::Window &window, size_t dim,
                                  Size total) {
  if (!total.isStatic())
    return node.error() << "the padding would depend on a bounded size; give "
                           "--shape a fixed one";
  int64_t less = total.floorDiv(2).getStatic(), more = total.getStatic() - less;
  std::tie(window.padBefore[dim], window.padAfter[dim]) =
      getAutoPad(node) == "SAME_UPPER" ? std::pair(less, more)
                                       : std::pair(more, less);
  return success();
}

/// How a convolution or a pooling slides `kernel` over `input`.
static FailureOr<nn::Window> getWindow(Node &node, Value input,
                                       ArrayRef<int64_t> kernel) {
  FailureOr<nn::Window> window = readWindow(node, input, kernel.size());
  if (failed(window) || !getAutoPad(node).starts_with("SAME"))
    return window;
  for (auto [dim, taps] : llvm::enumerate(kernel)) {
    Size length = nn::getShape(input)[dim + 2];
    int64_t stride = window->strides[dim];
    Size total = (length.ceilDiv(stride) - 1) * stride +
                 (Size(taps) - 1) * window->dilations[dim] + 1 - length;
    if (failed(
            splitPadding(node, *window, dim, total.getMax() < 0 ? 0 : total)))
      return failure();
  }
  return window;
}

/// The spatial sizes of a convolution's `filter`.
static FailureOr<Ints> getKernel(Node &node, Value filter) {
  Ints kernel = nn::getMaxShape(nn::getShape(filter));
  if (kernel.size() < 3)
    return node.error() << nn::formatType(filter.getType()) << " is no filter";
  kernel.erase(kernel.begin(), kernel.begin() + 2);
  if (node.getInts("kernel_shape", kernel) != kernel)
    return node.error() << "'kernel_shape' differs from the filter, "
                        << nn::formatType(filter.getType());
  return kernel;
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

static Value addBias(Node &node, Value result) {
  return node.hasInput(2) ? node.call("_add_bias", {result, node.getWide(2)})
                          : result;
}

Value pantile::onnx::convolve(Node &node, Value input, Value filter) {
  if (!input || !filter)
    return {};
  FailureOr<Ints> kernel = getKernel(node, filter);
  if (failed(kernel))
    return {};
  FailureOr<nn::Window> window = getWindow(node, input, *kernel);
  if (failed(window))
    return {};
  return node.graph.conv(input, filter, *window, node.getInt("group", 1));
}

static Results importConv(Node &node) {
  Value input = node.getWide(0);
  return addBias(node, convolve(node, input, node.getWide(1)));
}

static Results importConvTranspose(Node &node) {
  Value input = node.getWide(0), filter = node.getWide(1);
  FailureOr<Ints> kernel = getKernel(node, filter);
  if (failed(kernel))
    return {};
  FailureOr<nn::Window> window = readWindow(node, input, kernel->size());
  if (failed(window))
    return {};
  size_t rank = kernel->size();
  Ints extra = node.getInts("output_padding", Ints(rank, 0));
  Ints wanted = node.getInts("output_shape", Ints());
  if (extra.size() != rank || (!wanted.empty() && wanted.size() != rank))
    return node.error() << "'output_padding' or 'output_shape' does not suit "
                        << rank << " dimensions";
  bool isSame = getAutoPad(node).starts_with("SAME");
  for (auto [dim, taps] : llvm::enumerate(*kernel)) {
    Size length = nn::getShape(input)[dim + 2], stride = window->strides[dim];
    Size whole = (length - 1) * stride +
                 (Size(taps) - 1) * window->dilations[dim] + 1 + extra[dim];
    if (isSame || !wanted.empty()) {
      Size total = whole - (wanted.empty() ? length * stride : wanted[dim]);
      if (failed(splitPadding(node, *window, dim, total)))
        return {};
      // A result that is longer than the input reaches grows at its end.
      if (total.getStatic() < 0)
        std::tie(window->padBefore[dim], window->padAfter[dim]) =
            std::pair(0, total.getStatic());
    }
    window->padAfter[dim] =
        (Size(window->padAfter[dim]) - extra[dim]).getStatic();
  }
  return addBias(node, node.graph.convTranspose(input, filter, *window,
                                                node.getInt("group", 1)));
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

/// With `auto_pad`, the standard's two formulas give the same size.
static bool roundsUp(Node &node) {
  return node.getFlag("ceil_mode") &&
         llvm::is_contained({"NOTSET", ""}, getAutoPad(node));
}

/// The first row-major position in `input` at which each window has `largest`.
static Value findLargest(Node &node, Value input, Value largest,
                         ArrayRef<int64_t> kernel, const nn::Window &window) {
  nn::GraphBuilder &graph = node.graph;
  Builder &builder = graph.builder;
  Shape shape = nn::getShape(input);
  SmallVector<nn::Loop> loops, taps;
  for (auto [dim, size] : llvm::enumerate(nn::getShape(largest)))
    loops.push_back({"d" + std::to_string(dim), size});
  Ints before(2, 0), after(2, 0);
  SmallVector<AffineExpr> indices = {builder.getAffineDimExpr(0),
                                     builder.getAffineDimExpr(1)};
  for (auto [dim, count] : llvm::enumerate(kernel)) {
    taps.push_back({"k" + std::to_string(dim), count});
    before.push_back(window.padBefore[dim]);
    // Room for a window that hangs over the padding.
    after.push_back(window.padAfter[dim] + window.strides[dim]);
    indices.push_back(builder.getAffineDimExpr(dim + 2) * window.strides[dim] +
                      builder.getAffineDimExpr(dim + loops.size()) *
                          window.dilations[dim]);
  }
  unsigned count = loops.size() + taps.size();
  auto sliding = AffineMap::get(count, 0, indices, builder.getContext());
  TypedAttr never = nn::getIdentity(nn::Combiner::Min, builder.getI64Type());
  Value positions = graph.reshape(graph.range(nn::getProduct(shape)), shape);
  return graph.index(
      nn::Combiner::Min,
      {graph.pad(input, before, after, nn::getScalarAttr(getElement(input), 0)),
       graph.pad(positions, before, after, never), largest},
      {sliding, sliding,
       builder.getMultiDimIdentityMap(count).getMajorSubMap(loops.size())},
      loops, taps, [&](ValueRange x) {
        Value isIt =
            graph.map(Function::Or, {graph.map(Function::Eq, {x[0], x[2]}),
                                     graph.map(Function::Ne, {x[0], x[0]})});
        return graph.map(Function::Select, {isIt, x[1], graph.scalar(never)});
      });
}

static Results importMaxPool(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value input = node.getWide(0);
  Ints kernel = node.getInts("kernel_shape");
  FailureOr<nn::Window> window = getWindow(node, input, kernel);
  if (failed(window))
    return {};
  bool isColumnMajor = node.getFlag("storage_order");
  Value largest = nn::maxPool(graph, input, kernel, *window, roundsUp(node));
  if (!largest || !node.hasOutput(1))
    return largest;
  Value positions = findLargest(node, input, largest, kernel, *window);
  if (isColumnMajor) {
    Shape shape = nn::getShape(input);
    Ints order = llvm::to_vector(llvm::seq(std::ssize(shape)));
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(order.begin() + 2, order.end());
    Value table = graph.transpose(
        graph.reshape(graph.range(nn::getProduct(shape)), shape), order);
    positions =
        graph.gather(graph.reshape(table, nn::getProduct(shape)), positions, 0);
  }
  return ArrayRef<Value>{largest, positions};
}

static Results importAveragePool(Node &node) {
  Ints kernel = node.getInts("kernel_shape");
  FailureOr<nn::Window> window = getWindow(node, node[0], kernel);
  if (failed(window))
    return {};
  bool countsPadding = node.getFlag("count_include_pad");
  auto average = [&](bool ceilMode) {
    return nn::averagePool(node.graph, node.getWide(0), kernel, *window,
                           ceilMode, countsPadding);
  };
  Value result = average(roundsUp(node));
  // The standard's own test counts the overhang here, and ONNX Runtime does
  // not.
  if (result && countsPadding && llvm::product_of(window->dilations) > 1)
    if (Value inside = average(false);
        inside && inside.getType() != result.getType())
      return node.error() << "with 'dilations' and 'count_include_pad', it is "
                             "not defined whether "
                             "the overhang of 'ceil_mode' counts";
  return result;
}

static Results importLpPool(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Ints kernel = node.getInts("kernel_shape");
  FailureOr<nn::Window> window = getWindow(node, node[0], kernel);
  if (failed(window))
    return {};
  int64_t p = node.getInt("p", 2);
  Value size = graph.map(Function::Abs, node.getWide(0));
  Value powers = graph.map(
      Function::Pow, {size, graph.scalarLike(size, static_cast<double>(p))});
  return node.call(
      "_root",
      {nn::sumPool(graph, powers, kernel, *window, roundsUp(node)), Size(p)});
}

ArrayRef<Operator> pantile::onnx::getWindowOperators() {
  static constexpr StringRef kRank = "1 to 3 spatial dimensions.";
  static constexpr Operator kOperators[] = {
      {"AveragePool", 1, importAveragePool,
       "1 to 3 spatial dimensions. A dilated window with `count_include_pad` "
       "may not overhang through `ceil_mode`."},
      {"Conv", 2, importConv, kRank},
      {"ConvTranspose", 2, importConvTranspose, kRank},
      {"LpPool", 1, importLpPool, kRank},
      {"MaxPool", 1, importMaxPool, kRank},
  };
  return kOperators;
}
