//===- Builders.h - Building the stages of an engine ------------*- C++ -*-===//
//
// A stage is built once for all layers. It asks each layer for the numbers that
// it needs, and a number on which they all agree is a constant.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_BUILDERS_H
#define PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_BUILDERS_H

#include "../FunctionBuilder.h"
#include "pantile/Conversion/LinalgToHLS/Engine.h"
#include <map>

namespace pantile::hls {

struct Job {
  Job(const Layer &layer, const Schedule &schedule);
  /// `size`, with each dynamic size as its number in `symbols`.
  mlir::AffineExpr getFormula(nn::Size size) const;

  const Layer &layer;
  const Schedule &schedule;
  /// The dynamic sizes that the layer uses. The stages get only these, so like
  /// layers share their formulas though each has a state of its own.
  llvm::SmallSetVector<nn::SymbolAttr, 2> symbols;
  /// The word at which its packed weights start.
  int64_t weights = 0;
};

/// All that the stages are built from.
struct Program {
  /// Places every buffer off chip, and adds the segments to `design`.
  void planMemory(mlir::ModuleOp design, mlir::func::FuncOp model);

  EngineShape shape;
  std::vector<Job> jobs;
  llvm::SmallVector<nn::SymbolAttr> symbols;
  /// The most loops around the tiles of a layer, and the most sizes that one
  /// uses.
  size_t outerLoops = 0, sizeCount = 0;
  mlir::VectorType word;

  /// The word at which each buffer starts, and the words of the whole memory.
  llvm::DenseMap<mlir::Value, int64_t> places =
      llvm::DenseMap<mlir::Value, int64_t>();
  int64_t words = 0;
};

/// After its own arguments, a stage takes the layer, the number of tiles done,
/// the trips of all but the outermost of the loops that count them, from the
/// inside, and the layer's dynamic sizes.
class StageBuilder : public FunctionBuilder {
public:
  using Named = std::pair<llvm::StringRef, mlir::Type>;
  StageBuilder(const Program &program, mlir::Location location,
               llvm::StringRef name, llvm::ArrayRef<Named> arguments);

  /// Empty for a layer to which the number does not matter.
  template <typename T>
  using Ask = llvm::function_ref<std::optional<T>(const Job &)>;
  /// These two are computed ahead of all loops, wherever they are asked for.
  mlir::Value get(const llvm::Twine &label, Ask<nn::Size> ask);
  mlir::Value getForTile(const llvm::Twine &label, Ask<TileValue> ask);
  /// Whether the layer is one for which `ask` gives true.
  mlir::Value test(const llvm::Twine &label, Ask<bool> ask);
  /// The value of one of `Job::getFormula`.
  mlir::Value evaluate(mlir::AffineExpr formula);

  using GetSweep = llvm::function_ref<const Sweep *(const Job &)>;
  using GetCursor = std::function<const Sweep::Cursor *(const Sweep &)>;
  struct Cursor {
    std::string label;
    GetCursor get;
  };
  /// Builds one loop for the sweeps of all layers. `body` gets the cursors.
  void walk(const llvm::Twine &label, GetSweep getSweep,
            llvm::ArrayRef<Cursor> cursors,
            llvm::function_ref<void(mlir::ValueRange)> body);
  /// A power of two, at most a word, that divides every value of a cursor.
  int64_t getGranule(GetSweep getSweep, const GetCursor &getCursor) const;
  /// A pipelined loop of `count` iterations.
  void repeat(mlir::Value count, llvm::function_ref<void(mlir::Value)> body);
  void when(mlir::Value condition, llvm::function_ref<void()> body);
  /// `others`, or else what `body` gives.
  llvm::SmallVector<mlir::Value>
  choose(mlir::Value condition, mlir::ValueRange others,
         llvm::function_ref<llvm::SmallVector<mlir::Value>()> body);

  mlir::Value add(mlir::Value a, mlir::Value b) {
    return fold<mlir::arith::AddIOp>(a, b);
  }
  mlir::Value subtract(mlir::Value a, mlir::Value b) {
    return fold<mlir::arith::SubIOp>(a, b);
  }
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, mlir::Value a,
                      mlir::Value b) {
    return fold<mlir::arith::CmpIOp>(predicate, a, b);
  }
  mlir::Value equals(mlir::Value a, int64_t b) {
    return compare(mlir::arith::CmpIPredicate::eq, a, index(b));
  }
  /// The word that holds `byte`, and the byte's place in it.
  mlir::Value getWord(mlir::Value byte);
  mlir::Value getRest(mlir::Value byte);
  mlir::Value getZeroWord() {
    return make<mlir::arith::ConstantOp>(getZeroAttr(program.word));
  }
  /// The word that starts at the place of `byte` in `low`, and goes on in
  /// `high`.
  mlir::Value shift(mlir::Value low, mlir::Value high, mlir::Value byte,
                    int64_t granule) {
    return make<ShiftOp>(low, high, getRest(byte), granule);
  }
  mlir::Value read(mlir::Value channel, mlir::Value place = {});
  void write(mlir::Value channel, mlir::Value word, mlir::Value place = {});

  const Program &program;
  mlir::Value layer, done;
  llvm::SmallVector<mlir::Value> trips, sizes;

private:
  /// Moves to the end of what is computed ahead of all loops.
  void moveAhead() { setInsertionPoint(prologueEnd); }
  mlir::Value getTable(const llvm::Twine &label,
                       llvm::ArrayRef<int64_t> values);
  /// The tile's number, and then the counters of the loops around the tiles.
  llvm::ArrayRef<mlir::Value> getPlace();
  mlir::Value getMissing();

  mlir::Operation *prologueEnd;
  mlir::Value missing, kind;
  llvm::SmallVector<mlir::Value> place;
  std::map<llvm::SmallVector<int64_t>, mlir::Value> tables;
};

/// Builds datapaths, of which one is active at a time, at the end of one block.
class SharedCores {
public:
  explicit SharedCores(FunctionBuilder &builder) : builder(builder) {}
  /// Returns what `build` gives, which means something only if `isActive`.
  mlir::Value add(mlir::Value isActive,
                  llvm::function_ref<mlir::Value()> build);

private:
  FunctionBuilder &builder;
  /// In an order that suits every datapath.
  llvm::SmallVector<mlir::Operation *> cores;
};

/// Gives the fetches of the reduce stage or of the finish stage.
using GetFetches = llvm::SmallVector<Fetch, 0> Schedule::*;

/// The arguments are a port, and a buffer for each operand.
void buildLoad(StageBuilder &builder, GetFetches fetches);
/// The arguments are a port and a stream, and then the other way round.
void buildLoadWeights(StageBuilder &builder);
void buildStore(StageBuilder &builder);

/// What a datapath reads and writes. Those that it does not need are null.
struct Connections {
  llvm::SmallVector<mlir::Value> operands;
  mlir::Value weights, lookups, sums, results;
};
void buildReduce(StageBuilder &builder, const Connections &connections);
void buildFinish(StageBuilder &builder, const Connections &connections);

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_ENGINE_BUILDERS_H
