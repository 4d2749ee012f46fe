//===- Npy.cpp - Reading and writing NumPy arrays -------------------------===//
//
// A .npy file is a magic string, a version, the length of a header, that header
// as a Python dictionary, and the elements.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Npy.h"

#include "pantile/Support/Files.h"
#include "pantile/Support/OutputDirectory.h"
#include "pantile/Tensor/Transpose.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

using namespace llvm;
using namespace pantile;

static constexpr StringLiteral kMagic = "\x93NUMPY";

/// NumPy's codes for the types, in the order of `ElementType`.
static constexpr StringLiteral kTypeCodes[] = {"b1", "i1", "i2", "i4", "i8",
                                               "u1", "u2", "u4", "u8", "f2",
                                               "V2", "f4", "f8"};

namespace {
struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

/// Parses the few Python literals that a header can hold.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  /// header ::= `{` (field `,`)* field? `}`
  Expected<Header> parse() {
    if (!parseList("{", "}", [&] { return parseField(); }) ||
        !rest.ltrim().empty()) {
      if (!header.descr && rest.starts_with("["))
        return createStringError("structured arrays are not supported");
      return createStringError("the header is malformed");
    }
    if (!header.descr || !header.fortranOrder || !header.shape)
      return createStringError(
          "the header needs 'descr', 'fortran_order' and 'shape'");
    return header;
  }

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseList(StringRef open, StringRef close,
                 function_ref<bool()> parseElement) {
    if (!consume(open))
      return false;
    while (!consume(close)) {
      if (!parseElement())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (consume(quote)) {
        StringRef text;
        std::tie(text, rest) = rest.split(quote);
        return text;
      }
    }
    return std::nullopt;
  }

  /// field ::= `'descr':` string
  ///         | `'fortran_order':` (`True` | `False`)
  ///         | `'shape':` `(` (size `,`)* size? `)`
  bool parseField() {
    std::optional<StringRef> key = parseString();
    if (!consume(":"))
      return false;
    if (key == "descr") {
      header.descr = parseString();
      return header.descr.has_value();
    }
    if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      return *header.fortranOrder || consume("False");
    }
    header.shape.emplace();
    return key == "shape" && parseList("(", ")", [&] { return parseSize(); });
  }

  /// size ::= integer `L`?
  bool parseSize() {
    if (rest.consumeInteger(10, header.shape->emplace_back()))
      return false;
    consume("L");
    return true;
  }

  StringRef rest;
  Header header;
};
} // namespace

/// Returns the header's text, and leaves only the elements in `contents`.
static Expected<StringRef> takeHeader(StringRef &contents) {
  if (contents.starts_with("PK\3\4"))
    return createStringError("this is a zip archive such as .npz, not a .npy "
                             "file; save one array with numpy.save");
  if (!kMagic.starts_with(contents.take_front(kMagic.size())))
    return createStringError("not a .npy file");
  contents = contents.substr(kMagic.size());

  // Any header is longer than the two more bytes that version 1 needs here.
  constexpr size_t kVersionBytes = 2;
  if (contents.size() >= kVersionBytes + sizeof(uint32_t)) {
    unsigned major = contents.bytes_begin()[0];
    unsigned minor = contents.bytes_begin()[1];
    if (major < 1 || major > 3 || minor != 0)
      return createStringError("unsupported .npy version %u.%u", major, minor);
    contents = contents.drop_front(kVersionBytes);
    size_t length = major == 1 ? support::endian::read16le(contents.data())
                               : support::endian::read32le(contents.data());
    contents = contents.drop_front(major == 1 ? 2 : 4);
    if (length <= contents.size()) {
      StringRef header = contents.take_front(length);
      contents = contents.drop_front(length);
      return header;
    }
  }
  return createStringError("the file is truncated inside its header");
}

static Expected<ElementType> parseDescr(StringRef descr) {
  const auto *code =
      find(kTypeCodes, descr.substr(descr.find_first_of("<>|=") == 0));
  if (code == std::end(kTypeCodes))
    return createStringError(
        "unsupported dtype '" + descr +
        "'; save an array of booleans, integers or floats");
  return static_cast<ElementType>(code - kTypeCodes);
}

/// Copies the elements of `stored` into C order and the host's byte order.
static Expected<Tensor> reorder(const Tensor &stored, bool fortranOrder,
                                bool bigEndian) {
  SmallVector<int64_t> shape(stored.getShape());
  auto order = to_vector(seq(std::ssize(shape)));
  if (fortranOrder) {
    std::ranges::reverse(shape);
    std::ranges::reverse(order);
  }
  Expected<Tensor> result = transpose(cantFail(stored.reshape(shape)), order);
  if (!result || !bigEndian)
    return result;
  int64_t width = getByteSize(stored.getElementType());
  MutableArrayRef<char> bytes = result->getMutableBytes();
  for (char *element = bytes.begin(); element != bytes.end(); element += width)
    std::reverse(element, element + width);
  return result;
}

Expected<Tensor> pantile::parseNpy(StringRef contents,
                                   std::shared_ptr<const void> owner) {
  Expected<StringRef> text = takeHeader(contents);
  if (!text)
    return text.takeError();
  Expected<Header> header = HeaderParser(*text).parse();
  if (!header)
    return header.takeError();
  Expected<ElementType> type = parseDescr(*header->descr);
  if (!type)
    return type.takeError();
  Expected<int64_t> bytes = computeByteSize(*type, *header->shape);
  if (!bytes)
    return bytes.takeError();

  Expected<Tensor> stored =
      Tensor::fromBytes(*type, *header->shape, contents, std::move(owner));
  if (!stored && *bytes > std::ssize(contents))
    return createStringError("the file is truncated: " +
                             toString(stored.takeError()));
  bool bigEndian = header->descr->starts_with(">");
  if (stored && (*header->fortranOrder || bigEndian))
    return reorder(*stored, *header->fortranOrder, bigEndian);
  return stored;
}

Expected<Tensor> pantile::readNpy(StringRef path) {
  Expected<std::shared_ptr<MemoryBuffer>> file = mapFile(path);
  if (!file)
    return file.takeError();
  Expected<Tensor> tensor = parseNpy((*file)->getBuffer(), *file);
  if (!tensor)
    return createFileError(path, tensor.takeError());
  return tensor;
}

void pantile::writeNpy(raw_ostream &stream, const Tensor &tensor) {
  ElementType type = tensor.getElementType();
  ArrayRef<int64_t> shape = tensor.getShape();
  std::string header = formatv(
      "{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
      getByteSize(type) == 1 ? "|" : "<", kTypeCodes[static_cast<int>(type)],
      make_range(shape.begin(), shape.end()), shape.size() == 1 ? "," : "");
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  header.resize(alignTo(kPrefixBytes + header.size() + 1, 64) - kPrefixBytes,
                ' ');
  header.back() = '\n';

  stream << kMagic << '\1' << '\0';
  support::endian::write<uint16_t>(stream, header.size(), endianness::little);
  stream << header;
  stream.write(tensor.getBytes().data(), tensor.getBytes().size());
}

Error pantile::writeNpy(StringRef path, const Tensor &tensor) {
  return writeFileAtomically(
      path, [&](raw_ostream &stream) { writeNpy(stream, tensor); });
}
