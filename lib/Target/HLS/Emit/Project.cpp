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

static constexpr const char *kMakefile =
    R"(# All but `synth`, which needs Vitis HLS, need only a C++14 compiler.
#   csim        runs the testbench
#   concurrent  runs it with a thread for each process and the real FIFO depths
#   count       runs it, and counts the products and the words of streams and ports
#   host        runs the host example
CXXFLAGS ?= -O1 -Wall -Wextra
FLAGS = -std=c++14 -pthread -ffp-contract=off -Wno-unknown-pragmas -Istand_in
FLAGS_concurrent = -DPANTILE_CONCURRENT
FLAGS_count = -DPANTILE_COUNT
DESIGN = {0}.cpp $(wildcard *.h)

.PHONY: csim concurrent count host synth
csim concurrent count host: %: {0}_%
	./$<

{0}_csim {0}_concurrent {0}_count: {0}_%: {0}_tb.cpp $(DESIGN)
	$(CXX) $(FLAGS) $(FLAGS_$*) $(CXXFLAGS) {0}.cpp $< -o $@

{0}_host: {0}_host.cpp $(DESIGN)
	$(CXX) $(FLAGS) $(CXXFLAGS) {0}.cpp $< -o $@

synth:
	vitis-run --mode hls --tcl run_hls.tcl
)";

/// {1} is the part, {2} the clock, and {3} lists the testbench's data.
static constexpr const char *kTcl =
    R"(open_component -reset {0}_component -flow_target vivado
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

Error hls::writeProject(OutputDirectory &directory, const Project &project) {
  const std::string &name = project.signature.name;
  SmallVector<std::pair<std::string, std::string>> files;
  std::string tclData, configData;
  auto addData = [&](const std::string &file) {
    tclData += "add_files -tb " + file + "\n";
    configData += "tb.file=" + file + "\n";
  };
  std::array<int, 2> counts = {};
  for (const Port &port : project.ports) {
    files.emplace_back(formatv("{0}_{1}.bin",
                               port.isOutput ? "expected" : "input",
                               counts[port.isOutput]++),
                       port.samples);
    addData(files.back().first);
  }
  bool hasSegments = isEngine(project.design);
  if (hasSegments)
    addData("weights.bin");
  for (auto [file, contents] : getStandIns())
    files.emplace_back("stand_in/" + file.str(), contents);

  Sources sources = printSources(project.design, name);
  std::string clock = formatv("{0:F3}", project.platform.clockNanoseconds);
  const std::string &part = project.platform.device.part;
  files.append(
      {{name + ".h", sources.header},
       {name + ".cpp", sources.body},
       {name + "_host.h", getHostHeader(project)},
       {name + "_host.cpp", getHostExample(project)},
       {name + "_launch.h", getLaunchHeader(project)},
       {name + "_tb.cpp", getTestbench(project)},
       {"Makefile", formatv(kMakefile, name)},
       {"run_hls.tcl", formatv(kTcl, name, part, clock, tclData)},
       {"hls_config.cfg", formatv(kConfig, name, part, clock, configData)},
       {"report.json", getJsonReport(project)},
       {"summary.txt", getSummary(project)}});
  for (const auto &[file, contents] : files)
    if (Error error = directory.write(file, contents))
      return error;
  if (hasSegments)
    return directory.write("weights.bin", [&](raw_ostream &stream) {
      writeSegments(stream, project);
    });
  return sources.roms.empty()
             ? Error::success()
             : directory.write(name + "_weights.h", [&](raw_ostream &stream) {
                 printRoms(stream, project, sources);
               });
}
