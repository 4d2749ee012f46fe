//===- DecomposeAttention.cpp - Attention as a loop over key blocks -------===//
//
// With many queries, vectors run along them. Softmax then needs no reduction
// across lanes, and keys and values are read where they lie, one number at a
// time: only the queries and the result are ever transposed. With few queries,
// vectors run along the channels, the keys and the values in turn.
//
//===----------------------------------------------------------------------===//

#include "Slices.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Scalars.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_DECOMPOSEATTENTIONPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;
using nn::Function;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
/// A tensor, and the element of it at each point of the attention's loops.
struct Operand {
  Value tensor;
  AffineMap map;
};

/// The loops of one step, beside those over batches and heads, and its vectors.
struct Step {
  SmallVector<unsigned, 2> result;
  std::optional<unsigned> reduction;
  unsigned vector;
  /// The loop along which its first input is contiguous, if that is another.
  std::optional<unsigned> transposed;
};

class Decomposer {
public:
  explicit Decomposer(AttentionOp op);
  Value decompose();

private:
  using Body = function_ref<Value(ValueRange)>;
  struct Totals {
    Operand largest, sum, weighted;
  };

  Totals addBlock(Value start, const Operand &queries, const Totals &totals);
  Operand getScores(Value start, const Operand &queries);
  Operand getBlock(unsigned input, Value start);

  /// Builds a `linalg.generic` that updates `init`, or else fills a new tensor.
  Operand build(const Step &step, ArrayRef<Operand> inputs, Value init,
                Body body);
  RegistersAttr getRegisters(const Step &step, ArrayRef<unsigned> loops,
                             size_t inputs);
  Operand create(ArrayRef<unsigned> result, Type element,
                 std::optional<double> fill = {});
  SmallVector<unsigned> withBatches(ArrayRef<unsigned> loops) const;

  Value apply(Function function, ValueRange operands) {
    return nn::ScalarBuilder(builder, loc)
        .apply(function, operands.back().getType(), operands);
  }
  Value number(double value) {
    return arith::ConstantOp::create(
        builder, loc, builder.getF32FloatAttr(static_cast<float>(value)));
  }
  Value multiplyAdd(ValueRange x) {
    return apply(Function::Add, {x[2], apply(Function::Mul, {x[0], x[1]})});
  }

  AttentionOp op;
  OpBuilder builder;
  Location loc;
  RegistersAttr registers;
  /// Positions among the attention's loops.
  unsigned query, value, key, channel;
  SmallVector<OpFoldResult> sizes;
  bool hasManyQueries;
};
} // namespace

Decomposer::Decomposer(AttentionOp op)
    : op(op), builder(op), loc(op.getLoc()), registers(kRegisters.get(op)),
      query(op.getType().getRank() - 2), value(query + 1), key(query + 2),
      channel(query + 3),
      sizes(tensor::getMixedSizes(builder, loc, op.getInit())) {
  llvm::append_range(
      sizes, ArrayRef(tensor::getMixedSizes(builder, loc, op.getInputs()[1]))
                 .take_back(2));
  hasManyQueries = getConstantIntValue(sizes[query]).value_or(INT64_MAX) >
                   registers.getLanes() / 4;
}

SmallVector<unsigned> Decomposer::withBatches(ArrayRef<unsigned> loops) const {
  auto all = llvm::to_vector(llvm::seq(query));
  llvm::append_range(all, loops);
  return all;
}

Operand Decomposer::create(ArrayRef<unsigned> result, Type element,
                           std::optional<double> fill) {
  SmallVector<unsigned> loops = withBatches(result);
  Value tensor = tensor::EmptyOp::create(
      builder, loc,
      llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; }),
      element);
  if (fill)
    tensor = linalg::FillOp::create(builder, loc, number(*fill), tensor)
                 .getResult(0);
  return {tensor, AffineMap::getMultiDimMapWithTargets(sizes.size(), loops,
                                                       op.getContext())};
}

RegistersAttr Decomposer::getRegisters(const Step &step,
                                       ArrayRef<unsigned> loops,
                                       size_t inputs) {
  auto find = [&](unsigned loop) -> int64_t {
    return llvm::find(loops, loop) - loops.begin();
  };
  SmallVector<int64_t> rows, order = llvm::to_vector(llvm::seq<int64_t>(query));
  for (unsigned loop : step.result)
    if (loop != step.vector)
      rows.push_back(find(loop));
  // A product keeps its vector operand in L1 while the rows pass by.
  bool isProduct = step.reduction && inputs > 1;
  llvm::append_range(order, rows);
  if (step.vector != step.reduction)
    order.insert(isProduct ? order.begin() + query : order.end(),
                 find(step.vector));
  if (step.reduction)
    order.push_back(find(*step.reduction));

  int64_t height = isProduct ? registers.getHeight() : 1,
          vectors = registers.getVectors();
  if (step.vector == step.reduction && isProduct)
    std::tie(rows, height, vectors) =
        std::tuple(SmallVector<int64_t>{rows.back()}, 8, 1);
  if (step.transposed)
    std::tie(height, vectors) = std::pair(registers.getLanes(), 1);
  return RegistersAttr::get(
      op.getContext(), find(step.vector), registers.getLanes(), vectors,
      builder.getDenseI64ArrayAttr(rows), height,
      builder.getDenseI64ArrayAttr(order),
      builder.getDenseI64ArrayAttr(SmallVector<int64_t>(loops.size(), 1)), 0,
      false, false);
}

Operand Decomposer::build(const Step &step, ArrayRef<Operand> inputs,
                          Value init, Body body) {
  SmallVector<unsigned> loops = withBatches(step.result);
  size_t rank = loops.size();
  AffineMap resultMap = AffineMap::getMultiDimMapWithTargets(
      sizes.size(), loops, op.getContext());
  if (!init)
    init = create(step.result, builder.getF32Type()).tensor;
  SmallVector<utils::IteratorType> iterators(rank,
                                             utils::IteratorType::parallel);
  if (step.reduction) {
    loops.push_back(*step.reduction);
    iterators.push_back(utils::IteratorType::reduction);
  }
  SmallVector<AffineExpr> renumbered(sizes.size(),
                                     builder.getAffineConstantExpr(0));
  for (auto [position, loop] : llvm::enumerate(loops))
    renumbered[loop] = builder.getAffineDimExpr(position);
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Operand &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(
        input.map.replaceDimsAndSymbols(renumbered, {}, loops.size(), 0));
  }
  maps.push_back(
      resultMap.replaceDimsAndSymbols(renumbered, {}, loops.size(), 0));

  auto generic = linalg::GenericOp::create(
      builder, loc, init.getType(), tensors, init, maps, iterators,
      [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(builder, loc, body(elements));
      });
  auto order = llvm::to_vector(llvm::seq<int64_t>(rank));
  if (hasManyQueries && step.vector == query)
    std::swap(order[query], order.back());
  kOrder.set(generic, builder.getDenseI64ArrayAttr(order));
  kRegisters.set(generic, getRegisters(step, loops, inputs.size()));
  return {generic.getResult(0), resultMap};
}

/// The part of an input that belongs to the keys from `start` on.
Operand Decomposer::getBlock(unsigned input, Value start) {
  Value whole = op.getInputs()[input];
  AffineMap map = op.getMap(input);
  std::optional<unsigned> dim =
      map.getResultPosition(builder.getAffineDimExpr(key));
  if (!dim)
    return {whole, map};
  SmallVector<OpFoldResult> lengths =
      tensor::getMixedSizes(builder, loc, whole);
  SmallVector<OpFoldResult> starts(lengths.size(), builder.getIndexAttr(0));
  std::tie(starts[*dim], lengths[*dim]) = std::pair(start, sizes[key]);
  return {
      tensor::ExtractSliceOp::create(
          builder, loc, whole, starts, lengths,
          SmallVector<OpFoldResult>(starts.size(), builder.getIndexAttr(1))),
      map};
}

Operand Decomposer::getScores(Value start, const Operand &queries) {
  unsigned vector = hasManyQueries ? query : key;
  SmallVector<Operand> inputs;
  if (op.getInputs().size() > 3) {
    Operand mask = getBlock(3, start);
    if (hasManyQueries && mask.map.isFunctionOfDim(query) &&
        mask.map.isFunctionOfDim(key))
      mask =
          build({{query, key}, {}, query, key}, mask,
                create({query, key}, getElementTypeOrSelf(mask.tensor)).tensor,
                [](ValueRange x) { return x[0]; });
    inputs.push_back(mask);
  }
  inputs.insert(inputs.begin(),
                build({{query, key}, channel, hasManyQueries ? query : channel},
                      {getBlock(1, start), queries},
                      create({query, key}, builder.getF32Type(), 0).tensor,
                      [&](ValueRange x) { return multiplyAdd(x); }));
  // One query sees every key that the loop reaches.
  bool hidesKeys = op.getCausal() && !isOneInteger(sizes[query]);
  if (inputs.size() == 1 && !hidesKeys)
    return inputs.front();

  Value lag = affine::makeComposedAffineApply(
      builder, loc, builder.getAffineDimExpr(0) - builder.getAffineDimExpr(1),
      {start, op.getDiagonal()});
  return build({{query, key}, {}, vector}, inputs, nullptr, [&](ValueRange x) {
    Value score = x[0];
    nn::ScalarBuilder scalars(builder, loc);
    if (inputs.size() > 1)
      score = x[1].getType().isFloat()
                  ? apply(Function::Add, {score, x[1]})
                  : apply(Function::Select,
                          {scalars.fromStorage(x[1], builder.getI1Type()),
                           score, number(op.getFill().convertToDouble())});
    if (!hidesKeys)
      return score;
    // Narrow positions fit one vector.
    auto narrow = [&](Value index) {
      return arith::IndexCastOp::create(builder, loc, builder.getI32Type(),
                                        index);
    };
    Value own = narrow(linalg::IndexOp::create(builder, loc, query));
    Value seen = narrow(arith::AddIOp::create(
        builder, loc, linalg::IndexOp::create(builder, loc, query + 1), lag));
    return apply(Function::Select,
                 {apply(Function::Le, {seen, own}), score, number(-kInfinity)});
  });
}

/// Totals are relative to the largest score so far, and are scaled down when a
/// block brings a larger one. Each is updated in place.
Decomposer::Totals Decomposer::addBlock(Value start, const Operand &queries,
                                        const Totals &totals) {
  unsigned alongKeys = hasManyQueries ? query : key,
           alongValues = hasManyQueries ? query : value;
  Step perQuery{{query}, {}, query}, overKeys{{query}, key, alongKeys};
  auto binary = [&](Function function) {
    return [this, function](ValueRange x) {
      return apply(function, {x[1], x[0]});
    };
  };
  auto decay = [&](ValueRange x) {
    return apply(Function::Exp, apply(Function::Sub, {x[0], x[1]}));
  };

  Operand scores = getScores(start, queries);
  Operand peak = build(
      overKeys, scores, create(query, builder.getF32Type(), -kInfinity).tensor,
      [&](ValueRange x) {
        // A NaN reaches the result through its own weight, so this may drop it.
        return hasManyQueries ? apply(Function::Select,
                                      {apply(Function::Gt, x), x[0], x[1]})
                              : apply(Function::Max, {x[1], x[0]});
      });
  // While every key is hidden, subtracting their score would give NaN.
  Operand shift =
      build(perQuery, {peak, totals.largest}, nullptr, [&](ValueRange x) {
        Value largest = apply(Function::Max, {x[0], x[1]});
        return apply(Function::Select,
                     {apply(Function::Eq, {largest, number(-kInfinity)}),
                      number(0), largest});
      });
  Operand factor = build(perQuery, {totals.largest, shift}, nullptr, decay);
  Operand weights = build({{query, key}, {}, alongKeys}, {scores, shift},
                          scores.tensor, decay);

  Totals next;
  next.largest = build(perQuery, {peak, totals.largest}, totals.largest.tensor,
                       binary(Function::Max));
  next.sum = build(perQuery, {totals.sum, factor}, totals.sum.tensor,
                   binary(Function::Mul));
  next.sum = build(overKeys, weights, next.sum.tensor, binary(Function::Add));
  next.weighted =
      build({{query, value}, {}, alongValues}, {totals.weighted, factor},
            totals.weighted.tensor, binary(Function::Mul));
  next.weighted =
      build({{query, value}, key, alongValues}, {getBlock(2, start), weights},
            next.weighted.tensor, [&](ValueRange x) { return multiplyAdd(x); });
  return next;
}

Value Decomposer::decompose() {
  Type f32 = builder.getF32Type();
  Operand queries = build(
      hasManyQueries ? Step{{query, channel}, {}, query, channel}
                     : Step{{query, channel}, {}, channel},
      Operand{op.getInputs()[0], op.getMap(0)}, nullptr, [&](ValueRange x) {
        return apply(Function::Mul,
                     {x[0], number(op.getScale().convertToDouble())});
      });
  Totals totals{create(query, f32, -kInfinity), create(query, f32, 0),
                create({query, value}, f32, 0)};

  AffineExpr first, second, third;
  bindDims(op.getContext(), first, second, third);
  auto least = [&](ArrayRef<AffineExpr> limits,
                   ArrayRef<OpFoldResult> operands) {
    return affine::makeComposedFoldedAffineMin(
        builder, loc,
        AffineMap::get(operands.size(), 0, limits, op.getContext()), operands);
  };
  OpFoldResult end = op.getCausal()
                         ? least({first, second + third},
                                 {sizes[key], op.getDiagonal(), sizes[query]})
                         : sizes[key];
  auto block = static_cast<int64_t>(op.getKeyBlock());
  auto index = [&](OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(builder, loc, size);
  };
  auto loop = scf::ForOp::create(
      builder, loc, index(builder.getIndexAttr(0)), index(end),
      index(builder.getIndexAttr(block)),
      ValueRange{totals.largest.tensor, totals.sum.tensor,
                 totals.weighted.tensor},
      [&](OpBuilder &, Location, Value start, ValueRange carried) {
        sizes[key] =
            least({builder.getAffineConstantExpr(block), first - second},
                  {end, start});
        Totals next = addBlock(start, queries,
                               {{carried[0], totals.largest.map},
                                {carried[1], totals.sum.map},
                                {carried[2], totals.weighted.map}});
        scf::YieldOp::create(builder, loc,
                             ValueRange{next.largest.tensor, next.sum.tensor,
                                        next.weighted.tensor});
      });
  kLoop.set(loop, builder.getStringAttr("key"));

  Operand inverse =
      build({{query}, {}, query}, Operand{loop.getResult(1), totals.sum.map},
            nullptr, [&](ValueRange x) {
              Value quotient = apply(Function::Div, {number(1), x[0]});
              return op.getZeroEmptyRows()
                         ? apply(Function::Select,
                                 {apply(Function::Eq, {x[0], number(0)}), x[0],
                                  quotient})
                         : quotient;
            });
  return build({{query, value},
                {},
                value,
                hasManyQueries ? std::optional(query) : std::nullopt},
               {{loop.getResult(2), totals.weighted.map}, inverse},
               op.getInit(),
               [&](ValueRange x) { return apply(Function::Mul, {x[0], x[1]}); })
      .tensor;
}

namespace {
struct DecomposeAttentionPass final
    : kernel::impl::DecomposeAttentionPassBase<DecomposeAttentionPass> {
  void runOnOperation() override {
    SmallVector<AttentionOp> found;
    getOperation().walk([&](AttentionOp op) { found.push_back(op); });
    for (AttentionOp op : found) {
      if (!kRegisters.get(op)) {
        op.emitOpError("needs a register tile");
        return signalPassFailure();
      }
      IRRewriter(op).replaceOp(op, Decomposer(op).decompose());
    }
    if (!found.empty())
      simplifySlices(getOperation());
  }
};
} // namespace
