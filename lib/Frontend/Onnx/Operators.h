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
ArrayRef<Operator> getLoopOperators();
ArrayRef<Operator> getQuantizedOperators();
ArrayRef<Operator> getRecurrentOperators();
ArrayRef<Operator> getReductionOperators();
ArrayRef<Operator> getResizeOperators();
ArrayRef<Operator> getSequenceOperators();
ArrayRef<Operator> getSeriesOperators();
ArrayRef<Operator> getShapeOperators();
ArrayRef<Operator> getSlicingOperators();
ArrayRef<Operator> getSpectrumOperators();
ArrayRef<Operator> getWindowOperators();

/// A convolution by the attributes of `node`.
Value convolve(Node &node, Value input, Value filter);
/// The first input of `node`, cut along `axis` into parts of `sizes`.
std::vector<Value> split(Node &node, int64_t axis, ArrayRef<nn::Size> sizes);
/// The first input of `node`, which must be a sequence.
std::vector<Value> getSequence(Node &node);
/// Element `index` of `axis`, which goes.
Value take(nn::GraphBuilder &graph, Value tensor, int64_t axis, int64_t index);
/// The size of `axis`, which is resolved, if each element of it can have ops of
/// its own.
FailureOr<int64_t> countSteps(Node &node, Value tensor, int64_t &axis);

struct OperatorTable {
  explicit OperatorTable(mlir::MLIRContext *context);

  std::unique_ptr<FunctionLibrary> library;
  std::map<StringRef, Operator> byName;
};

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_OPERATORS_H
