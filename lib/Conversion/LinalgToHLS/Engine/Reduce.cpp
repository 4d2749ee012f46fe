//===- Reduce.cpp - The stage that adds up a tile's sums ------------------===//
//
// One branch is the array, whose next weights shift in while it works. Every
// other reduction has lanes along its results or along its terms.
//
//===----------------------------------------------------------------------===//

#include "Datapath.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

namespace {
class ReduceBuilder : Datapath {
public:
  ReduceBuilder(StageBuilder &builder, const Connections &connections)
      : Datapath(builder, connections, /*isFinish=*/false) {}
  void build();

private:
  void takeWeights();
  void switchWeights();
  /// The sum that `lane` of word `part` has so far.
  Value getTotal(const Layer &layer, size_t part, Value lane);
  SmallVector<Value> buildArray(const Variant &variant);
  /// The sums of the products of `inputs` with each of two rows of weights.
  std::array<Value, 2>
  multiplyInPairs(ArrayRef<Value> inputs,
                  std::array<SmallVector<Value>, 2> weights);
  SmallVector<Value> buildVector(const Variant &variant);

  int64_t setWords = 0;
  /// The weights in use, and those that are arriving.
  Value current, next;
  SmallVector<Value> sums;
  Value left, isFirst;
};
} // namespace

void ReduceBuilder::takeWeights() {
  for (int64_t word : llvm::seq(setWords))
    builder.store(word + 1 < setWords
                      ? builder.load(next, builder.index(word + 1))
                      : builder.read(connections.weights),
                  next, builder.index(word));
}

void ReduceBuilder::switchWeights() {
  for (int64_t word : llvm::seq(setWords))
    builder.store(builder.load(next, builder.index(word)), current,
                  builder.index(word));
}

Value ReduceBuilder::getTotal(const Layer &layer, size_t part, Value lane) {
  TypedAttr identity = layer.nest.getIdentity();
  return builder.make<arith::SelectOp>(
      isFirst, builder.make<arith::ConstantOp>(identity),
      builder.make<ElementOp>(identity.getType(), sums[part], lane));
}

/// With `p = (a * 2^18 + b) * x`, the low 18 bits of a sum of such are the sum
/// of `b * x`, while that stays below 2^17: for four products of bytes.
std::array<Value, 2>
ReduceBuilder::multiplyInPairs(ArrayRef<Value> inputs,
                               std::array<SmallVector<Value>, 2> weights) {
  constexpr int64_t kShift = 18;
  constexpr size_t kMostProducts = 4;
  Type wide = builder.getI64Type(), narrow = builder.getI32Type();
  auto number = [&](int64_t value) {
    return builder.make<arith::ConstantOp>(builder.getI64IntegerAttr(value));
  };
  auto widen = [&](Value value) {
    return builder.make<arith::ExtSIOp>(wide, value);
  };
  auto inDsp = [&](Operation *op) {
    kTwoProducts.set(op, builder.getUnitAttr());
    return op->getResult(0);
  };
  std::array<SmallVector<Value>, 2> terms;
  Value chain;
  for (auto [k, input] : llvm::enumerate(inputs)) {
    Value both = inDsp(builder.make<arith::AddIOp>(
        builder.make<arith::ShLIOp>(widen(weights[1][k]), number(kShift)),
        widen(weights[0][k])));
    Value product = inDsp(builder.make<arith::MulIOp>(both, widen(input)));
    chain = k % kMostProducts == 0
                ? product
                : inDsp(builder.make<arith::AddIOp>(chain, product));
    if ((k + 1) % kMostProducts != 0 && k + 1 < inputs.size())
      continue;
    Value low = builder.make<arith::ShRSIOp>(
        builder.make<arith::ShLIOp>(chain, number(64 - kShift)),
        number(64 - kShift));
    Value high = builder.make<arith::TruncIOp>(
        narrow, builder.make<arith::ShRSIOp>(chain, number(kShift)));
    Value borrow = builder.make<arith::TruncIOp>(
        narrow, builder.make<arith::ShRUIOp>(low, number(63)));
    terms[0].push_back(builder.make<arith::TruncIOp>(narrow, low));
    terms[1].push_back(builder.make<arith::AddIOp>(high, borrow));
  }
  Operation *combiner = terms[1].back().getDefiningOp();
  return {builder.buildTree(combiner, terms[0]),
          builder.buildTree(combiner, terms[1])};
}

SmallVector<Value> ReduceBuilder::buildArray(const Variant &variant) {
  const EngineShape &shape = program.shape;
  const Layer &layer = variant.jobs.front()->layer;
  auto getInput = [](const Layer &each) -> const Source & {
    return each.reduction.operands[1 - *each.weight].source;
  };
  Type inputType = getInput(layer).element,
       weightType = layer.reduction.operands[*layer.weight].source.element;
  Operation *combiner = layer.nest.getCombiner(),
            *product = combiner->getOperand(1).getDefiningOp();
  // Each factor is its source after conversions alone.
  auto convert = [&](Value element, bool isInput) {
    Value source = product->getOperand(0);
    while (!isLeaf(source))
      source = source.getDefiningOp()->getOperand(0);
    return builder.copyBody(
        product->getOperand((source == getInput(layer).value) == isInput ? 0
                                                                         : 1),
        [&](Value, ValueRange) { return element; });
  };

  Value padding =
      builder.make<arith::ConstantOp>(builder.getZeroAttr(inputType));
  if (inputType.isInteger())
    padding = builder.fold<arith::IndexCastOp>(
        inputType,
        builder.get("padding", [&](const Job &job) -> std::optional<nn::Size> {
          if (job.schedule.unit != Schedule::Array ||
              job.layer.reduction.guards.empty())
            return std::nullopt;
          return cast<IntegerAttr>(getInput(job.layer).padding).getInt();
        }));
  size_t guardCount = 0;
  for (const Job *job : variant.jobs)
    guardCount = std::max(guardCount, job->layer.reduction.guards.size());
  // Beyond the end of the reduction the weights are zero, but an input could be
  // NaN.
  SmallVector<Value> inputs;
  for (int64_t k : llvm::seq(shape.depth)) {
    Value isThere = builder.compare(Predicate::slt, builder.index(k), left);
    for (size_t guard : llvm::seq(guardCount))
      isThere = builder.fold<arith::AndIOp>(isThere,
                                            isInside(guard, builder.index(k)));
    inputs.push_back(convert(
        builder.make<arith::SelectOp>(
            isThere,
            builder.make<ElementOp>(inputType, words.front(), builder.index(k)),
            padding),
        true));
  }

  auto set = llvm::map_to_vector(llvm::seq(setWords), [&](int64_t word) {
    return builder.load(current, builder.index(word));
  });
  int64_t perWord = getBits(program.word) / getBits(weightType);
  auto getWeights = [&](int64_t part, Value lane) {
    return llvm::map_to_vector(llvm::seq(shape.depth), [&](int64_t k) {
      int64_t first = k * shape.getArrayWidth() + part * shape.lanes;
      return convert(builder.make<ElementOp>(
                         weightType, set[first / perWord],
                         builder.add(lane, builder.index(first % perWord))),
                     false);
    });
  };
  bool inPairs = shape.pairsProducts && shape.parts > 1 &&
                 isa<arith::MulIOp>(product) && inputType.isInteger(8) &&
                 weightType.isInteger(8) &&
                 llvm::any_of(product->getOperands(), [](Value factor) {
                   return factor.getDefiningOp<arith::ExtSIOp>();
                 });
  SmallVector<Value> results;
  while (std::ssize(results) < shape.parts) {
    int64_t part = std::ssize(results);
    llvm::append_range(
        results, buildLanes(shape.lanes, [&](Value lane) {
          SmallVector<Value> totals;
          if (inPairs) {
            llvm::append_range(
                totals, multiplyInPairs(inputs, {getWeights(part, lane),
                                                 getWeights(part + 1, lane)}));
          } else {
            SmallVector<Value> terms = getWeights(part, lane);
            for (auto [term, input] : llvm::zip(terms, inputs))
              term =
                  mlir::clone(builder, product, term.getType(), {input, term})
                      ->getResult(0);
            totals = {builder.buildTree(combiner, terms)};
          }
          for (auto [number, total] : llvm::enumerate(totals))
            total = builder.buildTree(
                combiner, {getTotal(layer, part + number, lane), total});
          return totals;
        }));
  }
  return results;
}

SmallVector<Value> ReduceBuilder::buildVector(const Variant &variant) {
  const Layer &layer = variant.jobs.front()->layer;
  const Schedule &schedule = variant.jobs.front()->schedule;
  return buildLanes(schedule.width, [&](Value lane) -> SmallVector<Value> {
    if (schedule.unit == Schedule::Across)
      return {compute(variant, getYielded(layer.reduction.op),
                      getTotal(layer, 0, lane), lane)};
    Operation *combiner = layer.nest.getCombiner();
    auto terms =
        llvm::map_to_vector(llvm::seq(schedule.depth), [&](int64_t k) -> Value {
          return builder.make<arith::SelectOp>(
              builder.compare(Predicate::slt, builder.index(k), left),
              compute(variant, combiner->getOperand(1), nullptr,
                      builder.index(k)),
              builder.make<arith::ConstantOp>(layer.nest.getIdentity()));
        });
    return {builder.buildTree(combiner, {getTotal(layer, 0, lane),
                                         builder.buildTree(combiner, terms)})};
  });
}

void ReduceBuilder::build() {
  int64_t separation = INT64_MAX;
  for (const Job &job : program.jobs) {
    setWords = std::max(setWords, job.schedule.setWords);
    separation = std::min(separation, job.layer.getSeparation());
  }
  auto ask = [&](auto get) {
    return [=](const Job &job) {
      return job.schedule.unit == Schedule::None
                 ? std::nullopt
                 : std::optional(get(job.schedule.reduce));
    };
  };
  Value weightSteps = builder.get("set_words", [](const Job &job) {
    return nn::Size(job.schedule.setWords);
  });
  Value busyTurns = builder.getForTile(
      "busy_turns", ask([](const Sweep &sweep) { return sweep.busyTrips; }));
  Value lastStep;
  if (setWords > 0) {
    current =
        builder.declare("weights", setWords, program.word, Storage::Registers);
    next = builder.declare("next_weights", setWords, program.word,
                           Storage::Registers);
    Value turns = builder.fold<arith::MaxSIOp>(
        busyTurns, builder.get("least_turns", ask([](const Sweep &sweep) {
                                 return nn::Size(sweep.leastTurns);
                               })));
    Value each = builder.get("turn_steps", ask([](const Sweep &sweep) {
                               return nn::Size(sweep.stepsPerTurn);
                             }));
    lastStep = builder.add(builder.fold<arith::MulIOp>(turns, each),
                           builder.index(-1));
    builder.repeat(weightSteps, [&](Value) { takeWeights(); });
    switchWeights();
  }
  Value reduces = builder.get("reduces", [](const Job &job) {
    return nn::Size(job.schedule.unit != Schedule::None);
  });
  builder.when(builder.equals(reduces, 1), [&] {
    walk({{"slot", [](const Sweep &sweep) { return &sweep.sums; }},
          {"left", [](const Sweep &sweep) { return &sweep.left; }},
          {"pass", [](const Sweep &sweep) { return &sweep.pass; }},
          {"turn", [](const Sweep &sweep) { return &sweep.turn; }},
          {"step", [](const Sweep &sweep) { return &sweep.step; }}},
         [&](ValueRange cursors) {
           Value slot = cursors[0], step = cursors[4];
           builder.make<DependenceOp>(connections.sums, separation);
           builder.when(
               builder.compare(Predicate::slt, cursors[3], busyTurns), [&] {
                 left = cursors[1];
                 isFirst = builder.equals(cursors[2], 0);
                 readOperands();
                 for (int64_t part : llvm::seq(program.shape.parts))
                   sums.push_back(builder.load(connections.sums, slot, part));
                 SmallVector<Value> updated =
                     dispatch(sums, [&](const Variant &variant) {
                       return variant.jobs.front()->schedule.unit ==
                                      Schedule::Array
                                  ? buildArray(variant)
                                  : buildVector(variant);
                     });
                 for (auto [part, word] : llvm::enumerate(updated))
                   builder.store(word, connections.sums, slot,
                                 static_cast<int64_t>(part));
               });
           if (setWords == 0)
             return;
           builder.when(builder.compare(Predicate::slt, step, weightSteps),
                        [&] { takeWeights(); });
           builder.when(builder.compare(Predicate::eq, step, lastStep),
                        [&] { switchWeights(); });
         });
  });
}

void hls::buildReduce(StageBuilder &builder, const Connections &connections) {
  ReduceBuilder(builder, connections).build();
}
