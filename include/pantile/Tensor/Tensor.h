//===- Tensor.h - Dense tensors in host memory ------------------*- C++ -*-===//
//
// The weights, inputs and results that pass between files and compiled code.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_TENSOR_H
#define PANTILE_TENSOR_TENSOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <cassert>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace pantile {

/// A `Bool` takes one byte.
enum class ElementType {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64
};

int64_t getByteSize(ElementType type);
bool isFloat(ElementType type);

/// Returns "f32", "bool", "u8" and so on.
llvm::StringRef getName(ElementType type);
/// The inverse of `getName`.
std::optional<ElementType> parseElementType(llvm::StringRef name);

/// Returns text such as "f32[1, 3, 224, 224]".
std::string formatType(ElementType type, llvm::ArrayRef<int64_t> shape);

/// Returns the bytes in a tensor. Refuses a negative size, and a tensor beyond
/// the limits on rank and bytes.
llvm::Expected<int64_t> computeByteSize(ElementType type,
                                        llvm::ArrayRef<int64_t> shape);

/// A dense row-major tensor. Copies are cheap because they share their bytes,
/// so a write through one is seen by all. Tensors that were read from a file
/// can be written too, which leaves the file as it is.
class Tensor {
public:
  /// Makes an `f32[0]`.
  Tensor() = default;

  /// Wraps `data`, which is aligned for `type` and lives as long as `owner`
  /// does. `computeByteSize` must accept the shape.
  Tensor(ElementType type, llvm::ArrayRef<int64_t> shape, const void *data,
         std::shared_ptr<const void> owner);

  /// Returns zeros, aligned to 64 bytes. The pages of a large tensor take no
  /// memory until they are written.
  static llvm::Expected<Tensor> allocate(ElementType type,
                                         llvm::ArrayRef<int64_t> shape);

  /// Wraps untrusted `bytes`, checking that their number suits the shape. They
  /// are copied only if they are misaligned for `type`.
  static llvm::Expected<Tensor> fromBytes(ElementType type,
                                          llvm::ArrayRef<int64_t> shape,
                                          llvm::StringRef bytes,
                                          std::shared_ptr<const void> owner);

  ElementType getElementType() const { return type; }
  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return numElements; }

  llvm::ArrayRef<char> getBytes() const {
    return {data, static_cast<size_t>(numElements * getByteSize(type))};
  }
  /// If the caller supplied the memory, it must be writable.
  llvm::MutableArrayRef<char> getMutableBytes() {
    return {const_cast<char *>(data), getBytes().size()};
  }

  /// Views the elements as `T`, which must have their size.
  template <typename T>
  llvm::ArrayRef<T> getValues() const {
    assert(sizeof(T) == getByteSize(type) && "wrong element type");
    return {reinterpret_cast<const T *>(data),
            static_cast<size_t>(numElements)};
  }
  template <typename T>
  llvm::MutableArrayRef<T> getMutableValues() {
    llvm::ArrayRef<T> values = getValues<T>();
    return {const_cast<T *>(values.data()), values.size()};
  }

  /// Returns the element at a row-major `index`, whatever its type.
  double getAsDouble(int64_t index) const;

  /// Rounds to nearest for a float type. Refuses a value that an integer type
  /// or `Bool` cannot hold exactly. Shares the bytes if the type is the same.
  llvm::Expected<Tensor> convertTo(ElementType newType) const;

  /// Returns the same bytes under a shape with as many elements.
  llvm::Expected<Tensor> reshape(llvm::ArrayRef<int64_t> newShape) const;

private:
  ElementType type = ElementType::F32;
  llvm::SmallVector<int64_t, 4> shape = {0};
  int64_t numElements = 0;
  const char *data = nullptr;
  std::shared_ptr<const void> owner;
};

/// Tensors by name, in the order in which they were added.
using NamedTensors =
    llvm::MapVector<std::string, Tensor, llvm::StringMap<unsigned>>;

} // namespace pantile

#endif // PANTILE_TENSOR_TENSOR_H
