//===- StageBuilder.cpp - Tables, cursors and loops with run-time bounds --===//
//
// Multiplications happen once for each tile. Inside loops, addresses only add.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/IR/Matchers.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

Job::Job(const Layer &layer, const Schedule &schedule)
    : layer(layer), schedule(schedule) {
  auto add = [&](nn::Size size) {
    if (!size.isStatic())
      symbols.insert_range(size.getDynamic().getSymbols());
  };
  llvm::for_each(layer.sizes, add);
  add(layer.result.address.base);
  for (const Source &source : layer.nest.sources) {
    add(source.layout.getOffset());
    for (const Bound &bound : source.bounds)
      add(bound.size);
  }
  layer.nest.kernel->walk(
      [&](kernel::SymbolOp op) { symbols.insert(op.getSymbol()); });
}

AffineExpr Job::getFormula(nn::Size size) const {
  MLIRContext *context = layer.nest.kernel->getContext();
  if (size.isStatic())
    return getAffineConstantExpr(size.getStatic(), context);
  return size.getDynamic().getExpr().replaceSymbols(llvm::map_to_vector(
      size.getDynamic().getSymbols(), [&](nn::SymbolAttr symbol) {
        return getAffineSymbolExpr(
            llvm::find(symbols, symbol) - symbols.begin(), context);
      }));
}

static SmallVector<Type> getTypes(const Program &program,
                                  ArrayRef<StageBuilder::Named> arguments) {
  auto types = llvm::to_vector(llvm::make_second_range(arguments));
  types.append(2 + program.outerLoops + program.sizeCount,
               IndexType::get(program.word.getContext()));
  return types;
}

StageBuilder::StageBuilder(const Program &program, Location location,
                           StringRef name, ArrayRef<Named> arguments)
    : FunctionBuilder(location, getTypes(program, arguments)),
      program(program) {
  function.setName(name);
  auto names = llvm::to_vector(llvm::make_first_range(arguments));
  names.append({"layer", "tile"});
  names.append(program.outerLoops, "trips");
  names.append(program.sizeCount, "size");
  for (auto [number, label] : llvm::enumerate(names))
    function.setArgAttr(number, nn::kNameAttr, getStringAttr(label));
  ValueRange control = function.getArguments().drop_front(arguments.size());
  layer = control[0];
  done = control[1];
  trips = control.slice(2, program.outerLoops);
  sizes = control.take_back(program.sizeCount);
  prologueEnd = make<ShareOp>();
}

Value StageBuilder::evaluate(AffineExpr formula) {
  AffineMap map = AffineMap::get(0, sizes.size(), formula);
  SmallVector<Value> operands = sizes;
  affine::canonicalizeMapAndOperands(&map, &operands);
  return fold<affine::AffineApplyOp>(map, operands);
}

Value StageBuilder::getTable(const Twine &label, ArrayRef<int64_t> values) {
  constexpr size_t kRowsInLut = 64;
  if (llvm::all_equal(values))
    return index(values.empty() ? 0 : values.front());
  Value &table = tables[llvm::to_vector(values)];
  if (table)
    return table;
  // In a deep model, most numbers need a row only for each kind of layer.
  SmallVector<int64_t> kinds, byKind;
  bool isByKind = values.size() > kRowsInLut;
  for (auto [job, value] : llvm::zip(program.jobs, values)) {
    kinds.push_back(static_cast<int64_t>(job.layer.kind));
    if (job.layer.kind == byKind.size())
      byKind.push_back(value);
    isByKind &= byKind[job.layer.kind] == value;
  }
  if (isByKind && !kind)
    kind = make<TableOp>("kind", layer, kinds);
  return table = make<TableOp>(label.str(), isByKind ? kind : layer,
                               isByKind ? ArrayRef(byKind) : values);
}

Value StageBuilder::get(const Twine &label, Ask<nn::Size> ask) {
  InsertionGuard guard(*this);
  moveAhead();
  // Formula 0 is a fixed number.
  using Entry = std::pair<int64_t, int64_t>;
  llvm::SmallSetVector<AffineExpr, 4> formulas;
  auto entries = llvm::map_to_vector(
      program.jobs, [&](const Job &job) -> std::optional<Entry> {
        std::optional<nn::Size> size = ask(job);
        if (!size || size->isStatic())
          return size ? std::optional(Entry(0, size->getStatic()))
                      : std::nullopt;
        AffineExpr formula = job.getFormula(*size);
        formulas.insert(formula);
        return Entry(llvm::find(formulas, formula) - formulas.begin() + 1, 0);
      });
  auto *known = llvm::find_if(
      entries, [](std::optional<Entry> entry) { return entry.has_value(); });
  SmallVector<int64_t> choices, fixed;
  for (std::optional<Entry> entry : entries)
    std::tie(choices.emplace_back(), fixed.emplace_back()) =
        entry.value_or(known == entries.end() ? Entry() : **known);
  Value value = getTable(label, fixed);
  for (auto [number, formula] : llvm::enumerate(formulas)) {
    Value isChosen = equals(getTable(label + "_formula", choices),
                            static_cast<int64_t>(number) + 1);
    value = fold<arith::SelectOp>(isChosen, evaluate(formula), value);
  }
  return value;
}

Value StageBuilder::test(const Twine &label, Ask<bool> ask) {
  return equals(get(label,
                    [&](const Job &job) -> std::optional<nn::Size> {
                      std::optional<bool> holds = ask(job);
                      return holds ? std::optional<nn::Size>(*holds)
                                   : std::nullopt;
                    }),
                1);
}

/// The region's loop has one counter, so that tiles overlap from one outer
/// iteration to the next. Each stage counts the levels itself.
ArrayRef<Value> StageBuilder::getPlace() {
  if (!place.empty() || trips.empty())
    return trips.empty() ? ArrayRef(done) : ArrayRef(place);
  InsertionGuard guard(*this);
  moveAhead();
  Value counters =
      declare("place", std::ssize(trips) + 1, getI32Type(), Storage::Registers);
  Value isFirst = equals(done, 0), carry = index(1);
  for (int64_t level : llvm::seq(std::ssize(trips) + 1)) {
    Value next = add(
        make<arith::IndexCastOp>(getIndexType(), load(counters, index(level))),
        carry);
    if (level < std::ssize(trips)) {
      Value wraps = compare(arith::CmpIPredicate::eq, next, trips[level]);
      next = make<arith::SelectOp>(wraps, index(0), next);
      carry = make<arith::SelectOp>(wraps, index(1), index(0));
    }
    place.push_back(make<arith::SelectOp>(isFirst, index(0), next));
    store(make<arith::IndexCastOp>(getI32Type(), place.back()), counters,
          index(level));
  }
  return place;
}

Value StageBuilder::getMissing() {
  if (!missing) {
    Value points = get("tile_points", [](const Job &job) {
      return nn::Size(job.schedule.tile);
    });
    Value size = get("tiled_size", [](const Job &job) {
      return job.layer.sizes[job.schedule.split];
    });
    missing = fold<arith::MaxSIOp>(
        subtract(fold<arith::MulIOp>(add(getPlace().front(), index(1)), points),
                 size),
        index(0));
  }
  return missing;
}

Value StageBuilder::getForTile(const Twine &label, Ask<TileValue> ask) {
  InsertionGuard guard(*this);
  moveAhead();
  auto values = llvm::map_to_vector(program.jobs, ask);
  auto field = [&](const Twine &suffix, auto pick) {
    return get(label + suffix, [&](const Job &job) -> std::optional<nn::Size> {
      const std::optional<TileValue> &value =
          values[&job - program.jobs.data()];
      return value ? std::optional<nn::Size>(pick(*value)) : std::nullopt;
    });
  };
  Value value = field("", [](const TileValue &each) { return each.base; });
  for (size_t level : llvm::seq(1 + trips.size())) {
    Value step = field(
        level == 0 ? "_per_tile" : "_per_outer", [&](const TileValue &each) {
          return level < each.steps.size() ? each.steps[level] : 0;
        });
    if (!isZeroInteger(step))
      value = add(value, fold<arith::MulIOp>(getPlace()[level], step));
  }
  if (Value step = field("_per_missing",
                         [](const TileValue &each) { return each.perMissing; });
      !isZeroInteger(step))
    value = add(value, fold<arith::MulIOp>(getMissing(), step));
  value = fold<arith::ShRSIOp>(
      value, field("_shift", [](const TileValue &each) { return each.shift; }));
  Value least =
      field("_least", [](const TileValue &each) { return each.least; });
  return isZeroInteger(least) ? value : fold<arith::MaxSIOp>(value, least);
}

void StageBuilder::walk(const Twine &label, GetSweep getSweep,
                        ArrayRef<Cursor> cursors,
                        function_ref<void(ValueRange)> body) {
  size_t levels = 1;
  for (const Job &job : program.jobs)
    if (const Sweep *sweep = getSweep(job))
      levels = std::max(levels, sweep->trips.size());
  // Sweeps are aligned at their innermost level.
  SmallVector<Value> counts, starts, strides;
  for (size_t outward : llvm::reverse(llvm::seq(levels)))
    counts.push_back(getForTile(
        label + "_trips_" + Twine(outward),
        [&](const Job &job) -> std::optional<TileValue> {
          const Sweep *sweep = getSweep(job);
          if (!sweep)
            return std::nullopt;
          return outward < sweep->trips.size()
                     ? sweep->trips.rbegin()[static_cast<int64_t>(outward)]
                     : 1;
        }));
  SmallVector<StringRef> labels;
  for (const Cursor &cursor : cursors) {
    labels.push_back(cursor.label);
    auto find = [&](const Job &job) {
      const Sweep *sweep = getSweep(job);
      return sweep ? cursor.get(*sweep) : nullptr;
    };
    auto getPart = [&](const Twine &name, TileValue Sweep::Cursor::*part) {
      return getForTile(name, [&](const Job &job) {
        return find(job) ? std::optional(find(job)->*part) : std::nullopt;
      });
    };
    bool isSkewed = llvm::any_of(program.jobs, [&](const Job &job) {
      return find(job) &&
             find(job)->skew.getDivisor() % program.shape.getWordBytes() != 0;
    });
    starts.push_back(getPart(cursor.label + "_start", &Sweep::Cursor::start));
    if (isSkewed)
      starts.back() = add(
          starts.back(),
          getRest(getPart(cursor.label + "_off_chip", &Sweep::Cursor::skew)));
    for (size_t outward : llvm::reverse(llvm::seq(levels)))
      strides.push_back(
          get(cursor.label + "_stride_" + Twine(outward),
              [&](const Job &job) -> std::optional<nn::Size> {
                const Sweep::Cursor *own = find(job);
                if (!own || outward >= own->strides.size())
                  return std::nullopt;
                return own->strides.rbegin()[static_cast<int64_t>(outward)];
              }));
  }
  auto op = make<WalkOp>(getStrArrayAttr(labels), counts, starts, strides);
  InsertionGuard guard(*this);
  Block *block = createBlock(&op.getRegion(), {},
                             SmallVector<Type>(cursors.size(), getIndexType()),
                             SmallVector<Location>(cursors.size(), location));
  body(block->getArguments());
  make<YieldOp>(ValueRange());
}

int64_t StageBuilder::getGranule(GetSweep getSweep,
                                 const GetCursor &getCursor) const {
  int64_t granule = program.shape.getWordBytes();
  for (const Job &job : program.jobs) {
    const Sweep *sweep = getSweep(job);
    const Sweep::Cursor *cursor = sweep ? getCursor(*sweep) : nullptr;
    if (!cursor)
      continue;
    granule = std::gcd(granule, std::gcd(cursor->start.getDivisor(),
                                         cursor->skew.getDivisor()));
    for (int64_t stride : cursor->strides)
      granule = std::gcd(granule, stride);
  }
  return granule;
}

void StageBuilder::repeat(Value count, function_ref<void(Value)> body) {
  auto loop = make<scf::ForOp>(index(0), count, index(1));
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  make<PipelineOp>(1);
  body(loop.getInductionVar());
}

SmallVector<Value>
StageBuilder::choose(Value condition, ValueRange others,
                     function_ref<SmallVector<Value>()> body) {
  if (matchPattern(condition, m_Zero()))
    return others;
  if (matchPattern(condition, m_One()))
    return body();
  auto op = make<scf::IfOp>(others.getTypes(), condition, /*addThenBlock=*/true,
                            /*addElseBlock=*/!others.empty());
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  make<scf::YieldOp>(body());
  if (!others.empty()) {
    setInsertionPointToStart(op.elseBlock());
    make<scf::YieldOp>(others);
  }
  return op.getResults();
}

void StageBuilder::when(Value condition, function_ref<void()> body) {
  choose(condition, {}, [&] {
    body();
    return SmallVector<Value>();
  });
}

Value StageBuilder::getWord(Value byte) {
  return fold<arith::ShRSIOp>(
      byte, index(llvm::Log2_64(program.shape.getWordBytes())));
}

Value StageBuilder::getRest(Value byte) {
  return fold<arith::AndIOp>(byte, index(program.shape.getWordBytes() - 1));
}

Value StageBuilder::read(Value channel, Value at) {
  return make<ReadOp>(program.word, channel, at).getResult(0);
}

void StageBuilder::write(Value channel, Value word, Value at) {
  make<WriteOp>(channel, at, word);
}
