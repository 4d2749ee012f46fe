//===- Project.cpp - A design as a Vitis HLS project ----------------------===//
//
// The only text from the model in these files is its name, an identifier.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Project.h"
#include "pantile/Dialect/NN/IR/Scalars.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

/// {0} is the name, {1} declares the tensors, {2} reads the inputs, {3} passes
/// them all, and {4} finishes the outputs.
static constexpr const char *kTestbench =
    R"(// Runs {0} on input_N.bin, and compares with expected_N.bin, which pantile's
// unoptimised CPU code gave. With a folder as its argument it reads the inputs
// there and writes output_N.bin instead.

#include "{0}.h"
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace bench {{

static const char *folder;

template <typename T>
static void transfer(std::vector<T> &tensor, const char *role, int index, const char *mode) {{
  std::string path = std::string(folder ? folder : ".") + "/" + role + "_" +
                     std::to_string(index) + ".bin";
  std::FILE *file = std::fopen(path.c_str(), mode);
  size_t count = !file           ? 0
                 : mode[0] == 'r' ? std::fread(tensor.data(), sizeof(T), tensor.size(), file)
                                  : std::fwrite(tensor.data(), sizeof(T), tensor.size(), file);
  if (!file || std::fclose(file) != 0 || count != tensor.size()) {{
    std::fprintf(stderr, "cannot use %s\n", path.c_str());
    std::exit(2);
  }
}

// Floats may differ by 1e-4 of the largest value, as sums are rounded in another
// order. Integers must be equal.
template <typename T>
static bool finish(std::vector<T> &output, int index) {{
  if (folder) {{
    transfer(output, "output", index, "wb");
    return true;
  }
  std::vector<T> expected(output.size());
  transfer(expected, "expected", index, "rb");
  double largest = 0;
  for (T value : expected)
    if (std::isfinite(double(value)))
      largest = std::max(largest, std::fabs(double(value)));
  double tolerance = T(0.5) != 0 ? 1e-4 * largest : -1;
  size_t wrong = 0;
  for (size_t i = 0; i < output.size(); ++i) {{
    double got = double(output[i]), want = double(expected[i]);
    wrong += !(output[i] == expected[i] || std::fabs(got - want) <= tolerance ||
               (std::isnan(got) && std::isnan(want)));
  }
  std::printf("output %d: %zu of %zu values differ\n", index, wrong, output.size());
  return wrong == 0;
}

} // namespace bench

int main(int argc, char **argv) {{
  bench::folder = argc > 1 ? argv[1] : nullptr;
{1}{2}  ::{0}({3});
  bool passed = true;
{4}  if (!bench::folder)
    std::puts(passed ? "PASS" : "FAIL");
  return passed ? 0 : 1;
}
)";

static constexpr const char *kMakefile =
    R"(# `make csim` needs only a C++14 compiler. `make synth` needs Vitis HLS.
CXXFLAGS ?= -O2 -Wall -Wextra

.PHONY: csim synth
csim: {0}_tb
	./{0}_tb

{0}_tb: {0}.cpp {0}_tb.cpp {0}.h {0}_weights.h
	$(CXX) -std=c++14 -Wno-unknown-pragmas $(CXXFLAGS) {0}.cpp {0}_tb.cpp -o $@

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
exit
)";

static constexpr const char *kConfig = R"(part={1}

[hls]
clock={2}ns
flow_target=vivado
syn.file={0}.cpp
syn.top={0}
tb.file={0}_tb.cpp
{3})";

static void printWeights(raw_ostream &stream, const Project &project) {
  constexpr size_t kPerLine = 8;
  stream << "// Constant arrays become ROM in the bitstream.\n\n#include "
            "<cmath>\n#include <stdint.h>\n";
  for (auto [array, start] :
       zip_equal(project.sources.weights, project.weights)) {
    auto [name, type] = array;
    size_t bytes = nn::getElementBytes(type.getElementType());
    stream << formatv("\nstatic const {0} {1}[{2}] = {{",
                      getCType(type.getElementType()), name,
                      type.getNumElements());
    auto elements = mlir::DenseElementsAttr::getFromRawBuffer(
        mlir::RankedTensorType::get(type.getShape(), type.getElementType()),
        ArrayRef(start, bytes * type.getNumElements()));
    for (auto [index, element] :
         enumerate(elements.getValues<mlir::TypedAttr>()))
      stream << (index % kPerLine == 0 ? "\n    " : " ") << getLiteral(element)
             << ",";
    stream << "\n};\n";
  }
}

static std::string getTestbench(const Project &project,
                                mlir::MLIRContext *context) {
  std::string declarations, reads, checks;
  SmallVector<std::string> arguments;
  auto declare = [&](StringRef role, size_t index, const Tensor &tensor) {
    mlir::Type element = nn::getStorageType(
        nn::fromElementType(context, tensor.getElementType()));
    declarations +=
        formatv("  std::vector<{0}> {1}_{2}({3});\n", getCType(element), role,
                index, tensor.getNumElements());
    arguments.push_back(formatv("{0}_{1}.data()", role, index));
  };
  for (auto [index, tensor] : enumerate(project.inputs)) {
    declare("input", index, tensor);
    reads += formatv("  bench::transfer(input_{0}, \"input\", {0}, \"rb\");\n",
                     index);
  }
  for (auto [index, tensor] : enumerate(project.expected)) {
    declare("output", index, tensor);
    checks += formatv("  passed &= bench::finish(output_{0}, {0});\n", index);
  }
  return formatv(kTestbench, project.signature.name, declarations, reads,
                 join(arguments, ", "), checks);
}

Error hls::writeProject(OutputDirectory &directory, const Project &project) {
  const std::string &name = project.signature.name;
  SmallVector<std::pair<std::string, std::string>> files;
  std::string tclData, configData;
  for (auto [role, tensors] :
       {std::pair("input", &project.inputs), {"expected", &project.expected}}) {
    for (auto [index, tensor] : enumerate(*tensors)) {
      std::string file = formatv("{0}_{1}.bin", role, index);
      files.emplace_back(file, toStringRef(tensor.getBytes()));
      tclData += "add_files -tb " + file + "\n";
      configData += "tb.file=" + file + "\n";
    }
  }
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::string clock = formatv("{0:F3}", project.clockNanoseconds);
  json::Value report =
      json::Object{{"architecture", "sequential"},
                   {"device", project.device.name},
                   {"clock_ns", project.clockNanoseconds},
                   {"bram18", project.bram18},
                   {"source", "estimated by pantile, not synthesised"}};
  files.append({{name + ".h", project.sources.header},
                {name + ".cpp", project.sources.body},
                {name + "_tb.cpp", getTestbench(project, &context)},
                {"Makefile", formatv(kMakefile, name)},
                {"run_hls.tcl",
                 formatv(kTcl, name, project.device.part, clock, tclData)},
                {"hls_config.cfg", formatv(kConfig, name, project.device.part,
                                           clock, configData)},
                {"report.json", formatv("{0:2}\n", report)}});
  for (const auto &[file, contents] : files)
    if (Error error = directory.write(file, contents))
      return error;
  return directory.write(name + "_weights.h", [&](raw_ostream &stream) {
    printWeights(stream, project);
  });
}
