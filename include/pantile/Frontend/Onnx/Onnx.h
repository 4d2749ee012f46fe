//===- Onnx.h - The ONNX frontend -------------------------------*- C++ -*-===//
//
// Reads an ONNX model into the nn dialect. Faults are reported as MLIR
// diagnostics that name their node.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_ONNX_ONNX_H
#define PANTILE_FRONTEND_ONNX_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "pantile/Frontend/Onnx/Specialization.h"
#include "pantile/Frontend/ShapeOverride.h"
#include "pantile/Tensor/Tensor.h"

namespace pantile {

struct OnnxOptions {
  /// Names the model, and the folder of its external data. If it is empty, the
  /// model can have no such data.
  llvm::StringRef path;
  /// Shapes of inputs. A named dimension that one of them sets is set in all.
  ShapeOverrides shapes;
  /// Values for inputs, which then are inputs no more, and for initializers.
  NamedTensors constants;
  /// Each pair is an input, and the output that is its value in the next run.
  /// Without an output, each run appends to the input. Both may hold a `*`.
  llvm::ArrayRef<std::pair<std::string, std::string>> states;
};

struct OnnxImport {
  /// Null after an error.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The value of each `nn.param`.
  NamedTensors weights;
  /// Set if more shapes or constants would remove the error.
  std::optional<Specialization> needs;
  /// The paths of the external data.
  std::vector<std::string> files;
};

OnnxImport importOnnx(llvm::StringRef bytes, mlir::MLIRContext *context,
                      const OnnxOptions &options);

/// Prints, as Markdown, the operators that can be imported.
void printOnnxOperators(mlir::MLIRContext *context, llvm::raw_ostream &os);

} // namespace pantile

#endif // PANTILE_FRONTEND_ONNX_ONNX_H
