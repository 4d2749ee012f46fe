//===- Array.cpp - The multipliers that layers with weights share ---------===//
//
// Its width lies along the results, and its depth along the reduction. A set
// has the weights of the first point of the depth, then those of the second,
// and so on.
//
//===----------------------------------------------------------------------===//

#include "../Products.h"
#include "Datapath.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

Array::Array(Datapath &datapath, const Datapath::Variant &variant)
    : datapath(datapath), builder(datapath.builder), variant(variant),
      layer(variant.getLayer()), setWords(variant.getSchedule().setWords) {
  wordsToTake = builder.get("set_words", [](const Job &job) {
    return nn::Size(job.schedule.setWords);
  });
  current = builder.declare("weights", setWords, builder.program.word,
                            Storage::Registers);
  next = builder.declare("next_weights", setWords, builder.program.word,
                         Storage::Registers);
  builder.repeat(wordsToTake, [&](Value) { takeWord(); });
  switchSets();
}

void Array::takeWord() {
  for (int64_t word : llvm::seq(setWords))
    builder.store(word + 1 < setWords
                      ? builder.load(next, builder.index(word + 1))
                      : builder.read(datapath.connections.weights),
                  next, builder.index(word));
}

void Array::switchSets() {
  for (int64_t word : llvm::seq(setWords))
    builder.store(builder.load(next, builder.index(word)), current,
                  builder.index(word));
}

void Array::advance(Value step, Value lastStep) {
  builder.when(builder.compare(Predicate::slt, step, wordsToTake),
               [&] { takeWord(); });
  builder.when(builder.compare(Predicate::eq, step, lastStep),
               [&] { switchSets(); });
}

Value Array::convert(Product::Factor factor, Value element) {
  return builder.copyBody(factor.value,
                          [&](Value, ValueRange) { return element; });
}

/// Beyond the end of the reduction the weights are zero, but an input could be
/// NaN.
SmallVector<Value> Array::readInputs(Value left) {
  Type type = layer.getInput().source.element;
  Value padding = builder.make<arith::ConstantOp>(builder.getZeroAttr(type));
  if (type.isInteger())
    padding = builder.fold<arith::IndexCastOp>(
        type,
        builder.get("padding", [&](const Job &job) -> std::optional<nn::Size> {
          if (job.schedule.unit != Schedule::Array ||
              job.layer.reduction.guards.empty())
            return std::nullopt;
          return cast<IntegerAttr>(job.layer.getInput().source.padding)
              .getInt();
        }));
  size_t guardCount = 0;
  for (const Job *job : variant.jobs)
    guardCount = std::max(guardCount, job->layer.reduction.guards.size());
  return llvm::map_to_vector(
      llvm::seq(builder.program.shape.depth), [&](int64_t k) {
        Value isThere = builder.compare(Predicate::slt, builder.index(k), left);
        for (size_t guard : llvm::seq(guardCount))
          isThere = builder.fold<arith::AndIOp>(
              isThere, datapath.isInside(guard, builder.index(k)));
        Value element = builder.make<ElementOp>(type, datapath.words.front(),
                                                builder.index(k));
        return convert(
            layer.product->factors[0],
            builder.make<arith::SelectOp>(isThere, element, padding));
      });
}

SmallVector<Value> Array::multiply(Value left) {
  const EngineShape &shape = builder.program.shape;
  const Product &product = *layer.product;
  SmallVector<Value> inputs = readInputs(left);
  std::optional<AlignedFloats> aligned;
  if (product.kind == Product::Mixed)
    aligned.emplace(builder, inputs);
  auto set = llvm::map_to_vector(llvm::seq(setWords), [&](int64_t word) {
    return builder.load(current, builder.index(word));
  });
  Type stored = layer.getWeight().source.getStoredType();
  int64_t perWord = getBits(builder.program.word) / getBits(stored);
  auto getWeights = [&](int64_t part, Value lane) {
    return llvm::map_to_vector(llvm::seq(shape.depth), [&](int64_t k) {
      int64_t first = k * shape.getArrayWidth() + part * shape.lanes;
      Value element = builder.make<ElementOp>(
          stored, set[first / perWord],
          builder.add(lane, builder.index(first % perWord)));
      return convert(product.factors[1], restoreByte(builder, element));
    });
  };
  // Gives the sums of one part, or of two.
  auto sum = [&](int64_t part, Value lane) -> SmallVector<Value> {
    SmallVector<Value> terms = getWeights(part, lane);
    if (product.kind == Product::Bytes && shape.parts > 1 &&
        kPairsProducts.get(layer.nest.kernel->getParentOp()))
      return llvm::to_vector(multiplyInPairs(
          builder, inputs, {terms, getWeights(part + 1, lane)}));
    if (aligned && !product.scale)
      return {aligned->multiply(terms)};
    if (aligned) {
      Value scale = builder.make<ElementOp>(
          layer.getScale()->source.element, datapath.words[1],
          builder.add(lane, builder.index(part * shape.lanes)));
      scale = convert(*product.scale, scale);
      return {builder.make<arith::MulFOp>(aligned->multiply(terms), scale)};
    }
    Operation *combiner = layer.nest.getCombiner(),
              *multiplier = combiner->getOperand(1).getDefiningOp();
    for (auto [term, input] : llvm::zip(terms, inputs))
      term = mlir::clone(builder, multiplier, term.getType(), {input, term})
                 ->getResult(0);
    return {builder.buildTree(combiner, terms)};
  };
  SmallVector<Value> results;
  while (std::ssize(results) < shape.parts)
    llvm::append_range(results,
                       datapath.buildLanes(shape.lanes, [&](Value lane) {
                         return sum(std::ssize(results), lane);
                       }));
  return results;
}
