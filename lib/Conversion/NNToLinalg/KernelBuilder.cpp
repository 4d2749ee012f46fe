//===- KernelBuilder.cpp - One group of nn ops as a function --------------===//
//
// Tensors in a kernel have plain types: the sizes that an encoding held become
// index values, and elements take their storage type.
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Accesses.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/IR/Hardware.h"
#include "pantile/Dialect/NN/IR/Scalars.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

namespace {
/// The body of a `linalg.generic`, as the op being lowered sees it.
class GenericIteration final : public nn::Iteration {
public:
  /// `elements` has the block argument for each operand that has one, and
  /// `tensors` each operand's tensor.
  GenericIteration(OpBuilder &builder, Operation *op, const nn::LoopNest &nest,
                   ArrayRef<Value> elements, ArrayRef<Value> tensors)
      : Iteration(builder, op->getLoc()), op(op), nest(nest),
        elements(elements), tensors(tensors) {}

  Value getElement(unsigned operand) override {
    if (elements[operand])
      return fromStorage(elements[operand], operand);
    if (!tensors[operand])
      return nn::ScalarBuilder(builder, location)
          .constant(nn::getSplat(op->getOperand(operand)));
    AffineMap map = nest.accesses[operand].map;
    SmallVector<OpFoldResult> positions;
    for (unsigned loop : llvm::seq(map.getNumDims()))
      positions.push_back(getPosition(loop));
    return read(operand, getValueOrCreateConstantIndexOp(
                             builder, location,
                             affine::makeComposedFoldedMultiResultAffineApply(
                                 builder, location, map, positions)));
  }

  Value read(unsigned operand, ValueRange indices) override {
    return fromStorage(
        tensor::ExtractOp::create(builder, location, tensors[operand], indices),
        operand);
  }

  Value getPosition(unsigned loop) override {
    return linalg::IndexOp::create(builder, location, loop);
  }

  Value getSize(nn::Size size) override {
    return getValueOrCreateConstantIndexOp(
        builder, location, materializeSize(builder, location, size));
  }

private:
  Value fromStorage(Value stored, unsigned operand) {
    return nn::ScalarBuilder(builder, location)
        .fromStorage(stored, getElementTypeOrSelf(op->getOperand(operand)));
  }

  Operation *op;
  const nn::LoopNest &nest;
  ArrayRef<Value> elements, tensors;
};

class KernelBuilder {
public:
  KernelBuilder(func::FuncOp function, function_ref<Value(Value)> getBuffer)
      : builder(OpBuilder::atBlockEnd(function.addEntryBlock())),
        function(function), getBuffer(getBuffer) {}

  void addInner(nn::LoopNestOpInterface op) {
    tensors[op->getResult(0)] = lower(op, op.getLoopNest(), nullptr);
  }
  void addRoot(nn::LoopNestOpInterface op);

  llvm::MapVector<Value, Value> arguments;

private:
  Value lower(nn::LoopNestOpInterface op, const nn::LoopNest &nest,
              Value destination);
  Value lowerAttention(nn::AttentionOp op, const nn::LoopNest &nest);
  Value getTensor(Value value);
  Value pad(Value value, const nn::Access &access, Location loc);
  Value createEmpty(ArrayRef<nn::Size> shape, Type element, Location loc);

  OpBuilder builder;
  func::FuncOp function;
  function_ref<Value(Value)> getBuffer;
  DenseMap<Value, Value> tensors;
};
} // namespace

static Type getStorageType(Value value) {
  return nn::getStorageType(getElementTypeOrSelf(value));
}

static void recordOrder(Operation *op, Value original) {
  kOrder.set(op, DenseI64ArrayAttr::get(
                     op->getContext(),
                     getLayout(original).getOrder(nn::getShape(original))));
}

/// Gives `generic` all that was decided for `op`.
static void copyPlan(nn::LoopNestOpInterface op, const nn::LoopNest &nest,
                     linalg::GenericOp generic) {
  recordOrder(generic, op->getResult(0));
  kRegisters.copy(op, generic);
  kTiles.copy(op, generic);
  kDot.copy(op, generic);
  kInterval.copy(op, generic);
  kSoftmax.copy(op, generic);
  if (!kRegisters.get(op))
    kRequest.copy(op, generic);
  kLoopNames.set(generic, Builder(op).getStrArrayAttr(llvm::map_to_vector(
                              nest.loops, [](const nn::Loop &loop) {
                                return StringRef(loop.name);
                              })));
  if (auto input = dyn_cast<WinogradInputOp>(*op))
    kToWinograd.set(generic, input.getForm());
  if (auto output = dyn_cast<WinogradOutputOp>(*op))
    kFromWinograd.set(generic, output.getForm());
}

Value KernelBuilder::getTensor(Value value) {
  if (Value known = tensors.lookup(value))
    return known;
  Location loc = function.getLoc();
  Value buffer = getBuffer(value);
  Value &argument = arguments[buffer];
  if (!argument)
    argument = function.front().addArgument(buffer.getType(), loc);
  SmallVector<Value> sizes;
  for (nn::Size size : nn::getShape(value))
    if (!size.isStatic())
      sizes.push_back(cast<Value>(materializeSize(builder, loc, size)));
  auto type = RankedTensorType::get(
      cast<ShapedType>(value.getType()).getShape(), getStorageType(value));
  return tensors[value] = ViewOp::create(builder, loc, type, argument, sizes,
                                         getLayout(value));
}

Value KernelBuilder::createEmpty(ArrayRef<nn::Size> shape, Type element,
                                 Location loc) {
  auto sizes = llvm::map_to_vector(shape, [&](nn::Size size) {
    return materializeSize(builder, loc, size);
  });
  return tensor::EmptyOp::create(builder, loc, sizes, element);
}

Value KernelBuilder::pad(Value value, const nn::Access &access, Location loc) {
  Value tensor = getTensor(value);
  if (!access.isPadded())
    return tensor;
  nn::ScalarBuilder scalars(builder, loc);
  auto padded = tensor::PadOp::create(
      builder, loc, Type(), tensor,
      getAsIndexOpFoldResult(value.getContext(), access.padBefore),
      getAsIndexOpFoldResult(value.getContext(), access.padAfter),
      scalars.toStorage(scalars.constant(access.padValue)));
  recordOrder(padded, value);
  return padded;
}

Value KernelBuilder::lowerAttention(nn::AttentionOp op,
                                    const nn::LoopNest &nest) {
  Location loc = op.getLoc();
  nn::Size queries = nest.loops[nest.rank - 2].size,
           keys = nest.loops[nest.rank].size;
  auto inputs = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return getTensor(value); });
  auto maps = llvm::map_to_vector(
      nest.accesses, [](const nn::Access &access) { return access.map; });
  Value diagonal = getValueOrCreateConstantIndexOp(
      builder, loc, materializeSize(builder, loc, keys - queries));
  Value init = createEmpty(nn::getShape(op), builder.getF32Type(), loc);
  auto toFloat = [](const APFloat &number) {
    return APFloat(static_cast<float>(number.convertToDouble()));
  };
  TilingAttr blocks = kTiles.get(op);
  auto attention = kernel::AttentionOp::create(
      builder, loc, init.getType(), init, diagonal, inputs,
      builder.getAffineMapArrayAttr(maps), toFloat(op.getScale()),
      toFloat(op.getFill()), op.getCausal(), op.getZeroEmptyRows(),
      blocks ? blocks.getSteps()[0] : keys.getMax());
  recordOrder(attention, op);
  kRegisters.copy(op, attention);
  kRoundsPoints.copy(op, attention);
  return attention;
}

/// Computes into `destination`, or into a new tensor if that is null.
Value KernelBuilder::lower(nn::LoopNestOpInterface op, const nn::LoopNest &nest,
                           Value destination) {
  if (auto attention = dyn_cast<nn::AttentionOp>(*op))
    return lowerAttention(attention, nest);
  Location loc = op.getLoc();
  MLIRContext *context = builder.getContext();
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  unsigned count = nest.loops.size();

  SmallVector<Value> operands(op->getNumOperands()), inputs;
  SmallVector<unsigned> sliced;
  SmallVector<AffineMap> maps;
  for (auto [operand, access] : llvm::zip(op->getOpOperands(), nest.accesses)) {
    if (isInlinedConstant(nest, operand))
      continue;
    operands[operand.getOperandNumber()] = pad(operand.get(), access, loc);
    if (!isSliceable(nest, operand))
      continue;
    sliced.push_back(operand.getOperandNumber());
    inputs.push_back(operands[sliced.back()]);
    maps.push_back(access.map);
  }

  // linalg learns the size of a loop only from a dimension that it indexes.
  SmallVector<unsigned> unsized;
  nn::Shape window;
  for (unsigned loop : llvm::seq(nest.rank, count)) {
    if (llvm::any_of(maps, [&](AffineMap map) {
          return map.getResultPosition(getAffineDimExpr(loop, context));
        }))
      continue;
    unsized.push_back(loop);
    window.push_back(nest.loops[loop].size);
  }
  if (!unsized.empty()) {
    inputs.push_back(createEmpty(window, getStorageType(result), loc));
    maps.push_back(
        AffineMap::getMultiDimMapWithTargets(count, unsized, context));
  }
  maps.push_back(AffineMap::getMultiDimIdentityMap(count, context)
                     .getMajorSubMap(nest.rank));
  if (nest.rank == 0)
    maps.back() = AffineMap::get(count, 0, context);

  if (!destination)
    destination =
        createEmpty(nn::getShape(result), getStorageType(result), loc);
  if (nest.hasReduction()) {
    nn::ScalarBuilder scalars(builder, loc);
    Value identity = scalars.constant(nn::getIdentity(nest.combiner, element));
    destination = linalg::FillOp::create(
                      builder, loc, scalars.toStorage(identity), destination)
                      .getResult(0);
  }

  SmallVector<utils::IteratorType> iterators(nest.rank,
                                             utils::IteratorType::parallel);
  iterators.resize(count, utils::IteratorType::reduction);
  auto buildBody = [&](OpBuilder &body, Location, ValueRange arguments) {
    SmallVector<Value> elements(operands.size());
    for (auto [operand, argument] : llvm::zip(sliced, arguments))
      elements[operand] = argument;
    GenericIteration iteration(body, op, nest, elements, operands);
    nn::ScalarBuilder scalars(body, loc);
    Value value = op.buildIteration(iteration);
    if (nest.hasReduction())
      value = scalars.combine(nest.combiner, element,
                              scalars.fromStorage(arguments.back(), element),
                              value);
    linalg::YieldOp::create(body, loc, scalars.toStorage(value));
  };
  auto generic =
      linalg::GenericOp::create(builder, loc, destination.getType(), inputs,
                                destination, maps, iterators, buildBody);
  copyPlan(op, nest, generic);
  return generic.getResult(0);
}

void KernelBuilder::addRoot(nn::LoopNestOpInterface op) {
  nn::LoopNest nest = op.getLoopNest();
  Location loc = op.getLoc();
  for (OpOperand &operand : op->getOpOperands())
    if (!isInlinedConstant(nest, operand))
      getTensor(operand.get());
  Value destination = getTensor(op->getResult(0));

  // The task loops always go around an elementwise op. After a reduction, that
  // is a copy which the generator folds into the store.
  bool needsCopy = nest.hasReduction() || kTiles.get(op);
  Value value = lower(op, nest, needsCopy ? nullptr : destination);
  if (needsCopy) {
    AffineMap identity = builder.getMultiDimIdentityMap(nest.rank);
    value = linalg::GenericOp::create(
                builder, loc, destination.getType(), value, destination,
                ArrayRef{identity, identity},
                SmallVector<utils::IteratorType>(nest.rank,
                                                 utils::IteratorType::parallel),
                [](OpBuilder &body, Location loc, ValueRange arguments) {
                  linalg::YieldOp::create(body, loc, arguments.front());
                })
                .getResult(0);
  }
  kTasks.copy(op, value.getDefiningOp());
  CommitOp::create(builder, loc, value, destination);
  func::ReturnOp::create(builder, loc);
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
}

FormedKernel pantile::buildKernel(StringRef name, Location location,
                                  ArrayRef<Operation *> ops,
                                  function_ref<Value(Value)> getBuffer) {
  auto function = func::FuncOp::create(
      location, name, FunctionType::get(location.getContext(), {}, {}));
  function.setPrivate();
  KernelBuilder builder(function, getBuffer);
  for (Operation *op : ops.drop_back())
    builder.addInner(cast<nn::LoopNestOpInterface>(op));
  builder.addRoot(cast<nn::LoopNestOpInterface>(ops.back()));
  return {function, llvm::to_vector(llvm::make_first_range(builder.arguments))};
}
