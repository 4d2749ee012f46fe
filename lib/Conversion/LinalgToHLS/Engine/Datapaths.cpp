//===- Datapaths.cpp - The stages of an engine that compute ---------------===//
//
// Each is one pipeline. It reads a word of each operand, and then branches on
// the layer to a copy of its body. Layers whose bodies differ only in constants
// share one.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

namespace {
/// What the two stages have in common.
class Datapath {
protected:
  Datapath(StageBuilder &builder, const Connections &connections,
           bool isFinish);

  /// The layers that share a copy of a body. It is built from the first.
  struct Variant {
    SmallVector<const Job *> jobs;
    /// For each of them, the constants of its body.
    SmallVector<SmallVector<arith::ConstantOp>> constants;
  };

  const Sweep *getSweep(const Job &job) const {
    return isFinish                              ? &job.schedule.finish
           : job.schedule.unit == Schedule::None ? nullptr
                                                 : &job.schedule.reduce;
  }
  const Body &getBody(const Job &job) const {
    return isFinish ? job.layer.epilogue : job.layer.reduction;
  }
  /// The loop that the lanes of an operand lie along.
  size_t getLaneLoop(const Job &job) const {
    return isFinish || job.schedule.unit == Schedule::Across
               ? job.layer.rank - 1
               : job.layer.depthLoop;
  }

  /// `body` gets the values of `cursors`.
  void walk(SmallVector<StageBuilder::Cursor> cursors,
            function_ref<void(ValueRange)> body);
  void readOperands();
  Value isActive(const Variant &variant);
  /// Chains a branch for each variant, which replaces `words`.
  SmallVector<Value>
  dispatch(SmallVector<Value> words,
           function_ref<SmallVector<Value>(const Variant &)> body);
  SmallVector<Value>
  buildLanes(int64_t count, function_ref<SmallVector<Value>(Value lane)> body);
  /// Whether guard `number` holds in `lane`. It does for a layer that has none.
  Value isInside(size_t number, Value lane);
  /// Copies the variant's body as far as `result`. Its other input is
  /// `incoming`.
  Value compute(const Variant &variant, Value result, Value incoming,
                Value lane);
  Value shift(Value low, Value high, Value bytes, int64_t granule);

  StageBuilder &builder;
  const Program &program;
  const Connections &connections;
  SmallVector<Value> words;
  std::vector<Variant> variants;

private:
  void addVariant(const Job &job,
                  std::map<std::vector<const void *>, size_t> &numbers);
  Value lookUp(const Source &source, ValueRange indices);
  Value getConstant(const Variant &variant, size_t number);
  /// `lane` for the layers in which the form that `getForm` gives moves along
  /// it.
  Value moveAlong(const Twine &label, Value lane,
                  function_ref<const Linear *(const Body &)> getForm);
  static StageBuilder::GetCursor
  getListed(SmallVector<Sweep::Cursor, 0> Sweep::*list, size_t number);

  bool isFinish;
  DenseMap<const Job *, size_t> variantOf;
  ValueRange addresses, guards, positions;
};
} // namespace

Datapath::Datapath(StageBuilder &builder, const Connections &connections,
                   bool isFinish)
    : builder(builder), program(builder.program), connections(connections),
      isFinish(isFinish) {
  std::map<std::vector<const void *>, size_t> numbers;
  for (const Job &job : program.jobs)
    if (getSweep(job))
      addVariant(job, numbers);
}

void Datapath::addVariant(
    const Job &job, std::map<std::vector<const void *>, size_t> &numbers) {
  const Body &body = getBody(job);
  const Schedule &schedule = job.schedule;
  int64_t lanes =
      isFinish ? schedule.finishWidth : schedule.width * schedule.depth;
  std::vector<const void *> key;
  SmallVector<arith::ConstantOp> constants;
  auto describe = [&](Value value) {
    for (auto [number, operand] : llvm::enumerate(body.operands)) {
      if (operand.source.value != value)
        continue;
      key.insert(
          key.end(),
          {toKey(static_cast<int64_t>(number)),
           toKey(lanes > 1 && operand.address.steps[getLaneLoop(job)] != 0),
           operand.guards.empty()
               ? nullptr
               : operand.source.padding.getAsOpaquePointer()});
      llvm::append_range(key, llvm::map_range(operand.guards, toKey));
    }
    for (const Source &lookup : body.lookups)
      if (lookup.value == value)
        key.insert(key.end(), {lookup.layout.getAsOpaquePointer(),
                               toKey(program.places.at(lookup.buffer))});
    if (const auto *position = llvm::find_if(
            body.positions,
            [&](const auto &each) { return each.first == value; });
        position != body.positions.end()) {
      key.push_back(toKey(position - body.positions.begin()));
      return true;
    }
    key.push_back(toKey(-1));
    auto constant = value.getDefiningOp<arith::ConstantOp>();
    if (!constant || !constant.getType().isF32())
      return false;
    constants.push_back(constant);
    return true;
  };
  if (isFinish || schedule.unit != Schedule::Array) {
    key = {toKey(lanes), isFinish ? nullptr : toKey(schedule.unit),
           isFinish ? nullptr
                    : job.layer.nest.getIdentity().getAsOpaquePointer()};
    appendKey(getYielded(body.op), key, describe);
  }
  size_t number = variantOf[&job] =
      numbers.try_emplace(key, variants.size()).first->second;
  variants.resize(numbers.size());
  variants[number].jobs.push_back(&job);
  variants[number].constants.push_back(constants);
}

StageBuilder::GetCursor
Datapath::getListed(SmallVector<Sweep::Cursor, 0> Sweep::*list, size_t number) {
  return [=](const Sweep &sweep) {
    return number < (sweep.*list).size() ? &(sweep.*list)[number] : nullptr;
  };
}

void Datapath::walk(SmallVector<StageBuilder::Cursor> cursors,
                    function_ref<void(ValueRange)> body) {
  SmallVector<size_t> ends = {cursors.size()};
  for (auto [label, list] : {std::pair("x", &Sweep::operands),
                             {"guard", &Sweep::guards},
                             {"position", &Sweep::positions}}) {
    size_t count = 0;
    for (const Job &job : program.jobs)
      count =
          std::max(count, getSweep(job) ? (getSweep(job)->*list).size() : 0);
    for (size_t number : llvm::seq(count))
      cursors.push_back(
          {label + std::to_string(number), getListed(list, number)});
    ends.push_back(cursors.size());
  }
  builder.walk(
      "loop", [&](const Job &job) { return getSweep(job); }, cursors,
      [&](ValueRange values) {
        builder.make<PipelineOp>(1);
        addresses = values.slice(ends[0], ends[1] - ends[0]);
        guards = values.slice(ends[1], ends[2] - ends[1]);
        positions = values.drop_front(ends[2]);
        body(values.take_front(ends[0]));
      });
}

Value Datapath::shift(Value low, Value high, Value bytes, int64_t granule) {
  return builder.make<ShiftOp>(low, high, bytes, granule);
}

void Datapath::readOperands() {
  Value none =
      builder.make<arith::ConstantOp>(builder.getZeroAttr(program.word));
  for (auto [number, buffer, byte] :
       llvm::enumerate(connections.operands, addresses)) {
    int64_t granule =
        builder.getGranule([&](const Job &job) { return getSweep(job); },
                           getListed(&Sweep::operands, number));
    // In a layer without this operand, the cursor may point anywhere.
    Value isUsed =
        builder.get("x" + Twine(number) + "_is_used",
                    [&](const Job &job) -> std::optional<nn::Size> {
                      return getSweep(job)
                                 ? std::optional<nn::Size>(
                                       number < getSweep(job)->operands.size())
                                 : std::nullopt;
                    });
    words.push_back(
        builder
            .choose(builder.equals(isUsed, 1), none,
                    [&]() -> SmallVector<Value> {
                      Value at = builder.getWord(byte),
                            low = builder.load(buffer, at);
                      if (granule == program.shape.getWordBytes())
                        return {low};
                      return {
                          shift(low,
                                builder.load(buffer,
                                             builder.add(at, builder.index(1))),
                                builder.getRest(byte), granule)};
                    })
            .front());
  }
}

Value Datapath::isActive(const Variant &variant) {
  Value chosen = builder.get("datapath", [&](const Job &job) {
    return variantOf.contains(&job)
               ? std::optional<nn::Size>(variantOf.at(&job))
               : std::nullopt;
  });
  return builder.equals(chosen, &variant - variants.data());
}

SmallVector<Value>
Datapath::dispatch(SmallVector<Value> results,
                   function_ref<SmallVector<Value>(const Variant &)> body) {
  for (const Variant &variant : variants)
    results = builder.choose(isActive(variant), results, [&] {
      llvm::SaveAndRestore location(
          builder.location, variant.jobs.front()->layer.nest.kernel->getLoc());
      SmallVector<Value> own = body(variant);
      llvm::append_range(own, ArrayRef(results).drop_front(own.size()));
      return own;
    });
  return results;
}

SmallVector<Value>
Datapath::buildLanes(int64_t count,
                     function_ref<SmallVector<Value>(Value)> body) {
  auto region =
      std::make_unique<Region>(builder.getInsertionBlock()->getParentOp());
  size_t results = 0;
  {
    OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(region.get(), {}, builder.getIndexType(),
                                       builder.location);
    results = builder
                  .make<YieldOp>(body(count == 1 ? builder.index(0)
                                                 : block->getArgument(0)))
                  .getNumOperands();
  }
  auto op =
      builder.make<LanesOp>(SmallVector<Type>(results, program.word), count);
  op.getRegion().takeBody(*region);
  return op.getResults();
}

Value Datapath::moveAlong(const Twine &label, Value lane,
                          function_ref<const Linear *(const Body &)> getForm) {
  Value mask = builder.get(
      label + "_lanes", [&](const Job &job) -> std::optional<nn::Size> {
        const Linear *form = getSweep(job) ? getForm(getBody(job)) : nullptr;
        return form ? std::optional<nn::Size>(
                          form->steps[getLaneLoop(job)] == 1 ? -1 : 0)
                    : std::nullopt;
      });
  return builder.fold<arith::AndIOp>(lane, mask);
}

Value Datapath::isInside(size_t number, Value lane) {
  std::string label = "guard" + std::to_string(number);
  Value last = builder.get(label + "_last", [&](const Job &job) {
    return number < getBody(job).guards.size()
               ? getBody(job).guards[number].size - 1
               : -1;
  });
  Value moved = moveAlong(label, lane, [&](const Body &body) {
    return number < body.guards.size() ? &body.guards[number].index : nullptr;
  });
  // As unsigned numbers, what is negative is too large, and -1 is the largest.
  return builder.compare(Predicate::ule, builder.add(guards[number], moved),
                         last);
}

Value Datapath::lookUp(const Source &source, ValueRange indices) {
  int64_t perWord = getBits(program.word) / getBits(source.element);
  Value at = builder.add(builder.getDistance(source.layout, indices),
                         builder.getSize(source.layout.getOffset()));
  Value word = builder.read(
      connections.lookups,
      builder.add(builder.fold<arith::ShRSIOp>(
                      at, builder.index(llvm::Log2_64(perWord))),
                  builder.index(program.places.at(source.buffer))));
  int64_t bytes = getBits(source.element) / 8;
  word = shift(word, word,
               builder.getRest(builder.fold<arith::ShLIOp>(
                   at, builder.index(llvm::Log2_64(bytes)))),
               bytes);
  return builder.make<ElementOp>(source.element, word, builder.index(0));
}

Value Datapath::getConstant(const Variant &variant, size_t number) {
  auto getBitsOf = [&](size_t member) {
    arith::ConstantOp constant = variant.constants[member][number];
    return cast<FloatAttr>(constant.getValue())
        .getValue()
        .bitcastToAPInt()
        .getSExtValue();
  };
  Value bits =
      builder.get("constant", [&](const Job &job) -> std::optional<nn::Size> {
        size_t member = llvm::find(variant.jobs, &job) - variant.jobs.begin();
        return member < variant.jobs.size()
                   ? std::optional<nn::Size>(getBitsOf(member))
                   : std::nullopt;
      });
  return builder.fold<arith::BitcastOp>(
      builder.getF32Type(),
      builder.fold<arith::IndexCastOp>(builder.getI32Type(), bits));
}

Value Datapath::compute(const Variant &variant, Value result, Value incoming,
                        Value lane) {
  const Job &job = *variant.jobs.front();
  const Body &body = getBody(job);
  IRMapping constants;
  for (auto [number, constant] : llvm::enumerate(variant.constants.front()))
    constants.map(constant->getResult(0), getConstant(variant, number));
  return builder.copyBody(
      result,
      [&](Value original, ValueRange indices) -> Value {
        if (auto symbol = original.getDefiningOp<kernel::SymbolOp>())
          return builder.getSize(nn::Size(symbol.getSymbol()));
        for (const Source &lookup : body.lookups)
          if (lookup.value == original)
            return lookUp(lookup, indices);
        for (auto [number, position] : llvm::enumerate(body.positions))
          if (position.first == original)
            return builder.add(
                positions[number],
                moveAlong("position" + Twine(number), lane,
                          [&](const Body &each) {
                            return number < each.positions.size()
                                       ? &each.positions[number].second
                                       : nullptr;
                          }));
        for (auto [operand, word] : llvm::zip(body.operands, words)) {
          if (operand.source.value != original)
            continue;
          Value element = builder.make<ElementOp>(
              operand.source.element, word,
              operand.address.steps[getLaneLoop(job)] == 0 ? builder.index(0)
                                                           : lane);
          for (unsigned guard : operand.guards)
            element = builder.make<arith::SelectOp>(
                isInside(guard, lane), element,
                builder.make<arith::ConstantOp>(operand.source.padding));
          return element;
        }
        return incoming;
      },
      std::move(constants));
}

//===----------------------------------------------------------------------===//
// The reduce stage
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// The finish stage
//===----------------------------------------------------------------------===//

namespace {
class FinishBuilder : Datapath {
public:
  FinishBuilder(StageBuilder &builder, const Connections &connections)
      : Datapath(builder, connections, /*isFinish=*/true) {}
  void build();

private:
  Value readSums(Value byte, const StageBuilder::GetCursor &cursor);
  /// The word of results. `sums` is null if no layer has a reduction.
  Value buildEpilogues(Value sums);
};
} // namespace

Value FinishBuilder::readSums(Value byte,
                              const StageBuilder::GetCursor &cursor) {
  int64_t parts = program.shape.parts;
  Value at = builder.getWord(byte),
        slot = builder.fold<arith::ShRSIOp>(
            at, builder.index(llvm::Log2_64(parts)));
  Value word = builder.load(connections.sums, slot, 0),
        wanted = builder.fold<arith::AndIOp>(at, builder.index(parts - 1));
  for (int64_t part : llvm::seq<int64_t>(1, parts))
    word = builder.make<arith::SelectOp>(
        builder.equals(wanted, part),
        builder.load(connections.sums, slot, part), word);
  int64_t granule =
      builder.getGranule([&](const Job &job) { return getSweep(job); }, cursor);
  return granule == program.shape.getWordBytes()
             ? word
             : shift(word, word, builder.getRest(byte), granule);
}

/// Variants with equally many lanes share their cores, unless they read a port.
Value FinishBuilder::buildEpilogues(Value sums) {
  auto build = [&](const Variant &variant, Value lane) {
    const Layer &layer = variant.jobs.front()->layer;
    Value sum = layer.reduction.op
                    ? builder.make<ElementOp>(
                          getYielded(layer.reduction.op).getType(), sums, lane)
                    : Value();
    return compute(variant, getYielded(layer.epilogue.op), sum, lane);
  };
  std::map<int64_t, SmallVector<const Variant *>> groups;
  for (const Variant &variant : variants)
    if (variant.jobs.front()->layer.epilogue.lookups.empty())
      groups[variant.jobs.front()->schedule.finishWidth].push_back(&variant);
  DenseMap<const Variant *, Value> results;
  for (auto &[count, members] : groups) {
    SmallVector<Value> each = buildLanes(count, [&](Value lane) {
      SharedCores cores(builder);
      return llvm::map_to_vector(members, [&](const Variant *variant) {
        return cores.add(isActive(*variant),
                         [&] { return build(*variant, lane); });
      });
    });
    for (auto [variant, word] : llvm::zip(members, each))
      results[variant] = word;
  }
  Value none =
      builder.make<arith::ConstantOp>(builder.getZeroAttr(program.word));
  return dispatch({none},
                  [&](const Variant &variant) -> SmallVector<Value> {
                    if (Value word = results.lookup(&variant))
                      return {word};
                    return buildLanes(1, [&](Value lane) {
                      return SmallVector<Value>{build(variant, lane)};
                    });
                  })
      .front();
}

/// Results are shifted into a register, which is sent whenever it ends at a
/// word.
void FinishBuilder::build() {
  StageBuilder::GetCursor getSums = [](const Sweep &sweep) {
    return &sweep.sums;
  };
  StageBuilder::GetCursor getTarget = [](const Sweep &sweep) {
    return &sweep.target;
  };
  int64_t granule = builder.getGranule(
      [&](const Job &job) { return getSweep(job); }, getTarget);
  for (const Job &job : program.jobs)
    granule = std::gcd(granule, job.schedule.resultBytes.getDivisor());
  Value width = builder.get("lanes", [](const Job &job) {
    return nn::Size(job.schedule.finishWidth);
  });
  Value scale = builder.get("element_shift", [](const Job &job) {
    return nn::Size(llvm::Log2_64(job.layer.result.getBytes()));
  });
  Value whole = builder.index(program.shape.getWordBytes());
  Value recent =
      granule == program.shape.getWordBytes()
          ? nullptr
          : builder.declare("recent", 1, program.word, Storage::Registers);

  walk({{"sum", getSums},
        {"left", [](const Sweep &sweep) { return &sweep.left; }},
        {"target", getTarget}},
       [&](ValueRange cursors) {
         readOperands();
         Value value = buildEpilogues(
             connections.sums ? readSums(cursors[0], getSums) : nullptr);
         if (!recent)
           return builder.write(connections.results, value);
         Value bytes = builder.fold<arith::ShLIOp>(
             builder.fold<arith::MinSIOp>(cursors[1], width), scale);
         Value room = builder.subtract(whole, builder.getRest(cursors[2])),
               earlier = builder.load(recent, builder.index(0));
         builder.when(builder.compare(Predicate::sge, bytes, room), [&] {
           builder.write(connections.results,
                         shift(earlier, value, room, granule));
         });
         builder.store(shift(earlier, value, bytes, granule), recent,
                       builder.index(0));
       });
  if (!recent)
    return;
  Value tail = builder.getRest(builder.getForTile("end", [](const Job &job) {
    return TileValue(job.schedule.resultBytes)
        .add(job.schedule.finish.target.start);
  }));
  builder.when(builder.compare(Predicate::ne, tail, builder.index(0)), [&] {
    Value last = builder.load(recent, builder.index(0));
    builder.write(connections.results,
                  shift(last, last, builder.subtract(whole, tail), granule));
  });
}

void hls::buildFinish(StageBuilder &builder, const Connections &connections) {
  FinishBuilder(builder, connections).build();
}
