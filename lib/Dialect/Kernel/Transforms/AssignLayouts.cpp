//===- AssignLayouts.cpp - Choose where every tensor lies in memory -------===//
//
// One walk in graph order is enough: an op that cares about layout says so
// through its register tile, and reads a scalar operand in any layout.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/Kernel/IR/Accesses.h"
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/Kernel/IR/Request.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Dialect/NN/IR/StepNames.h"
#include "llvm/ADT/TypeSwitch.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

using Order = SmallVector<int64_t>;

static Order getOrder(Value value) {
  return getLayout(value).getOrder(nn::getShape(value));
}

static void moveInnermost(Order &order, int64_t dim) {
  llvm::erase(order, dim);
  order.push_back(dim);
}

namespace {
/// How an op walks its loops, as far as layout cares.
struct Traversal {
  /// All loops, outermost first.
  Order loops;
  /// The loop that vectors run along, or -1.
  int64_t vector = -1;
  /// Weights are packed in blocks of this many, padded to whole vectors.
  int64_t block = 0, lanes = 1;
  /// The loop that a dot instruction takes within each lane, or -1.
  int64_t dot = -1;
};

class LayoutAssigner {
public:
  LayoutAssigner(MLIRContext *context, bool rowMajor, bool streaming)
      : builder(context), rowMajor(rowMajor), streaming(streaming) {}

  void visit(Operation *op);

private:
  void visitLoopNest(nn::LoopNestOpInterface op);
  void visitView(nn::ViewOpInterface op);
  void visitConcat(nn::ConcatOp op);
  void visitOrdered(Operation *op);
  void visitResult(OpOperand &result);

  Traversal getTraversal(Operation *op, const nn::LoopNest &nest);
  OpOperand *findLeader(Operation *op, const nn::LoopNest &nest);
  /// Whether the operand is computed at compile time and read at run time.
  bool isWeight(OpOperand &operand);
  Value copy(Value value, LayoutAttr layout, Location location);
  /// Replaces the operand by a copy, shared with other users that want it.
  void convert(OpOperand &operand, LayoutAttr layout);
  Value makeContiguous(Value value, ArrayRef<int64_t> order);

  OpBuilder builder;
  bool rowMajor, streaming;
  nn::Constness constness;
  DenseMap<std::pair<Value, LayoutAttr>, Value> conversions;
};
} // namespace

bool LayoutAssigner::isWeight(OpOperand &operand) {
  Operation *user = operand.getOwner();
  return constness.isConstant(operand.get()) &&
         (user->getNumResults() == 0 ||
          !constness.isConstant(user->getResult(0)));
}

Value LayoutAssigner::copy(Value value, LayoutAttr layout, Location location) {
  auto op = nn::CopyOp::create(builder, location, value.getType(), value);
  kLayout.set(op, layout);
  return op;
}

void LayoutAssigner::convert(OpOperand &operand, LayoutAttr layout) {
  Value &converted = conversions[{operand.get(), layout}];
  if (!converted)
    converted = copy(operand.get(), layout,
                     isa<func::ReturnOp>(operand.getOwner())
                         ? operand.get().getLoc()
                         : operand.getOwner()->getLoc());
  // What the user asks to fuse across this edge has to pass through the copy.
  if (RequestAttr request = kRequest.get(operand.getOwner());
      request && request.getFuse() == 1) {
    Request passed(converted.getDefiningOp());
    passed.fuse = 1;
    passed.record(request.getSource());
  }
  operand.set(converted);
}

/// The operand whose layout an op follows: the largest that changes from run to
/// run, and of those one that an op has laid out.
OpOperand *LayoutAssigner::findLeader(Operation *op, const nn::LoopNest &nest) {
  // A product gives its rows in the order that they come.
  if (streaming && isa<nn::MatmulOp>(op) &&
      !constness.isConstant(op->getOperand(0)))
    return &op->getOpOperand(0);
  OpOperand *leader = nullptr;
  auto rank = [&](OpOperand &operand) {
    Value value = operand.get();
    return std::tuple(!isWeight(operand),
                      nn::getProduct(nn::getShape(value)).getMax(),
                      isa<OpResult>(value));
  };
  for (OpOperand &operand : op->getOpOperands())
    if (!isInlinedConstant(nest, operand) &&
        (!leader || rank(operand) > rank(*leader)))
      leader = &operand;
  return leader;
}

Traversal LayoutAssigner::getTraversal(Operation *op,
                                       const nn::LoopNest &nest) {
  if (RegistersAttr registers = kRegisters.get(op))
    return {Order(registers.getOrder().asArrayRef()), registers.getVector(),
            registers.getBlock(), registers.getLanes(),
            kDot.get(op) ? std::ssize(nest.loops) - 1 : -1};

  Traversal traversal{llvm::to_vector(llvm::seq<int64_t>(nest.loops.size()))};
  OpOperand *leader = rowMajor ? nullptr : findLeader(op, nest);
  if (!leader)
    return traversal;
  AffineMap map = nest.accesses[leader->getOperandNumber()].map;
  Order order = getOrder(leader->get());
  if (!map && order.size() == nest.rank)
    map = AffineMap::getMultiDimIdentityMap(nest.rank, op->getContext());
  // An operand that is broadcast says too little about the result.
  bool coversResult =
      map && llvm::all_of(llvm::seq(nest.rank), [&](unsigned loop) {
        return nest.loops[loop].size == 1 || map.isFunctionOfDim(loop);
      });
  if (coversResult || (streaming && map))
    for (int64_t dim : order)
      for (unsigned loop : llvm::seq(nest.loops.size()))
        if (map.getResult(dim).isFunctionOfDim(loop))
          moveInnermost(traversal.loops, loop);

  if (streaming) {
    // What is made from the same input elements leaves together.
    for (unsigned loop : llvm::seq(nest.rank))
      if (map && !map.isFunctionOfDim(loop))
        moveInnermost(traversal.loops, loop);
    return traversal;
  }
  traversal.vector = coversResult ? getInnermostLoop(nest, *leader) : -1;
  if (traversal.vector < 0)
    for (int64_t loop : traversal.loops)
      if (!nest.isReduction(loop) && nest.loops[loop].size != 1)
        traversal.vector = loop;
  if (RequestAttr request = kRequest.get(op);
      request && request.getVector() >= 0)
    traversal.vector = request.getVector();
  return traversal;
}

/// The dimension of an operand that `loop` moves along, or -1.
static int64_t findDim(AffineMap map, int64_t loop) {
  if (map && loop >= 0)
    for (int64_t dim : llvm::reverse(llvm::seq<int64_t>(map.getNumResults())))
      if (map.getResult(dim).isFunctionOfDim(loop))
        return dim;
  return -1;
}

/// The layout that puts a weight's elements in the order they are read.
static LayoutAttr getPackedLayout(Value weight, const nn::Access &access,
                                  const Traversal &traversal) {
  AffineMap map = access.map;
  if (!map)
    return getBoundedLayout(weight);
  auto order = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
  for (int64_t loop : traversal.loops)
    for (unsigned dim : llvm::seq(map.getNumResults()))
      if (map.getResult(dim).isFunctionOfDim(loop))
        moveInnermost(order, dim);
  // What one iteration reads through several constant indices lies together.
  for (auto [dim, size] : llvm::enumerate(nn::getShape(weight)))
    if (isa<AffineConstantExpr>(map.getResult(dim)) && size != 1)
      moveInnermost(order, static_cast<int64_t>(dim));
  int64_t vectorDim = findDim(map, traversal.vector);
  if (vectorDim < 0)
    return getBoundedLayout(weight, order);
  moveInnermost(order, vectorDim);
  if (traversal.dot >= 0)
    moveInnermost(order, findDim(map, traversal.dot));
  if (traversal.block == 0 || access.isPadded() ||
      !isa<AffineDimExpr>(map.getResult(vectorDim)))
    return getBoundedLayout(weight, order);

  nn::Shape panel = nn::getShape(weight);
  panel[vectorDim] = llvm::alignTo(traversal.block, traversal.lanes);
  LayoutAttr dense = getDenseLayout(weight.getContext(), panel, order);
  return LayoutAttr::get(weight.getContext(), 0, dense.getSteps(), vectorDim,
                         traversal.block, nn::getProduct(panel).getStatic());
}

/// The dimension of `operand` that hardware wants to read a word of at a time:
/// an image's channels, or what the user unrolls of a reduction. -1 for any.
static int64_t findStreamedDim(OpOperand &operand) {
  Operation *user = operand.getOwner();
  if (RequestAttr request = kRequest.get(user);
      request && request.getUnroll()) {
    nn::LoopNest nest = cast<nn::LoopNestOpInterface>(user).getLoopNest();
    for (int64_t loop : llvm::seq<int64_t>(nest.rank, std::ssize(nest.loops)))
      if (request.getUnroll()[loop] > 1)
        return findDim(nest.accesses[operand.getOperandNumber()].map, loop);
  }
  return isa<nn::ConvOp, nn::PoolOp>(user) && operand.getOperandNumber() == 0
             ? 1
             : -1;
}

/// The same for an input, through the elementwise ops that scale or round it.
static int64_t findStreamedDim(Value input, int depth = 8) {
  for (OpOperand &use : input.getUses()) {
    Operation *user = use.getOwner();
    bool keepsShape = depth > 0 && isa<nn::MapOp, nn::CastOp>(user) &&
                      nn::getShape(input) == nn::getShape(user->getResult(0));
    if (int64_t dim = keepsShape
                          ? findStreamedDim(user->getResult(0), depth - 1)
                          : findStreamedDim(use);
        dim >= 0)
      return dim;
  }
  return -1;
}

void LayoutAssigner::visitLoopNest(nn::LoopNestOpInterface op) {
  nn::LoopNest nest = op.getLoopNest();
  for (OpOperand &operand : op->getOpOperands()) {
    int64_t dim = streaming && !constness.isConstant(operand.get())
                      ? findStreamedDim(operand)
                      : -1;
    if (dim < 0 || dim == getInnermostDim(operand.get()) ||
        nn::getShape(operand.get())[dim] == 1)
      continue;
    Order order =
        llvm::to_vector(llvm::seq(std::ssize(nn::getShape(operand.get()))));
    moveInnermost(order, dim);
    convert(operand, getBoundedLayout(operand.get(), order));
  }
  Traversal traversal = getTraversal(op, nest);
  for (OpOperand &operand : op->getOpOperands()) {
    const nn::Access &access = nest.accesses[operand.getOperandNumber()];
    if (isInlinedConstant(nest, operand))
      continue;
    if (isWeight(operand) || nn::getSplat(operand.get())) {
      convert(operand, rowMajor
                           ? getBoundedLayout(operand.get())
                           : getPackedLayout(operand.get(), access, traversal));
      continue;
    }
    // Vector loads reach elements that are close, and a copy transposes best.
    int64_t dim = findDim(access.map, traversal.dot >= 0 ? traversal.dot
                                                         : traversal.vector);
    if (dim < 0 || isa<nn::CopyOp>(op) ||
        dim == getInnermostDim(operand.get()) ||
        nn::getShape(operand.get())[dim] == 1 ||
        getLayout(operand.get()).getSteps()[dim] == 0)
      continue;
    Order order = getOrder(operand.get());
    moveInnermost(order, dim);
    convert(operand, getBoundedLayout(operand.get(), order));
  }

  Order order = llvm::to_vector(llvm::seq<int64_t>(nest.rank));
  if (!kRegisters.get(op))
    order = llvm::filter_to_vector(
        traversal.loops, [&](int64_t loop) { return !nest.isReduction(loop); });
  if (traversal.vector >= 0 && !nest.isReduction(traversal.vector))
    moveInnermost(order, traversal.vector);
  kLayout.set(op, getBoundedLayout(op->getResult(0), order));
}

/// Gives `value` without gaps and with its dimensions in `order`. The copy goes
/// before any transposition, where it can join the kernel that computes it.
Value LayoutAssigner::makeContiguous(Value value, ArrayRef<int64_t> order) {
  LayoutAttr layout =
      getDenseLayout(value.getContext(), nn::getShape(value), order);
  auto transpose = value.getDefiningOp<nn::TransposeOp>();
  if (!transpose)
    return copy(value, layout, value.getLoc());
  Value input =
      makeContiguous(transpose.getInput(),
                     applyPermutation(transpose.getPermutation(), order));
  auto view = nn::TransposeOp::create(builder, value.getLoc(), value.getType(),
                                      input, transpose.getPermutation());
  kLayout.set(view, layout);
  return view;
}

void LayoutAssigner::visitView(nn::ViewOpInterface op) {
  if (nn::getSplat(op->getResult(0)))
    return kLayout.set(op, getBoundedLayout(op->getResult(0)));
  OpOperand &input = op->getOpOperand(0);
  if (isWeight(input))
    convert(input, getBoundedLayout(input.get()));
  auto strides = op.getViewStrides(getLayout(input.get()).getStrides());
  if (!strides) {
    auto rank = cast<ShapedType>(input.get().getType()).getRank();
    input.set(makeContiguous(input.get(), llvm::to_vector(llvm::seq(rank))));
    strides = op.getViewStrides(getLayout(input.get()).getStrides());
  }
  assert(strides && "a row-major tensor has every view");
  kLayout.set(op, LayoutAttr::get(op.getContext(), *strides));
}

/// Lets a concatenation that starts with all the parts of an earlier one grow
/// that one in place, as a dense block's do.
static void chainConcats(Block &body) {
  nn::Constness constness;
  // The longest concatenation so far that starts with each value.
  DenseMap<Value, std::pair<nn::ConcatOp, SmallVector<Value>>> chains;
  for (auto op : body.getOps<nn::ConcatOp>()) {
    if (op.getInPlace() || constness.isConstant(op) ||
        !op.getType().hasStaticShape())
      continue;
    SmallVector<Value> parts(op.getInputs());
    auto [earlier, shared] = std::exchange(chains[parts.front()], {op, parts});
    if (!earlier || earlier.getAxis() != op.getAxis() ||
        shared.size() >= parts.size() ||
        !llvm::equal(shared, ArrayRef(parts).take_front(shared.size())))
      continue;
    op->eraseOperands(1, shared.size() - 1);
    op->setOperand(0, earlier);
    op.setInPlace(true);
  }
}

void LayoutAssigner::visitConcat(nn::ConcatOp op) {
  auto leader = llvm::max_element(op.getInputs(), [&](Value a, Value b) {
    return std::pair(!constness.isConstant(a), nn::getMaxBytes(a.getType())) <
           std::pair(!constness.isConstant(b), nn::getMaxBytes(b.getType()));
  });
  // Where a part has size 1 its own order says nothing.
  bool follows = !rowMajor && nn::getShape(*leader)[op.getAxis()] != 1;
  Order order = follows ? getOrder(*leader) : Order();
  LayoutAttr whole = op.getInPlace() ? getLayout(op.getInputs().front())
                                     : getBoundedLayout(getGrown(op), order);
  kLayout.set(op, whole);
  nn::Strides place = whole.getStrides();
  for (OpOperand &part : op->getOpOperands()) {
    if (isWeight(part) && !nn::getSplat(part.get()))
      convert(part, getBoundedLayout(part.get(), order));
    // A part is written as soon as it is known, which frees what it is made of.
    OpBuilder::InsertionGuard guard(builder);
    if (!streaming && isa<OpResult>(part.get()) &&
        !constness.isConstant(part.get()))
      builder.setInsertionPointAfterValue(part.get());
    if (!op.getInPlace() || part.getOperandNumber() > 0)
      part.set(copy(part.get(), LayoutAttr::get(op.getContext(), place),
                    op.getLoc()));
    place.offset = place.offset + nn::getShape(part.get())[op.getAxis()] *
                                      place.steps[op.getAxis()];
  }
}

void LayoutAssigner::visitOrdered(Operation *op) {
  for (OpOperand &operand : op->getOpOperands()) {
    nn::Shape shape = nn::getShape(operand.get());
    LayoutAttr own = getLayout(operand.get()),
               dense = getDenseLayout(op->getContext(), shape);
    bool fits = !isWeight(operand) && !nn::getSplat(operand.get()) &&
                own.getOffset() == 0;
    for (auto [size, step, wanted] :
         llvm::zip(shape, own.getSteps(), dense.getSteps()))
      fits &= size == 1 || step == wanted;
    if (!fits)
      convert(operand, dense);
  }
  kLayout.set(op,
              getDenseLayout(op->getContext(), nn::getShape(op->getResult(0))));
}

void LayoutAssigner::visitResult(OpOperand &result) {
  if (nn::isGrowingState(result))
    return;
  if (isWeight(result) && !nn::getSplat(result.get()))
    convert(result, getBoundedLayout(result.get()));
  Value value = result.get();
  auto has = [&](StringRef name) {
    return cast<func::FuncOp>(result.getOwner()->getParentOp())
               .getResultAttr(result.getOperandNumber(), name) != nullptr;
  };
  // The new value of a state lies as the old one does.
  LayoutAttr layout =
      streaming && !has(nn::kStateAttr)
          ? getBoundedLayout(value, getOrder(value))
          : getDenseLayout(value.getContext(), nn::getShape(value));
  bool isEager = has(nn::kEagerAttr) && !constness.isConstant(value);
  OpBuilder::InsertionGuard guard(builder);
  if (isEager)
    builder.setInsertionPointAfterValue(value);
  result.set(copy(value, layout, value.getLoc()));
  if (isEager && getLayout(value) == layout)
    value.replaceUsesWithIf(result.get(), [&](OpOperand &use) {
      return use.getOwner() != result.get().getDefiningOp() &&
             use.getOwner() != result.getOwner();
    });
}

void LayoutAssigner::visit(Operation *op) {
  builder.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case<nn::ParamOp, nn::ConstantOp>(
          [&](auto source) { kLayout.set(op, getBoundedLayout(source)); })
      .Case([&](nn::LoopNestOpInterface nest) { visitLoopNest(nest); })
      .Case([&](nn::ViewOpInterface view) { visitView(view); })
      .Case([&](nn::ConcatOp concat) { visitConcat(concat); })
      .Case([&](nn::OrderedOpInterface) { visitOrdered(op); })
      .Case([&](nn::CheckOp check) {
        if (isWeight(check.getConditionMutable()))
          convert(check.getConditionMutable(),
                  getBoundedLayout(check.getCondition()));
      })
      .Case([&](func::ReturnOp) {
        for (OpOperand &result : op->getOpOperands())
          visitResult(result);
      });
}

namespace {
struct AssignLayoutsPass final
    : kernel::impl::AssignLayoutsPassBase<AssignLayoutsPass> {
  using Base::Base;

  void runOnOperation() override {
    Block &body = getOperation().front();
    for (BlockArgument input : body.getArguments()) {
      if (!streaming ||
          getOperation().getArgAttr(input.getArgNumber(), nn::kStateAttr))
        continue;
      auto order = llvm::to_vector(
          llvm::seq(cast<ShapedType>(input.getType()).getRank()));
      if (int64_t dim = findStreamedDim(input); dim >= 0)
        moveInnermost(order, dim);
      getOperation().setArgAttr(input.getArgNumber(), kLayout.name,
                                getBoundedLayout(input, order));
    }
    if (!rowMajor && !streaming)
      chainConcats(body);
    LayoutAssigner assigner(&getContext(), rowMajor, streaming);
    for (Operation &op : body)
      assigner.visit(&op);
    nn::eraseDeadOps(body);
  }
};
} // namespace
