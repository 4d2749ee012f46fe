//===- FunctionBuilder.h - Building a function of a design ------*- C++ -*-===//
//
// Arrays and arithmetic, which are the same in every architecture.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_CONVERSION_LINALGTOHLS_FUNCTIONBUILDER_H
#define PANTILE_LIB_CONVERSION_LINALGTOHLS_FUNCTIONBUILDER_H

#include "mlir/IR/IRMapping.h"
#include "pantile/Conversion/LinalgToHLS/KernelNest.h"

namespace pantile::hls {

class FunctionBuilder : public mlir::OpBuilder {
public:
  /// Starts a private function, which is not yet in a module.
  FunctionBuilder(mlir::Location location,
                  llvm::ArrayRef<mlir::Type> arguments);

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(*this, location, std::forward<Args>(args)...);
  }
  template <typename Op, typename... Args>
  mlir::Value fold(Args &&...args) {
    return createOrFold<Op>(location, std::forward<Args>(args)...);
  }
  mlir::Value index(int64_t value) {
    return make<mlir::arith::ConstantIndexOp>(value);
  }

  /// The array is declared ahead of all loops.
  mlir::Value declare(llvm::StringRef label, llvm::ArrayRef<int64_t> shape,
                      mlir::Type element, Storage storage);
  mlir::Value load(mlir::Value array, mlir::Value address,
                   llvm::ArrayRef<int64_t> bank = {});
  void store(mlir::Value value, mlir::Value array, mlir::Value address,
             llvm::ArrayRef<int64_t> bank = {});

  /// Gives the value of a block argument, a loop's position or a dynamic size,
  /// or of a lookup at `indices`.
  using Leaves = llvm::function_ref<mlir::Value(mlir::Value original,
                                                mlir::ValueRange indices)>;
  /// Copies what a kernel's body computes on the way to `result`, apart from
  /// the values that `copies` has.
  mlir::Value copyBody(mlir::Value result, Leaves getLeaf,
                       mlir::IRMapping copies = {});
  /// The place of the element at `indices`, without the layout's offset.
  mlir::Value getDistance(kernel::LayoutAttr layout, mlir::ValueRange indices);
  /// Joins `terms` by copies of `combiner`, in a balanced tree.
  mlir::Value buildTree(mlir::Operation *combiner,
                        llvm::ArrayRef<mlir::Value> terms);

  mlir::Location location;
  mlir::func::FuncOp function;
};

/// Marks float adders to be built from LUTs until `count` are, and returns how
/// many are still to be.
int64_t moveAddersToFabric(mlir::func::FuncOp function, int64_t count);
/// Whether a body takes `value` as it is given, and does not compute it.
bool isLeaf(mlir::Value value);

} // namespace pantile::hls

#endif // PANTILE_LIB_CONVERSION_LINALGTOHLS_FUNCTIONBUILDER_H
