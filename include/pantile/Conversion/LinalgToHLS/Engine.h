//===- Engine.h - One engine that runs every layer --------------*- C++ -*-===//
//
// A tile is a run of a layer's results in the order of memory. It passes four
// stages, which work on successive tiles at the same time:
//
//   load inputs --> reduce --> finish --> store
//   load weights ---^          ^--- load operands
//
// Weights stand still in the array while the tile's positions pass, so they
// need no buffer and arrive as one burst. The planner and the generator share
// the schedules below.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_CONVERSION_LINALGTOHLS_ENGINE_H
#define PANTILE_CONVERSION_LINALGTOHLS_ENGINE_H

#include "pantile/Conversion/LinalgToHLS/Layer.h"
#include "pantile/Dialect/HLS/IR/RunSizes.h"

namespace pantile::hls {

struct EngineShape {
  static EngineShape get(mlir::DenseI64ArrayAttr fields);
  mlir::DenseI64ArrayAttr toAttribute(mlir::MLIRContext *context) const;

  /// A word of the ports and the buffers is this many times 32 bits.
  int64_t lanes = 16;
  /// The array makes `parts` words of sums, each from `depth` products.
  int64_t parts = 1, depth = 1;
  /// An epilogue, and a reduction outside the array, are this many times 32
  /// bits wide.
  int64_t width = 16, reduceWidth = 16;
  /// The most steps whose terms such a reduction joins, with lanes along its
  /// results. Each takes an adder in every lane.
  int64_t fold = 1;
  /// The words in a large buffer, and the most in one of the finish stage.
  int64_t capacity = 4096, operandCapacity = 4096;
  int64_t uram = 0, fabricAdders = 0;
  /// Whether the products that set up a stage take turns on one multiplier.
  int64_t sharesProducts = 1;
  /// What the memory delivers in 100 cycles.
  int64_t bandwidth = 6400;

  int64_t getWordBytes() const { return 4 * lanes; }
  int64_t getArrayWidth() const { return lanes * parts; }
};

/// A number that changes from tile to tile:
/// `max(least, (base + steps . place + perMissing * missing) >> shift)`.
/// `place` is the tile's number and then the counters of the loops around the
/// tiles, from the inside. `missing` is what the last tile lacks of a full one.
struct TileValue {
  TileValue(nn::Size base = 0) : base(base) {}
  TileValue(int64_t base) : base(base) {}
  /// Neither has a shift or a least value.
  TileValue &add(const TileValue &other, int64_t factor = 1);
  /// For the first tile, with each size at its bound.
  int64_t getMax() const;
  /// For the first tile of a run, were it to lack `missing` points.
  int64_t evaluate(const RunSizes &run, int64_t missing) const;
  /// A number that divides every value.
  int64_t getDivisor() const;

  nn::Size base;
  llvm::SmallVector<int64_t, 2> steps;
  int64_t perMissing = 0, shift = 0, least = 0;
};

/// A loop nest with the cursors that it moves.
struct Sweep {
  struct Cursor {
    TileValue start;
    /// Its place within a word is added to the start.
    TileValue skew;
    llvm::SmallVector<int64_t, 8> strides;
  };

  /// Outermost first.
  llvm::SmallVector<TileValue, 0> trips;
  /// For each operand its byte in its buffer, each guard's index, each
  /// position.
  llvm::SmallVector<Cursor, 0> operands, guards, positions;
  /// The place of the sums. The points that are left along the lanes.
  Cursor sums, left;
  /// In a reduction: the passes over the tile that are done, the steps of this
  /// one, and a counter that marks idle steps once it reaches `busyTrips`.
  Cursor pass, step, turn;
  TileValue busyTrips;
  /// The steps of a pass for each value of `turn`, and the least such values.
  int64_t stepsPerTurn = 1, leastTurns = 1;
  /// The byte of the result.
  Cursor target;
};

/// The bursts that bring one operand of a tile on chip.
struct Fetch {
  mlir::Value buffer;
  /// Its cursor `operands[0]` is off chip, and `target` on chip.
  Sweep runs;
  TileValue runBytes;
  int64_t words = 0;
};

struct Schedule {
  enum Unit : uint8_t {
    /// No reduction.
    None,
    Array,
    /// Lanes along the result, or along the reduction.
    Across,
    Along
  };

  Unit unit = None;
  /// A tile is `tile` points of the result's loop `split`, and all loops
  /// inside.
  size_t split = 0;
  int64_t tile = 1;
  nn::Size tiles;
  /// The points that one iteration takes: of the result and the reduction in
  /// the reduce stage, and of the result in the finish stage.
  int64_t width = 1, depth = 1, finishWidth = 1;
  /// The steps in a row whose terms are joined before they meet their sum. A
  /// layer with few sums then need not wait for its adder.
  int64_t fold = 1;

  /// The array's inputs are its input and then any scale.
  llvm::SmallVector<Fetch, 0> inputs, operands;
  Sweep reduce, finish;
  int64_t slots = 0;
  TileValue resultBytes;

  /// The array's weights are `blocks` times `blockWords` words from
  /// `firstWeight`.
  TileValue firstWeight, blocks;
  int64_t blockWords = 0, setWords = 0, packedWords = 0;
  /// As `hls.segment` takes it.
  llvm::SmallVector<int64_t, 0> packing;

  /// A quick estimate for the whole workload.
  double cycles = 0;
};

/// A run that an engine is planned for, and how often it comes.
struct Workload {
  /// The longest run. With state, also as many single steps as it has points.
  static llvm::SmallVector<Workload, 2> getAll(mlir::func::FuncOp model);

  RunSizes sizes;
  int64_t count = 1;
};

/// Fills in a schedule whose unit, widths and tile are set.
void completeSchedule(const Layer &layer, const EngineShape &shape,
                      Schedule &schedule);
/// The cycles of a complete schedule, without building it.
double guessCycles(const Layer &layer, const EngineShape &shape,
                   const Schedule &schedule, const RunSizes &run);
/// The fastest schedule of each layer whose buffers fit, or else the smallest.
/// Fails if a user's directive cannot be obeyed.
mlir::FailureOr<std::vector<Schedule>>
scheduleLayers(llvm::ArrayRef<Layer> layers, llvm::ArrayRef<Workload> workloads,
               const EngineShape &shape);
/// Whether an array of this shape can take the layer's products.
bool fitsArray(const Layer &layer, const EngineShape &shape);
/// The layer with the most products among those that would share the array.
const Layer *findArrayLayer(llvm::ArrayRef<Layer> layers);

/// Adds the engine's functions and segments to `design`. `model` made the
/// layers.
void buildEngine(mlir::ModuleOp design, mlir::func::FuncOp model,
                 llvm::ArrayRef<Layer> layers,
                 llvm::ArrayRef<Schedule> schedules, const EngineShape &shape);

} // namespace pantile::hls

#endif // PANTILE_CONVERSION_LINALGTOHLS_ENGINE_H
