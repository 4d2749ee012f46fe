//===- ShapeInference.cpp - Result types of nn ops ------------------------===//
//
// These errors reach users as they are, so they speak of shapes as the model
// language spells them.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"

using namespace mlir;
using namespace pantile::nn;

using Inferred = FailureOr<RankedTensorType>;

/// An error without the note that prints the op.
static InFlightDiagnostic refuse(Operation *op) {
  return emitError(op->getLoc());
}

static std::string describe(Value value) { return formatType(value.getType()); }

/// `shape` with the element type of the op's sums, or else of its first
/// operand.
static Inferred withShape(Operation *op, ArrayRef<Size> shape) {
  auto sum = op->getAttrOfType<TypeAttr>(kSumTypeAttr);
  return getCheckedType(op->getLoc(), shape,
                        sum ? sum.getValue()
                            : getElementTypeOrSelf(op->getOperand(0)));
}

static LogicalResult checkSameElement(Operation *op, ValueRange values) {
  for (Value value : values)
    if (getElementTypeOrSelf(value) != getElementTypeOrSelf(values.front()))
      return refuse(op) << "cannot combine " << describe(values.front())
                        << " with " << describe(value)
                        << ": the element types differ";
  return success();
}

/// Only a product with a type for its sums may mix element types.
static LogicalResult checkFactors(Operation *op) {
  return op->hasAttr(kSumTypeAttr) ? success()
                                   : checkSameElement(op, op->getOperands());
}

/// Checks that `axes` rise and exist in the first operand.
static LogicalResult checkAxes(Operation *op, ArrayRef<int64_t> axes) {
  Value input = op->getOperand(0);
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= cast<ShapedType>(input.getType()).getRank())
      return refuse(op) << describe(input) << " has no axis " << axis;
    if (std::exchange(previous, axis) >= axis)
      return refuse(op) << "axis " << axis << " is repeated or out of order";
  }
  return success();
}

static LogicalResult checkFloat(Operation *op, StringRef what) {
  if (getElementTypeOrSelf(op->getOperand(0)).isFloat())
    return success();
  return refuse(op) << what << " needs a floating-point tensor, got "
                    << describe(op->getOperand(0));
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

Inferred MapOp::inferType() {
  Function function = getFunction();
  StringRef name = stringifyFunction(function);
  if (getInputs().size() != getArity(function))
    return refuse(*this) << name << " takes " << getArity(function)
                         << " operands, got " << getInputs().size();
  ValueRange data = getInputs();
  if (function == Function::Select) {
    if (!getElementTypeOrSelf(data.front()).isInteger(1))
      return refuse(*this) << "a condition must be bool, got "
                           << describe(data.front());
    data = data.drop_front();
  }
  if (failed(checkSameElement(*this, data)))
    return failure();

  Type element = getElementTypeOrSelf(data.front());
  auto isWithin = [&](Function first, Function last) {
    return first <= function && function <= last;
  };
  if (isWithin(Function::Floor, Function::Sigmoid) || function == Function::Pow)
    if (failed(checkFloat(*this, name)))
      return failure();
  if (function == Function::Not ||
      isWithin(Function::And, Function::ShiftRight))
    if (element.isFloat())
      return refuse(*this) << name << " needs integers or bool, got "
                           << describe(data.front());
  if (element.isInteger(1) && (isWithin(Function::Neg, Function::Abs) ||
                               isWithin(Function::Add, Function::Rem)))
    return refuse(*this) << name << " needs numbers, got "
                         << describe(data.front());
  if (isWithin(Function::Eq, Function::Ge))
    element = IntegerType::get(getContext(), 1);

  Shape shape;
  for (Value input : getInputs()) {
    std::optional<Shape> joined = broadcastShapes(shape, getShape(input));
    if (!joined)
      return refuse(*this) << "cannot broadcast " << formatShape(shape)
                           << " with " << formatShape(getShape(input));
    shape = *joined;
  }
  return getCheckedType(getLoc(), shape, element);
}

Inferred CastOp::inferType() {
  return getCheckedType(getLoc(), getShape(getInput()), getTo());
}

Inferred CopyOp::inferType() { return getInput().getType(); }

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Inferred MatmulOp::inferType() {
  if (failed(checkFactors(*this)))
    return failure();
  Shape lhs = getShape(getLhs()), rhs = getShape(getRhs());
  auto mismatch = [&] {
    return refuse(*this) << "cannot multiply " << formatShape(lhs) << " by "
                         << formatShape(rhs) << ": ";
  };
  if (lhs.size() < 2 || rhs.size() < 2)
    return mismatch() << "both need two dimensions or more";
  if (lhs.back() != rhs.end()[-2])
    return mismatch() << "the inner sizes " << lhs.back().str() << " and "
                      << rhs.end()[-2].str() << " differ";
  std::optional<Shape> shape =
      broadcastShapes(ArrayRef(lhs).drop_back(2), ArrayRef(rhs).drop_back(2));
  if (!shape)
    return mismatch() << "the leading dimensions do not broadcast";
  shape->append({lhs.end()[-2], rhs.back()});
  return withShape(*this, *shape);
}

/// Checks the attributes that all sliding-window ops share.
template <typename Op>
static LogicalResult checkWindow(Op op, ArrayRef<int64_t> window,
                                 bool allowsNegativePadding = false) {
  constexpr int64_t kLargest = int64_t{1} << 30;
  size_t rank = window.size();
  if (rank < 1 || rank > 3)
    return refuse(op) << "a window has 1 to 3 dimensions, got " << rank;
  if (getShape(op.getInput()).size() != rank + 2)
    return refuse(op) << "expected a batch, channels and " << rank
                      << " spatial dimensions, got " << describe(op.getInput());
  int64_t leastPadding = allowsNegativePadding ? -kLargest : 0;
  std::tuple<StringRef, ArrayRef<int64_t>, int64_t> lists[] = {
      {"kernel", window, 1},
      {"stride", op.getStrides(), 1},
      {"dilation", op.getDilations(), 1},
      {"padding", op.getPadBefore(), leastPadding},
      {"padding", op.getPadAfter(), leastPadding}};
  for (auto [name, values, least] : lists) {
    if (values.size() != rank)
      return refuse(op) << name << " needs " << rank << " values, got "
                        << values.size();
    for (int64_t value : values)
      if (value < least || value > kLargest)
        return refuse(op) << name << " must be between " << least << " and "
                          << kLargest << ", got " << value;
  }
  return success();
}

/// The result of sliding `window` over the input.
template <typename Op>
static Inferred inferSliding(Op op, Size channels, ArrayRef<int64_t> window) {
  Shape shape = getShape(op.getInput());
  shape[1] = channels;
  for (auto [dim, taps] : llvm::enumerate(window)) {
    int64_t span = (taps - 1) * op.getDilations()[dim] + 1;
    Size padded =
        shape[dim + 2] + op.getPadBefore()[dim] + op.getPadAfter()[dim];
    if (padded.getMin() < span)
      return refuse(op) << "a window of " << span << " does not fit axis "
                        << dim + 2 << " of " << describe(op.getInput())
                        << ", whose padded size "
                        << (padded.isStatic() ? "is " : "can be ")
                        << padded.getMin();
    shape[dim + 2] = (padded - span).floorDiv(op.getStrides()[dim]) + 1;
  }
  return withShape(op, shape);
}

/// Checks a filter against the input. `channelsOf` gives the channels that the
/// filter's shape asks of the input.
template <typename Op>
static LogicalResult
checkFilter(Op op, function_ref<Size(ArrayRef<int64_t>)> channelsOf) {
  RankedTensorType filter = op.getFilter().getType();
  if (!filter.hasStaticShape() || filter.getRank() < 3)
    return refuse(op) << "a filter needs a fixed shape of rank 3 to 5, got "
                      << describe(op.getFilter());
  if (failed(checkFactors(op)) ||
      failed(checkWindow(op, filter.getShape().drop_front(2),
                         std::is_same_v<Op, ConvTransposeOp>)))
    return failure();
  auto groups = static_cast<int64_t>(op.getGroups());
  if (groups < 1 || filter.getDimSize(0) % groups != 0)
    return refuse(op) << filter.getDimSize(0) << " channels do not divide into "
                      << groups << " groups";
  Size channels = channelsOf(filter.getShape());
  if (getShape(op.getInput())[1] != channels)
    return refuse(op) << "filter " << describe(op.getFilter()) << " expects "
                      << channels.str() << " input channels, got "
                      << describe(op.getInput());
  return success();
}

Inferred ConvOp::inferType() {
  if (failed(checkFilter(*this, [&](ArrayRef<int64_t> filter) {
        return Size(filter[1]) * static_cast<int64_t>(getGroups());
      })))
    return failure();
  ArrayRef<int64_t> filter = getFilter().getType().getShape();
  return inferSliding(*this, filter[0], filter.drop_front(2));
}

Inferred ConvTransposeOp::inferType() {
  if (failed(checkFilter(
          *this, [](ArrayRef<int64_t> filter) { return Size(filter[0]); })))
    return failure();
  ArrayRef<int64_t> filter = getFilter().getType().getShape();
  Shape shape = getShape(getInput());
  shape[1] = Size(filter[1]) * static_cast<int64_t>(getGroups());
  for (auto [dim, taps] : llvm::enumerate(filter.drop_front(2)))
    shape[dim + 2] = (shape[dim + 2] - 1) * getStrides()[dim] +
                     (taps - 1) * getDilations()[dim] + 1 -
                     getPadBefore()[dim] - getPadAfter()[dim];
  return withShape(*this, shape);
}

Inferred PoolOp::inferType() {
  if (failed(checkWindow(*this, getWindow())))
    return failure();
  return inferSliding(*this, getShape(getInput())[1], getWindow());
}

Inferred ReduceOp::inferType() {
  if (failed(checkAxes(*this, getAxes())))
    return failure();
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(getShape(getInput()))) {
    if (!llvm::is_contained(getAxes(), static_cast<int64_t>(axis)))
      shape.push_back(size);
    else if (getKeepDims())
      shape.push_back(1);
  }
  return withShape(*this, shape);
}

Inferred SoftmaxOp::inferType() {
  if (failed(checkFloat(*this, "softmax")) ||
      failed(checkAxes(*this, static_cast<int64_t>(getAxis()))))
    return failure();
  return getInput().getType();
}

Inferred NormalizeOp::inferType() {
  if (failed(checkFloat(*this, "normalization")) ||
      failed(checkAxes(*this, getAxes())))
    return failure();
  return getInput().getType();
}

Inferred AttentionOp::inferType() {
  if (failed(checkFloat(*this, "attention")) ||
      failed(checkSameElement(*this, getOperands().take_front(3))))
    return failure();
  Shape query = getShape(getQuery()), key = getShape(getKey()),
        value = getShape(getValue());
  auto mismatch = [&] {
    return refuse(*this) << "cannot attend with queries " << formatShape(query)
                         << ", keys " << formatShape(key) << " and values "
                         << formatShape(value) << ": ";
  };
  if (query.size() < 2 || key.size() < 2 || value.size() < 2)
    return mismatch() << "each needs a length and a size";
  if (query.back() != key.back())
    return mismatch() << "queries and keys differ in size";
  if (key.end()[-2] != value.end()[-2])
    return mismatch() << "keys and values differ in length";

  std::optional<Shape> shape = Shape(ArrayRef(query).drop_back(2));
  for (const Shape &other : {key, value}) {
    Shape leading(ArrayRef(other).drop_back(2));
    if (shape && !shape->empty() && !leading.empty() &&
        sharesHeads(shape->back(), leading.back()))
      leading.back() = shape->back();
    shape = shape ? broadcastShapes(*shape, leading) : shape;
  }
  if (!shape)
    return mismatch() << "the heads or batches do not fit";
  shape->append({query.end()[-2], key.end()[-2]});
  if (Value mask = getMask()) {
    if (!getElementTypeOrSelf(mask).isInteger(1) &&
        failed(checkSameElement(*this, {getQuery(), mask})))
      return failure();
    if (broadcastShapes(*shape, getShape(mask)) != shape)
      return refuse(*this) << "the mask " << describe(mask)
                           << " does not broadcast to the scores "
                           << formatShape(*shape);
  }
  shape->back() = value.back();
  return withShape(*this, *shape);
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Inferred TransposeOp::inferType() {
  Shape shape = getShape(getInput());
  ArrayRef<int64_t> permutation = getPermutation();
  if (permutation.size() != shape.size() || !isPermutationVector(permutation))
    return refuse(*this) << "[" << permutation
                         << "] is not an order of the axes of "
                         << describe(getInput());
  return withShape(*this, applyPermutation(shape, permutation));
}

Inferred ReshapeOp::inferType() {
  Shape from = nn::getShape(getInput()), to = nn::getShape(getShape());
  if (getProduct(from) != getProduct(to))
    return refuse(*this) << "cannot reshape " << formatShape(from) << " to "
                         << formatShape(to) << ": " << getProduct(from).str()
                         << " elements against " << getProduct(to).str();
  return withShape(*this, to);
}

Inferred BroadcastOp::inferType() {
  Shape from = nn::getShape(getInput()), to = nn::getShape(getShape());
  if (broadcastShapes(from, to) != to)
    return refuse(*this) << "cannot broadcast " << formatShape(from) << " to "
                         << formatShape(to);
  return withShape(*this, to);
}

Inferred SliceOp::inferType() {
  if (failed(checkAxes(*this, static_cast<int64_t>(getAxis()))))
    return failure();
  Shape shape = getShape(getInput());
  Size start = Size::get(getStart()), size = Size::get(getSize());
  if (getStep() == 0)
    return refuse(*this) << "a slice cannot have a step of 0";
  Size last = start + (size - 1) * static_cast<int64_t>(getStep());
  auto isInside = [&](Size index) {
    return index.getMin() >= 0 && (shape[getAxis()] - index).getMin() >= 1;
  };
  // A slice that can be empty may then start or end one step outside.
  bool mayBeEmpty =
      size.getMin() == 0 && getStep() == 1 && start.getMin() >= 0 &&
      (shape[getAxis()] - start).getMin() >= 0 && last.getMin() >= -1 &&
      (shape[getAxis()] - last).getMin() >= 1;
  if (size != 0 && !mayBeEmpty && !(isInside(start) && isInside(last)))
    return refuse(*this) << "elements " << start.str() << " to " << last.str()
                         << " are not all inside axis " << getAxis() << " of "
                         << describe(getInput());
  shape[getAxis()] = size;
  return withShape(*this, shape);
}

Inferred PadOp::inferType() {
  Shape shape = getShape(getInput());
  if (getBefore().size() != shape.size() || getAfter().size() != shape.size() ||
      !isa<IntegerAttr, FloatAttr>(getValue()) ||
      getValue().getType() != getElementTypeOrSelf(getInput()))
    return refuse(*this) << "padding needs amounts for each axis of "
                         << describe(getInput()) << " and a value of its type";
  for (auto [size, before, after] : llvm::zip(shape, getBefore(), getAfter())) {
    if (before < 0 || after < 0)
      return refuse(*this) << "padding cannot be negative";
    size = size + before + after;
  }
  return withShape(*this, shape);
}

Inferred ConcatOp::inferType() {
  if (getInputs().empty())
    return refuse(*this) << "there is nothing to concatenate";
  if (failed(checkSameElement(*this, getInputs())) ||
      failed(checkAxes(*this, static_cast<int64_t>(getAxis()))))
    return failure();
  Value first = getInputs().front();
  Shape shape = getShape(first);
  Size total = 0;
  for (Value input : getInputs()) {
    Shape other = getShape(input);
    if (other.size() == shape.size())
      total = total + (shape[getAxis()] = other[getAxis()]);
    if (other != shape)
      return refuse(*this) << "cannot concatenate " << describe(first)
                           << " and " << describe(input) << " along axis "
                           << getAxis();
  }
  shape[getAxis()] = total;
  return withShape(*this, shape);
}

Inferred GatherOp::inferType() {
  if (failed(checkAxes(*this, static_cast<int64_t>(getAxis()))))
    return failure();
  Type index = getElementTypeOrSelf(getIndices());
  if (!index.isInteger() || index.isInteger(1))
    return refuse(*this) << "indices must be integers, got "
                         << describe(getIndices());
  Shape shape = getShape(getInput());
  if (shape[getAxis()].getMin() == 0)
    return refuse(*this) << "cannot look up in the empty axis " << getAxis()
                         << " of " << describe(getInput());
  Shape indices = getShape(getIndices());
  shape.insert(shape.erase(shape.begin() + getAxis()), indices.begin(),
               indices.end());
  return withShape(*this, shape);
}

Inferred ScatterOp::inferType() {
  Shape input = getShape(getInput()), indices = getShape(getIndices()),
        updates = getShape(getUpdates());
  if (input.size() != 3 || indices.size() != 3 ||
      updates != Shape{input[0], indices[1], input[2]} ||
      indices[0] != input[0] || (indices[2] != 1 && indices[2] != input[2]) ||
      !getElementTypeOrSelf(getIndices()).isSignlessInteger(64))
    return refuse(*this) << "cannot write " << describe(getUpdates())
                         << " into " << describe(getInput()) << " at "
                         << describe(getIndices());
  if (failed(checkSameElement(*this, {getInput(), getUpdates()})))
    return failure();
  return withShape(*this, input);
}

Inferred TopKOp::inferType() {
  Shape shape = getShape(getInput());
  auto count = static_cast<int64_t>(getCount());
  if (shape.size() != 2 || count > shape[1].getMin())
    return refuse(*this) << "cannot take " << count << " of each row of "
                         << describe(getInput());
  // An index shares an integer with the element that it belongs to.
  if (shape[1].getMax() > INT32_MAX)
    return refuse(*this) << "the rows of " << describe(getInput())
                         << " are longer than the limit of " << INT32_MAX;
  return getCheckedType(getLoc(), {shape[0], count},
                        IntegerType::get(getContext(), 64));
}
