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
#include "pantile/Dialect/Kernel/IR/Dot.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Scalars.h"
#include "llvm/Support/SaveAndRestore.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_DECOMPOSEATTENTIONPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;
using nn::Function;

static constexpr uint32_t kUpperHalf = 0xffff0000;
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
  Operand slice(const Operand &operand, unsigned loop, OpFoldResult start,
                OpFoldResult length);
  Operand pack(const Operand &operand, const Step &step, unsigned loop);
  /// Adds the products of `scalars` and `vectors` to `init`.
  Operand multiply(const Step &step, const Operand &scalars,
                   const Operand &vectors, Value init);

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
  /// Narrow positions fit one vector.
  Value narrow(Value index) {
    return arith::IndexCastOp::create(builder, loc, builder.getI32Type(),
                                      index);
  }
  Value word(uint32_t bits) {
    return arith::ConstantOp::create(
        builder, loc, builder.getI32IntegerAttr(static_cast<int32_t>(bits)));
  }

  AttentionOp op;
  OpBuilder builder;
  Location loc;
  RegistersAttr registers;
  /// Positions among the attention's loops.
  unsigned query, value, key, channel;
  SmallVector<OpFoldResult> sizes;
  bool hasManyQueries;
  /// Whether the operands of products are pairs of bf16.
  bool rounds;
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
  rounds = hasManyQueries && kRoundsPoints.get(op);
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

Operand Decomposer::slice(const Operand &operand, unsigned loop,
                          OpFoldResult start, OpFoldResult length) {
  std::optional<unsigned> dim =
      operand.map.getResultPosition(builder.getAffineDimExpr(loop));
  if (!dim)
    return operand;
  SmallVector<OpFoldResult> lengths =
      tensor::getMixedSizes(builder, loc, operand.tensor);
  SmallVector<OpFoldResult> starts(lengths.size(), builder.getIndexAttr(0));
  std::tie(starts[*dim], lengths[*dim]) = std::pair(start, length);
  return {
      tensor::ExtractSliceOp::create(
          builder, loc, operand.tensor, starts, lengths,
          SmallVector<OpFoldResult>(starts.size(), builder.getIndexAttr(1))),
      operand.map};
}

/// The part of an input that belongs to the keys from `start` on.
Operand Decomposer::getBlock(unsigned input, Value start) {
  return slice({op.getInputs()[input], op.getMap(input)}, key, start,
               sizes[key]);
}

/// If products round, gives words that hold an element from each half of `loop`
/// in bf16. Halves need no shuffle, and any pairs have the same sum. Of an odd
/// number, the middle element is in both halves, and counts in the first.
Operand Decomposer::pack(const Operand &operand, const Step &step,
                         unsigned loop) {
  if (!rounds)
    return operand;
  AffineExpr whole = builder.getAffineDimExpr(0);
  auto derive = [&](AffineExpr expr) {
    return affine::makeComposedFoldedAffineApply(builder, loc, expr,
                                                 {sizes[loop]});
  };
  OpFoldResult half = derive(whole.ceilDiv(2)), odd = derive(whole % 2);
  Operand halves[] = {slice(operand, loop, builder.getIndexAttr(0), half),
                      slice(operand, loop, derive(whole.floorDiv(2)), half)};
  llvm::SaveAndRestore halved(sizes[loop], half);
  Value repeats = getValueOrCreateConstantIndexOp(builder, loc, odd);
  return build(
      step, halves, create(step.result, builder.getI32Type()).tensor,
      [&](ValueRange x) -> Value {
        auto round = [&](Value number) {
          return arith::AddIOp::create(
              builder, loc,
              arith::BitcastOp::create(builder, loc, builder.getI32Type(),
                                       number),
              word(0x8000));
        };
        Value position = linalg::IndexOp::create(
            builder, loc, query + (loop == step.result.back() ? 1 : 0));
        Value isNew =
            arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sge,
                                  narrow(position), narrow(repeats));
        Value lower =
            arith::ShRUIOp::create(builder, loc, round(x[0]), word(16));
        Value mask = isZeroInteger(odd)
                         ? word(kUpperHalf)
                         : arith::SelectOp::create(builder, loc, isNew,
                                                   word(kUpperHalf), word(0));
        return arith::OrIOp::create(
            builder, loc, lower,
            arith::AndIOp::create(builder, loc, round(x[1]), mask));
      });
}

Operand Decomposer::multiply(const Step &step, const Operand &scalars,
                             const Operand &vectors, Value init) {
  auto add = [&](Value sum, Value lhs, Value rhs) {
    return apply(Function::Add, {sum, apply(Function::Mul, {lhs, rhs})});
  };
  if (!rounds)
    return build(step, {scalars, vectors}, init,
                 [&](ValueRange x) { return add(x[2], x[0], x[1]); });
  Operand sums = build(step, {scalars, vectors}, init, [&](ValueRange x) {
    SmallVector<Value> terms;
    for (Value pair : x.take_front(2))
      for (Value bits :
           {Value(arith::ShLIOp::create(builder, loc, pair, word(16))),
            Value(arith::AndIOp::create(builder, loc, pair, word(kUpperHalf)))})
        terms.push_back(
            arith::BitcastOp::create(builder, loc, builder.getF32Type(), bits));
    return add(add(x[2], terms[0], terms[2]), terms[1], terms[3]);
  });
  kDot.set(sums.tensor.getDefiningOp(), builder.getI64IntegerAttr(query));
  return sums;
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
  Operand keys =
      pack(getBlock(1, start), {{key, channel}, {}, channel}, channel);
  inputs.insert(
      inputs.begin(),
      multiply({{query, key}, channel, hasManyQueries ? query : channel}, keys,
               queries, create({query, key}, builder.getF32Type(), 0).tensor));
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
  Operand values = pack(getBlock(2, start), {{key, value}, {}, value}, key);
  next.weighted = multiply({{query, value}, key, alongValues}, values,
                           pack(weights, {{query, key}, {}, query}, key),
                           next.weighted.tensor);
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
  queries = pack(queries, {{query, channel}, {}, query}, channel);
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
