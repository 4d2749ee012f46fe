//===- Kernel.h - The kernel dialect ----------------------------*- C++ -*-===//
//
// The attributes that record a plan, and the ops that tie tensors to memory.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_KERNEL_H
#define PANTILE_DIALECT_KERNEL_IR_KERNEL_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "pantile/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "pantile/Dialect/NN/IR/NN.h"

#define GET_ATTRDEF_CLASSES
#include "pantile/Dialect/Kernel/IR/KernelAttributes.h.inc"
#define GET_OP_CLASSES
#include "pantile/Dialect/Kernel/IR/KernelOps.h.inc"

namespace pantile::kernel {

/// An attribute that passes attach to ops of other dialects.
template <typename Attr>
struct Annotation {
  llvm::StringLiteral name;

  /// Null if `op` has none.
  Attr get(mlir::Operation *op) const { return op->getAttrOfType<Attr>(name); }
  /// Null removes it.
  void set(mlir::Operation *op, Attr value) const {
    if (value)
      op->setAttr(name, value);
    else
      op->removeAttr(name);
  }
  void copy(mlir::Operation *from, mlir::Operation *to) const {
    set(to, get(from));
  }
};

inline constexpr Annotation<RequestAttr> kRequest{"kernel.request"};
inline constexpr Annotation<RegistersAttr> kRegisters{"kernel.registers"};
/// On an op of the graph, or an argument: the layout of its tensor.
inline constexpr Annotation<LayoutAttr> kLayout{"kernel.layout"};
/// Ops with the same number form one kernel. The last of them is its root, and
/// no other has a user outside. An op without a number is a kernel by itself.
inline constexpr Annotation<mlir::IntegerAttr> kGroup{"kernel.group"};
/// On a root: the loops over the kernel's tasks, which run in parallel.
inline constexpr Annotation<TilingAttr> kTasks{"kernel.tasks"};
/// On a reduction: loops around it inside each task.
inline constexpr Annotation<TilingAttr> kTiles{"kernel.tiles"};
/// On an op in a kernel: the order in memory of its result's dimensions.
inline constexpr Annotation<mlir::DenseI64ArrayAttr> kOrder{"kernel.order"};
/// On a linalg op: the Winograd transform that it computes.
inline constexpr Annotation<WinogradAttr> kToWinograd{"kernel.to_winograd"};
inline constexpr Annotation<WinogradAttr> kFromWinograd{"kernel.from_winograd"};
/// On a call: the bytes to add to the address of each buffer.
inline constexpr Annotation<mlir::DenseI64ArrayAttr> kOffsets{"kernel.offsets"};
/// On a linalg op: the names of its loops.
inline constexpr Annotation<mlir::ArrayAttr> kLoopNames{"kernel.loops"};
/// On a loop: the name of the loop that it advances.
inline constexpr Annotation<mlir::StringAttr> kLoop{"kernel.loop"};
/// On an `scf.for`: its iterations are tasks.
inline constexpr Annotation<mlir::UnitAttr> kParallel{"kernel.parallel"};

/// The function that computes all that depends only on weights.
inline constexpr llvm::StringLiteral kPrepareName = "prepare";
/// On an argument of `@prepare`: the checkpoint key, or the constant, to pass.
inline constexpr llvm::StringLiteral kSourceAttr = "kernel.source";
/// On an argument of a model: the number of the result of `@prepare` to pass.
inline constexpr llvm::StringLiteral kPreparedAttr = "kernel.prepared";
/// On an argument, once results are buffers too: the number of the result.
inline constexpr llvm::StringLiteral kResultAttr = "kernel.result";

/// The layout that assignment gave to a result or an argument.
LayoutAttr getLayout(mlir::Value value);

/// A layout without gaps that has the dimensions in `order`, outermost first.
/// An empty `order` is row-major.
LayoutAttr getDenseLayout(mlir::MLIRContext *context,
                          llvm::ArrayRef<nn::Size> shape,
                          llvm::ArrayRef<int64_t> order = {});

/// The same for `value`, with the strides that it has when each dynamic size is
/// at its bound. They are constants, whatever the sizes of a run.
LayoutAttr getBoundedLayout(mlir::Value value,
                            llvm::ArrayRef<int64_t> order = {});

/// Builds `size` as an `index`.
mlir::OpFoldResult materializeSize(mlir::OpBuilder &builder,
                                   mlir::Location location, nn::Size size);

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_KERNEL_H
