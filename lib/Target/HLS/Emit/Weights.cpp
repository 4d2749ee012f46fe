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
  int64_t count = std::ssize(bytes) / nn::getElementBytes(element);
  auto elements = mlir::DenseElementsAttr::getFromRawBuffer(
                      mlir::RankedTensorType::get(count, element), bytes)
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

/// `loops` are those of `hls.segment`, from the innermost.
static void pack(char *to, const char *from, int64_t bytes,
                 ArrayRef<int64_t> loops) {
  if (loops.empty())
    return (void)std::copy_n(from, bytes, to);
  ArrayRef<int64_t> loop = loops.take_back(5);
  for (int64_t point : seq(loop[0]))
    pack(to + (point / loop[2] * loop[3] + point % loop[2] * loop[4]) * bytes,
         from + point * loop[1] * bytes, bytes, loops.drop_back(5));
}

void hls::writeSegments(raw_ostream &stream, const Project &project) {
  for (auto segment : mlir::ModuleOp(project.design).getOps<SegmentOp>()) {
    if (segment.getContents() != Contents::Weights)
      continue;
    ArrayRef<char> source = project.weights[segment.getNumber()];
    std::string image(segment.getBytes(), 0);
    int64_t bytes = nn::getElementBytes(segment.getElement());
    if (std::optional<ArrayRef<int64_t>> packing = segment.getPacking())
      pack(image.data(), source.data() + packing->front() * bytes, bytes,
           packing->drop_front());
    else
      copy(source.take_front(image.size()), image.begin());
    stream << image;
  }
}
