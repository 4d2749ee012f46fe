//===- LoopNests.cpp - nn ops as loop nests -------------------------------===//
//
// Each op that computes something describes its loops here, once. Lowering,
// scheduling and analysis all read these descriptions.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/IR/Scalars.h"

using namespace mlir;
using namespace pantile::nn;

namespace {
/// Collects the loops of an op, and then how they index its operands.
class NestBuilder {
public:
  /// Starts with a loop for each dimension of the result. `names` are those of
  /// the last ones; others are `prefix` with a number.
  explicit NestBuilder(Operation *op, ArrayRef<StringRef> names = {},
                       StringRef prefix = "d")
      : context(op->getContext()) {
    Shape shape = getShape(op->getResult(0));
    size_t unnamed = shape.size() - names.size();
    for (auto [dim, size] : llvm::enumerate(shape))
      addLoop(dim >= unnamed                  ? names[dim - unnamed].str()
              : unnamed == 1 && prefix != "d" ? prefix.str()
                                              : (prefix + Twine(dim)).str(),
              size);
    nest.rank = shape.size();
  }

  AffineExpr addLoop(const Twine &name, Size size) {
    nest.loops.push_back({name.str(), size});
    return loop(nest.loops.size() - 1);
  }
  AffineExpr loop(unsigned position) const {
    return getAffineDimExpr(position, context);
  }

  /// Indices for `shape` broadcast against the loops that end before `end`.
  SmallVector<AffineExpr> broadcast(ArrayRef<Size> shape, unsigned end) const {
    SmallVector<AffineExpr> indices;
    for (auto [dim, size] : llvm::enumerate(shape)) {
      unsigned position = end - shape.size() + dim;
      indices.push_back(size == nest.loops[position].size
                            ? loop(position)
                            : getAffineConstantExpr(0, context));
    }
    return indices;
  }

  /// Describes the next operand. All loops must have been added.
  Access &read(ArrayRef<AffineExpr> indices) {
    return nest.accesses.emplace_back(
        Access{AffineMap::get(nest.loops.size(), 0, indices, context)});
  }
  Access &readBroadcast(Value value) {
    return read(broadcast(getShape(value), nest.rank));
  }

  LoopNest nest;

private:
  MLIRContext *context;
};
} // namespace

static void setPadding(Access &access, ArrayRef<int64_t> before,
                       ArrayRef<int64_t> after, TypedAttr value) {
  if (llvm::all_of(llvm::concat<const int64_t>(before, after),
                   [](int64_t amount) { return amount == 0; }))
    return;
  size_t leading = access.map.getNumResults() - before.size();
  access.padBefore.assign(leading, 0);
  access.padAfter.assign(leading, 0);
  llvm::append_range(access.padBefore, before);
  llvm::append_range(access.padAfter, after);
  access.padValue = value;
}

static LoopNest getElementwiseNest(Operation *op) {
  NestBuilder builder(op);
  for (Value operand : op->getOperands())
    builder.readBroadcast(operand);
  return builder.nest;
}

static Value buildProduct(Operation *op, Iteration &iteration) {
  ScalarBuilder scalars(iteration.builder, iteration.location);
  Type sum = getElementTypeOrSelf(op->getResult(0));
  SmallVector<Value> factors;
  for (unsigned operand : {0, 1})
    factors.push_back(
        scalars.convert(iteration.getElement(operand),
                        getElementTypeOrSelf(op->getOperand(operand)), sum));
  return scalars.apply(Function::Mul, sum, factors);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// Builds the scalar form of an op that may stand in the body of `nn.index`.
static Value buildScalar(Operation *op, ValueRange operands,
                         Iteration &iteration) {
  ScalarBuilder scalars(iteration.builder, iteration.location);
  if (auto map = dyn_cast<MapOp>(op)) {
    Value result =
        scalars.apply(map.getFunction(),
                      getElementTypeOrSelf(map.getInputs().back()), operands);
    if (auto product = result.getDefiningOp<arith::MulFOp>();
        product && op->hasAttr(kExactAttr))
      product.setFastmath(arith::FastMathFlags::none);
    return result;
  }
  if (auto cast = dyn_cast<CastOp>(op))
    return scalars.convert(operands.front(),
                           getElementTypeOrSelf(cast.getInput()), cast.getTo());
  return scalars.constant(getSplat(op->getResult(0)));
}

static Value buildElementwise(Operation *op, Iteration &iteration) {
  SmallVector<Value> operands;
  for (unsigned operand : llvm::seq(op->getNumOperands()))
    operands.push_back(iteration.getElement(operand));
  return buildScalar(op, operands, iteration);
}

LoopNest ConstantOp::getLoopNest() { return getElementwiseNest(*this); }
LoopNest RangeOp::getLoopNest() { return getElementwiseNest(*this); }
LoopNest MapOp::getLoopNest() { return getElementwiseNest(*this); }
LoopNest CastOp::getLoopNest() { return getElementwiseNest(*this); }
LoopNest CopyOp::getLoopNest() { return getElementwiseNest(*this); }

Value ConstantOp::buildIteration(Iteration &iteration) {
  assert(getValue().isSplat() && "hoisting turns other constants into data");
  return buildElementwise(*this, iteration);
}
Value MapOp::buildIteration(Iteration &iteration) {
  return buildElementwise(*this, iteration);
}
Value CastOp::buildIteration(Iteration &iteration) {
  return buildElementwise(*this, iteration);
}

Value RangeOp::buildIteration(Iteration &iteration) {
  OpBuilder &builder = iteration.builder;
  Value value = iteration.getSize(Size::get(getStart()));
  if (getType().getRank() == 1)
    value = builder.createOrFold<arith::AddIOp>(
        iteration.location, iteration.getPosition(0), value);
  return arith::IndexCastOp::create(builder, iteration.location,
                                    builder.getI64Type(), value);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

LoopNest MatmulOp::getLoopNest() {
  NestBuilder builder(*this, {"row", "out_channel"}, "batch");
  unsigned row = builder.nest.rank - 2;
  Shape lhsShape = getShape(getLhs()), rhsShape = getShape(getRhs());
  AffineExpr inner = builder.addLoop("in_channel", lhsShape.back());
  auto lhs = builder.broadcast(ArrayRef(lhsShape).drop_back(2), row);
  auto rhs = builder.broadcast(ArrayRef(rhsShape).drop_back(2), row);
  lhs.append({builder.loop(row), inner});
  rhs.append({inner, builder.loop(row + 1)});
  builder.read(lhs);
  builder.read(rhs);
  return builder.nest;
}

Value MatmulOp::buildIteration(Iteration &iteration) {
  return buildProduct(*this, iteration);
}

/// The loop names of a sliding-window op's result.
static SmallVector<StringRef> getWindowNames(StringRef channel, size_t rank) {
  static constexpr StringRef kSpatial[] = {"depth", "row", "col"};
  SmallVector<StringRef> names = {"batch", channel};
  llvm::append_range(names, ArrayRef(kSpatial).take_back(rank));
  return names;
}

/// Adds the loops over the window's taps and reads the input through them.
template <typename Op>
static void slide(Op op, NestBuilder &builder, ArrayRef<int64_t> window,
                  AffineExpr channel, Combiner combiner) {
  SmallVector<AffineExpr> indices = {builder.loop(0), channel};
  for (auto [dim, taps] : llvm::enumerate(window)) {
    AffineExpr tap =
        builder.addLoop("kernel_" + builder.nest.loops[dim + 2].name, taps);
    indices.push_back(builder.loop(dim + 2) * op.getStrides()[dim] +
                      tap * op.getDilations()[dim]);
  }
  builder.nest.combiner = combiner;
  auto value = op->template getAttrOfType<TypedAttr>(kPadValueAttr);
  setPadding(builder.read(indices), op.getPadBefore(), op.getPadAfter(),
             value
                 ? value
                 : getIdentity(combiner, getElementTypeOrSelf(op.getInput())));
}

LoopNest ConvOp::getLoopNest() {
  ArrayRef<int64_t> filter = getFilter().getType().getShape();
  NestBuilder builder(*this, getWindowNames("out_channel", filter.size() - 2));
  AffineExpr outChannel = builder.loop(1);
  AffineExpr channel = builder.addLoop("in_channel", filter[1]);
  if (auto groups = static_cast<int64_t>(getGroups());
      groups > 1 && filter[0] > 0) {
    AffineExpr group = outChannel.floorDiv(filter[0] / groups);
    channel = filter[1] == 1 ? group : group * filter[1] + channel;
  }
  slide(*this, builder, filter.drop_front(2), channel, Combiner::Sum);

  SmallVector<AffineExpr> indices = {outChannel};
  for (unsigned loop :
       llvm::seq<unsigned>(builder.nest.rank, builder.nest.loops.size()))
    indices.push_back(builder.loop(loop));
  builder.read(indices);
  return builder.nest;
}

Value ConvOp::buildIteration(Iteration &iteration) {
  return buildProduct(*this, iteration);
}

LoopNest PoolOp::getLoopNest() {
  NestBuilder builder(*this, getWindowNames("channel", getWindow().size()));
  slide(*this, builder, getWindow(), builder.loop(1), getCombiner());
  return builder.nest;
}

LoopNest ReduceOp::getLoopNest() {
  NestBuilder builder(*this);
  SmallVector<AffineExpr> indices;
  unsigned kept = 0;
  for (auto [axis, size] : llvm::enumerate(getShape(getInput()))) {
    bool isReduced = llvm::is_contained(getAxes(), static_cast<int64_t>(axis));
    indices.push_back(isReduced ? builder.addLoop("r" + Twine(axis), size)
                                : builder.loop(kept));
    kept += !isReduced || getKeepDims();
  }
  builder.nest.combiner = getCombiner();
  builder.read(indices);
  return builder.nest;
}

LoopNest AttentionOp::getLoopNest() {
  static constexpr StringRef kNames[] = {"head", "query", "value"};
  NestBuilder builder(*this, ArrayRef(kNames).take_back(getType().getRank()),
                      "batch");
  unsigned rank = builder.nest.rank;
  Shape keys = getShape(getKey());
  AffineExpr query = builder.loop(rank - 2), value = builder.loop(rank - 1);
  AffineExpr key = builder.addLoop("key", keys.end()[-2]);
  AffineExpr channel = builder.addLoop("channel", keys.back());
  auto read = [&](Value operand, AffineExpr row, AffineExpr column) {
    Shape leading = getShape(operand);
    leading.pop_back_n(2);
    SmallVector<AffineExpr> indices = builder.broadcast(leading, rank - 2);
    if (!leading.empty())
      if (Size heads = builder.nest.loops[rank - 3].size;
          sharesHeads(heads, leading.back()))
        indices.back() = builder.loop(rank - 3).floorDiv(
            heads.getStatic() / leading.back().getStatic());
    indices.append({row, column});
    builder.read(indices);
  };
  read(getQuery(), query, channel);
  read(getKey(), key, channel);
  read(getValue(), key, value);
  if (Value mask = getMask()) {
    Shape shape = getShape(mask);
    SmallVector<AffineExpr> indices = builder.broadcast(shape, rank);
    if (!shape.empty())
      indices.back() = shape.back() == keys.end()[-2]
                           ? key
                           : getAffineConstantExpr(0, getContext());
    builder.read(indices);
  }
  return builder.nest;
}

LoopNest IndexOp::getLoopNest() {
  auto names = llvm::to_vector(getLoops().getAsValueRange<StringAttr>());
  NestBuilder builder(*this, ArrayRef(names).take_front(getType().getRank()));
  for (Size size : getShape(getReductions()))
    builder.addLoop(names[builder.nest.loops.size()], size);
  for (AffineMap map : getMaps().getAsValueRange<AffineMapAttr>())
    builder.read(map.getResults());
  if (auto padding = (*this)->getAttrOfType<DenseI64ArrayAttr>(kPaddingAttr)) {
    size_t rank = padding.size() / 2;
    setPadding(builder.nest.accesses.front(),
               padding.asArrayRef().take_front(rank),
               padding.asArrayRef().drop_front(rank),
               (*this)->getAttrOfType<TypedAttr>(kPadValueAttr));
  }
  builder.nest.combiner = getCombiner();
  return builder.nest;
}

Value IndexOp::buildIteration(Iteration &iteration) {
  Block &body = getBody().front();
  IRMapping scalars;
  for (BlockArgument argument : body.getArguments())
    scalars.map(argument, iteration.getElement(argument.getArgNumber()));
  for (Operation &op : body.without_terminator()) {
    auto operands = llvm::map_to_vector(
        op.getOperands(), [&](Value value) { return scalars.lookup(value); });
    scalars.map(op.getResult(0), buildScalar(&op, operands, iteration));
  }
  return scalars.lookup(body.getTerminator()->getOperand(0));
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

LoopNest PadOp::getLoopNest() {
  NestBuilder builder(*this);
  setPadding(builder.readBroadcast(getResult()), getBefore(), getAfter(),
             getValue());
  return builder.nest;
}

LoopNest GatherOp::getLoopNest() {
  NestBuilder builder(*this);
  Shape indices = getShape(getIndices());
  builder.nest.accesses.emplace_back();
  builder.read(builder.broadcast(indices, getAxis() + indices.size()));
  return builder.nest;
}

Value GatherOp::buildIteration(Iteration &iteration) {
  OpBuilder &builder = iteration.builder;
  Location loc = iteration.location;
  Shape shape = getShape(getInput());
  Value wide =
      ScalarBuilder(builder, loc)
          .convert(iteration.getElement(1), getElementTypeOrSelf(getIndices()),
                   builder.getI64Type());
  Value index =
      arith::IndexCastOp::create(builder, loc, builder.getIndexType(), wide);
  // Compared as unsigned, a negative index is too large as well.
  index = arith::MinUIOp::create(builder, loc, index,
                                 iteration.getSize(shape[getAxis()] - 1));

  unsigned after = getIndices().getType().getRank() - 1;
  SmallVector<Value> indices;
  for (unsigned dim : llvm::seq(shape.size()))
    indices.push_back(dim == getAxis()  ? index
                      : dim < getAxis() ? iteration.getPosition(dim)
                                        : iteration.getPosition(dim + after));
  return iteration.read(0, indices);
}
