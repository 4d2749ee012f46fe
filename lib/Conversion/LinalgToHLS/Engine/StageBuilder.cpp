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

static SmallVector<Type> getTypes(const Program &program,
                                  ArrayRef<StageBuilder::Named> arguments) {
  auto types = llvm::to_vector(llvm::make_second_range(arguments));
  types.append(2 + program.outerLoops + program.symbols.size(),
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
  names.append(program.outerLoops, "outer");
  for (nn::SymbolAttr symbol : program.symbols)
    names.push_back(symbol.getName());
  for (auto [number, label] : llvm::enumerate(names))
    function.setArgAttr(number, nn::kNameAttr, getStringAttr(label));
  layer = function.getArgument(arguments.size());
  llvm::append_range(place, function.getArguments().slice(
                                arguments.size() + 1, 1 + program.outerLoops));
  prologueEnd = make<ShareOp>();
}

Value StageBuilder::getSize(nn::Size size) {
  if (size.isStatic())
    return index(size.getStatic());
  SmallVector<Value> symbols;
  for (nn::SymbolAttr symbol : size.getDynamic().getSymbols())
    symbols.push_back(
        function.getArguments().end()[llvm::find(program.symbols, symbol) -
                                      program.symbols.end()]);
  return fold<affine::AffineApplyOp>(
      AffineMap::get(0, symbols.size(), size.getDynamic().getExpr()), symbols);
}

Value StageBuilder::getTable(const Twine &label, ArrayRef<int64_t> values) {
  if (llvm::all_equal(values))
    return index(values.empty() ? 0 : values.front());
  Value &table = tables[llvm::to_vector(values)];
  if (!table)
    table = make<TableOp>(label.str(), layer, values);
  return table;
}

Value StageBuilder::get(const Twine &label, Ask<nn::Size> ask) {
  InsertionGuard guard(*this);
  moveAhead();
  auto sizes = llvm::map_to_vector(program.jobs, ask);
  auto *known = llvm::find_if(
      sizes, [](std::optional<nn::Size> size) { return size.has_value(); });
  SmallVector<int64_t> fixed, choices;
  SmallVector<nn::Size> dynamic;
  for (std::optional<nn::Size> each : sizes) {
    nn::Size size = each.value_or(known == sizes.end() ? 0 : **known);
    if (!size.isStatic() && !llvm::is_contained(dynamic, size))
      dynamic.push_back(size);
    fixed.push_back(size.isStatic() ? size.getStatic() : 0);
    choices.push_back(
        size.isStatic() ? 0 : llvm::find(dynamic, size) - dynamic.begin() + 1);
  }
  Value value = getTable(label, fixed);
  for (auto [number, size] : llvm::enumerate(dynamic))
    value = fold<arith::SelectOp>(equals(getTable(label + "_formula", choices),
                                         static_cast<int64_t>(number) + 1),
                                  getSize(size), value);
  return value;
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
        subtract(fold<arith::MulIOp>(add(place.front(), index(1)), points),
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
  for (size_t level : llvm::seq(place.size())) {
    Value step = field(
        level == 0 ? "_per_tile" : "_per_outer", [&](const TileValue &each) {
          return level < each.steps.size() ? each.steps[level] : 0;
        });
    value = add(value, fold<arith::MulIOp>(place[level], step));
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
  SmallVector<Value> trips, starts, strides;
  for (size_t outward : llvm::reverse(llvm::seq(levels)))
    trips.push_back(getForTile(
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
  auto op = make<WalkOp>(getStrArrayAttr(labels), trips, starts, strides);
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
