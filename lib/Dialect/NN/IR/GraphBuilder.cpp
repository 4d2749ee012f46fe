//===- GraphBuilder.cpp - Building checked nn graphs ----------------------===//
//
// Methods that need more than one op come after those that they use.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "Factors.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace pantile::nn;

static bool allPresent(ArrayRef<Value> values) {
  return !llvm::is_contained(values, Value());
}

Value GraphBuilder::finish(Operation *op) {
  FailureOr<RankedTensorType> type =
      mlir::cast<InferShapeOpInterface>(op).inferType();
  Value result = op->getResult(0);
  if (succeeded(type)) {
    result.setType(*type);
    SmallVector<OpFoldResult> folded;
    // An op that folds in place may then fold again.
    while (folded.empty())
      if (failed(op->fold(folded)))
        return result;
    result = mlir::cast<Value>(folded.front());
  } else {
    result = nullptr;
  }
  IRRewriter(builder).eraseOp(op);
  return result;
}

std::optional<int64_t> GraphBuilder::resolveAxis(Value input, int64_t axis) {
  if (!input)
    return std::nullopt;
  int64_t rank = mlir::cast<ShapedType>(input.getType()).getRank();
  if (axis >= -rank && axis < rank)
    return axis < 0 ? axis + rank : axis;
  emitError(location) << formatType(input.getType()) << " has no axis " << axis;
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> GraphBuilder::resolveAxes(Value input,
                                                              Ints axes) {
  if (!input)
    return std::nullopt;
  SmallVector<int64_t> resolved;
  for (int64_t axis : axes) {
    std::optional<int64_t> position = resolveAxis(input, axis);
    if (!position)
      return std::nullopt;
    resolved.push_back(*position);
  }
  return resolved;
}

//===----------------------------------------------------------------------===//
// Sources and elementwise ops
//===----------------------------------------------------------------------===//

/// The result of `op` if it verifies. Otherwise `op` is erased.
static Value keepIfValid(OpBuilder &builder, Operation *op) {
  if (succeeded(mlir::verify(op)))
    return op->getResult(0);
  IRRewriter(builder).eraseOp(op);
  return {};
}

Value GraphBuilder::param(StringRef key, ArrayRef<Size> shape, Type element,
                          InitAttr init, bool isBuffer) {
  FailureOr<RankedTensorType> type = getCheckedType(location, shape, element);
  if (failed(type))
    return {};
  return keepIfValid(
      builder, ParamOp::create(builder, location, *type, key, init, isBuffer));
}

Value GraphBuilder::constant(DenseElementsAttr value) {
  return ConstantOp::create(builder, location, value.getType(), value);
}

Value GraphBuilder::scalar(TypedAttr value) {
  return constant(DenseElementsAttr::get(
      RankedTensorType::get({}, value.getType()), Attribute(value)));
}

Value GraphBuilder::scalar(double value, Type element) {
  return scalar(getScalarAttr(element, value));
}

Value GraphBuilder::scalarLike(Value other, double value) {
  return other ? scalar(value, getElementTypeOrSelf(other)) : Value();
}

Value GraphBuilder::sizeValue(Size size, Type element) {
  if (size.isStatic())
    return scalar(static_cast<double>(size.getStatic()), element);
  return cast(RangeOp::create(builder, location,
                              getTensorType({}, builder.getI64Type()),
                              size.getDynamic()),
              element);
}

Value GraphBuilder::range(Size count, Size start) {
  auto type = getCheckedType(location, count, builder.getI64Type());
  if (failed(type))
    return {};
  return RangeOp::create(builder, location, *type,
                         start.toAttribute(builder.getContext()));
}

Value GraphBuilder::map(Function function, ArrayRef<Value> inputs) {
  return allPresent(inputs) ? create<MapOp>(function, ValueRange(inputs))
                            : Value();
}

Value GraphBuilder::cast(Value input, Type element) {
  return input ? create<CastOp>(input, element) : Value();
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value GraphBuilder::matmul(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return {};
  Shape lhsShape = getShape(lhs), rhsShape = getShape(rhs);
  if (lhsShape.size() == 1)
    lhs = reshape(lhs, {1, lhsShape[0]});
  if (rhsShape.size() == 1)
    rhs = reshape(rhs, {rhsShape[0], 1});
  Value product = create<MatmulOp>(lhs, rhs);
  if (!product)
    return {};
  Shape shape = getShape(product);
  if (lhsShape.size() == 1)
    shape.erase(shape.end() - 2);
  if (rhsShape.size() == 1)
    shape.pop_back();
  return reshape(product, shape);
}

Value GraphBuilder::conv(Value input, Value filter, const Window &window,
                         int64_t groups) {
  if (!input || !filter)
    return {};
  return create<ConvOp>(input, filter, window.strides, window.dilations,
                        window.padBefore, window.padAfter, groups);
}

Value GraphBuilder::convTranspose(Value input, Value filter,
                                  const Window &window, int64_t groups) {
  if (!input || !filter)
    return {};
  return create<ConvTransposeOp>(input, filter, window.strides,
                                 window.dilations, window.padBefore,
                                 window.padAfter, groups);
}

Value GraphBuilder::pool(Combiner combiner, Value input, Ints size,
                         const Window &window) {
  if (!input)
    return {};
  return create<PoolOp>(combiner, input, size, window.strides, window.dilations,
                        window.padBefore, window.padAfter);
}

Value GraphBuilder::reduce(Combiner combiner, Value input, Ints axes,
                           bool keepDims) {
  auto resolved = resolveAxes(input, axes);
  if (!resolved)
    return {};
  if (resolved->empty())
    return input;
  llvm::sort(*resolved);
  return create<ReduceOp>(combiner, input, *resolved, keepDims);
}

Value GraphBuilder::mean(Value input, Ints axes, bool keepDims) {
  auto resolved = resolveAxes(input, axes);
  if (!resolved)
    return {};
  Shape shape = getShape(input);
  Size count = 1;
  for (int64_t axis : *resolved)
    count = count * shape[axis];
  Value total = reduce(Combiner::Sum, input, axes, keepDims);
  return div(total, sizeValue(count, getElementTypeOrSelf(input)));
}

Value GraphBuilder::argReduce(Combiner combiner, Value input, int64_t axis,
                              bool keepDims, bool last) {
  std::optional<int64_t> resolved = resolveAxis(input, axis);
  if (!resolved)
    return {};
  Shape shape = getShape(input), line(shape.size() - *resolved, 1);
  line.front() = shape[*resolved];
  Value isBest =
      map(Function::Eq, {input, reduce(combiner, input, axis, true)});
  if (getElementTypeOrSelf(input).isFloat())
    isBest = map(Function::Or, {isBest, map(Function::Ne, {input, input})});
  Value positions = reshape(range(line.front()), line);
  Combiner choice = last ? Combiner::Max : Combiner::Min;
  Value never = scalar(getIdentity(choice, builder.getI64Type()));
  return reduce(choice, map(Function::Select, {isBest, positions, never}), axis,
                keepDims);
}

Value GraphBuilder::softmax(Value input, int64_t axis) {
  std::optional<int64_t> resolved = resolveAxis(input, axis);
  return resolved ? create<SoftmaxOp>(input, *resolved) : Value();
}

Value GraphBuilder::normalize(Value input, Ints axes, double epsilon,
                              bool center) {
  auto resolved = resolveAxes(input, axes);
  if (!resolved)
    return {};
  llvm::sort(*resolved);
  return create<NormalizeOp>(input, *resolved, APFloat(epsilon), center);
}

Value GraphBuilder::attention(Value query, Value key, Value value, Value mask,
                              const AttentionOptions &options) {
  if (!allPresent({query, key, value}))
    return {};
  return create<AttentionOp>(query, key, value, mask, APFloat(options.scale),
                             APFloat(options.fill), options.causal,
                             options.zeroEmptyRows);
}

Value GraphBuilder::index(Combiner combiner, ArrayRef<Value> inputs,
                          ArrayRef<AffineMap> maps, ArrayRef<Loop> result,
                          ArrayRef<Loop> reductions,
                          function_ref<Value(ValueRange)> body) {
  if (!allPresent(inputs))
    return {};
  SmallVector<StringRef> names;
  Shape sizes;
  for (const Loop &loop : llvm::concat<const Loop>(result, reductions)) {
    names.push_back(loop.name);
    sizes.push_back(loop.size);
  }
  auto op = IndexOp::create(
      builder, location, getTensorType({}, builder.getF32Type()), combiner,
      inputs, builder.getStrArrayAttr(names),
      getShapeAttr(builder.getContext(),
                   ArrayRef(sizes).drop_front(result.size())),
      builder.getAffineMapArrayAttr(maps));

  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&op.getBody());
  for (Value input : inputs)
    block->addArgument(getTensorType({}, getElementTypeOrSelf(input)),
                       location);
  Value value = body(block->getArguments());
  FailureOr<RankedTensorType> type = failure();
  if (value)
    type =
        getCheckedType(op.getLoc(), ArrayRef(sizes).take_front(result.size()),
                       getElementTypeOrSelf(value));
  if (failed(type)) {
    IRRewriter(builder).eraseOp(op);
    return {};
  }
  YieldOp::create(builder, location, value);
  op.getResult().setType(*type);
  return keepIfValid(builder, op);
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Value GraphBuilder::transpose(Value input, Ints permutation) {
  auto resolved = resolveAxes(input, permutation);
  return resolved ? create<TransposeOp>(input, *resolved) : Value();
}

Value GraphBuilder::reshape(Value input, ArrayRef<Size> shape) {
  if (!input)
    return {};
  Shape sizes(shape);
  if (auto *open = llvm::find(sizes, Size(-1)); open != sizes.end()) {
    *open = 1;
    std::optional<Size> missing =
        Factors(getShape(input)).divide(Factors(sizes));
    if (!missing) {
      emitError(location) << "cannot reshape " << formatShape(getShape(input))
                          << " to " << formatShape(shape);
      return {};
    }
    *open = *missing;
  }
  return create<ReshapeOp>(input, getShapeAttr(builder.getContext(), sizes));
}

Value GraphBuilder::broadcast(Value input, ArrayRef<Size> shape) {
  if (!input)
    return {};
  return create<BroadcastOp>(input, getShapeAttr(builder.getContext(), shape));
}

Value GraphBuilder::slice(Value input, int64_t axis, Size start, Size size,
                          int64_t step) {
  std::optional<int64_t> resolved = resolveAxis(input, axis);
  if (!resolved)
    return {};
  MLIRContext *context = builder.getContext();
  return create<SliceOp>(input, *resolved, start.toAttribute(context),
                         size.toAttribute(context), step);
}

/// Applies the negative amounts of a padding.
Value GraphBuilder::crop(Value input, Ints before, Ints after) {
  if (!input)
    return {};
  Shape shape = getShape(input);
  if (before.size() != shape.size() || after.size() != shape.size()) {
    emitError(location) << "padding needs amounts for each axis of "
                        << formatType(input.getType());
    return {};
  }
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Size start = Size(std::min<int64_t>(before[axis], 0)) * -1;
    input = slice(input, axis, start,
                  size - start + std::min<int64_t>(after[axis], 0));
  }
  return input;
}

Value GraphBuilder::pad(Value input, Ints before, Ints after, TypedAttr value) {
  input = crop(input, before, after);
  auto positive = [](Ints amounts) {
    return llvm::map_to_vector(
        amounts, [](int64_t amount) { return std::max<int64_t>(amount, 0); });
  };
  return input ? create<PadOp>(input, positive(before), positive(after), value)
               : Value();
}

Value GraphBuilder::pad(Value input, Ints before, Ints after, PadMode mode) {
  input = crop(input, before, after);
  Type i64 = builder.getI64Type();
  for (size_t axis = 0; input && axis < before.size(); ++axis) {
    Size low = std::max<int64_t>(before[axis], 0);
    Size high = std::max<int64_t>(after[axis], 0);
    if (low == 0 && high == 0)
      continue;
    Size size = getShape(input)[axis];
    Value index = range(low + size + high, low * -1);
    Value last = sizeValue(size - 1, i64);
    if (mode == PadMode::Edge) {
      index = map(Function::Max, {index, scalar(0, i64)});
      index = map(Function::Min, {index, last});
    } else if (mode == PadMode::Wrap) {
      Value period = sizeValue(size, i64);
      index = add(map(Function::Rem, {index, period}), period);
      index = map(Function::Rem, {index, period});
    } else {
      Value period = sizeValue((size - 1) * 2, i64);
      index = map(Function::Rem, {map(Function::Abs, index), period});
      index = sub(last, map(Function::Abs, sub(index, last)));
    }
    input = gather(input, index, axis);
  }
  return input;
}

Value GraphBuilder::concat(ArrayRef<Value> inputs, int64_t axis) {
  if (!allPresent(inputs))
    return {};
  std::optional<int64_t> resolved =
      inputs.empty() ? 0 : resolveAxis(inputs.front(), axis);
  return resolved ? create<ConcatOp>(ValueRange(inputs), *resolved) : Value();
}

Value GraphBuilder::gather(Value input, Value indices, int64_t axis) {
  std::optional<int64_t> resolved = resolveAxis(input, axis);
  return resolved && indices ? create<GatherOp>(input, indices, *resolved)
                             : Value();
}

Value GraphBuilder::checkedGather(Value input, Value indices, int64_t axis,
                                  bool wrapNegative) {
  std::optional<int64_t> resolved = resolveAxis(input, axis);
  if (!resolved || !indices)
    return {};
  Type element = getElementTypeOrSelf(indices), i64 = builder.getI64Type();
  if (!element.isInteger() || element.isInteger(1))
    return gather(input, indices, axis); // Reports the wrong type.
  indices = cast(indices, i64);
  Value zero = scalar(0, i64);
  Value size = sizeValue(getShape(input)[*resolved], i64);
  if (wrapNegative)
    indices = map(Function::Select, {map(Function::Lt, {indices, zero}),
                                     add(indices, size), indices});
  Value result = gather(input, indices, axis);
  if (!result)
    return {};
  Value isInside = map(Function::And, {map(Function::Ge, {indices, zero}),
                                       map(Function::Lt, {indices, size})});
  auto axes = llvm::to_vector(llvm::seq<int64_t>(getShape(indices).size()));
  CheckOp::create(builder, location,
                  reduce(Combiner::Min, isInside, axes, false));
  return result;
}
