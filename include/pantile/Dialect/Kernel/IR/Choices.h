//===- Choices.h - Single decisions that a schedule takes -------*- C++ -*-===//
//
// A `kernel.request` with tiles takes an op's loops away from the planner. Each
// of these settles one of its decisions, and leaves it all the others.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_CHOICES_H
#define PANTILE_DIALECT_KERNEL_IR_CHOICES_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

/// On a contraction: the rows and the vectors of its register tile.
inline constexpr Annotation<mlir::DenseI64ArrayAttr> kChosenRegisters{
    "kernel.chosen_registers"};
/// On a reduction: it is the last in its kernel, which has these tasks.
inline constexpr Annotation<TilingAttr> kChosenTasks{"kernel.chosen_tasks"};
/// On a convolution: the rows and the columns of its Winograd tile.
inline constexpr Annotation<mlir::DenseI64ArrayAttr> kChosenWinograd{
    "kernel.chosen_winograd"};
/// On an op with choices: the directive that made the latest.
inline constexpr Annotation<mlir::LocationAttr> kChosenAt{"kernel.chosen_at"};

/// `product` takes the register tile of `from`, and `last` its tasks.
inline void handOnChoices(mlir::Operation *from, mlir::Operation *product,
                          mlir::Operation *last) {
  kChosenRegisters.copy(from, product);
  kChosenTasks.copy(from, last);
  kChosenAt.copy(from, last);
}

/// Whether `op` sums products, so that the planner shapes its register tile.
bool isContraction(nn::LoopNestOpInterface op);

/// Whether `selector` matches `path` or a part of it that ends before a dot.
bool selects(llvm::StringRef selector, llvm::StringRef path);
/// The selector for `path`. The language's strings have no escapes.
std::string getSelector(llvm::StringRef path);

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_CHOICES_H
