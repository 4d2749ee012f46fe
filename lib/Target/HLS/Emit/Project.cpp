//===- Project.cpp - A design as a Vitis HLS project ----------------------===//
//
// The only text from the model in these files is its name, an identifier.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

static constexpr const char *kMakefile = R"(# All but `synth`, which needs Vitis HLS, need only a C++14 compiler.
#   csim        runs the testbench
#   concurrent  runs it with a thread for each process and the real FIFO depths
#   count       runs it, and counts the products and the words of each stream
CXXFLAGS ?= -O1 -Wall -Wextra
FLAGS_concurrent = -DPANTILE_CONCURRENT
FLAGS_count = -DPANTILE_COUNT

.PHONY: csim concurrent count synth
csim concurrent count: %: {0}_%
	./$<

{0}_csim {0}_concurrent {0}_count: {0}_%: {0}.cpp {0}_tb.cpp {0}.h {0}_weights.h
	$(CXX) -std=c++14 -pthread -Wno-unknown-pragmas -Istand_in $(FLAGS_$*) $(CXXFLAGS) {0}.cpp {0}_tb.cpp -o $@

synth:
	vitis-run --mode hls --tcl run_hls.tcl
)";

/// {1} is the part, {2} the clock, and {3} lists the testbench's data.
static constexpr const char *kTcl = R"(open_component -reset {0}_component -flow_target vivado
add_files {0}.cpp
add_files -tb {0}_tb.cpp
{3}set_top {0}
set_part {1}
create_clock -period {2}
csim_design
csynth_design
cosim_design
export_design -format ip_catalog
exit
)";

static constexpr const char *kConfig = R"(part={1}

[hls]
clock={2}ns
flow_target=vivado
package.output.format=ip_catalog
syn.file={0}.cpp
syn.top={0}
tb.file={0}_tb.cpp
{3})";

static void printRom(raw_ostream &stream, StringRef name, RomOp rom, ArrayRef<char> bytes) {
  constexpr size_t kPerLine = 8;
  mlir::Type element = rom.getType().getElementType();
  int64_t count = std::ssize(bytes) / nn::getElementBytes(element);
  auto elements = mlir::DenseElementsAttr::getFromRawBuffer(mlir::RankedTensorType::get(count, element), bytes);
  stream << formatv("\nstatic const {0} {1}[{2}][{3}] = {{\n", getCType(element), name, rom.getType().getDimSize(0),
                    rom.getType().getDimSize(1));
  for (int64_t address : seq(rom.getType().getDimSize(0))) {
    int64_t first = nn::getInterval(rom.getContents().getResult(0), nn::Interval{address, address}, {}).min;
    stream << "    {";
    for (auto [bank, offset] : enumerate(rom.getOffsets())) {
      stream << (bank == 0 ? "" : bank % kPerLine == 0 ? ",\n     " : ", ");
      int64_t index = first + offset;
      stream << (index < 0 || index >= count ? "0" : getLiteral(elements.getValues<mlir::TypedAttr>()[index]));
    }
    stream << "},\n";
  }
  stream << "};\n";
}

Error hls::writeProject(OutputDirectory &directory, const Project &project) {
  const std::string &name = project.name;
  SmallVector<std::pair<std::string, std::string>> files;
  std::string tclData, configData;
  std::array<int, 2> counts = {};
  for (const Port &port : project.ports) {
    std::string file = formatv("{0}_{1}.bin", port.isOutput ? "expected" : "input", counts[port.isOutput]++);
    files.emplace_back(file, toStringRef(port.sample.getBytes()));
    tclData += "add_files -tb " + file + "\n";
    configData += "tb.file=" + file + "\n";
  }
  for (auto [file, contents] : getStandIns())
    files.emplace_back("stand_in/" + file.str(), contents);

  Sources sources = printSources(project.design, name);
  std::string clock = formatv("{0:F3}", project.platform.clockNanoseconds);
  const std::string &part = project.platform.device.part;
  files.append({{name + ".h", sources.header},
                {name + ".cpp", sources.body},
                {name + "_tb.cpp", getTestbench(project)},
                {"Makefile", formatv(kMakefile, name)},
                {"run_hls.tcl", formatv(kTcl, name, part, clock, tclData)},
                {"hls_config.cfg", formatv(kConfig, name, part, clock, configData)},
                {"report.json", getJsonReport(project)},
                {"summary.txt", getSummary(project)}});
  for (const auto &[file, contents] : files)
    if (Error error = directory.write(file, contents))
      return error;
  return directory.write(name + "_weights.h", [&](raw_ostream &stream) {
    stream << "// These become ROM. Each row is what one iteration reads, and each column a bank.\n\n#include <cmath>\n";
    for (auto [array, rom] : sources.roms)
      printRom(stream, array, rom, project.weights[rom.getPrepared()]);
  });
}
