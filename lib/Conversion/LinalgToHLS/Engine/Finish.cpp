//===- Finish.cpp - The stage that turns sums into results ----------------===//
//
// It runs the epilogue, and packs the results into whole words.
//
//===----------------------------------------------------------------------===//

#include "Datapath.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;
using Predicate = arith::CmpIPredicate;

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
