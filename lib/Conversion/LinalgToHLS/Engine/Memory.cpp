//===- Memory.cpp - The places of an engine's buffers off chip ------------===//
//
// Weights come first, then what the host reads and writes, then the tensors
// between layers. Every buffer starts at a word.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

/// Bursts take in padding and idle lanes, so they reach beyond their buffers.
/// What they find there is never used, but it must exist.
static int64_t getMargin(const Program &program) {
  int64_t bytes = 0, words = 2;
  for (const Job &job : program.jobs) {
    words = std::max(words, job.schedule.setWords);
    for (const Operand &operand : llvm::concat<const Operand>(
             job.layer.reduction.operands, job.layer.epilogue.operands)) {
      nn::Interval reach = operand.address.base.getRange();
      for (auto [size, step] :
           llvm::zip(job.layer.sizes, operand.address.steps))
        (step < 0 ? reach.min : reach.max) += step * (size.getMax() - 1);
      if (!operand.guards.empty())
        bytes =
            std::max({bytes, -reach.min,
                      reach.max - operand.source.extent * operand.getBytes()});
    }
  }
  return words + llvm::divideCeilSigned(bytes, program.shape.getWordBytes());
}

void Program::planMemory(ModuleOp design, func::FuncOp model) {
  auto builder = OpBuilder::atBlockEnd(design.getBody());
  int64_t wordBytes = shape.getWordBytes(), margin = words = getMargin(*this);
  auto getWords = [&](Value buffer) {
    auto type = cast<MemRefType>(buffer.getType());
    return llvm::divideCeilSigned(
        type.getNumElements() * type.getElementTypeBitWidth() / 8, wordBytes);
  };
  auto addSegment = [&](Contents contents, int64_t number, Value buffer,
                        int64_t count, ArrayRef<int64_t> packing = {},
                        Type stored = {}) {
    SegmentOp::create(
        builder, buffer.getLoc(), contents, number, words * wordBytes,
        count * wordBytes,
        stored ? stored : cast<MemRefType>(buffer.getType()).getElementType(),
        packing.empty() ? nullptr : builder.getDenseI64ArrayAttr(packing));
    return std::exchange(words, words + count);
  };

  DenseMap<Value, const Job *> lastUses;
  for (Job &job : jobs) {
    for (const Source &source : job.layer.nest.sources) {
      lastUses[source.buffer] = &job;
      bool isPacked = job.schedule.unit == Schedule::Array &&
                      job.layer.getWeight().source.value == source.value;
      if (isPacked)
        job.weights = addSegment(Contents::Weights, *source.prepared,
                                 source.buffer, job.schedule.packedWords,
                                 job.schedule.packing, source.getStoredType());
      else if (source.prepared && !places.contains(source.buffer))
        places[source.buffer] =
            addSegment(Contents::Weights, *source.prepared, source.buffer,
                       getWords(source.buffer));
    }
  }
  std::array<int64_t, 2> counts = {};
  for (BlockArgument buffer : model.getArguments()) {
    unsigned position = buffer.getArgNumber();
    if (model.getArgAttr(position, kernel::kPreparedAttr))
      continue;
    bool isResult = model.getArgAttr(position, kernel::kResultAttr) != nullptr;
    auto state = model.getArgAttrOfType<IntegerAttr>(position, nn::kStateAttr);
    places[buffer] =
        state ? addSegment(isResult ? Contents::NextState : Contents::State,
                           state.getInt(), buffer, getWords(buffer))
              : addSegment(isResult ? Contents::Output : Contents::Input,
                           counts[isResult]++, buffer, getWords(buffer));
  }
  for (auto check : model.getOps<kernel::CheckOp>())
    if (!places.contains(check.getFlag()))
      places[check.getFlag()] =
          addSegment(Contents::Check, 0, check.getFlag(), 1);

  // A buffer that is done with serves the next of its size.
  std::multimap<int64_t, int64_t> unused;
  DenseSet<Value> temporaries;
  for (const Job &job : jobs) {
    if (Value buffer = job.layer.result.source.buffer;
        !places.contains(buffer)) {
      auto found = unused.find(getWords(buffer));
      places[buffer] = found == unused.end()
                           ? std::exchange(words, words + getWords(buffer))
                           : unused.extract(found).mapped();
      temporaries.insert(buffer);
    }
    for (const Source &source : job.layer.nest.sources)
      if (lastUses[source.buffer] == &job && temporaries.erase(source.buffer))
        unused.emplace(getWords(source.buffer), places[source.buffer]);
  }
  words += margin;
}
