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
class FinishBuilder : public Datapath {
public:
  FinishBuilder(StageBuilder &builder, const Connections &connections)
      : Datapath(builder, connections, getTask) {}
  void build();

private:
  static Task getTask(const Job &job) {
    return {.sweep = job.schedule.finish,
            .body = job.layer.epilogue,
            .laneLoop = job.layer.rank - 1,
            .points = job.schedule.finishWidth,
            .lanes = job.schedule.finishWidth,
            .result = getYielded(job.layer.epilogue.op)};
  }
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
  int64_t granule = getGranule(cursor);
  return granule == program.shape.getWordBytes()
             ? word
             : builder.shift(word, word, byte, granule);
}

Value FinishBuilder::buildEpilogues(Value sums) {
  return buildShared(
      llvm::to_vector_of<const Variant *>(llvm::make_pointer_range(variants)),
      [&](const Variant &variant, Value lane) {
        const Layer &layer = variant.getLayer();
        Value sum =
            layer.reduction.op
                ? builder.make<ElementOp>(
                      getYielded(layer.reduction.op).getType(), sums, lane)
                : Value();
        return compute(variant, getYielded(layer.epilogue.op), sum, lane);
      });
}

/// Results are rotated to their place in a word and gathered in a register,
/// which is sent whenever it is full.
void FinishBuilder::build() {
  StageBuilder::GetCursor getSums = [](const Sweep &sweep) {
    return &sweep.sums;
  };
  StageBuilder::GetCursor getTarget = [](const Sweep &sweep) {
    return &sweep.target;
  };
  int64_t granule = getGranule(getTarget);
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
         Value place = builder.getRest(cursors[2]),
               room = builder.subtract(whole, place);
         Value rotated = builder.shift(value, value, room, granule);
         Value joined = builder.make<SpliceOp>(
             builder.load(recent, builder.index(0)), rotated, place, granule);
         Value isFull = builder.compare(Predicate::sge, bytes, room);
         builder.when(isFull,
                      [&] { builder.write(connections.results, joined); });
         builder.store(builder.make<arith::SelectOp>(isFull, rotated, joined),
                       recent, builder.index(0));
       });
  if (!recent)
    return;
  Value tail = builder.getRest(builder.getForTile("end", [](const Job &job) {
    return TileValue(job.schedule.resultBytes)
        .add(job.schedule.finish.target.start);
  }));
  builder.when(builder.compare(Predicate::ne, tail, builder.index(0)), [&] {
    builder.write(connections.results, builder.load(recent, builder.index(0)));
  });
}

void hls::buildFinish(StageBuilder &builder, const Connections &connections) {
  FinishBuilder(builder, connections).build();
}
