//===- GraphBuilder.h - Building checked nn graphs --------------*- C++ -*-===//
//
// Frontends and passes write formulas with this class. An op that does not
// check out emits one error and gives a null value, and any op built from a
// null value is null too, so a formula needs one test, at its end.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_GRAPHBUILDER_H
#define PANTILE_DIALECT_NN_IR_GRAPHBUILDER_H

#include "pantile/Dialect/NN/IR/NN.h"

namespace pantile::nn {

/// How a window slides. Each list has an entry for each spatial dimension.
struct Window {
  llvm::SmallVector<int64_t> strides, dilations, padBefore, padAfter;
};

/// The attributes of `nn.attention`.
struct AttentionOptions {
  double scale = 1;
  double fill = -std::numeric_limits<double>::infinity();
  bool causal = false, zeroEmptyRows = false;
};

/// What lies outside a tensor, with the meanings of NumPy's `pad`.
enum class PadMode : uint8_t { Edge, Reflect, Wrap };

/// Axes may be negative, and then count from the end.
class GraphBuilder {
public:
  using Value = mlir::Value;
  using Ints = llvm::ArrayRef<int64_t>;

  GraphBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : builder(builder), location(location) {}

  /// Creates an op that infers its result type, from the arguments that follow
  /// that type in its builder. No operand may be null.
  template <typename Op, typename... Args>
  Value create(Args &&...args) {
    auto unknown = mlir::RankedTensorType::get({}, builder.getF32Type());
    return finish(
        Op::create(builder, location, unknown, std::forward<Args>(args)...));
  }

  Value param(llvm::StringRef key, llvm::ArrayRef<Size> shape,
              mlir::Type element, InitAttr init = {}, bool isBuffer = false);
  Value constant(mlir::DenseElementsAttr value);
  Value scalar(mlir::TypedAttr value);
  Value scalar(double value, mlir::Type element);
  /// A scalar with the element type of `other`.
  Value scalarLike(Value other, double value);
  /// `size` as a scalar.
  Value sizeValue(Size size, mlir::Type element);
  /// The i64 values from `start` up to but not including `start + count`.
  Value range(Size count, Size start = 0);

  Value map(Function function, llvm::ArrayRef<Value> inputs);
  Value add(Value lhs, Value rhs) { return map(Function::Add, {lhs, rhs}); }
  Value sub(Value lhs, Value rhs) { return map(Function::Sub, {lhs, rhs}); }
  Value mul(Value lhs, Value rhs) { return map(Function::Mul, {lhs, rhs}); }
  Value div(Value lhs, Value rhs) { return map(Function::Div, {lhs, rhs}); }
  Value cast(Value input, mlir::Type element);

  /// NumPy's `matmul`: either operand may be a vector.
  Value matmul(Value lhs, Value rhs);
  Value conv(Value input, Value filter, const Window &window, int64_t groups);
  Value convTranspose(Value input, Value filter, const Window &window,
                      int64_t groups);
  Value pool(Combiner combiner, Value input, Ints size, const Window &window);
  Value reduce(Combiner combiner, Value input, Ints axes, bool keepDims);
  Value mean(Value input, Ints axes, bool keepDims);
  /// The index of the first, or the last, element that `combiner` (`Max` or
  /// `Min`) picks. NaN is picked before any number.
  Value argReduce(Combiner combiner, Value input, int64_t axis, bool keepDims,
                  bool last = false);
  Value softmax(Value input, int64_t axis);
  Value normalize(Value input, Ints axes, double epsilon, bool center);
  /// `mask` may be null.
  Value attention(Value query, Value key, Value value, Value mask,
                  const AttentionOptions &options);
  /// An `nn.index` op. `body` gets a scalar for each input and builds with this
  /// same builder.
  Value index(Combiner combiner, llvm::ArrayRef<Value> inputs,
              llvm::ArrayRef<mlir::AffineMap> maps, llvm::ArrayRef<Loop> result,
              llvm::ArrayRef<Loop> reductions,
              llvm::function_ref<Value(mlir::ValueRange)> body);

  Value transpose(Value input, Ints permutation);
  /// One size may be -1, and is then worked out.
  Value reshape(Value input, llvm::ArrayRef<Size> shape);
  Value broadcast(Value input, llvm::ArrayRef<Size> shape);
  Value slice(Value input, int64_t axis, Size start, Size size,
              int64_t step = 1);
  /// Negative amounts cut elements off.
  Value pad(Value input, Ints before, Ints after, mlir::TypedAttr value);
  Value pad(Value input, Ints before, Ints after, PadMode mode);
  Value concat(llvm::ArrayRef<Value> inputs, int64_t axis);
  /// Lookup at indices that the caller knows to be in range.
  Value gather(Value input, Value indices, int64_t axis);
  /// Lookup at any indices. One that is out of range ends the run with a
  /// status. With `wrapNegative`, negative ones count from the end.
  Value checkedGather(Value input, Value indices, int64_t axis,
                      bool wrapNegative);

  /// Resolves a negative axis, or emits an error if there is no such axis.
  std::optional<int64_t> resolveAxis(Value input, int64_t axis);

  mlir::OpBuilder &builder;
  mlir::Location location;

private:
  Value finish(mlir::Operation *op);
  std::optional<llvm::SmallVector<int64_t>> resolveAxes(Value input, Ints axes);
  Value crop(Value input, Ints before, Ints after);
};

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_GRAPHBUILDER_H
