//===- Arrays.h - NumPy arrays and DLPack as tensors ------------*- C++ -*-===//
//
// Nothing here copies elements. All of it needs the GIL.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PYTHON_ARRAYS_H
#define PANTILE_TOOLS_PYTHON_ARRAYS_H

#include "Errors.h"
#include "pantile/Tensor/Tensor.h"

namespace pantile::python {

/// Must be called before the functions below.
void importNumPy();

/// Views a NumPy array that compiled code can read as it is: dense, row-major
/// and aligned. The view does not keep the array alive.
std::optional<Tensor> viewArray(nb::handle array);

/// As `viewArray`, but raises an error that mentions `name`.
Tensor requireArray(nb::handle array, const llvm::Twine &name);

/// Returns a NumPy array whose elements are not set, and their address.
std::pair<nb::object, void *> allocateArray(ElementType type,
                                            llvm::ArrayRef<int64_t> shape);

/// Returns a read-only NumPy array that shares the memory of `tensor`.
nb::object toArray(const Tensor &tensor);

/// As `numpy.from_dlpack`, which does not know bf16. Returns None unless
/// `source` is in main memory and has one of the compiler's element types.
nb::object fromDlpack(nb::handle source);

nb::object getDtype(ElementType type);

} // namespace pantile::python

#endif // PANTILE_TOOLS_PYTHON_ARRAYS_H
