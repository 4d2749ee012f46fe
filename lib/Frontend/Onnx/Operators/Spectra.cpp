//===- Spectra.cpp - Fourier transforms and their windows -----------------===//
//
// These work out tables in double precision. The formulas are in spectra.pnt.
//
//===----------------------------------------------------------------------===//

#include "../Operators.h"
#include <numbers>

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Size;

/// Bounds the tables below, and so the matrix of a transform.
static constexpr int64_t kLongestTable = 1 << 14;

static Value makeTable(Node &node, int64_t length, Type element,
                       function_ref<double(int64_t)> entry) {
  if (length < 1 || length > kLongestTable) {
    node.error() << "the length must be from 1 to " << kLongestTable
                 << ", found " << length;
    return {};
  }
  auto entries = llvm::map_to_vector(llvm::seq(length), entry);
  auto type = RankedTensorType::get(length, node.graph.builder.getF64Type());
  return node.graph.cast(
      node.graph.constant(DenseElementsAttr::get(type, ArrayRef(entries))),
      element);
}

/// The cosine of `part / whole` turns, which is exactly 0 where it should be.
static double getCosine(int64_t part, int64_t whole) {
  double turns = std::abs(std::remainder(
      static_cast<double>(part) / static_cast<double>(whole), 1));
  return std::sin(2 * std::numbers::pi * (0.25 - turns));
}

/// The cosines and the sines of `length` equal steps around a circle.
static SmallVector<Value> makeCircle(Node &node, int64_t length) {
  Type element = getElement(node.getWide(0));
  if (!element.isFloat())
    node.error() << "expected floats, found "
                 << nn::formatType(node[0].getType());
  return {makeTable(node, length, element,
                    [&](int64_t step) { return getCosine(step, length); }),
          makeTable(node, length, element, [&](int64_t step) {
            return getCosine(4 * step - length, 4 * length);
          })};
}

static FailureOr<int64_t> getFixedSize(Node &node, Value tensor, int64_t axis) {
  std::optional<int64_t> resolved = node.graph.resolveAxis(tensor, axis);
  if (!resolved)
    return failure();
  Size size = nn::getShape(tensor)[*resolved];
  if (!size.isStatic())
    return node.error() << "the length of a transform must be fixed, found "
                        << size.str();
  return size.getStatic();
}

static Results importDft(Node &node) {
  bool inverse = node.getFlag("inverse"), onesided = node.getFlag("onesided");
  int64_t axis = node.opset < 20    ? node.getInt("axis", 1)
                 : node.hasInput(2) ? node.readInt(2).value_or(0)
                                    : -2;
  FailureOr<int64_t> length =
      node.hasInput(1) ? node.readInt(1) : getFixedSize(node, node[0], axis);
  if (node.hasFailed())
    return {};
  if (inverse && onesided && !node.hasInput(1))
    length = 2 * (*length - 1);
  return node.call("_dft", {node.getWide(0), Size(axis),
                            makeCircle(node, *length), inverse, onesided});
}

static Results importStft(Node &node) {
  FailureOr<int64_t> step = node.readInt(1);
  FailureOr<int64_t> length = node.hasInput(3) ? node.readInt(3)
                              : node.hasInput(2)
                                  ? getFixedSize(node, node[2], 0)
                                  : getFixedSize(node, node[0], 1);
  if (node.hasFailed())
    return {};
  FunctionLibrary::Argument window;
  if (node.hasInput(2))
    window = node.getWide(2);
  return node.call("_stft",
                   {node.getWide(0), Size(*step), makeCircle(node, *length),
                    node.getFlag("onesided", true), window});
}

/// Each window is a sum of cosines of 0, 1 and 2 turns.
static Results importWindow(Node &node) {
  std::array<double, 3> weights = {0.5, 0.5, 0};
  if (node.getType() == "BlackmanWindow")
    weights = {0.42, 0.5, 0.08};
  else if (node.getType() == "HammingWindow" && node.opset < 29)
    weights = {25.0 / 46, 21.0 / 46, 0};
  else if (node.getType() == "HammingWindow")
    weights = {node.getFloat("alpha", 0.54), node.getFloat("beta", 0.46), 0};
  Type element =
      node.getElementType("output_datatype", node.graph.builder.getF32Type());
  FailureOr<int64_t> length = node.readInt(0);
  bool isPeriodic = node.getFlag("periodic", true);
  if (node.hasFailed())
    return {};
  return makeTable(node, *length, element, [&](int64_t index) {
    int64_t period = isPeriodic ? *length : *length - 1;
    return weights[0] - weights[1] * getCosine(index, period) +
           weights[2] * getCosine(2 * index, period);
  });
}

ArrayRef<Operator> pantile::onnx::getSpectrumOperators() {
  constexpr StringLiteral kWindow = "`size` is known, and at most 16384.";
  static constexpr Operator kOperators[] = {
      {"BlackmanWindow", 1, importWindow, kWindow},
      {"DFT", 1, importDft,
       "The axis and the length, at most 16384, are known. It is a matrix "
       "product, not a fast transform."},
      {"HammingWindow", 1, importWindow, kWindow},
      {"HannWindow", 1, importWindow, kWindow},
      {"STFT", 2, importStft,
       "The step and the length are known. As for `DFT`."},
  };
  return kOperators;
}
