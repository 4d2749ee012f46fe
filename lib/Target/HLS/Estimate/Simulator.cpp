//===- Simulator.cpp - When each word is written and read -----------------===//
//
// A process reads and writes in a fixed order, so its timing is a list of
// events and the time that it has lost waiting. A write waits for room only
// once the pipeline has delivered it, but never runs ahead of the read that
// makes the room, so a design that finishes here also finishes with no latency
// at all.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/IntegerSet.h"
#include "pantile/Target/HLS/Estimator.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

namespace {
/// An affine function of a pipeline's counters.
struct Linear {
  Linear(AffineExpr expr, ValueRange operands,
         ArrayRef<affine::AffineForOp> loops);
  int64_t at(ArrayRef<int64_t> counters) const {
    return std::inner_product(counters.begin(), counters.end(), factors.begin(),
                              constant);
  }

  SmallVector<int64_t> factors;
  int64_t constant;
};

/// A read or a write, in the iterations where no guard is negative.
struct Transfer {
  uint32_t channel;
  bool isWrite;
  SmallVector<Linear, 2> guards;
  std::optional<Linear> word;
};
} // namespace

Linear::Linear(AffineExpr expr, ValueRange operands,
               ArrayRef<affine::AffineForOp> loops) {
  auto evaluate = [&](Value one) {
    auto ranges = llvm::map_to_vector(operands, [&](Value operand) {
      return nn::Interval{operand == one, operand == one};
    });
    return nn::getInterval(expr, ranges, {}).min;
  };
  constant = evaluate(nullptr);
  for (affine::AffineForOp loop : loops)
    factors.push_back(evaluate(loop.getInductionVar()) - constant);
}

static Linear getWord(Value index, ArrayRef<affine::AffineForOp> loops) {
  if (auto apply = index.getDefiningOp<affine::AffineApplyOp>())
    return {apply.getMap().getResult(0), apply.getOperands(), loops};
  std::optional<int64_t> constant = getConstantIntValue(index);
  MLIRContext *context = index.getContext();
  return {constant ? getAffineConstantExpr(*constant, context)
                   : getAffineDimExpr(0, context),
          index, loops};
}

void Simulator::record(const ProcessEstimate &process,
                       DenseMap<Value, uint32_t> &numbers) {
  Trace &trace = traces.emplace_back(Trace{.cycles = process.cycles});
  for (Value channel : process.call->getOperands())
    trace.channels.push_back(numbers.at(channel));
  DenseMap<uint32_t, int64_t> words;
  int64_t start = 0;
  for (const LoopEstimate &loop : process.loops) {
    SmallVector<Transfer> transfers;
    loop.pipeline->getBlock()->walk([&](Operation *op) {
      if (!isa<ReadOp, WriteOp>(op))
        return;
      Value channel = process.call->getOperand(
          cast<BlockArgument>(op->getOperand(0)).getArgNumber());
      Transfer &transfer = transfers.emplace_back(
          Transfer{numbers.at(channel), isa<WriteOp>(op)});
      if (cast<ChannelType>(channel.getType()).isPort())
        transfer.word = getWord(op->getOperand(1), loop.loops);
      while (auto guard = dyn_cast<affine::AffineIfOp>(op = op->getParentOp()))
        for (AffineExpr condition : guard.getIntegerSet().getConstraints())
          transfer.guards.emplace_back(condition, guard.getOperands(),
                                       loop.loops);
    });

    auto trips = llvm::map_to_vector(loop.loops, [](affine::AffineForOp each) {
      return each.getConstantUpperBound();
    });
    SmallVector<int64_t> counters(trips.size(), 0);
    for (int64_t iteration : llvm::seq(loop.trips)) {
      for (const Transfer &transfer : transfers) {
        if (llvm::any_of(transfer.guards, [&](const Linear &guard) {
              return guard.at(counters) < 0;
            }))
          continue;
        int64_t cycle = start + iteration * loop.interval +
                        (transfer.isWrite ? loop.depth - 1 : 0);
        trace.events.push_back({cycle, transfer.channel, transfer.isWrite});
        if (transfer.word &&
            transfer.word->at(counters) != words[transfer.channel]++)
          channels[transfer.channel].isInOrder = false;
      }
      for (size_t level = trips.size();
           level-- > 0 && ++counters[level] == trips[level];)
        counters[level] = 0;
    }
    start +=
        getLoopCycles(loop.trips, loop.interval, loop.depth) + kLoopOverhead;
  }
}

Simulator::Simulator(ArrayRef<ProcessEstimate> processes,
                     const Platform &platform) {
  DenseMap<Value, uint32_t> numbers;
  double offChipBytes = 0;
  for (const ProcessEstimate &process : processes) {
    for (Value value : process.call->getOperands()) {
      if (!numbers.try_emplace(value, channels.size()).second)
        continue;
      auto stream = value.getDefiningOp<StreamOp>();
      channels.push_back(
          {value, stream,
           stream ? static_cast<int64_t>(stream.getDepth()) : 0});
      if (auto type = cast<ChannelType>(value.getType());
          type.getLink() == Link::Master)
        offChipBytes +=
            static_cast<double>(type.getWords() * type.getBits()) / 8;
    }
  }
  // The masters share the memory's bandwidth by what each has to move.
  for (Channel &channel : channels)
    if (auto type = cast<ChannelType>(channel.value.getType());
        type.getLink() == Link::Master)
      channel.spacing = offChipBytes / platform.getBytesPerCycle() /
                        static_cast<double>(type.getWords());
  for (const ProcessEstimate &process : processes)
    record(process, numbers);
}

bool Simulator::step(Trace &trace) {
  const Event &event = trace.events[trace.next];
  Channel &channel = channels[event.channel];
  std::vector<int64_t> &own = event.isWrite ? channel.written : channel.read;
  const std::vector<int64_t> &other =
      event.isWrite ? channel.read : channel.written;
  int64_t awaited = std::ssize(own) - (event.isWrite ? channel.depth : 0),
          earliest = 0;
  if (!channel.stream) {
    bool isMaster = channel.spacing > 0;
    earliest =
        (isMaster && !event.isWrite ? kPortLatency : 0) +
        static_cast<int64_t>(static_cast<double>(own.size()) * channel.spacing);
    if (isMaster && !own.empty())
      earliest = std::max(earliest,
                          own.back() + static_cast<int64_t>(channel.spacing));
  } else if (awaited >= std::ssize(other)) {
    return false;
  } else if (awaited >= 0) {
    earliest = other[awaited] + 1;
  }
  trace.delay = std::max(trace.delay, earliest - event.cycle);
  own.push_back(event.cycle + trace.delay);
  ++trace.next;
  return true;
}

Simulator::Channel *Simulator::execute() {
  for (Channel &channel : channels) {
    channel.written.clear();
    channel.read.clear();
  }
  for (Trace &trace : traces)
    trace.next = trace.delay = 0;
  for (bool hasMoved = true; std::exchange(hasMoved, false);)
    for (Trace &trace : traces)
      while (trace.next < trace.events.size() && step(trace))
        hasMoved = true;

  // Of the full streams, one whose reader waits for another stream is the
  // cause.
  Channel *stuck = nullptr;
  auto getAwaited = [](const Trace &trace) {
    return trace.next < trace.events.size() ? &trace.events[trace.next]
                                            : nullptr;
  };
  for (const Trace &writer : traces) {
    const Event *write = getAwaited(writer);
    if (!write)
      continue;
    if (!stuck && channels[write->channel].stream)
      stuck = &channels[write->channel];
    for (const Trace &reader : traces) {
      const Event *read = getAwaited(reader);
      if (write->isWrite && read && !read->isWrite &&
          llvm::is_contained(reader.channels, write->channel))
        return &channels[write->channel];
    }
  }
  return stuck;
}

FailureOr<int64_t> Simulator::run() {
  if (Channel *cause = execute()) {
    // The streams before the one that is too short are full as well.
    findDepths();
    auto getShortfall = [](Channel &channel) {
      return channel.stream
                 ? channel.depth -
                       static_cast<int64_t>(channel.stream.getDepth())
                 : 0;
    };
    for (Channel &channel : channels)
      cause = getShortfall(channel) > getShortfall(*cause) ? &channel : cause;
    return emitError(cause->value.getLoc())
           << "the design deadlocks: the stream '" << cause->stream.getLabel()
           << "' holds " << cause->stream.getDepth()
           << " words, and the schedule asks for " << cause->depth;
  }
  int64_t cycles = 0;
  for (const Trace &trace : traces)
    cycles = std::max(cycles, trace.cycles + trace.delay);
  return cycles;
}

/// Moves each event as late as its readers allow, from the outputs backwards.
void Simulator::postpone() {
  for (Trace &trace : llvm::reverse(traces)) {
    DenseMap<uint32_t, size_t> left;
    int64_t delay = INT64_MAX;
    for (const Event &event : llvm::reverse(trace.events)) {
      Channel &channel = channels[event.channel];
      std::vector<int64_t> &own =
          event.isWrite ? channel.written : channel.read;
      size_t word = --left.try_emplace(event.channel, own.size()).first->second;
      if (event.isWrite)
        delay = std::min(delay,
                         (channel.stream ? channel.read[word] - 1 : own[word]) -
                             event.cycle);
      if (delay != INT64_MAX)
        own[word] = event.cycle + delay;
    }
  }
}

void Simulator::findDepths() {
  for (Channel &channel : channels)
    channel.depth = cast<ChannelType>(channel.value.getType()).getWords();
  if (execute())
    return;
  postpone();
  for (Channel &channel : channels) {
    channel.depth = 2;
    size_t taken = 0;
    for (auto [word, cycle] : llvm::enumerate(channel.written)) {
      while (taken < channel.read.size() && channel.read[taken] < cycle)
        ++taken;
      channel.depth = std::max(channel.depth, static_cast<int64_t>(word + 1) -
                                                  static_cast<int64_t>(taken));
    }
  }
  // Words that are inside a pipeline in hardware are in a FIFO in C simulation.
  while (Channel *full = execute())
    full->depth += std::max<int64_t>(full->depth / 4, 4);
}

void Simulator::sizeStreams() {
  findDepths();
  for (Channel &channel : channels)
    if (channel.stream)
      channel.stream.setDepth(channel.depth);
}

LogicalResult Simulator::checkTraffic() {
  std::vector<std::array<int64_t, 2>> counts(channels.size());
  for (const Trace &trace : traces)
    for (const Event &event : trace.events)
      ++counts[event.channel][event.isWrite];
  for (auto [channel, count] : llvm::zip(channels, counts)) {
    int64_t words = cast<ChannelType>(channel.value.getType()).getWords();
    if (channel.stream ? count[0] != words || count[1] != words
                       : count[0] + count[1] != words)
      return emitError(channel.value.getLoc())
             << "a channel of " << words << " words is written " << count[1]
             << " times and read " << count[0] << " times";
    if (!channel.isInOrder)
      return emitError(channel.value.getLoc(),
                       "a port is not accessed at consecutive, rising "
                       "addresses, so it cannot burst");
  }
  return success();
}
