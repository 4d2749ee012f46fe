//===- Reduce.cpp - The stage that adds up a tile's sums ------------------===//
//
// One branch is the array. Every other reduction has lanes along its results or
// along its terms. If its body joins a term to the sum, the two are built
// apart, so that the terms of several steps can be joined first.
//
//===----------------------------------------------------------------------===//

#include "Datapath.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

namespace {
class ReduceBuilder : public Datapath {
public:
  ReduceBuilder(StageBuilder &builder, const Connections &connections);
  void build();

private:
  static std::optional<Task> getTask(const Job &job);
  Value buildTerm(const Variant &variant, Value lane);
  /// The sum that `lane` of word `part` has so far.
  Value getTotal(const Layer &layer, int64_t part, Value lane);
  int64_t countLanes(const Variant &variant) const {
    return &variant == arrayVariant ? program.shape.lanes
                                    : variant.getSchedule().width;
  }
  /// Joins a word of sums with the terms of this step, and of any before it.
  Value addTerms(ArrayRef<const Variant *> members, int64_t part,
                 ArrayRef<Value> terms);
  /// `terms` has a word for each part, and `recent` has the first part's for
  /// this step and those before.
  void updateSums(Value slot, ArrayRef<Value> terms, ArrayRef<Value> recent);
  void buildStep(Value slot, Value step);

  const Variant *arrayVariant = nullptr;
  std::optional<Array> array;
  /// The others, by whether they have a combiner.
  SmallVector<const Variant *> withTerms, whole;
  /// The terms of the last steps, the latest first. A layer joins `earlier` of
  /// them.
  Value history, earlier;
  SmallVector<Value> sums;
  Value left, isFirst;
};
} // namespace

std::optional<Datapath::Task> ReduceBuilder::getTask(const Job &job) {
  const Schedule &schedule = job.schedule;
  if (schedule.unit == Schedule::None)
    return std::nullopt;
  Task task{.sweep = schedule.reduce,
            .body = job.layer.reduction,
            .laneLoop = schedule.unit == Schedule::Across ? job.layer.rank - 1
                                                          : job.layer.depthLoop,
            .points = schedule.width * schedule.depth,
            .lanes = schedule.width};
  if (schedule.unit != Schedule::Array) {
    task.key = {job.layer.nest.getIdentity().getAsOpaquePointer()};
    task.result = getYielded(job.layer.reduction.op);
  }
  return task;
}

ReduceBuilder::ReduceBuilder(StageBuilder &builder,
                             const Connections &connections)
    : Datapath(builder, connections, getTask) {
  for (const Variant &variant : variants) {
    if (variant.getSchedule().unit == Schedule::Array)
      arrayVariant = &variant;
    else
      (variant.getLayer().nest.getCombiner() ? withTerms : whole)
          .push_back(&variant);
  }
}

static int64_t getMostFold(ArrayRef<const Datapath::Variant *> members) {
  int64_t fold = 1;
  for (const Datapath::Variant *variant : members)
    for (const Job *job : variant->jobs)
      fold = std::max(fold, job->schedule.fold);
  return fold;
}

Value ReduceBuilder::buildTerm(const Variant &variant, Value lane) {
  const KernelNest &nest = variant.getLayer().nest;
  Operation *combiner = nest.getCombiner();
  int64_t depth = variant.getSchedule().depth;
  if (depth == 1 && getMostFold(&variant) == 1)
    return compute(variant, combiner->getOperand(1), nullptr, lane);
  return builder.buildTree(
      combiner, llvm::map_to_vector(llvm::seq(depth), [&](int64_t k) -> Value {
        Value term = compute(variant, combiner->getOperand(1), nullptr,
                             depth == 1 ? lane : builder.index(k));
        Value isThere = builder.compare(Predicate::slt, builder.index(k), left);
        return builder.make<arith::SelectOp>(
            isThere, term, builder.make<arith::ConstantOp>(nest.getIdentity()));
      }));
}

Value ReduceBuilder::getTotal(const Layer &layer, int64_t part, Value lane) {
  TypedAttr identity = layer.nest.getIdentity();
  return builder.make<arith::SelectOp>(
      isFirst, builder.make<arith::ConstantOp>(identity),
      builder.make<ElementOp>(identity.getType(), sums[part], lane));
}

Value ReduceBuilder::addTerms(ArrayRef<const Variant *> members, int64_t part,
                              ArrayRef<Value> terms) {
  const Layer &layer = members.front()->getLayer();
  Operation *combiner = layer.nest.getCombiner();
  TypedAttr identity = layer.nest.getIdentity();
  return buildLanes(countLanes(*members.front()),
                    [&](Value lane) -> SmallVector<Value> {
                      SmallVector<Value> own;
                      for (int64_t age : llvm::seq(getMostFold(members))) {
                        own.push_back(builder.make<ElementOp>(
                            identity.getType(), terms[age], lane));
                        if (age == 0)
                          continue;
                        Value isJoined = builder.compare(
                            Predicate::sle, builder.index(age), earlier);
                        own.back() = builder.fold<arith::SelectOp>(
                            isJoined, own.back(),
                            builder.make<arith::ConstantOp>(identity));
                      }
                      return {builder.buildTree(
                          combiner, {getTotal(layer, part, lane),
                                     builder.buildTree(combiner, own)})};
                    })
      .front();
}

void ReduceBuilder::updateSums(Value slot, ArrayRef<Value> terms,
                               ArrayRef<Value> recent) {
  for (int64_t part : llvm::seq(program.shape.parts))
    sums.push_back(builder.load(connections.sums, slot, part));
  SmallVector<Value> updated = sums;
  auto updateFirst = [&](ArrayRef<const Variant *> members,
                         function_ref<Value()> build) {
    updated.front() = builder
                          .choose(isActive(members), updated.front(),
                                  [&] { return SmallVector<Value>{build()}; })
                          .front();
  };
  // Only the array has more parts than one, so theirs need no choice.
  for (int64_t part : llvm::seq<int64_t>(1, std::ssize(terms)))
    updated[part] = addTerms(arrayVariant, part, terms[part]);
  llvm::MapVector<std::tuple<OperationName, Attribute, int64_t>,
                  SmallVector<const Variant *>>
      adders;
  for (const Variant &variant : variants)
    if (const KernelNest &nest = variant.getLayer().nest; nest.getCombiner())
      adders[{nest.getCombiner()->getName(), nest.getIdentity(),
              countLanes(variant)}]
          .push_back(&variant);
  for (ArrayRef<const Variant *> members : llvm::make_second_range(adders))
    updateFirst(members, [&] { return addTerms(members, 0, recent); });
  // These share no cores, since the multiplexers would lie on the way of a sum.
  for (const Variant *variant : whole)
    updateFirst(variant, [&] {
      const Layer &layer = variant->getLayer();
      return buildLanes(variant->getSchedule().width,
                        [&](Value lane) -> SmallVector<Value> {
                          return {compute(*variant,
                                          getYielded(layer.reduction.op),
                                          getTotal(layer, 0, lane), lane)};
                        })
          .front();
    });
  for (auto [part, word] : llvm::enumerate(updated))
    builder.store(word, connections.sums, slot, static_cast<int64_t>(part));
}

void ReduceBuilder::buildStep(Value slot, Value step) {
  readOperands();
  SmallVector<Value> terms(array ? program.shape.parts : 1,
                           builder.getZeroWord());
  terms.front() =
      buildShared(withTerms, [&](const Variant &variant, Value lane) {
        return buildTerm(variant, lane);
      });
  if (array)
    terms = builder.choose(isActive(arrayVariant), terms,
                           [&] { return array->multiply(left); });
  SmallVector<Value> recent = {terms.front()};
  if (!history)
    return updateSums(slot, terms, recent);
  for (int64_t age : llvm::seq(getMostFold(withTerms) - 1)) {
    recent.push_back(builder.load(history, builder.index(age)));
    builder.store(recent[age], history, builder.index(age));
  }
  Value isLast = builder.compare(
      Predicate::eq, builder.fold<arith::AndIOp>(step, earlier), earlier);
  builder.when(isLast, [&] { updateSums(slot, terms, recent); });
}

void ReduceBuilder::build() {
  int64_t separation = INT64_MAX;
  for (const Job &job : program.jobs)
    separation = std::min(separation, job.layer.getSeparation());
  auto ask = [&](auto get) {
    return [=](const Job &job) {
      return job.schedule.unit == Schedule::None
                 ? std::nullopt
                 : std::optional(get(job.schedule));
    };
  };
  Value busyTurns = builder.getForTile(
      "busy_turns",
      ask([](const Schedule &each) { return each.reduce.busyTrips; }));
  Value lastStep;
  if (arrayVariant) {
    Value turns = builder.fold<arith::MaxSIOp>(
        busyTurns, builder.get("least_turns", ask([](const Schedule &each) {
                                 return nn::Size(each.reduce.leastTurns);
                               })));
    Value steps = builder.get("turn_steps", ask([](const Schedule &each) {
                                return nn::Size(each.reduce.stepsPerTurn);
                              }));
    lastStep = builder.add(builder.fold<arith::MulIOp>(turns, steps),
                           builder.index(-1));
    array.emplace(*this, *arrayVariant);
  }
  if (int64_t fold = getMostFold(withTerms); fold > 1) {
    history =
        builder.declare("terms", fold - 1, program.word, Storage::Registers);
    earlier = builder.get("earlier_terms", ask([](const Schedule &each) {
                            return nn::Size(each.fold - 1);
                          }));
  }
  Value reduces = builder.test("reduces", [](const Job &job) {
    return job.schedule.unit != Schedule::None;
  });
  builder.when(reduces, [&] {
    walk({{"slot", [](const Sweep &sweep) { return &sweep.sums; }},
          {"left", [](const Sweep &sweep) { return &sweep.left; }},
          {"pass", [](const Sweep &sweep) { return &sweep.pass; }},
          {"turn", [](const Sweep &sweep) { return &sweep.turn; }},
          {"step", [](const Sweep &sweep) { return &sweep.step; }}},
         [&](ValueRange cursors) {
           builder.make<DependenceOp>(connections.sums, separation);
           builder.when(builder.compare(Predicate::slt, cursors[3], busyTurns),
                        [&] {
                          left = cursors[1];
                          isFirst = builder.equals(cursors[2], 0);
                          buildStep(cursors[0], cursors[4]);
                        });
           if (array)
             array->advance(cursors[4], lastStep);
         });
  });
}

void hls::buildReduce(StageBuilder &builder, const Connections &connections) {
  ReduceBuilder(builder, connections).build();
}
