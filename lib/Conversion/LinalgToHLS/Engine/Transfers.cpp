//===- Transfers.cpp - The stages that reach off-chip memory --------------===//
//
// Each inner loop moves consecutive words and does nothing else, which is what
// Vitis needs to make a burst of it.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

/// The words that hold any of `bytes` from `first` on.
static Value countWords(StageBuilder &builder, Value first, Value bytes) {
  return builder.getWord(
      builder.add(builder.add(builder.getRest(first), bytes),
                  builder.index(builder.program.shape.getWordBytes() - 1)));
}

void hls::buildLoad(StageBuilder &builder, GetFetches fetches) {
  Value port = builder.function.getArgument(0);
  for (size_t number = 0;
       isa<MemRefType>(builder.function.getArgumentTypes()[number + 1]);
       ++number) {
    auto find = [&](const Job &job) {
      return number < (job.schedule.*fetches).size()
                 ? &(job.schedule.*fetches)[number]
                 : nullptr;
    };
    std::string label = "x" + std::to_string(number);
    Value base = builder.get(label + "_buffer", [&](const Job &job) {
      return find(job) ? std::optional<nn::Size>(
                             builder.program.places.at(find(job)->buffer))
                       : std::nullopt;
    });
    Value bytes =
        builder.getForTile(label + "_burst_bytes", [&](const Job &job) {
          return find(job) ? std::optional(find(job)->runBytes) : std::nullopt;
        });
    Value isUsed = builder.test(label + "_is_used", [&](const Job &job) {
      return find(job) != nullptr;
    });
    builder.when(isUsed, [&] {
      builder.walk(
          label,
          [&](const Job &job) {
            return find(job) ? &find(job)->runs : nullptr;
          },
          {{label + "_from",
            [](const Sweep &sweep) { return &sweep.operands.front(); }},
           {label + "_to", [](const Sweep &sweep) { return &sweep.target; }}},
          [&](ValueRange cursors) {
            builder.make<SequentialOp>();
            Value from = builder.add(base, builder.getWord(cursors[0])),
                  to = builder.getWord(cursors[1]);
            builder.repeat(
                countWords(builder, cursors[0], bytes), [&](Value word) {
                  builder.store(builder.read(port, builder.add(from, word)),
                                builder.function.getArgument(number + 1),
                                builder.add(to, word));
                });
          });
    });
  }
}

/// The array always loads the set after the one in use, so it takes one too
/// many.
void hls::buildLoadWeights(StageBuilder &builder) {
  auto ifArray = [](const Job &job, const TileValue &value) {
    return job.schedule.unit == Schedule::Array ? std::optional(value)
                                                : std::nullopt;
  };
  Value first = builder.getForTile("first", [&](const Job &job) {
    return ifArray(job, TileValue(job.weights).add(job.schedule.firstWeight));
  });
  Value blocks = builder.getForTile("blocks", [&](const Job &job) {
    return ifArray(job, job.schedule.blocks);
  });
  Value each = builder.get("block_words", [](const Job &job) {
    return nn::Size(job.schedule.blockWords);
  });
  Value more = builder.get("set_words", [](const Job &job) {
    return nn::Size(job.schedule.setWords);
  });
  builder.repeat(builder.add(builder.fold<arith::MulIOp>(blocks, each), more),
                 [&](Value word) {
                   builder.write(builder.function.getArgument(1),
                                 builder.read(builder.function.getArgument(0),
                                              builder.add(first, word)));
                 });
}

/// Whether anything after a tile of `job` in its buffer must be kept. Tiles
/// rise in memory, so nothing must if the layer writes its buffer alone.
static bool keepsRest(const Program &program, const Job &job) {
  const Operand &result = job.layer.result;
  return result.address.base != 0 ||
         llvm::any_of(program.jobs, [&](const Job &other) {
           return &other != &job &&
                  other.layer.result.source.buffer == result.source.buffer;
         });
}

/// A port cannot write part of a word. So where a tile starts or ends inside
/// one, the rest of that word is read first.
void hls::buildStore(StageBuilder &builder) {
  const Program &program = builder.program;
  Value results = builder.function.getArgument(0),
        port = builder.function.getArgument(1);
  int64_t granule = program.shape.getWordBytes();
  for (const Job &job : program.jobs)
    granule = std::gcd(granule,
                       std::gcd(job.schedule.finish.target.start.getDivisor(),
                                job.schedule.resultBytes.getDivisor()));
  Value start = builder.getForTile(
      "start", [](const Job &job) { return job.schedule.finish.target.start; });
  Value bytes = builder.getForTile(
      "bytes", [](const Job &job) { return job.schedule.resultBytes; });
  Value first = builder.add(builder.get("buffer",
                                        [&](const Job &job) {
                                          return nn::Size(program.places.at(
                                              job.layer.result.source.buffer));
                                        }),
                            builder.getWord(start));
  Value count = countWords(builder, start, bytes),
        last = builder.add(count, builder.index(-1));
  if (granule == program.shape.getWordBytes())
    return builder.repeat(count, [&](Value word) {
      builder.write(port, builder.read(results), builder.add(first, word));
    });

  Value none = builder.getZeroWord();
  auto readEdge = [&](Value rest, Value at) {
    return builder
        .choose(builder.compare(Predicate::ne, rest, builder.index(0)), none,
                [&] { return SmallVector<Value>{builder.read(port, at)}; })
        .front();
  };
  Value head = builder.getRest(start),
        tail = builder.getRest(builder.add(start, bytes));
  Value keeps = builder.test(
      "keeps_rest", [&](const Job &job) { return keepsRest(program, job); });
  tail = builder.fold<arith::SelectOp>(keeps, tail, builder.index(0));
  Value before = readEdge(head, first),
        after = readEdge(tail, builder.add(first, last));
  Value whole = builder.index(program.shape.getWordBytes());
  tail = builder.fold<arith::SelectOp>(builder.equals(tail, 0), whole, tail);
  builder.repeat(count, [&](Value word) {
    Value value = builder.make<SpliceOp>(
        before, builder.read(results),
        builder.fold<arith::SelectOp>(builder.equals(word, 0), head,
                                      builder.index(0)),
        granule);
    value = builder.make<SpliceOp>(
        value, after,
        builder.fold<arith::SelectOp>(
            builder.compare(Predicate::eq, word, last), tail, whole),
        granule);
    builder.write(port, value, builder.add(first, word));
  });
}
