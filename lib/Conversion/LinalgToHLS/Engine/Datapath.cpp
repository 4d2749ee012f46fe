//===- Datapath.cpp - A stage of an engine that computes ------------------===//
//
// Layers whose bodies differ only in constants share one copy.
//
//===----------------------------------------------------------------------===//

#include "Datapath.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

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
