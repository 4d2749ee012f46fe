//===- Operators.h - The operators that can be imported ---------*- C++ -*-===//
//
// Each family of operators has a file in `Operators`, in C++ or in the
// language.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_OPERATORS_H
#define PANTILE_LIB_FRONTEND_ONNX_OPERATORS_H

#include "Node.h"
#include <map>

namespace pantile::onnx {

/// The last version of the standard's domain whose changes are known.
inline constexpr int64_t kNewestOpset = 29;

ArrayRef<Operator> getBitOperators();
ArrayRef<Operator> getControlOperators();
ArrayRef<Operator> getEinsumOperators();
ArrayRef<Operator> getElementwiseOperators();
ArrayRef<Operator> getIndexingOperators();
ArrayRef<Operator> getQuantizedOperators();
ArrayRef<Operator> getRecurrentOperators();
ArrayRef<Operator> getReductionOperators();
ArrayRef<Operator> getResizeOperators();
ArrayRef<Operator> getSequenceOperators();
ArrayRef<Operator> getSeriesOperators();
ArrayRef<Operator> getShapeOperators();
ArrayRef<Operator> getSlicingOperators();
ArrayRef<Operator> getWindowOperators();

/// The spatial sizes of a convolution's `filter`.
FailureOr<Ints> getKernel(Node &node, Value filter);
/// How a convolution or a pooling slides `kernel` over `input`.
FailureOr<nn::Window> getWindow(Node &node, Value input,
                                ArrayRef<int64_t> kernel);

struct OperatorTable {
  explicit OperatorTable(mlir::MLIRContext *context);

  std::unique_ptr<FunctionLibrary> library;
  std::map<StringRef, Operator> byName;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_OPERATORS_H
