//===- TensorReader.cpp - The tensors of an ONNX file ---------------------===//
//
// Elements come as raw bytes, as a list of numbers, or from another file.
//
//===----------------------------------------------------------------------===//

#include "TensorReader.h"
#include "pantile/Support/Files.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::onnx;

Expected<ElementType> pantile::onnx::decodeElementType(int64_t code) {
  static constexpr StringLiteral kNames[] = {"undefined",
                                             "f32",
                                             "u8",
                                             "i8",
                                             "u16",
                                             "i16",
                                             "i32",
                                             "i64",
                                             "string",
                                             "bool",
                                             "f16",
                                             "f64",
                                             "u32",
                                             "u64",
                                             "complex64",
                                             "complex128",
                                             "bf16",
                                             "float8e4m3fn",
                                             "float8e4m3fnuz",
                                             "float8e5m2",
                                             "float8e5m2fnuz",
                                             "uint4",
                                             "int4",
                                             "float4e2m1",
                                             "float8e8m0",
                                             "uint2",
                                             "int2",
                                             "float6e2m3",
                                             "float6e3m2"};
  std::string name = code >= 0 && code < std::ssize(kNames)
                         ? kNames[code].str()
                         : std::to_string(code);
  if (std::optional<ElementType> type = parseElementType(name))
    return *type;
  return createStringError("the element type '" + name + "' is not supported");
}

/// Keeps the low bytes of each number, which is right for every type.
template <typename Numbers>
static Expected<Tensor> fromNumbers(ElementType type, ArrayRef<int64_t> shape,
                                    const Numbers &numbers) {
  int64_t width = getByteSize(type);
  Expected<int64_t> bytes = computeByteSize(type, shape);
  if (!bytes)
    return bytes.takeError();
  if (*bytes / width != numbers.size())
    return createStringError(formatType(type, shape) + " needs " +
                             Twine(*bytes / width) + " elements, but has " +
                             Twine(numbers.size()));
  Expected<Tensor> tensor = Tensor::allocate(type, shape);
  for (int index = 0; tensor && index < numbers.size(); ++index)
    std::memcpy(&tensor->getMutableBytes()[index * width], &numbers[index],
                width);
  return tensor;
}

Expected<Tensor> TensorReader::read(const proto::Tensor &tensor) {
  Expected<ElementType> type = decodeElementType(tensor.element());
  if (!type)
    return type.takeError();
  SmallVector<int64_t> shape(tensor.sizes().begin(), tensor.sizes().end());
  if (tensor.is_external())
    return readExternal(tensor, *type, shape);
  if (tensor.has_raw())
    return Tensor::fromBytes(*type, shape, tensor.raw(), model);
  switch (*type) {
  case ElementType::F32:
    return fromNumbers(*type, shape, tensor.floats());
  case ElementType::F64:
    return fromNumbers(*type, shape, tensor.doubles());
  case ElementType::I64:
    return fromNumbers(*type, shape, tensor.int64s());
  case ElementType::U32:
  case ElementType::U64:
    return fromNumbers(*type, shape, tensor.uint64s());
  default:
    return fromNumbers(*type, shape, tensor.int32s());
  }
}

Expected<Tensor> TensorReader::readExternal(const proto::Tensor &tensor,
                                            ElementType type,
                                            ArrayRef<int64_t> shape) {
  Expected<int64_t> needed = computeByteSize(type, shape);
  if (!needed)
    return needed.takeError();
  StringRef name;
  uint64_t offset = 0, length = *needed;
  for (const proto::Tensor::Entry &entry : tensor.external()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      name = value;
    else if ((key == "offset" || key == "length") &&
             value.getAsInteger(10, key == "offset" ? offset : length))
      return createStringError("the " + key + " of its data, '" + value +
                               "', is not a count of bytes");
  }
  if (!staysInsideFolder(name))
    return createStringError("its data file '" + name +
                             "' is outside the model's folder");
  if (path.empty())
    return createStringError(
        "its data is in the file '" + name +
        "', but the model has no folder; pass the model's path");

  SmallString<256> whole = sys::path::parent_path(path);
  sys::path::append(whole, name);
  std::shared_ptr<MemoryBuffer> &file = files[name];
  if (!file) {
    if (Error error = mapFile(whole).moveInto(file))
      return error;
    opened.emplace_back(whole);
  }
  size_t size = file->getBufferSize();
  if (offset > size || length > size - offset)
    return createFileError(
        whole, createStringError("the file has " + Twine(size) +
                                 " bytes, too few for " + Twine(length) +
                                 " at offset " + Twine(offset)));
  return Tensor::fromBytes(type, shape,
                           file->getBuffer().substr(offset, length), file);
}
