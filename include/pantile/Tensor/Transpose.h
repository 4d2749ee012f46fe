//===- Transpose.h - Reordering the axes of a tensor ------------*- C++ -*-===//
//
// For files and training, whose tensors may lie in another order than a
// model's.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_TRANSPOSE_H
#define PANTILE_TENSOR_TRANSPOSE_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

/// A copy whose dimension `i` is dimension `order[i]` of `tensor`.
llvm::Expected<Tensor> transpose(const Tensor &tensor,
                                 llvm::ArrayRef<int64_t> order);

} // namespace pantile

#endif // PANTILE_TENSOR_TRANSPOSE_H
