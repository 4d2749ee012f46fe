//===- IndexBuilder.h - Index arithmetic that knows its values --*- C++ -*-===//
//
// The generator writes each address out in full. This builder folds constants,
// reuses what it has built, and tracks what each index can be, so that a tile's
// addresses share one base and only remainders that can occur get code.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_VECTORIZE_INDEXBUILDER_H
#define PANTILE_LIB_TARGET_CPU_VECTORIZE_INDEXBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "pantile/Dialect/NN/IR/Size.h"

namespace pantile::cpu {

/// `variable + constant`, where the variable may be null.
struct Index {
  Index(int64_t constant = 0) : constant(constant) {}
  Index(mlir::Value variable, int64_t constant = 0)
      : variable(variable), constant(constant) {}

  bool isConstant() const { return !variable; }
  bool operator==(const Index &) const = default;

  mlir::Value variable;
  int64_t constant;
};

using Values = llvm::SmallVector<mlir::Value>;

/// Ops may only be appended to their block.
class IndexBuilder : public mlir::OpBuilder {
public:
  IndexBuilder(mlir::Block *entry, mlir::Location location)
      : OpBuilder(atBlockEnd(entry)), location(location), entry(entry) {}

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(*this, location, std::forward<Args>(args)...);
  }
  /// Builds an op without operands where all others can see it.
  template <typename Op, typename... Args>
  Op makeAtEntry(Args &&...args) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    return make<Op>(std::forward<Args>(args)...);
  }
  mlir::Value constant(mlir::TypedAttr value);
  /// Whether ops that are built here can use `value`. Null always is.
  bool isVisible(mlir::Value value) const;

  mlir::Value materialize(Index index);
  /// Makes an index of a value that lies in `range`.
  Index declare(mlir::Value value, nn::Interval range);

  Index add(Index lhs, Index rhs);
  Index sub(Index lhs, Index rhs) { return add(lhs, mul(rhs, -1)); }
  Index mul(Index lhs, Index rhs);
  /// These round down, and need a positive divisor.
  Index div(Index lhs, Index rhs);
  Index mod(Index lhs, Index rhs);
  Index ceilDiv(Index lhs, int64_t rhs) { return div(add(lhs, rhs - 1), rhs); }
  Index min(Index lhs, Index rhs);
  Index max(Index lhs, Index rhs);
  /// `results[i]` where `key` is `keys[i]`. It must be one of them.
  Index lookup(Index key, llvm::ArrayRef<int64_t> keys,
               llvm::ArrayRef<int64_t> results);
  Index evaluate(mlir::AffineExpr expr, llvm::ArrayRef<Index> dims,
                 llvm::ArrayRef<Index> symbols = {});

  nn::Interval getRange(Index index) const;
  /// A number that divides the variable part. 0 if there is none.
  int64_t getAlignment(Index index) const;
  /// All values that `index` can have, in order. Empty if they are not known.
  llvm::SmallVector<int64_t> getValues(Index index) const;

  /// Builds a loop that carries `values`, unless it runs once or never.
  Values loop(Index from, Index to, int64_t step, mlir::ValueRange values,
              llvm::function_ref<Values(Index, mlir::ValueRange)> body);
  void loop(Index from, Index to, int64_t step,
            llvm::function_ref<void(Index)> body);
  /// Records each value of a tile loop's counter, from which the sizes of its
  /// tiles follow.
  void enumerate(Index counter, int64_t to, int64_t step);
  /// Builds `body` to run if the comparison holds.
  void when(mlir::arith::CmpIPredicate predicate, Index lhs, Index rhs,
            llvm::function_ref<void()> body);

  mlir::Location location;

private:
  struct Facts {
    nn::Interval range;
    int64_t alignment = 1;
    llvm::SmallVector<int64_t, 4> values;
  };

  Facts getFacts(Index index) const;
  /// Builds `Op`, which computes `function`, or finds it built.
  template <typename Op>
  Index combine(Index lhs, Index rhs, nn::Interval range, int64_t alignment,
                int64_t (*function)(int64_t, int64_t));

  mlir::Block *entry;
  llvm::DenseMap<mlir::Value, Facts> facts;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<std::tuple<mlir::TypeID, mlir::Value, mlir::Value>,
                 mlir::Value>
      built;
};

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_VECTORIZE_INDEXBUILDER_H
