//===- Errors.h - LLVM's errors as Python exceptions ------------*- C++ -*-===//
//
// The exception classes are written in Python, in `pantile.errors`.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PYTHON_ERRORS_H
#define PANTILE_TOOLS_PYTHON_ERRORS_H

#include "llvm/Support/Error.h"
#include <nanobind/nanobind.h>

namespace pantile::python {

namespace nb = nanobind;

inline constexpr const char *kError = "Error";
inline constexpr const char *kCompileError = "CompileError";
inline constexpr const char *kInputError = "InputError";

/// A diagnostic quotes its source line, which need not be UTF-8.
inline nb::object toText(llvm::StringRef text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

/// Raises `error`, if it is one, as the class named `kind`. Needs the GIL.
inline void check(llvm::Error error, const char *kind) {
  if (!error)
    return;
  nb::object message = toText(toString(std::move(error)));
  nb::object type = nb::module_::import_("pantile.errors").attr(kind);
  PyErr_SetObject(type.ptr(), message.ptr());
  throw nb::python_error();
}

template <typename T>
T check(llvm::Expected<T> value, const char *kind) {
  if (!value)
    check(value.takeError(), kind);
  return std::move(*value);
}

} // namespace pantile::python

#endif // PANTILE_TOOLS_PYTHON_ERRORS_H
