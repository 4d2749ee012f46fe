//===- Views.cpp - nn ops that only renumber elements ---------------------===//
//
// A view is its operand's memory under other strides.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Views.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/NN.h"

using namespace mlir;
using namespace pantile::nn;

Value pantile::nn::getViewed(Value value) {
  while (auto view = value.getDefiningOp<ViewOpInterface>())
    value = view->getOperand(0);
  return value;
}

std::optional<Strides> TransposeOp::getViewStrides(const Strides &source) {
  return Strides{source.offset,
                 Shape(applyPermutation(source.steps, getPermutation()))};
}

std::optional<Strides> BroadcastOp::getViewStrides(const Strides &source) {
  Shape from = nn::getShape(getInput());
  Shape steps(getType().getRank() - from.size(), 0);
  for (auto [size, step] : llvm::zip(from, source.steps))
    steps.push_back(size == 1 ? 0 : step);
  return Strides{source.offset, steps};
}

std::optional<Strides> SliceOp::getViewStrides(const Strides &source) {
  Strides view = source;
  Size &step = view.steps[getAxis()];
  view.offset = view.offset + step * Size::get(getStart());
  step = step * static_cast<int64_t>(getStep());
  return view;
}

/// From the innermost dimension outwards, each run of source dimensions that is
/// contiguous in memory must hold a whole number of result dimensions.
std::optional<Strides> ReshapeOp::getViewStrides(const Strides &source) {
  Shape from = nn::getShape(getInput()), to = nn::getShape(getResult());
  Strides view{source.offset, Shape(to.size(), 1)};
  if (getProduct(from) == 0)
    return view;
  SmallVector<std::pair<Size, Size>> runs;
  for (auto [size, step] : llvm::reverse(llvm::zip(from, source.steps))) {
    if (size == 1)
      continue;
    if (!runs.empty() && runs.back().first * runs.back().second == step)
      runs.back().first = runs.back().first * size;
    else
      runs.emplace_back(size, step);
  }

  int64_t dim = std::ssize(to) - 1;
  for (auto [length, step] : runs) {
    for (Size covered = 1; covered != length; --dim) {
      if (dim < 0 || covered.getMax() > length.getMax())
        return std::nullopt;
      view.steps[dim] = step * covered;
      covered = covered * to[dim];
    }
  }
  return view;
}
