//===- IndexBody.cpp - The formula of an op -------------------------------===//
//
// A reduced index runs over the dimensions that it addresses alone. If there is
// none, it runs as far as every subscript stays inside its tensor.
//
//===----------------------------------------------------------------------===//

#include "IndexBody.h"
#include "pantile/Support/Limits.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

IndexBody::IndexBody(Emitter &emitter, ArrayRef<Identifier> names,
                     ArrayRef<nn::Size> shape)
    : emitter(emitter), outside(emitter.builder.saveInsertionPoint()),
      rank(shape.size()) {
  for (auto [name, size] : llvm::zip_equal(names, shape))
    indices.push_back({name, size});
  emitter.builder.setInsertionPointToEnd(&block);
  emitter.indexBody = this;
}

IndexBody::~IndexBody() {
  emitter.builder.restoreInsertionPoint(outside);
  emitter.indexBody = nullptr;
}

Object IndexBody::addIndex(Identifier name) {
  if (indices.size() - rank == limits::kRank)
    return emitter.error(name.position)
           << "the op reduces more than the limit of " << limits::kRank
           << " indices";
  indices.push_back({name});
  return emitter.builder.getAffineDimExpr(indices.size() - 1);
}

Value IndexBody::getArgument(const Input &input) {
  if (failed(emitter.spend(std::ssize(inputs))))
    return {};
  const Input *known = llvm::find(inputs, input);
  if (known != inputs.end())
    return block.getArgument(known - inputs.begin());
  inputs.push_back(input);
  Type element =
      input.tensor ? getElement(input.tensor) : emitter.builder.getI64Type();
  return block.addArgument(RankedTensorType::get({}, element),
                           emitter.graph().location);
}

Object IndexBody::read(Value tensor, ArrayRef<Subscript> subscripts) {
  if (std::ssize(subscripts) != getRank(tensor))
    return emitter.error() << nn::formatType(tensor.getType()) << " takes "
                           << getRank(tensor) << " subscripts, found "
                           << subscripts.size();
  if (subscripts.empty())
    return tensor;
  Input input{tensor};
  for (const Subscript &subscript : subscripts) {
    const Object &index = subscript.start;
    if (subscript.kind != SubscriptKind::Index ||
        (!index.isInteger() && !index.is<AffineExpr>()))
      return emitter.error()
             << "a subscript in an op must be a sum of indices and constants, "
                "with '*', '/' and '%' only by constants";
    input.subscripts.push_back(
        index.isInteger()
            ? emitter.builder.getAffineConstantExpr(index.getInteger())
            : index.get<AffineExpr>());
  }
  return getArgument(input);
}

Value IndexBody::getPosition(AffineExpr index) {
  if (isa<AffineDimExpr>(index))
    return getArgument({Value(), {index}});
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return emitter.graph().scalar(
        emitter.builder.getI64IntegerAttr(constant.getValue()));
  auto binary = cast<AffineBinaryOpExpr>(index);
  Value lhs = getPosition(binary.getLHS()), rhs = getPosition(binary.getRHS());
  if (!lhs || !rhs)
    return {};
  AffineExprKind kind = index.getKind();
  nn::Function function = kind == AffineExprKind::Add   ? nn::Function::Add
                          : kind == AffineExprKind::Mul ? nn::Function::Mul
                          : kind == AffineExprKind::Mod ? nn::Function::Rem
                                                        : nn::Function::Div;
  Object result = applyFunction(emitter, function, {lhs, rhs});
  return result ? result.getTensor() : Value();
}

Value IndexBody::getSize(nn::Size size) {
  OpBuilder::InsertionGuard guard(emitter.builder);
  emitter.builder.restoreInsertionPoint(outside);
  return emitter.graph().sizeValue(size, emitter.builder.getI64Type());
}

/// Checks that the block computes on single elements, and makes an input of
/// each scalar that it takes from outside.
LogicalResult IndexBody::isolate(Value &value) {
  auto isScalar = [](Value each) { return getRank(each) == 0; };
  bool isElementwise =
      isScalar(value) && llvm::all_of(block, [&](Operation &op) {
        return isa<nn::MapOp, nn::CastOp, nn::ConstantOp>(op) &&
               isScalar(op.getResult(0));
      });
  if (!isElementwise)
    return emitter.error() << "an op computes on single elements: give each "
                              "tensor its subscripts, and call only "
                              "elementwise functions";
  auto capture = [&](Value each) {
    return each.getParentBlock() == &block ? each : getArgument({each});
  };
  for (Operation &op : block) {
    for (OpOperand &operand : op.getOpOperands()) {
      Value inside = capture(operand.get());
      if (!inside)
        return failure();
      operand.set(inside);
    }
  }
  value = capture(value);
  return success(value);
}

LogicalResult IndexBody::inferExactRanges() {
  for (const Input &input : inputs) {
    if (!input.tensor)
      continue;
    nn::Shape shape = nn::getShape(input.tensor);
    for (auto [subscript, size] : llvm::zip_equal(input.subscripts, shape)) {
      auto alone = dyn_cast<AffineDimExpr>(subscript);
      if (!alone || alone.getPosition() < rank)
        continue;
      Index &index = indices[alone.getPosition()];
      if (index.size && *index.size != size)
        return emitter.error(index.name.position)
               << "index '" << index.name.text << "' runs over both "
               << index.size->str() << " and " << size.str() << " elements";
      index.size = size;
    }
  }
  return success();
}

/// Nothing if the subscripts whose other indices are known set no end.
std::optional<int64_t> IndexBody::findLargestRange(unsigned index) const {
  SmallVector<nn::Interval> ranges;
  for (const Index &each : indices)
    ranges.push_back({0, each.size ? each.size->getMax() - 1 : 0});
  auto isDecisive = [&](AffineExpr subscript) {
    return llvm::all_of(
        llvm::seq<unsigned>(indices.size()), [&](unsigned other) {
          bool isUsed = subscript.isFunctionOfDim(other);
          return other == index ? isUsed : !isUsed || indices[other].size;
        });
  };
  SmallVector<std::pair<AffineExpr, int64_t>> limitsOfSubscripts;
  for (const Input &input : inputs) {
    nn::Shape shape = input.tensor ? nn::getShape(input.tensor) : nn::Shape();
    for (auto [subscript, size] : llvm::zip(input.subscripts, shape))
      if (isDecisive(subscript))
        limitsOfSubscripts.emplace_back(subscript, size.getMax());
  }
  auto fits = [&](int64_t last) {
    ranges[index].max = last;
    return llvm::all_of(limitsOfSubscripts, [&](auto limit) {
      nn::Interval reach = nn::getInterval(limit.first, ranges, {});
      return reach.min >= 0 && reach.max < limit.second;
    });
  };
  auto positions = llvm::seq(limits::kTensorBytes);
  auto end = llvm::partition_point(positions, fits);
  if (end == positions.end())
    return std::nullopt;
  // If nothing fits, the verifier names the subscript that is at fault.
  return std::max<int64_t>(*end, 1);
}

LogicalResult IndexBody::inferRemainingRanges() {
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (auto [position, index] : llvm::enumerate(indices)) {
      if (index.size)
        continue;
      index.size = findLargestRange(position);
      hasChanged |= index.size.has_value();
    }
  }
  for (const Index &index : indices)
    if (!index.size)
      return emitter.error(index.name.position)
             << "the shapes do not give index '" << index.name.text
             << "' a range";
  return success();
}

static nn::Combiner getCombiner(Formula::Kind kind) {
  switch (kind) {
  case Formula::Kind::Product:
    return nn::Combiner::Product;
  case Formula::Kind::Max:
    return nn::Combiner::Max;
  case Formula::Kind::Min:
    return nn::Combiner::Min;
  default:
    return nn::Combiner::Sum;
  }
}

Value IndexBody::finish(const Formula &formula, Value value) {
  if (formula.kind == Formula::Kind::Assign && indices.size() > rank) {
    emitter.error(indices[rank].name.position)
        << "index '" << indices[rank].name.text
        << "' appears only on the right, so it needs '+=', '*=', 'max=' or "
           "'min='";
    return {};
  }
  if (failed(isolate(value)) || failed(inferExactRanges()) ||
      failed(inferRemainingRanges()))
    return {};

  emitter.builder.restoreInsertionPoint(outside);
  nn::GraphBuilder graph = emitter.graph();
  SmallVector<nn::Loop> loops;
  for (const Index &index : indices)
    loops.push_back({index.name.text.str(), *index.size});
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (auto &[tensor, subscripts] : inputs) {
    tensors.push_back(tensor);
    if (!tensor)
      tensors.back() = graph.range(
          loops[cast<AffineDimExpr>(subscripts[0]).getPosition()].size);
    maps.push_back(
        AffineMap::get(loops.size(), 0, subscripts, value.getContext()));
  }
  ArrayRef<nn::Loop> all = loops;
  return graph.index(getCombiner(formula.kind), tensors, maps,
                     all.take_front(rank), all.drop_front(rank),
                     [&](ValueRange elements) {
                       IRMapping mapping;
                       mapping.map(block.getArguments(), elements);
                       for (Operation &op : block)
                         emitter.builder.clone(op, mapping);
                       return mapping.lookup(value);
                     });
}
