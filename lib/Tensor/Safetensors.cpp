//===- Safetensors.cpp - Reading and writing safetensors ------------------===//
//
// The format demands that the tensors cover the data exactly, with no gap and
// no overlap, so that a file can hide nothing else.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Safetensors.h"

#include "pantile/Support/Files.h"
#include "pantile/Support/OutputDirectory.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

#include <tuple>

using namespace llvm;
using namespace pantile;

static constexpr size_t kLengthBytes = 8;
/// Set by the format.
static constexpr uint64_t kMaxHeaderBytes = 100'000'000;
static constexpr StringLiteral kMetadataKey = "__metadata__";

namespace {
/// What the header says about one tensor.
struct Entry {
  StringRef name;
  ElementType type;
  std::vector<int64_t> shape;
  uint64_t begin;
  uint64_t end;
};
} // namespace

static Error createTensorError(StringRef name, const Twine &cause) {
  return createStringError("tensor '" + name + "': " + cause);
}

/// Whether a header follows the length. The length itself can be any bytes,
/// even another format's magic number.
static bool opensHeader(StringRef contents) {
  return contents.substr(kLengthBytes).starts_with("{");
}

static bool isPyTorchPickle(StringRef contents) {
  bool isPickle = contents.size() > 1 && contents[0] == '\x80' &&
                  contents[1] >= 2 && contents[1] <= 5;
  return !opensHeader(contents) && (isPickle || contents.starts_with("PK\3\4"));
}

static Error createPickleError(StringRef path) {
  // A JSON string is a Python string too.
  json::Value literal = json::isUTF8(path) ? path.str() : json::fixUTF8(path);
  return createStringError(
      formatv(
          "this is a pickle or zip archive such as torch.save writes, not a "
          "safetensors file; convert it in Python with:\n"
          "  import torch, safetensors.torch as st; "
          "st.save_file({{k: v.contiguous().clone() for k, v in "
          "torch.load({0}, "
          "\"cpu\", weights_only=True).items()}, \"model.safetensors\")",
          literal)
          .str());
}

static Expected<StringRef> findHeader(StringRef contents) {
  if (contents.size() <= kLengthBytes)
    return createStringError("the file is truncated: it has only " +
                             Twine(contents.size()) + " bytes");
  if (!opensHeader(contents))
    return createStringError("not a safetensors file");
  uint64_t length = support::endian::read64le(contents.data());
  if (length > kMaxHeaderBytes)
    return createStringError("a header of " + Twine(length) +
                             " bytes is above the format's limit of " +
                             Twine(kMaxHeaderBytes));
  StringRef header = contents.substr(kLengthBytes, length);
  if (header.size() < length)
    return createStringError("the file is truncated: its header needs " +
                             Twine(length) + " bytes, but has " +
                             Twine(header.size()));
  return header;
}

static Expected<Entry> parseEntry(StringRef name, const json::Value &value) {
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<uint64_t> offsets;
  json::Path::Root root("entry");
  json::ObjectMapper fields(value, root);
  if (!fields || !fields.map("dtype", dtype) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return createTensorError(name, toString(root.getError()));

  std::optional<ElementType> type = parseElementType(StringRef(dtype).lower());
  if (!type || getName(*type).upper() != dtype)
    return createTensorError(name, "unsupported dtype '" + dtype + "'");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    return createTensorError(name, "data_offsets must be [begin, end]");
  return Entry{name, *type, std::move(shape), offsets[0], offsets[1]};
}

/// Returns the entries in the order of their bytes.
static Expected<std::vector<Entry>> parseEntries(const json::Object &header) {
  std::vector<Entry> entries;
  for (const auto *member : json::sortedElements(header)) {
    if (StringRef(member->first) == kMetadataKey)
      continue;
    Expected<Entry> entry = parseEntry(member->first, member->second);
    if (!entry)
      return entry.takeError();
    entries.push_back(std::move(*entry));
  }
  sort(entries, [](const Entry &left, const Entry &right) {
    return std::tie(left.begin, left.end, left.name) <
           std::tie(right.begin, right.end, right.name);
  });
  return entries;
}

static Error checkCoverage(ArrayRef<Entry> entries, uint64_t dataBytes) {
  uint64_t covered = 0;
  for (const Entry &entry : entries) {
    if (entry.begin != covered)
      return createTensorError(
          entry.name, "its bytes start at " + Twine(entry.begin) +
                          ", but those before it end at " + Twine(covered));
    covered = entry.end;
  }
  if (covered > dataBytes)
    return createStringError("the file is truncated: its tensors need " +
                             Twine(covered) + " bytes, but have " +
                             Twine(dataBytes));
  if (covered < dataBytes)
    return createStringError(Twine(dataBytes - covered) +
                             " stray bytes follow the last tensor");
  return Error::success();
}

static Error parseMetadata(const json::Object &header,
                           SafetensorsMetadata *metadata) {
  std::optional<SafetensorsMetadata> parsed;
  json::Path::Root root;
  const json::Value *value = header.get(kMetadataKey);
  if (value && !json::fromJSON(*value, parsed, root))
    return createStringError(kMetadataKey + " must map strings to strings");
  if (metadata)
    *metadata = parsed.value_or(SafetensorsMetadata());
  return Error::success();
}

Expected<NamedTensors>
pantile::parseSafetensors(StringRef contents,
                          const std::shared_ptr<const void> &owner,
                          SafetensorsMetadata *metadata) {
  Expected<StringRef> text = findHeader(contents);
  if (!text)
    return text.takeError();
  Expected<json::Object> header = parseJsonObject(*text);
  if (!header)
    return header.takeError();
  if (Error error = parseMetadata(*header, metadata))
    return error;
  Expected<std::vector<Entry>> entries = parseEntries(*header);
  if (!entries)
    return entries.takeError();
  StringRef data = contents.drop_front(kLengthBytes + text->size());
  if (Error error = checkCoverage(*entries, data.size()))
    return error;

  NamedTensors tensors;
  for (const Entry &entry : *entries) {
    Expected<Tensor> tensor = Tensor::fromBytes(
        entry.type, entry.shape, data.slice(entry.begin, entry.end), owner);
    if (!tensor)
      return createTensorError(entry.name, toString(tensor.takeError()));
    tensors[entry.name.str()] = std::move(*tensor);
  }
  return tensors;
}

Expected<NamedTensors> pantile::readSafetensors(StringRef path,
                                                SafetensorsMetadata *metadata) {
  Expected<std::shared_ptr<MemoryBuffer>> file = mapFile(path);
  if (!file)
    return file.takeError();
  StringRef contents = (*file)->getBuffer();
  if (isPyTorchPickle(contents))
    return createFileError(path, createPickleError(path));
  Expected<NamedTensors> tensors = parseSafetensors(contents, *file, metadata);
  if (!tensors)
    return createFileError(path, tensors.takeError());
  return tensors;
}

void pantile::writeSafetensors(raw_ostream &stream, const NamedTensors &tensors,
                               const SafetensorsMetadata &metadata) {
  auto ordered = to_vector(make_pointer_range(tensors));
  sort(ordered, [](const auto *left, const auto *right) {
    return std::pair(-getByteSize(left->second.getElementType()), left) <
           std::pair(-getByteSize(right->second.getElementType()), right);
  });

  std::string header;
  raw_string_ostream headerStream(header);
  json::OStream json(headerStream);
  json.object([&] {
    if (!metadata.empty())
      json.attributeObject(kMetadataKey, [&] {
        for (const auto &[key, value] : metadata)
          json.attribute(key, value);
      });
    uint64_t offset = 0;
    for (const auto &[name, tensor] : make_pointee_range(ordered)) {
      uint64_t end = offset + tensor.getBytes().size();
      json.attribute(
          name,
          json::Object{{"dtype", getName(tensor.getElementType()).upper()},
                       {"shape", json::Array(tensor.getShape())},
                       {"data_offsets", {offset, end}}});
      offset = end;
    }
  });
  header.resize(alignTo(header.size(), getByteSize(ElementType::F64)), ' ');

  support::endian::write<uint64_t>(stream, header.size(), endianness::little);
  stream << header;
  for (const auto *entry : ordered)
    stream.write(entry->second.getBytes().data(),
                 entry->second.getBytes().size());
}

Error pantile::writeSafetensors(StringRef path, const NamedTensors &tensors,
                                const SafetensorsMetadata &metadata) {
  for (StringRef name : make_first_range(tensors))
    if (name == kMetadataKey || !json::isUTF8(name))
      return createFileError(
          path,
          createTensorError(name, "safetensors does not allow this name"));
  return writeFileAtomically(path, [&](raw_ostream &stream) {
    writeSafetensors(stream, tensors, metadata);
  });
}
