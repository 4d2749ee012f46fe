//===- Layer.cpp - A kernel as numbers that an engine can run -------------===//
//
// A loop that an index divides, such as the channels of a grouped convolution,
// is split in two. Merging gives a first layer's few channels and its columns
// one long loop to put lanes along.
//
//===----------------------------------------------------------------------===//

#include "pantile/Conversion/LinalgToHLS/Layer.h"
#include "../FunctionBuilder.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"
#include <map>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

bool Body::hasLanesAlong(size_t loop) const {
  auto isUnit = [&](const Linear &form, int64_t unit) {
    return form.steps[loop] == 0 || form.steps[loop] == unit;
  };
  return lookups.empty() &&
         llvm::all_of(operands,
                      [&](const Operand &each) {
                        return isUnit(each.address, each.getBytes());
                      }) &&
         llvm::all_of(
             guards,
             [&](const Guard &each) { return isUnit(each.index, 1); }) &&
         llvm::all_of(positions,
                      [&](const auto &each) { return isUnit(each.second, 1); });
}

const Operand *Layer::find(Product::Factor factor) const {
  return llvm::find_if(reduction.operands, [&](const Operand &operand) {
    return operand.source.value == nest.sources[factor.source].value;
  });
}

void hls::appendKey(Value value, std::vector<const void *> &key,
                    function_ref<bool(Value)> describe) {
  DenseMap<Value, int64_t> numbers;
  auto append = [&](auto &self, Value each) -> void {
    auto [entry, isNew] = numbers.try_emplace(each, numbers.size());
    key.push_back(toKey(entry->second));
    if (!isNew)
      return;
    key.push_back(each.getType().getAsOpaquePointer());
    Operation *op = each.getDefiningOp();
    key.push_back(op ? op->getName().getAsOpaquePointer() : nullptr);
    if (!describe(each) && op)
      key.push_back(op->getAttrDictionary().getAsOpaquePointer());
    if (op)
      for (Value operand :
           op->getOperands().drop_front(isa<tensor::ExtractOp>(op) ? 1 : 0))
        self(self, operand);
  };
  append(append, value);
}

//===----------------------------------------------------------------------===//
// Making indices linear
//===----------------------------------------------------------------------===//

/// Records what `expr` divides each loop by. Fails if a loop cannot be split
/// so.
static bool addDivisors(AffineExpr expr, const KernelNest &nest,
                        SmallVector<int64_t> &divisors) {
  SmallVector<int64_t> found = divisors;
  auto isBad = [&](AffineExpr part) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add ||
        part.getKind() == AffineExprKind::Mul)
      return WalkResult::advance();
    auto dim = dyn_cast<AffineDimExpr>(binary.getLHS());
    if (!dim || part.getKind() != AffineExprKind::FloorDiv)
      return WalkResult::interrupt();
    int64_t divisor = cast<AffineConstantExpr>(binary.getRHS()).getValue();
    int64_t earlier = std::exchange(found[dim.getPosition()], divisor);
    nn::Size size = nest.loops[dim.getPosition()];
    return WalkResult(success((earlier == 1 || earlier == divisor) &&
                              size.isStatic() &&
                              size.getStatic() % divisor == 0));
  };
  if (expr.walk(isBad).wasInterrupted())
    return false;
  divisors = found;
  return true;
}

static void turnIntoLookup(BlockArgument element) {
  auto op = cast<linalg::GenericOp>(element.getOwner()->getParentOp());
  OpOperand *input = op.getMatchingOpOperand(element);
  auto builder = OpBuilder::atBlockBegin(op.getBody());
  SmallVector<OpFoldResult> positions;
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    positions.push_back(
        linalg::IndexOp::create(builder, op.getLoc(), loop).getResult());
  SmallVector<Value> indices = getValueOrCreateConstantIndexOp(
      builder, op.getLoc(),
      affine::makeComposedFoldedMultiResultAffineApply(
          builder, op.getLoc(), op.getMatchingIndexingMap(input), positions));
  element.replaceAllUsesWith(
      tensor::ExtractOp::create(builder, op.getLoc(), input->get(), indices));
}

/// Loop `i` of the kernel is here the loops `2 * i` and, inside it, `2 * i +
/// 1`.
static void addTerms(AffineExpr expr, int64_t factor,
                     ArrayRef<int64_t> divisors, Linear &form) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    form.base = form.base + factor * constant.getValue();
  } else if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    size_t loop = dim.getPosition();
    form.steps[2 * loop] += factor * divisors[loop];
    form.steps[2 * loop + 1] += factor;
  } else if (expr.getKind() == AffineExprKind::Add) {
    addTerms(binary.getLHS(), factor, divisors, form);
    addTerms(binary.getRHS(), factor, divisors, form);
  } else if (expr.getKind() == AffineExprKind::Mul) {
    addTerms(binary.getLHS(),
             factor * cast<AffineConstantExpr>(binary.getRHS()).getValue(),
             divisors, form);
  } else {
    form.steps[size_t{2} *
               cast<AffineDimExpr>(binary.getLHS()).getPosition()] += factor;
  }
}

namespace {
class LayerBuilder {
public:
  LayerBuilder(KernelNest nest, ArrayRef<int64_t> divisors)
      : layer{std::move(nest)}, divisors(divisors) {}
  Layer build();

private:
  Linear getLinear(AffineExpr expr, int64_t factor = 1) const;
  Operand getOperand(const Source &source) const;
  void fill(Body &body, linalg::GenericOp op);
  /// Keeps these loops, in this order. -1 is a new loop of one point.
  void select(ArrayRef<int64_t> loops);
  /// Merges `outer` into the loop after it, if every index allows that.
  bool merge(size_t outer);
  void sortOperands(Body &body) const;
  void findProduct();
  void findDepthLoop();

  Layer layer;
  ArrayRef<int64_t> divisors;
  /// The forms that a merge must leave as they are, and those that it may
  /// scale.
  SmallVector<Linear *> forms;
  SmallVector<Guard *> guards;
};
} // namespace

Linear LayerBuilder::getLinear(AffineExpr expr, int64_t factor) const {
  Linear form{0, SmallVector<int64_t>(2 * divisors.size(), 0)};
  addTerms(expr, factor, divisors, form);
  return form;
}

Operand LayerBuilder::getOperand(const Source &source) const {
  Operand operand{source};
  operand.address = getLinear(source.address, operand.getBytes());
  if (nn::Size offset = source.layout.getOffset(); !offset.isStatic())
    operand.address.base = operand.address.base + offset * operand.getBytes();
  return operand;
}

void LayerBuilder::fill(Body &body, linalg::GenericOp op) {
  body.op = op;
  for (const Source &source : layer.nest.sources) {
    if (source.isInEpilogue != (op == layer.nest.epilogue))
      continue;
    if (!source.address) {
      body.lookups.push_back(source);
      continue;
    }
    Operand operand = getOperand(source);
    for (const Bound &bound : source.bounds) {
      operand.guards.push_back(body.guards.size());
      body.guards.push_back({getLinear(bound.index), bound.size});
    }
    body.operands.insert(llvm::find_if(body.operands,
                                       [&](const Operand &other) {
                                         return other.source.extent <
                                                source.extent;
                                       }),
                         operand);
  }
  for (auto position : op.getBody()->getOps<linalg::IndexOp>())
    body.positions.emplace_back(
        position,
        getLinear(getAffineDimExpr(position.getDim(), op.getContext())));

  for (Operand &operand : body.operands)
    forms.push_back(&operand.address);
  for (auto &[value, position] : body.positions)
    forms.push_back(&position);
  for (Guard &guard : body.guards)
    guards.push_back(&guard);
}

void LayerBuilder::select(ArrayRef<int64_t> loops) {
  auto pick = [&](auto &list, int64_t fresh) {
    auto old = std::exchange(list, {});
    for (int64_t loop : loops)
      list.push_back(loop < 0 ? fresh : old[loop]);
  };
  for (Linear *form : forms)
    pick(form->steps, 0);
  for (Guard *guard : guards)
    pick(guard->index.steps, 0);
  pick(layer.sizes, 1);
  pick(layer.origins, -1);
}

bool LayerBuilder::merge(size_t outer) {
  size_t inner = outer + 1;
  int64_t count = layer.sizes[inner].getMax();
  auto continues = [&](const Linear *form) {
    return form->steps[outer] == count * form->steps[inner];
  };
  if (inner == layer.rank || !layer.sizes[inner].isStatic() ||
      !llvm::all_of(forms, continues) ||
      llvm::any_of(guards, [&](Guard *guard) {
        return !continues(&guard->index) && (guard->index.steps[outer] != 1 ||
                                             guard->index.steps[inner] != 0);
      }))
    return false;
  // `0 <= i < n` is `0 <= count * i + j < count * n` for each point j.
  for (Guard *guard : guards) {
    if (continues(&guard->index))
      continue;
    for (int64_t &step : guard->index.steps)
      step *= count;
    guard->index.steps[inner] = 1;
    guard->index.base = guard->index.base * count;
    guard->size = guard->size * count;
  }
  layer.sizes[inner] = layer.sizes[outer] * count;
  layer.rank -= outer < layer.rank;
  auto kept = llvm::to_vector(llvm::seq(std::ssize(layer.sizes)));
  kept.erase(kept.begin() + outer);
  select(kept);
  return true;
}

void LayerBuilder::sortOperands(Body &body) const {
  auto getNeed = [&](const Operand &operand) {
    int64_t points = 1;
    for (size_t loop : llvm::seq(layer.rank - 1, layer.sizes.size()))
      points *=
          operand.address.steps[loop] == 0 ? 1 : layer.sizes[loop].getMax();
    return points;
  };
  for (Operand *next = body.operands.begin(); next != body.operands.end();
       ++next)
    std::rotate(std::find_if(body.operands.begin(), next,
                             [&](const Operand &other) {
                               return getNeed(other) < getNeed(*next);
                             }),
                next, next + 1);
}

void LayerBuilder::findProduct() {
  std::optional<Product> product = layer.nest.getProduct();
  size_t lane = layer.rank - 1;
  if (!product)
    return;
  if (product->kind != Product::Mixed &&
      layer.find(product->factors[1])->address.steps[lane] == 0)
    std::swap(product->factors[0], product->factors[1]);
  const Operand &input = *layer.find(product->factors[0]),
                &weight = *layer.find(product->factors[1]);
  if (!weight.source.prepared || !weight.guards.empty() ||
      !weight.address.base.isStatic() || weight.getBytes() > 4 ||
      input.getBytes() > 4 || weight.address.steps[lane] == 0 ||
      input.address.steps[lane] != 0 ||
      layer.reduction.guards.size() != input.guards.size() ||
      llvm::any_of(
          layer.reduction.guards,
          [&](const Guard &guard) { return guard.index.steps[lane] != 0; }) ||
      (!input.guards.empty() && input.source.element.isFloat() &&
       !matchPattern(input.source.padding, m_AnyZeroFloat())))
    return;
  if (const Operand *scale =
          product->scale ? layer.find(*product->scale) : nullptr;
      scale && scale->address.steps[lane] != scale->getBytes())
    return;
  for (auto [loop, size, step] :
       llvm::enumerate(layer.sizes, weight.address.steps))
    if ((step != 0 || loop >= layer.rank) && !size.isStatic())
      return;
  layer.product = product;
  auto append = [&](Product::Factor factor) {
    appendKey(factor.value, layer.productKey, [](Value) { return false; });
  };
  llvm::for_each(product->factors, append);
  if (product->scale)
    append(*product->scale);
}

void LayerBuilder::findDepthLoop() {
  layer.depthLoop = layer.sizes.size() - 1;
  if (layer.reduction.operands.empty())
    return;
  const Operand &input =
      layer.product ? layer.getInput() : layer.reduction.operands.front();
  for (size_t loop : llvm::seq(layer.rank, layer.sizes.size()))
    if (input.address.steps[loop] == input.getBytes())
      layer.depthLoop = loop;
}

Layer LayerBuilder::build() {
  const KernelNest &nest = layer.nest;
  for (auto [loop, size, divisor] : llvm::enumerate(nest.loops, divisors)) {
    layer.sizes.append({size.floorDiv(divisor), divisor});
    layer.origins.append(2, static_cast<int64_t>(loop));
  }
  if (nest.reduction)
    fill(layer.reduction, nest.reduction);
  fill(layer.epilogue, nest.epilogue);
  appendKey(getYielded(nest.epilogue), layer.epilogueKey,
            [](Value) { return true; });
  layer.result = getOperand(nest.result);
  forms.push_back(&layer.result.address);

  SmallVector<int64_t> loops, reductionOrder = nest.reductionOrder;
  kernel::RequestAttr request = nest.getRequest();
  for (int64_t loop : (request && request.getOrder())
                          ? request.getOrder().asArrayRef()
                          : ArrayRef<int64_t>())
    if (loop >= nest.rank &&
        !(request.getUnroll() && request.getUnroll()[loop] > 0)) {
      llvm::erase(reductionOrder, loop);
      reductionOrder.push_back(loop);
    }
  auto addLoops = [&](ArrayRef<int64_t> order) {
    for (int64_t loop : order)
      for (int64_t half : {2 * loop, 2 * loop + 1})
        if (layer.sizes[half] != 1)
          loops.push_back(half);
  };
  addLoops(nest.resultOrder);
  if (loops.empty() ||
      layer.result.address.steps[loops.back()] != layer.result.getBytes())
    loops.push_back(-1);
  layer.rank = loops.size();
  addLoops(reductionOrder);
  if (nest.reduction && loops.size() == layer.rank)
    loops.push_back(-1);
  select(loops);
  layer.result.address.steps[layer.rank - 1] = layer.result.getBytes();
  // The loops that a schedule names stay as they are.
  for (size_t outer = layer.sizes.size() - 1; !request && outer-- > 0;)
    merge(outer);

  sortOperands(layer.epilogue);
  if (nest.reduction) {
    sortOperands(layer.reduction);
    appendKey(getYielded(nest.reduction), layer.reductionKey,
              [](Value) { return true; });
    findProduct();
    findDepthLoop();
  }
  return std::move(layer);
}

static LogicalResult checkStrides(func::FuncOp kernel) {
  for (auto view : kernel.getOps<kernel::ViewOp>())
    if (!llvm::all_of(view.getLayout().getSteps(),
                      [](nn::Size step) { return step.isStatic(); }))
      return emitError(kernel.getLoc())
             << "an FPGA design cannot run '" << nn::getPath(kernel)
             << "', which reshapes across a dynamic size; fix the size with "
                "--shape";
  return success();
}

/// All that the choice of a layer's lanes and tile depends on.
static std::vector<const void *> getKindKey(const Layer &layer) {
  std::vector<const void *> key = {
      layer.nest.getRequest().getAsOpaquePointer()};
  auto add = [&](ArrayRef<int64_t> numbers) {
    key.push_back(toKey(std::ssize(numbers)));
    llvm::append_range(key, llvm::map_range(numbers, toKey));
  };
  auto addOperand = [&](const Operand &operand) {
    add({operand.getBytes(), operand.source.extent,
         operand.address.base.getMin()});
    add(operand.address.steps);
  };
  for (nn::Size size : layer.sizes)
    add({size.getMin(), size.getMax()});
  addOperand(layer.result);
  for (const Body *body : {&layer.reduction, &layer.epilogue}) {
    add({std::ssize(body->operands), std::ssize(body->guards),
         std::ssize(body->lookups)});
    llvm::for_each(body->operands, addOperand);
    for (const Guard &guard : body->guards)
      add(guard.index.steps);
    for (const auto &[value, position] : body->positions)
      add(position.steps);
  }
  for (const auto *ops :
       {&layer.productKey, &layer.reductionKey, &layer.epilogueKey}) {
    add(std::ssize(*ops));
    llvm::append_range(key, *ops);
  }
  return key;
}

FailureOr<std::vector<Layer>> Layer::getAll(ModuleOp module) {
  SymbolTable kernels(module);
  std::vector<Layer> layers;
  std::map<std::vector<const void *>, size_t> kinds;
  for (auto call : getTop(module).getOps<func::CallOp>()) {
    auto kernel = kernels.lookup<func::FuncOp>(call.getCallee());
    if (failed(checkStrides(kernel)))
      return failure();
    KernelNest nest(kernel, call);
    if (nest.getSoftmax())
      return kernel.emitOpError(
          "has an online softmax, which only a dataflow design can");
    if (llvm::any_of(ArrayRef(nest.loops).drop_front(nest.rank),
                     [](nn::Size size) { return size.getMin() < 1; }))
      return emitError(kernel.getLoc())
             << "an FPGA design cannot run '" << nn::getPath(kernel)
             << "', which reduces over a size that can be 0";
    SmallVector<int64_t> divisors(nest.loops.size(), 1);
    for (const Source &source : nest.sources)
      if (source.address && !addDivisors(source.address, nest, divisors))
        turnIntoLookup(cast<BlockArgument>(source.value));
    layers.push_back(LayerBuilder(KernelNest(kernel, call), divisors).build());
    layers.back().kind =
        kinds.try_emplace(getKindKey(layers.back()), kinds.size())
            .first->second;
  }
  return layers;
}
