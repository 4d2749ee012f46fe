//===- Builders.h - Building the processes of a design ----------*- C++ -*-===//
//
// A process is a private function of channels, the one it writes last.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_LINALGTOHLS_DATAFLOW_BUILDERS_H
#define PANTILE_LIB_CONVERSION_LINALGTOHLS_DATAFLOW_BUILDERS_H

#include "../FunctionBuilder.h"
#include "pantile/Conversion/LinalgToHLS/Process.h"

namespace pantile::hls {

/// Builds the body of a process. Expressions are in the counters of its loops.
class LoopBuilder : public FunctionBuilder {
public:
  using FunctionBuilder::FunctionBuilder;

  mlir::AffineExpr counter(unsigned loop) { return getAffineDimExpr(loop); }
  mlir::AffineExpr number(int64_t value) {
    return getAffineConstantExpr(value);
  }

  /// Builds one pipeline of nested loops. Counter `order[i]` is that of the
  /// `i`th, and a loop that runs once is left out.
  void pipeline(llvm::ArrayRef<int64_t> trips, llvm::ArrayRef<int64_t> order,
                int64_t interval, llvm::function_ref<void()> body);
  /// Builds `body` for the iterations in which no condition is negative.
  void when(llvm::ArrayRef<mlir::AffineExpr> conditions,
            llvm::function_ref<void()> body);
  mlir::Value evaluate(mlir::AffineExpr expr);
  /// An i1 that says whether no condition is negative. Null if none can be.
  mlir::Value test(llvm::ArrayRef<mlir::AffineExpr> conditions);

  /// `word` is used only for a port.
  mlir::ValueRange read(mlir::Value channel, mlir::AffineExpr word = {});
  void write(mlir::Value channel, mlir::ValueRange elements,
             mlir::AffineExpr word = {});

  /// Labels for the loops, by the number of their counter. May be null.
  mlir::ArrayAttr names;

private:
  /// Simplified, and with the counters of loops that run once at zero.
  mlir::AffineExpr resolve(mlir::AffineExpr expr);
  /// Drops those that always hold. Fails if one never does.
  bool filter(llvm::ArrayRef<mlir::AffineExpr> conditions,
              llvm::SmallVectorImpl<mlir::AffineExpr> &open);

  llvm::SmallVector<mlir::Value> counters;
  llvm::SmallVector<nn::Interval> ranges;
};

/// Adds an interface for each argument of `model` that is no weight, and
/// returns the top function that has them as ports. Their types are still to be
/// set.
mlir::func::FuncOp createTop(mlir::func::FuncOp model,
                             llvm::DenseMap<mlir::Value, mlir::Value> &ports);
/// The narrowest port that keeps up with `stream`.
ChannelType getPort(ChannelType stream, Link link);

/// The channel for each source that is no weight, and then that of the result.
llvm::SmallVector<mlir::Type> getChannels(const Process &process,
                                          const Shape &shape);
mlir::func::FuncOp buildProcess(Process &process, const Shape &shape);

/// Copies one channel to others, of any kind. Their words must be as wide as
/// its own, a multiple or a divisor, and elements are widened or narrowed to
/// fit.
mlir::func::FuncOp buildMover(mlir::Location location, ChannelType from,
                              llvm::ArrayRef<ChannelType> to);

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_DATAFLOW_BUILDERS_H
