//===- Npy.h - Reading and writing NumPy arrays -----------------*- C++ -*-===//
//
// NumPy has no bf16. As in the ml_dtypes package, the two-byte void type 'V2'
// stands for it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_NPY_H
#define PANTILE_TENSOR_NPY_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

/// Reads a `.npy` file of version 1, 2 or 3. Fortran order and big-endian
/// elements are converted; an array that needs neither is mapped, not copied.
llvm::Expected<Tensor> readNpy(llvm::StringRef path);

/// As `readNpy`, for `contents` that live as long as `owner` does.
llvm::Expected<Tensor> parseNpy(llvm::StringRef contents,
                                std::shared_ptr<const void> owner);

/// Writes version 1, little-endian, in C order.
void writeNpy(llvm::raw_ostream &stream, const Tensor &tensor);

/// Replaces the file at `path` atomically.
llvm::Error writeNpy(llvm::StringRef path, const Tensor &tensor);

} // namespace pantile

#endif // PANTILE_TENSOR_NPY_H
