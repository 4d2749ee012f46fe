//===- Arrays.cpp - NumPy arrays and DLPack as tensors --------------------===//
//
// This uses NumPy's own C interface. Passing an array in and out through the
// buffer protocol or DLPack takes longer than a small model does.
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"
#include "llvm/ADT/STLExtras.h"
#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

using namespace pantile;
using namespace pantile::python;
using llvm::ArrayRef;

namespace {
/// What NumPy and DLPack call an element type.
struct Spelling {
  ElementType type;
  int number;
  nb::dlpack::dtype_code code;
};
} // namespace

using Code = nb::dlpack::dtype_code;
static constexpr Spelling kSpellings[] = {
    {ElementType::F32, NPY_FLOAT32, Code::Float},
    {ElementType::I64, NPY_INT64, Code::Int},
    {ElementType::Bool, NPY_BOOL, Code::Bool},
    {ElementType::I8, NPY_INT8, Code::Int},
    {ElementType::I16, NPY_INT16, Code::Int},
    {ElementType::I32, NPY_INT32, Code::Int},
    {ElementType::U8, NPY_UINT8, Code::UInt},
    {ElementType::U16, NPY_UINT16, Code::UInt},
    {ElementType::U32, NPY_UINT32, Code::UInt},
    {ElementType::U64, NPY_UINT64, Code::UInt},
    {ElementType::F16, NPY_FLOAT16, Code::Float},
    {ElementType::F64, NPY_FLOAT64, Code::Float},
    {ElementType::BF16, NPY_NOTYPE, Code::Bfloat},
    // C has two 64-bit integer types, and NumPy tells them apart.
    {ElementType::I64, NPY_LONGLONG, Code::Int},
    {ElementType::U64, NPY_ULONGLONG, Code::UInt}};

void python::importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

nb::object python::getDtype(ElementType type) {
  if (type == ElementType::BF16)
    return nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr("bfloat16"));
  const Spelling *spelling = llvm::find_if(
      kSpellings, [&](const Spelling &each) { return each.type == type; });
  return nb::steal(
      reinterpret_cast<PyObject *>(PyArray_DescrFromType(spelling->number)));
}

static std::optional<ElementType> getElementType(const PyArray_Descr &dtype) {
  for (const Spelling &spelling : kSpellings)
    if (spelling.number == dtype.type_num)
      return spelling.type;
  if (llvm::StringRef(dtype.typeobj->tp_name).ends_with("bfloat16"))
    return ElementType::BF16;
  return std::nullopt;
}

std::optional<Tensor> python::viewArray(nb::handle object) {
  auto *array = reinterpret_cast<PyArrayObject *>(object.ptr());
  if (!PyArray_Check(object.ptr()) || !PyArray_ISCARRAY_RO(array))
    return std::nullopt;
  std::optional<ElementType> type = getElementType(*PyArray_DESCR(array));
  if (!type)
    return std::nullopt;
  return Tensor(*type, ArrayRef(PyArray_DIMS(array), PyArray_NDIM(array)),
                PyArray_DATA(array), nullptr);
}

Tensor python::requireArray(nb::handle array, const llvm::Twine &name) {
  std::optional<Tensor> tensor = viewArray(array);
  if (!tensor)
    check(llvm::createStringError(name + " has the element type " +
                                  nb::str(nb::getattr(array, "dtype")).c_str() +
                                  ", which pantile does not support"),
          kInputError);
  return *tensor;
}

/// With null `data`, the array gets memory of its own.
static nb::object makeArray(ElementType type, ArrayRef<int64_t> shape,
                            const int64_t *strides, const void *data) {
  PyObject *array = PyArray_NewFromDescr(
      &PyArray_Type,
      reinterpret_cast<PyArray_Descr *>(getDtype(type).release().ptr()),
      static_cast<int>(shape.size()), shape.data(), strides,
      const_cast<void *>(data), /*flags=*/0, nullptr);
  if (!array)
    throw nb::python_error();
  return nb::steal(array);
}

std::pair<nb::object, void *> python::allocateArray(ElementType type,
                                                    ArrayRef<int64_t> shape) {
  nb::object array = makeArray(type, shape, nullptr, nullptr);
  void *data = PyArray_DATA(reinterpret_cast<PyArrayObject *>(array.ptr()));
  return {std::move(array), data};
}

/// Makes `array` keep a copy of `owner` alive.
template <typename Owner>
static nb::object withOwner(nb::object array, const Owner &owner) {
  nb::capsule capsule(new Owner(owner), [](void *held) noexcept {
    delete static_cast<Owner *>(held);
  });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                            capsule.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

nb::object python::toArray(const Tensor &tensor) {
  return withOwner(makeArray(tensor.getElementType(), tensor.getShape(),
                             nullptr, tensor.getBytes().data()),
                   tensor);
}

nb::object python::fromDlpack(nb::handle source) {
  nb::ndarray<nb::ro, nb::device::cpu> view;
  if (!nb::try_cast(source, view, /*convert=*/false))
    return nb::none();
  for (const Spelling &spelling : kSpellings) {
    int64_t bytes = getByteSize(spelling.type);
    if (view.dtype() != nb::dlpack::dtype{static_cast<uint8_t>(spelling.code),
                                          static_cast<uint8_t>(8 * bytes), 1})
      continue;
    llvm::SmallVector<int64_t> strides;
    for (int64_t stride : ArrayRef(view.stride_ptr(), view.ndim()))
      strides.push_back(stride * bytes);
    return withOwner(makeArray(spelling.type, {view.shape_ptr(), view.ndim()},
                               strides.data(), view.data()),
                     view);
  }
  return nb::none();
}
