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
                   function_ref<std::optional<Task>(const Job &)> getTask)
    : builder(builder), program(builder.program), connections(connections) {
  std::map<std::vector<const void *>, size_t> numbers;
  for (const Job &job : program.jobs) {
    variantOf.emplace_back();
    if (tasks.emplace_back(getTask(job)))
      addVariant(job, numbers);
  }
}

const Datapath::Task *Datapath::find(const Job &job) const {
  const std::optional<Task> &task = tasks[&job - program.jobs.data()];
  return task ? &*task : nullptr;
}

void Datapath::addVariant(
    const Job &job, std::map<std::vector<const void *>, size_t> &numbers) {
  const Task &task = *find(job);
  const Body &body = task.body;
  std::vector<const void *> key = task.key;
  SmallVector<arith::ConstantOp> constants;
  auto describe = [&](Value value) {
    for (auto [number, operand] : llvm::enumerate(body.operands)) {
      if (operand.source.value != value)
        continue;
      key.insert(
          key.end(),
          {toKey(static_cast<int64_t>(number)),
           toKey(task.points > 1 && operand.address.steps[task.laneLoop] != 0),
           operand.guards.empty()
               ? nullptr
               : operand.source.padding.getAsOpaquePointer()});
      llvm::append_range(key, llvm::map_range(operand.guards, toKey));
    }
    for (const Source &lookup : body.lookups)
      if (lookup.value == value)
        key.insert(
            key.end(),
            {lookup.layout.getAsOpaquePointer(),
             job.getFormula(lookup.layout.getOffset()).getAsOpaquePointer(),
             toKey(program.places.at(lookup.buffer))});
    if (const auto *position = llvm::find_if(
            body.positions,
            [&](const auto &each) { return each.first == value; });
        position != body.positions.end()) {
      key.push_back(toKey(position - body.positions.begin()));
      return true;
    }
    if (auto symbol = value.getDefiningOp<kernel::SymbolOp>()) {
      key.push_back(
          job.getFormula(nn::Size(symbol.getSymbol())).getAsOpaquePointer());
      return true;
    }
    key.push_back(toKey(-1));
    auto constant = value.getDefiningOp<arith::ConstantOp>();
    if (!constant || !constant.getType().isF32())
      return false;
    constants.push_back(constant);
    return true;
  };
  if (task.result) {
    key.insert(key.end(), {toKey(task.points), toKey(task.lanes)});
    appendKey(task.result, key, describe);
  }
  size_t number = variantOf.back() =
      numbers.try_emplace(key, variants.size()).first->second;
  variants.resize(numbers.size());
  variants[number].jobs.push_back(&job);
  variants[number].constants.push_back(constants);
}

static StageBuilder::GetCursor
getListed(SmallVector<Sweep::Cursor, 0> Sweep::*list, size_t number) {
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

int64_t Datapath::getGranule(const StageBuilder::GetCursor &getCursor) const {
  return builder.getGranule([&](const Job &job) { return getSweep(job); },
                            getCursor);
}

void Datapath::readOperands() {
  for (auto [number, buffer, byte] :
       llvm::enumerate(connections.operands, addresses)) {
    // In idle lanes, and in a layer without this operand, the cursor may point
    // anywhere.
    auto load = [&](Value at) {
      int64_t last = cast<MemRefType>(buffer.getType()).getDimSize(0) - 1;
      return builder.load(buffer, last == 0 ? builder.index(0)
                                            : builder.make<arith::MinUIOp>(
                                                  at, builder.index(last)));
    };
    int64_t granule = getGranule(getListed(&Sweep::operands, number));
    Value at = builder.getWord(byte), word = load(at);
    if (granule < program.shape.getWordBytes())
      word = builder.shift(word, load(builder.add(at, builder.index(1))), byte,
                           granule);
    words.push_back(word);
  }
}

Value Datapath::isActive(ArrayRef<const Variant *> members) {
  return builder.test("is_active", [&](const Job &job) {
    return find(job)
               ? std::optional(llvm::is_contained(
                     members, &variants[variantOf[&job - program.jobs.data()]]))
               : std::nullopt;
  });
}

Value Datapath::buildShared(ArrayRef<const Variant *> members,
                            function_ref<Value(const Variant &, Value)> build) {
  llvm::MapVector<std::pair<int64_t, const Variant *>,
                  SmallVector<const Variant *>>
      groups;
  for (const Variant *variant : members) {
    const Task &task = *find(*variant->jobs.front());
    groups[{task.lanes, task.body.lookups.empty() ? nullptr : variant}]
        .push_back(variant);
  }
  Value word = builder.getZeroWord();
  for (auto &[key, group] : groups) {
    llvm::SaveAndRestore location(
        builder.location, group.front()->getLayer().nest.kernel->getLoc());
    word =
        builder
            .choose(isActive(group), word,
                    [&]() -> SmallVector<Value> {
                      // Elements of different types lie in different words.
                      llvm::MapVector<
                          Type, std::pair<Value, SmallVector<const Variant *>>>
                          byType;
                      SmallVector<Value> each =
                          buildLanes(key.first, [&](Value lane) {
                            SharedCores cores(builder);
                            for (const Variant *variant : group) {
                              Value active = isActive(variant),
                                    value = cores.add(active, [&] {
                                      return build(*variant, lane);
                                    });
                              auto &[chosen, owners] = byType[value.getType()];
                              chosen = chosen ? builder.fold<arith::SelectOp>(
                                                    active, value, chosen)
                                              : value;
                              owners.push_back(variant);
                            }
                            return llvm::map_to_vector(
                                byType, [](const auto &entry) {
                                  return entry.second.first;
                                });
                          });
                      for (auto [own, entry] :
                           llvm::drop_begin(llvm::zip(each, byType)))
                        each.front() = builder.fold<arith::SelectOp>(
                            isActive(entry.second.second), own, each.front());
                      return {each.front()};
                    })
            .front();
  }
  return word;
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
        const Linear *form = find(job) ? getForm(find(job)->body) : nullptr;
        return form ? std::optional<nn::Size>(
                          form->steps[find(job)->laneLoop] == 1 ? -1 : 0)
                    : std::nullopt;
      });
  return builder.fold<arith::AndIOp>(lane, mask);
}

Value Datapath::isInside(size_t number, Value lane) {
  std::string label = "guard" + std::to_string(number);
  Value last = builder.get(label + "_last", [&](const Job &job) {
    return find(job) && number < find(job)->body.guards.size()
               ? find(job)->body.guards[number].size - 1
               : -1;
  });
  Value moved = moveAlong(label, lane, [&](const Body &body) {
    return number < body.guards.size() ? &body.guards[number].index : nullptr;
  });
  // As unsigned numbers, what is negative is too large, and -1 is the largest.
  return builder.compare(Predicate::ule, builder.add(guards[number], moved),
                         last);
}

Value Datapath::lookUp(const Job &job, const Source &source,
                       ValueRange indices) {
  int64_t perWord = getBits(program.word) / getBits(source.element);
  Value at =
      builder.add(builder.getDistance(source.layout, indices),
                  builder.evaluate(job.getFormula(source.layout.getOffset())));
  Value word = builder.read(
      connections.lookups,
      builder.add(builder.fold<arith::ShRSIOp>(
                      at, builder.index(llvm::Log2_64(perWord))),
                  builder.index(program.places.at(source.buffer))));
  int64_t bytes = getBits(source.element) / 8;
  word = builder.shift(
      word, word,
      builder.fold<arith::ShLIOp>(at, builder.index(llvm::Log2_64(bytes))),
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
  const Body &body = find(job)->body;
  IRMapping constants;
  for (auto [number, constant] : llvm::enumerate(variant.constants.front()))
    constants.map(constant->getResult(0), getConstant(variant, number));
  return builder.copyBody(
      result,
      [&](Value original, ValueRange indices) -> Value {
        if (auto symbol = original.getDefiningOp<kernel::SymbolOp>())
          return builder.evaluate(job.getFormula(nn::Size(symbol.getSymbol())));
        for (const Source &lookup : body.lookups)
          if (lookup.value == original)
            return lookUp(job, lookup, indices);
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
              operand.address.steps[find(job)->laneLoop] == 0 ? builder.index(0)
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
