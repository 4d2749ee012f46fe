//===- Tensor.cpp - Dense tensors in host memory --------------------------===//
//
// Element types, checked sizes, allocation and conversion.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Tensor.h"

#include "Elements.h"
#include "pantile/Support/Limits.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <charconv>
#include <cstdlib>
#include <sys/mman.h>
#include <utility>

using namespace llvm;
using namespace pantile;

/// In the order of `ElementType`.
static constexpr StringLiteral kTypeNames[] = {
    "bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
    "u32",  "u64", "f16", "bf16", "f32", "f64"};

int64_t pantile::getByteSize(ElementType type) {
  return visitElementType(type,
                          []<typename T>() -> int64_t { return sizeof(T); });
}

bool pantile::isFloat(ElementType type) { return type >= ElementType::F16; }

StringRef pantile::getName(ElementType type) {
  return kTypeNames[static_cast<int>(type)];
}

std::optional<ElementType> pantile::parseElementType(StringRef name) {
  for (auto [index, typeName] : enumerate(kTypeNames))
    if (name == typeName)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

std::string pantile::formatType(ElementType type, ArrayRef<int64_t> shape) {
  return formatv("{0}[{1}]", getName(type),
                 make_range(shape.begin(), shape.end()));
}

Expected<int64_t> pantile::computeByteSize(ElementType type,
                                           ArrayRef<int64_t> shape) {
  if (std::ssize(shape) > limits::kRank)
    return createStringError("rank " + Twine(shape.size()) +
                             " is above the limit of " + Twine(limits::kRank));
  // Zeros are left out, so that the strides of an empty tensor are bounded too.
  int64_t bytes = getByteSize(type);
  for (int64_t size : shape) {
    if (size < 0)
      return createStringError(formatType(type, shape) +
                               " has a negative size");
    if (MulOverflow(bytes, std::max<int64_t>(size, 1), bytes) ||
        bytes > limits::kTensorBytes)
      return createStringError(
          formatType(type, shape) + " is above the limit of " +
          Twine(limits::kTensorBytes) + " bytes for a tensor");
  }
  return is_contained(shape, 0) ? 0 : bytes;
}

Tensor::Tensor(ElementType type, ArrayRef<int64_t> shape, const void *data,
               std::shared_ptr<const void> owner)
    : type(type), shape(shape), numElements(product_of(shape)),
      data(static_cast<const char *>(data)), owner(std::move(owner)) {}

Expected<Tensor> Tensor::allocate(ElementType type, ArrayRef<int64_t> shape) {
  Expected<int64_t> bytes = computeByteSize(type, shape);
  if (!bytes)
    return bytes.takeError();
  // Only calloc knows that fresh pages are zero already, and it cannot align.
  constexpr size_t kAlignment = 64;
  size_t space = *bytes + kAlignment;
  std::shared_ptr<void> block(std::calloc(space, 1), std::free);
  void *start = block.get();
  if (!start)
    return createStringError("not enough memory for the " + Twine(*bytes) +
                             " bytes of " + formatType(type, shape));
  // Huge pages are quicker to fill and to read.
  constexpr int64_t kHugePage = 2 << 20;
  if (*bytes >= 2 * kHugePage) {
    size_t skipped = offsetToAlignedAddr(start, Align(kHugePage));
    madvise(static_cast<char *>(start) + skipped,
            alignDown(space - skipped, kHugePage), MADV_HUGEPAGE);
  }
  return Tensor(type, shape, std::align(kAlignment, *bytes, start, space),
                std::move(block));
}

Expected<Tensor> Tensor::fromBytes(ElementType type, ArrayRef<int64_t> shape,
                                   StringRef bytes,
                                   std::shared_ptr<const void> owner) {
  Expected<int64_t> needed = computeByteSize(type, shape);
  if (!needed)
    return needed.takeError();
  if (*needed != std::ssize(bytes))
    return createStringError(formatType(type, shape) + " needs " +
                             Twine(*needed) + " bytes, but has " +
                             Twine(bytes.size()));
  if (isAddrAligned(Align(getByteSize(type)), bytes.data()))
    return Tensor(type, shape, bytes.data(), std::move(owner));
  Expected<Tensor> aligned = allocate(type, shape);
  if (aligned)
    copy(bytes, aligned->getMutableBytes().begin());
  return aligned;
}

double Tensor::getAsDouble(int64_t index) const {
  return visitElementType(type, [&]<typename T>() {
    return static_cast<double>(getValues<T>()[index]);
  });
}

/// Whether converting `value` to `To` is allowed.
template <typename To, typename From>
static bool canConvert(From value) {
  auto real = static_cast<double>(value);
  if constexpr (std::is_same_v<To, Boolean>)
    return real == 0 || real == 1;
  else if constexpr (std::is_integral_v<To> && std::is_integral_v<From>)
    return std::in_range<To>(value);
  else if constexpr (std::is_integral_v<To>)
    return isInRange<To>(real) &&
           static_cast<double>(static_cast<To>(real)) == real;
  else
    return true;
}

/// Converts up to the first value that is refused, and returns its index.
template <typename To, typename From>
static int64_t convertValues(const From *from, To *to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (!canConvert<To>(from[i]))
      return i;
    // A 64-bit integer would lose bits on its way through a double.
    if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To>)
      to[i] = static_cast<To>(from[i]);
    else
      to[i] = static_cast<To>(static_cast<double>(from[i]));
  }
  return count;
}

Expected<Tensor> Tensor::convertTo(ElementType newType) const {
  if (newType == type)
    return *this;
  Expected<Tensor> result = allocate(newType, shape);
  if (!result)
    return result;
  int64_t converted = visitElementType(type, [&]<typename From>() {
    return visitElementType(newType, [&]<typename To>() {
      return convertValues(getValues<From>().data(),
                           result->getMutableValues<To>().data(), numElements);
    });
  });
  if (converted == numElements)
    return result;
  char value[32] = {};
  std::to_chars(value, std::end(value) - 1, getAsDouble(converted));
  return createStringError("element " + Twine(converted) + " is " + value +
                           ", which " + getName(newType) +
                           " cannot hold exactly");
}

Expected<Tensor> Tensor::reshape(ArrayRef<int64_t> newShape) const {
  Expected<int64_t> bytes = computeByteSize(type, newShape);
  if (!bytes)
    return bytes.takeError();
  if (*bytes != std::ssize(getBytes()))
    return createStringError("cannot reshape " + formatType(type, shape) +
                             " to " + formatType(type, newShape));
  return Tensor(type, newShape, data, owner);
}
