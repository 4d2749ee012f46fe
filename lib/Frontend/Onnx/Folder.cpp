//===- Folder.cpp - Values that are known during import -------------------===//
//
// Ops are read through their loop nests and strides, and numbers go through the
// same scalar code as at run time. Only arithmetic on run-time sizes is
// particular to this file.
//
//===----------------------------------------------------------------------===//

#include "Folder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Scalars.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;
using nn::Size;
using Elements = std::vector<Attribute>;

std::optional<bool> pantile::onnx::isAtMost(Size lhs, Size rhs) {
  // The ranges come first: a difference from "no end" would overflow.
  if (lhs.getMax() <= rhs.getMin())
    return true;
  if (lhs.getMin() > rhs.getMax())
    return false;
  nn::Interval gap = (rhs - lhs).getRange();
  return gap.min >= 0 || gap.max < 0 ? std::optional(gap.min >= 0)
                                     : std::nullopt;
}

DenseElementsAttr pantile::onnx::toAttribute(MLIRContext *context,
                                             const Tensor &tensor) {
  auto type = RankedTensorType::get(
      tensor.getShape(), nn::fromElementType(context, tensor.getElementType()));
  if (tensor.getElementType() != ElementType::Bool)
    return DenseElementsAttr::getFromRawBuffer(type, tensor.getBytes());
  return DenseElementsAttr::get(type, SmallVector<bool>(tensor.getBytes()));
}

Size pantile::onnx::toSize(Attribute element) {
  auto integer = dyn_cast<IntegerAttr>(element);
  if (!integer)
    return Size::get(element);
  if (integer.getType().isUnsignedInteger() || integer.getType().isInteger(1))
    return static_cast<int64_t>(integer.getValue().getLimitedValue(INT64_MAX));
  return integer.getValue().getSExtValue();
}

/// Null if `type` cannot hold every value of `size`.
static Attribute fromSize(Size size, Type type) {
  if (type.isFloat() ||
      size.getMin() <
          toSize(nn::getIdentity(nn::Combiner::Max, type)).getStatic() ||
      size.getMax() >
          toSize(nn::getIdentity(nn::Combiner::Min, type)).getStatic())
    return {};
  return size.isStatic() ? Attribute(IntegerAttr::get(type, size.getStatic()))
                         : size.getDynamic();
}

/// Builds scalar code on constants, and folds it.
static Attribute
compute(ArrayRef<Attribute> operands, Type type,
        function_ref<Value(nn::ScalarBuilder &, ValueRange)> build) {
  Block block;
  OpBuilder builder(type.getContext());
  builder.setInsertionPointToEnd(&block);
  nn::ScalarBuilder scalars(builder, builder.getUnknownLoc());
  Value result =
      build(scalars, llvm::map_to_vector(operands, [&](Attribute each) {
              return scalars.constant(cast<TypedAttr>(each));
            }));
  DenseMap<Value, Attribute> values;
  for (Operation &op : block) {
    auto inputs = llvm::map_to_vector(
        op.getOperands(), [&](Value each) { return values.lookup(each); });
    SmallVector<OpFoldResult> folded;
    if (failed(op.fold(inputs, folded)) || folded.empty())
      return {};
    auto same = dyn_cast<Value>(folded.front());
    Attribute value =
        same ? values.lookup(same) : cast<Attribute>(folded.front());
    if (!isa<IntegerAttr, FloatAttr>(value))
      return {};
    values[op.getResult(0)] = value;
  }
  auto integer = dyn_cast<IntegerAttr>(values[result]);
  return integer ? IntegerAttr::get(type, integer.getValue()) : values[result];
}

static std::optional<Size> applyToSizes(Function function, Size x, Size y) {
  auto pick = [](std::optional<bool> condition, Size ifTrue, Size ifFalse) {
    return condition ? std::optional(*condition ? ifTrue : ifFalse)
                     : std::nullopt;
  };
  auto isEqual = [&]() -> std::optional<bool> {
    if (x == y || isAtMost(x, y) == false || isAtMost(y, x) == false)
      return x == y;
    return std::nullopt;
  };
  std::optional<Size> quotient;
  if (y.isStatic() && y.getStatic() > 0 && x.getMin() >= 0)
    quotient = x.floorDiv(y.getStatic());
  else if (y.getMin() > 0 && x == y * (x.getMax() / y.getMax()))
    quotient = x.getMax() / y.getMax();
  switch (function) {
    // clang-format off
  case Function::Neg: return x * -1;
  case Function::Abs: return pick(isAtMost(0, x), x, x * -1);
  case Function::Add: return x + y;
  case Function::Sub: return x - y;
  case Function::Mul: return x * y;
  case Function::Div: return quotient;
  case Function::Rem: return quotient ? std::optional(x - *quotient * y) : quotient;
  case Function::Max: return isAtMost(y, x) == true ? x : pick(isAtMost(x, y), y, x);
  case Function::Min: return isAtMost(y, x) == true ? y : pick(isAtMost(x, y), x, y);
  case Function::Eq:  return pick(isEqual(), 1, 0);
  case Function::Ne:  return pick(isEqual(), 0, 1);
  case Function::Le:  return pick(isAtMost(x, y), 1, 0);
  case Function::Gt:  return pick(isAtMost(x, y), 0, 1);
  case Function::Ge:  return pick(isAtMost(y, x), 1, 0);
  case Function::Lt:  return pick(isAtMost(y, x), 0, 1);
  default:            return std::nullopt;
    // clang-format on
  }
}

/// `element` is the type of the operands, and `type` that of the result.
static Attribute apply(Function function, Type element, Type type,
                       ArrayRef<Attribute> operands) {
  if (function == Function::Select && operands[0])
    return operands[toSize(operands[0]) == 0 ? 2 : 1];
  if (function == Function::And && type.isInteger(1))
    for (Attribute operand : operands)
      if (operand && toSize(operand) == 0)
        return operand;
  if (llvm::is_contained(operands, Attribute()))
    return {};
  if (llvm::none_of(operands, llvm::IsaPred<nn::SizeAttr>))
    return compute(operands, type,
                   [&](nn::ScalarBuilder &scalars, ValueRange values) {
                     return scalars.apply(function, element, values);
                   });
  std::optional<Size> size =
      applyToSizes(function, toSize(operands.front()), toSize(operands.back()));
  return size ? fromSize(*size, type) : nullptr;
}

static Attribute convert(Attribute value, Type from, Type to) {
  if (!value)
    return {};
  if (isa<nn::SizeAttr>(value))
    return to.isInteger(1) ? apply(Function::Ne, from, to,
                                   {value, nn::getScalarAttr(from, 0)})
                           : fromSize(toSize(value), to);
  // The folder of arith declines to round.
  if (from.isFloat() && to.isFloat())
    return nn::getScalarAttr(to, cast<FloatAttr>(value).getValueAsDouble());
  return compute(value, to, [&](nn::ScalarBuilder &scalars, ValueRange values) {
    return scalars.convert(values.front(), from, to);
  });
}

static ArrayRef<int64_t> getSizes(Value value) {
  return cast<ShapedType>(value.getType()).getShape();
}

/// Calls `visit` with each index of `shape`, in row-major order.
static void forEachIndex(ArrayRef<int64_t> shape,
                         function_ref<void(SmallVector<int64_t>)> visit) {
  for (int64_t position : llvm::seq(llvm::product_of(shape))) {
    SmallVector<int64_t> index(shape);
    for (int64_t &size : llvm::reverse(index))
      position /= std::exchange(size, position % size);
    visit(index);
  }
}

static Attribute read(Value value, const Elements &elements,
                      ArrayRef<int64_t> index) {
  int64_t position = 0;
  for (auto [size, at] : llvm::zip(getSizes(value), index)) {
    if (at < 0 || at >= size)
      return {};
    position = position * size + at;
  }
  return elements[position];
}

static Elements evaluateView(nn::ViewOpInterface view, const Elements &source) {
  SmallVector<int64_t> dense =
      computeSuffixProduct(getSizes(view->getOperand(0)));
  std::optional<nn::Strides> strides =
      view.getViewStrides({0, nn::Shape(dense.begin(), dense.end())});
  Elements result;
  forEachIndex(getSizes(view->getResult(0)), [&](SmallVector<int64_t> index) {
    Size position = strides->offset;
    for (auto [at, step] : llvm::zip(index, strides->steps))
      position = position + step * at;
    result.push_back(position.isStatic() ? source[position.getStatic()]
                                         : nullptr);
  });
  return result;
}

static Elements evaluateConcat(nn::ConcatOp concat,
                               ArrayRef<const Elements *> parts) {
  Elements result;
  int64_t rows =
      llvm::product_of(getSizes(concat).take_front(concat.getAxis()));
  for (int64_t row : llvm::seq(rows))
    for (const Elements *part : parts)
      llvm::append_range(result,
                         ArrayRef(*part).slice(row * part->size() / rows,
                                               part->size() / rows));
  return result;
}

static Elements evaluateGather(nn::GatherOp gather, const Elements &source,
                               const Elements &indices) {
  Elements result;
  size_t axis = gather.getAxis(), rank = getSizes(gather.getIndices()).size();
  forEachIndex(getSizes(gather), [&](SmallVector<int64_t> index) {
    auto chosen = dyn_cast_if_present<IntegerAttr>(
        read(gather.getIndices(), indices, ArrayRef(index).slice(axis, rank)));
    index.insert(index.erase(index.begin() + axis, index.begin() + axis + rank),
                 chosen ? toSize(chosen).getStatic() : -1);
    result.push_back(read(gather.getInput(), source, index));
  });
  return result;
}

static Elements evaluateNest(nn::LoopNestOpInterface op,
                             ArrayRef<const Elements *> sources) {

  nn::LoopNest nest = op.getLoopNest();
  Type type = getElementTypeOrSelf(op->getResult(0));
  Type element = getElementTypeOrSelf(op->getOperands().back());
  Elements result(llvm::product_of(getSizes(op->getResult(0))),
                  nn::getIdentity(nest.combiner, type));
  SmallVector<int64_t> bounds = nest.getBounds();
  int64_t step = 0,
          terms = llvm::product_of(ArrayRef(bounds).drop_front(nest.rank));
  forEachIndex(bounds, [&](SmallVector<int64_t> position) {
    SmallVector<Attribute> operands;
    for (auto [operand, source, access] :
         llvm::zip(op->getOperands(), sources, nest.accesses)) {
      auto index = access.map.compose(position);
      bool isPadding = false;
      for (auto [at, before, size] :
           llvm::zip(index, access.padBefore, getSizes(operand))) {
        at -= before;
        isPadding |= at < 0 || at >= size;
      }
      operands.push_back(isPadding ? access.padValue
                                   : read(operand, *source, index));
    }
    Attribute value = operands.front();
    if (auto map = dyn_cast<nn::MapOp>(*op))
      value = apply(map.getFunction(), element, type, operands);
    else if (isa<nn::CastOp>(op))
      value = convert(value, element, type);
    Attribute &total = result[step++ / terms];
    total = terms == 1 ? value
                       : apply(nn::getFunction(nest.combiner, type), type, type,
                               {total, value});
  });
  return result;
}

static bool canEvaluate(Operation *op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  return type.hasStaticShape() && type.getNumElements() <= Folder::kLargest &&
         isa<nn::ConstantOp, nn::ParamOp, nn::RangeOp, nn::MapOp, nn::CastOp,
             nn::ReduceOp, nn::PadOp, nn::ConcatOp, nn::GatherOp,
             nn::ViewOpInterface>(op);
}

std::unique_ptr<Folder::Known> Folder::evaluate(Operation *op) {
  auto result = std::make_unique<Known>();
  Elements &elements = result->elements;
  SmallVector<const Elements *> sources;
  for (Value operand : op->getOperands()) {
    sources.push_back(&known[operand]->elements);
    result->readsWeights |= known[operand]->readsWeights;
  }
  if (auto constant = dyn_cast<nn::ConstantOp>(op)) {
    llvm::append_range(elements, constant.getValue().getValues<Attribute>());
  } else if (auto param = dyn_cast<nn::ParamOp>(op)) {
    DenseElementsAttr values =
        toAttribute(op->getContext(), weights.lookup(param.getKey().str()));
    llvm::append_range(elements, values.getValues<Attribute>());
    result->readsWeights = true;
  } else if (auto range = dyn_cast<nn::RangeOp>(op)) {
    for (int64_t index : llvm::seq(range.getType().getNumElements()))
      elements.push_back(
          (Size::get(range.getStart()) + index).toAttribute(op->getContext()));
  } else if (auto view = dyn_cast<nn::ViewOpInterface>(op)) {
    elements = evaluateView(view, *sources[0]);
  } else if (auto concat = dyn_cast<nn::ConcatOp>(op)) {
    elements = evaluateConcat(concat, sources);
  } else if (auto gather = dyn_cast<nn::GatherOp>(op)) {
    elements = evaluateGather(gather, *sources[0], *sources[1]);
  } else {
    elements = evaluateNest(cast<nn::LoopNestOpInterface>(op), sources);
  }
  return result;
}

const Folder::Known *Folder::fold(Value value) {
  // Graphs can be thousands of ops deep, so the search keeps its own stack.
  SmallVector<Value> stack = {value};
  while (!stack.empty()) {
    Value top = stack.back();
    Operation *op = top.getDefiningOp();
    if (known.contains(top) || !op || !canEvaluate(op) ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return known.contains(operand) && !known[operand];
        })) {
      known.try_emplace(stack.pop_back_val());
      continue;
    }
    auto open = llvm::find_if(op->getOperands(), [&](Value operand) {
      return !known.contains(operand);
    });
    if (open != op->getOperands().end()) {
      stack.push_back(*open);
      continue;
    }
    std::unique_ptr<Known> result = evaluate(op);
    known[top] = std::move(result);
  }
  return known[value].get();
}
