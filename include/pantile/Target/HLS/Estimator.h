//===- Estimator.h - The speed and size of a design -------------*- C++ -*-===//
//
// Everything is read from the IR that is printed, so the report describes the
// code that is emitted. No figure comes from synthesis.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_ESTIMATOR_H
#define PANTILE_TARGET_HLS_ESTIMATOR_H

#include "pantile/Dialect/HLS/IR/RunSizes.h"
#include "pantile/Target/HLS/Costs.h"

namespace pantile::hls {

/// Larger pipelines take Vitis hours, or fail.
inline constexpr int64_t kMostMultipliers = 4096;

/// A pipeline, with the loops around it flattened into it.
struct LoopEstimate {
  static LoopEstimate get(PipelineOp pipeline, const Platform &platform);

  PipelineOp pipeline;
  /// Outermost first. Empty, with one trip, if the bounds are known only at run
  /// time.
  llvm::SmallVector<mlir::affine::AffineForOp> loops;
  int64_t trips = 1, interval = 1, depth = 1;
  /// What keeps the interval from being shorter.
  std::string limit;
  int64_t multipliers = 0;
  /// The float adders that are made of DSPs.
  int64_t adders = 0;
  Resources resources;
};

struct ProcessEstimate {
  mlir::func::CallOp call;
  mlir::func::FuncOp function;
  llvm::SmallVector<LoopEstimate, 2> loops;
  /// All that it takes, and the part of that which is its ports and the FIFOs
  /// and buffers that it writes.
  Resources resources, connections;
  /// For a frame, if it never waits.
  int64_t cycles = 0;
};

/// One for each call in the dataflow region. The last also has the logic around
/// it.
std::vector<ProcessEstimate> estimateProcesses(mlir::ModuleOp design,
                                               const Platform &platform);

/// Brings the estimates up to date after streams have changed their depths.
void recountConnections(llvm::MutableArrayRef<ProcessEstimate> processes);

Resources getResources(llvm::ArrayRef<ProcessEstimate> processes);

struct LayerEstimate {
  mlir::Location location;
  int64_t macs = 0, cycles = 0, offChipBytes = 0;
};

/// Runs an engine's control tile by tile, with its double buffers and with the
/// memory's bandwidth. The time that each process is busy is added to its
/// cycles.
std::vector<LayerEstimate>
simulateEngine(mlir::ModuleOp design,
               llvm::MutableArrayRef<ProcessEstimate> processes,
               const Platform &platform, const RunSizes &sizes);

/// Runs the processes word by word, with bounded FIFOs and ports.
class Simulator {
public:
  Simulator(llvm::ArrayRef<ProcessEstimate> processes,
            const Platform &platform);

  /// The cycles from the start to the last output, with the depths that the
  /// streams declare. A deadlock is reported at the stream that is too short.
  mlir::FailureOr<int64_t> run();
  /// Gives the streams depths with which the design is as fast as with
  /// unbounded ones, and cannot deadlock.
  void sizeStreams();

  /// Checks that each channel carries the words of one frame, and each port in
  /// rising order.
  mlir::LogicalResult checkTraffic();

private:
  struct Event {
    /// When it happens if its process never waits.
    int64_t cycle;
    uint32_t channel;
    bool isWrite;
  };
  struct Channel {
    mlir::Value value;
    StreamOp stream;
    int64_t depth;
    /// For a port, the least time between two words.
    double spacing = 0;
    bool isInOrder = true;
    /// The cycle in which each word was put in and taken out.
    std::vector<int64_t> written, read;
  };
  struct Trace {
    std::vector<Event> events;
    llvm::SmallVector<uint32_t> channels;
    int64_t cycles;
    size_t next = 0;
    int64_t delay = 0;
  };

  void record(const ProcessEstimate &process,
              llvm::DenseMap<mlir::Value, uint32_t> &numbers);
  /// Returns false if the next event has to wait for another process.
  bool step(Trace &trace);
  /// Returns the channel that is full if the processes stop early.
  Channel *execute();
  void postpone();
  void findDepths();

  std::vector<Channel> channels;
  std::vector<Trace> traces;
};

struct Estimate {
  /// Fails after a deadlock.
  static mlir::FailureOr<Estimate> get(mlir::ModuleOp design,
                                       std::vector<ProcessEstimate> processes,
                                       const Platform &platform);

  std::vector<ProcessEstimate> processes;
  Resources resources;
  int64_t macs = 0, multipliers = 0;
  /// From the first input to the last output, and from one frame to the next.
  int64_t cycles = 0, interval = 0;
  int64_t offChipBytes = 0;
  /// Only for an engine. Dynamic sizes are at their bounds, and states are
  /// empty.
  std::vector<LayerEstimate> layers;
  /// The layers again with each dynamic size at its least, and states all but
  /// full or empty. Only for an engine with such sizes.
  std::vector<LayerEstimate> lastStep, firstStep;
};

int64_t getCycles(llvm::ArrayRef<LayerEstimate> layers);
int64_t getOffChipBytes(llvm::ArrayRef<LayerEstimate> layers);

/// These check the rules that Vitis HLS sets for a dataflow design. Only one
/// that passes the first can be estimated.
mlir::LogicalResult checkStructure(mlir::ModuleOp design);
mlir::LogicalResult checkProcesses(mlir::ModuleOp design,
                                   llvm::ArrayRef<ProcessEstimate> processes,
                                   const Platform &platform);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_ESTIMATOR_H
