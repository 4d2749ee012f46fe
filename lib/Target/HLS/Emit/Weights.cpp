//===- Weights.cpp - Weights in the order that a design reads them --------===//
//
// The IR says where each element goes, and this is the only code that moves
// them.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Project.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

static void printRom(raw_ostream &stream, StringRef name, RomOp rom,
                     ArrayRef<char> bytes) {
  constexpr size_t kPerLine = 8;
  mlir::Type element = rom.getType().getElementType();
  bool isHalf = element.isInteger(4);
  mlir::Type stored =
      isHalf ? mlir::IntegerType::get(rom.getContext(), 8) : element;
  int64_t count = std::ssize(bytes) / nn::getElementBytes(stored);
  auto elements = mlir::DenseElementsAttr::getFromRawBuffer(
                      mlir::RankedTensorType::get(count, stored), bytes)
                      .getValues<mlir::TypedAttr>();
  stream << formatv("\nstatic const {0} {1}[{2}][{3}] = {{\n",
                    getCType(element), name, rom.getType().getDimSize(0),
                    rom.getType().getDimSize(1));
  for (int64_t address : seq(rom.getType().getDimSize(0))) {
    int64_t first = rom.getContents().compose(ArrayRef(address)).front();
    stream << "    {";
    for (auto [bank, offset] : enumerate(rom.getOffsets())) {
      stream << (bank == 0 ? "" : bank % kPerLine == 0 ? ",\n     " : ", ");
      int64_t index = first + offset;
      stream << (index < 0 || index >= count ? "0"
                 : isHalf
                     ? std::to_string(static_cast<int8_t>(bytes[index]) >> 4)
                     : getLiteral(elements[index]));
    }
    stream << "},\n";
  }
  stream << "};\n";
}

void hls::printRoms(raw_ostream &stream, const Project &project,
                    const Sources &sources) {
  stream << "// These become ROM. Each row is what one iteration reads, and "
            "each column a bank.\n";
  for (auto [array, rom] : sources.roms)
    printRom(stream, array, rom, project.weights[rom.getPrepared()]);
}

/// `loops` are those of `hls.segment`, from the innermost. `first` is a byte of
/// `source`.
static void pack(char *to, ArrayRef<char> source, int64_t first, int64_t bytes,
                 ArrayRef<int64_t> loops) {
  ArrayRef<int64_t> loop = loops.take_back(5);
  for (int64_t start = 0; start < loop[0];
       start += loop[2], to += loop[3] * bytes) {
    for (int64_t point : seq(std::min(loop[2], loop[0] - start))) {
      char *place = to + point * loop[4] * bytes;
      int64_t from = first + (start + point) * loop[1] * bytes;
      if (loops.size() > 5)
        pack(place, source, from, bytes, loops.drop_back(5));
      else if (from >= 0 && from < std::ssize(source))
        std::copy_n(&source[from], bytes, place);
    }
  }
}

void hls::writeSegments(raw_ostream &stream, const Project &project) {
  for (auto segment : mlir::ModuleOp(project.design).getOps<SegmentOp>()) {
    if (segment.getContents() != Contents::Weights)
      continue;
    ArrayRef<char> source = project.weights[segment.getNumber()];
    bool isHalf = segment.getElement().isInteger(4);
    std::string image(segment.getBytes() * (isHalf ? 2 : 1), 0);
    int64_t bytes = isHalf ? 1 : nn::getElementBytes(segment.getElement());
    if (std::optional<ArrayRef<int64_t>> packing = segment.getPacking())
      pack(image.data(), source, packing->front() * bytes, bytes,
           packing->drop_front());
    else
      copy(source.take_front(image.size()), image.begin());
    for (size_t byte : seq(isHalf ? image.size() / 2 : 0))
      image[byte] = static_cast<char>((image[2 * byte] >> 4 & 0x0F) |
                                      (image[2 * byte + 1] & 0xF0));
    stream << StringRef(image).take_front(segment.getBytes());
  }
}
