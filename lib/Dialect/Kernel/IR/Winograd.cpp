//===- Winograd.cpp - Winograd's transforms as loop nests -----------------===//
//
// The matrices come from Toom-Cook interpolation, so any tile and filter size
// has them. Each transform is an ordinary loop nest with the coefficients in
// its body; a back end may know a faster way to run it.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Winograd.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include <cmath>

using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

LogicalResult WinogradAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DenseI64ArrayAttr tile,
                                   DenseI64ArrayAttr taps,
                                   DenseI64ArrayAttr strides) {
  if (tile.size() != 2 || taps.size() != 2 || (strides && strides.size() != 2))
    return emitError() << "expected sizes for rows and columns";
  for (unsigned axis : {0, 1}) {
    int64_t stride = strides ? strides[axis] : 1;
    if (tile[axis] < 1 || taps[axis] < 1 || stride < 1 ||
        tile[axis] > getLargestTile(taps[axis], stride))
      return emitError() << "a transform has 1 to " << kMaxPoints << " points";
  }
  return success();
}

/// The finite points to interpolate at; one more is at infinity. Opposite
/// points share most of their arithmetic, and powers of two round least.
static SmallVector<double> getPoints(int64_t count) {
  SmallVector<double> points;
  if (count % 2 == 1)
    points.push_back(0);
  for (double magnitude : {1.0, 2.0, 0.5})
    if (std::ssize(points) < count)
      points.append({magnitude, -magnitude});
  return points;
}

/// The coefficients of the product of `x - root`, from the constant one up.
static SmallVector<double, 8> expandRoots(ArrayRef<double> roots) {
  SmallVector<double, 8> coefficients = {1};
  for (double root : roots) {
    coefficients.insert(coefficients.begin(), 0);
    for (size_t power = 0; power + 1 < coefficients.size(); ++power)
      coefficients[power] -= root * coefficients[power + 1];
  }
  return coefficients;
}

static WinogradMatrices interpolate(int64_t tile, int64_t taps) {
  WinogradMatrices matrices;
  if (taps == 1) {
    for (int64_t position : llvm::seq(tile))
      matrices.input.emplace_back(tile, 0)[position] = 1;
    return {matrices.input, Matrix(tile, {1}), matrices.input};
  }
  SmallVector<double> points = getPoints(tile + taps - 2);
  matrices.output.resize(tile);
  for (auto [position, point] : llvm::enumerate(points)) {
    SmallVector<double> others = points;
    others.erase(others.begin() + position);
    double scale = 1;
    for (double other : others)
      scale *= point - other;
    matrices.input.push_back(expandRoots(others));
    matrices.input.back().push_back(0);
    matrices.filter.emplace_back();
    for (int64_t power : llvm::seq(taps))
      matrices.filter.back().push_back(std::pow(point, power) / scale);
    for (int64_t power : llvm::seq(tile))
      matrices.output[power].push_back(std::pow(point, power));
  }
  matrices.input.push_back(expandRoots(points));
  matrices.filter.emplace_back(taps, 0).back() = 1;
  for (int64_t power : llvm::seq(tile))
    matrices.output[power].push_back(power == tile - 1 ? 1 : 0);
  return matrices;
}

WinogradMatrices kernel::getWinogradMatrices(WinogradAttr form, unsigned axis) {
  int64_t tile = form.getTile()[axis], taps = form.getTaps()[axis],
          stride = form.getStride(axis);
  WinogradMatrices matrices{.output = Matrix(tile)};
  for (int64_t offset : llvm::seq(std::min(stride, taps))) {
    auto interleave = [&](const Matrix &from, Matrix &to, int64_t columns) {
      for (ArrayRef<double> row : from) {
        auto &spread = to.emplace_back(columns, 0);
        for (auto [position, entry] : llvm::enumerate(row))
          spread[position * stride + offset] = entry;
      }
    };
    WinogradMatrices own =
        interpolate(tile, llvm::divideCeilSigned(taps - offset, stride));
    interleave(own.input, matrices.input, form.getPoints(axis));
    interleave(own.filter, matrices.filter, taps);
    for (auto [row, more] : llvm::zip(matrices.output, own.output))
      row.append(more);
  }
  return matrices;
}

DenseElementsAttr kernel::getMatrixAttr(MLIRContext *context,
                                        const Matrix &matrix) {
  SmallVector<float> elements;
  for (ArrayRef<double> row : matrix)
    llvm::append_range(elements, row);
  auto type =
      RankedTensorType::get({std::ssize(matrix), std::ssize(matrix.front())},
                            Float32Type::get(context));
  return DenseElementsAttr::get(type, ArrayRef(elements));
}

/// Multiplies `value` by an entry of `matrix`.
static Value scale(nn::Iteration &iteration, Value value, const Matrix &matrix,
                   Value row, Value column) {
  OpBuilder &builder = iteration.builder;
  Value table = arith::ConstantOp::create(
      builder, iteration.location, getMatrixAttr(builder.getContext(), matrix));
  Value entry = tensor::ExtractOp::create(builder, iteration.location, table,
                                          ValueRange{row, column});
  return arith::MulFOp::create(builder, iteration.location, value, entry);
}

static nn::LoopNest makeNest(Value result, ArrayRef<StringRef> names,
                             WinogradAttr form) {
  nn::Shape sizes = nn::getShape(result);
  nn::LoopNest nest{.rank = static_cast<unsigned>(sizes.size())};
  sizes.append({form.getPoints(0), form.getPoints(1)});
  for (auto [name, size] : llvm::zip_equal(names, sizes))
    nest.loops.push_back({name.str(), size});
  return nest;
}

//===----------------------------------------------------------------------===//
// WinogradInputOp
//===----------------------------------------------------------------------===//

FailureOr<RankedTensorType> WinogradInputOp::inferType() {
  nn::Shape input = nn::getShape(getInput());
  if (input.size() != 4 || !getInput().getType().getElementType().isF32())
    return emitOpError("needs an f32 tensor of rank 4");
  WinogradAttr form = getForm();
  nn::Shape shape = {form.getPoints(0), form.getPoints(1), input[0], input[1]};
  for (unsigned axis : {0, 1}) {
    nn::Size slack = input[axis + 2] + getPadBefore()[axis] +
                     getPadAfter()[axis] - form.getTaps()[axis];
    shape.push_back((slack.floorDiv(form.getStride(axis)) + 1)
                        .ceilDiv(form.getTile()[axis]));
  }
  return nn::getCheckedType(getLoc(), shape, Float32Type::get(getContext()));
}

nn::LoopNest WinogradInputOp::getLoopNest() {
  nn::LoopNest nest = makeNest(*this,
                               {"point_row", "point_col", "batch", "in_channel",
                                "tile_row", "tile_col", "row", "col"},
                               getForm());
  auto loop = [&](unsigned i) { return getAffineDimExpr(i, getContext()); };
  SmallVector<AffineExpr> indices = {loop(2), loop(3)};
  nn::Access access{.padBefore = {0, 0}, .padAfter = {0, 0}};
  nn::Shape input = nn::getShape(getInput());
  for (unsigned axis : {0, 1}) {
    int64_t stride = getForm().getStride(axis), before = getPadBefore()[axis],
            step = getForm().getTile()[axis] * stride;
    indices.push_back(loop(4 + axis) * step + loop(6 + axis));
    nn::Size beyond = nest.loops[4 + axis].size * step +
                      (getForm().getTaps()[axis] - stride) - before -
                      input[axis + 2];
    access.padBefore.push_back(before);
    access.padAfter.push_back(beyond.isStatic()
                                  ? std::max<int64_t>(beyond.getStatic(), 0)
                                  : getPadAfter()[axis] + step - stride);
  }
  access.map = AffineMap::get(8, 0, indices, getContext());
  access.padValue = nn::getScalarAttr(getType().getElementType(), 0);
  if (llvm::sum_of(access.padBefore) + llvm::sum_of(access.padAfter) == 0)
    access = {access.map};
  nest.accesses.push_back(access);
  return nest;
}

Value WinogradInputOp::buildIteration(nn::Iteration &iteration) {
  Value value = iteration.getElement(0);
  for (unsigned axis : {0, 1})
    value = scale(iteration, value, getWinogradMatrices(getForm(), axis).input,
                  iteration.getPosition(axis), iteration.getPosition(6 + axis));
  return value;
}

//===----------------------------------------------------------------------===//
// WinogradOutputOp
//===----------------------------------------------------------------------===//

FailureOr<RankedTensorType> WinogradOutputOp::inferType() {
  nn::Shape input = nn::getShape(getInput()), size = nn::getShape(getSize());
  if (input.size() != 6 || size.size() != 2)
    return emitOpError("needs a tensor of rank 6 and two sizes");
  for (unsigned axis : {0, 1})
    if (input[axis] != getForm().getPoints(axis) ||
        input[axis + 4] != size[axis].ceilDiv(getForm().getTile()[axis]))
      return emitOpError("has an input that does not match its form and size");
  return nn::getTensorType({input[2], input[3], size[0], size[1]},
                           getInput().getType().getElementType());
}

nn::LoopNest WinogradOutputOp::getLoopNest() {
  nn::LoopNest nest = makeNest(
      *this, {"batch", "out_channel", "row", "col", "point_row", "point_col"},
      getForm());
  auto loop = [&](unsigned i) { return getAffineDimExpr(i, getContext()); };
  ArrayRef<int64_t> tile = getForm().getTile();
  nest.accesses.push_back(
      {AffineMap::get(6, 0,
                      {loop(4), loop(5), loop(0), loop(1),
                       loop(2).floorDiv(tile[0]), loop(3).floorDiv(tile[1])},
                      getContext())});
  return nest;
}

Value WinogradOutputOp::buildIteration(nn::Iteration &iteration) {
  Value value = iteration.getElement(0);
  for (unsigned axis : {0, 1}) {
    Value offset = arith::RemUIOp::create(
        iteration.builder, iteration.location, iteration.getPosition(2 + axis),
        iteration.getSize(getForm().getTile()[axis]));
    value = scale(iteration, value, getWinogradMatrices(getForm(), axis).output,
                  offset, iteration.getPosition(4 + axis));
  }
  return value;
}
