//===- Host.cpp - A host's side of a design -------------------------------===//
//
// A host and a design share one block of memory. The testbench uses the same
// class that a program on a board does, so that class is tested.
//
//===----------------------------------------------------------------------===//

#include "Spelling.h"
#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

void hls::placePorts(Project &project) {
  constexpr int64_t kPage = 4096;
  mlir::func::FuncOp top = getTop(project.design);
  if (isEngine(project.design)) {
    auto memory = cast<ChannelType>(top.getArgumentTypes().front());
    project.memoryBytes = memory.getWords() * memory.getBits() / 8;
    auto port = project.ports.begin();
    for (auto segment : project.design.getOps<SegmentOp>()) {
      if (segment.getContents() != Contents::Input &&
          segment.getContents() != Contents::Output)
        continue;
      std::tie(port->offset, port->bytes, port->element) = std::tuple(
          segment.getOffset(), segment.getBytes(), segment.getElement());
      ++port;
    }
    return;
  }
  for (auto [port, type] : zip_equal(project.ports, top.getArgumentTypes())) {
    port.channel = cast<ChannelType>(type);
    port.element = port.channel.getElement();
    port.bytes = port.channel.getWords() * port.channel.getBits() / 8;
    port.offset = std::exchange(
        project.memoryBytes,
        project.memoryBytes + divideCeilSigned(port.bytes, kPage) * kPage);
  }
}

static constexpr const char *kHeader =
    R"(// What a host does around each run of {0}. It needs nothing from Vitis.
//
// The host and the design share one block of `memory_bytes`, aligned to 64 bytes.
// Call `begin`, run the design, and call `end`. Tensors are row-major.
// {1}

#ifndef PANTILE_{0}_HOST_H
#define PANTILE_{0}_HOST_H

#include <cstdio>
#include <cstring>
#include <stdint.h>
#include <vector>

struct {0}_host {{
  // Element i of a tensor lies at element sum(i[d] * steps[d]) from `offset`.
  struct Tensor {{
    size_t offset, bytes;
    std::vector<size_t> shape, steps;

    size_t count() const {{
      size_t product = 1;
      for (size_t size : shape)
        product *= size;
      return product;
    }
    size_t place(size_t index) const {{
      size_t sum = 0;
      for (size_t d = shape.size(); d-- > 0; index /= shape[d])
        sum += index % shape[d] * steps[d];
      return sum;
    }
  };

  enum : size_t {{ memory_bytes = {2}, weights_offset = {3}, weights_bytes = {4} };
  char *memory;
  // The dynamic sizes, and then the lengths of the states that grow. The top
  // function takes them in this order, after its ports.
  std::vector<int> sizes;

  explicit {0}_host(void *memory) : memory(static_cast<char *>(memory)), sizes({5}) {{ reset(); }

  bool load_weights(const char *path) {{
    size_t bytes = weights_bytes;
    if (bytes == 0)
      return true;
    std::FILE *file = std::fopen(path, "rb");
    bool whole = file && std::fread(memory + weights_offset, 1, bytes, file) == bytes && std::fgetc(file) == EOF;
    return file && std::fclose(file) == 0 && whole;
  }

  // The offset and the bytes of each state.
  static std::vector<std::pair<size_t, size_t>> states() {{ return {{{6}}; }

  void reset() {{
    for (auto state : states())
      std::memset(memory + state.first, 0, state.second);
    sizes.assign(sizes.size(), 0);
  }

{7}
  // False if a dynamic size is out of range, or a state would overflow.
  bool resize({8}) {{
{9}  }

  // Needs the sizes to be set.
  void begin({10}) {{
{11}  }

  // False if an index was out of range. The state's length has then not changed.
  bool end({12}) {{
{13}    return true;
  }

private:
  template <typename Element, typename T> void put(const Tensor &tensor, const T *values) {{
    for (size_t i = 0, count = tensor.count(); i < count; ++i) {{
      Element element = Element(values[i]);
      std::memcpy(memory + tensor.offset + tensor.place(i) * sizeof(element), &element, sizeof(element));
    }
  }
  template <typename Element, typename T> void get(const Tensor &tensor, T *values) const {{
    for (size_t i = 0, count = tensor.count(); i < count; ++i) {{
      Element element;
      std::memcpy(&element, memory + tensor.offset + tensor.place(i) * sizeof(element), sizeof(element));
      values[i] = T(element);
    }
  }
};

#endif
)";

std::string hls::getHostType(ElementType element) {
  if (isFloat(element))
    return element == ElementType::F32 ? "float" : "double";
  return formatv("{0}int{1}_t", getName(element).starts_with("i") ? "" : "u",
                 8 * getByteSize(element));
}

std::string hls::getHostName(const Project &project, const Port &port) {
  int64_t number = &port - project.ports.data();
  return port.isOutput
             ? "output_" + itostr(number - std::ssize(project.signature.inputs))
             : "input_" + itostr(number);
}

std::string hls::getHostHeader(const Project &project) {
  const nn::Signature &signature = project.signature;
  mlir::ModuleOp design = project.design;
  auto symbols = signature.symbols;
  append_range(symbols, make_first_range(signature.lengths));
  auto spell = [&](nn::Size size) {
    if (size.isStatic())
      return size.str();
    auto names = map_to_vector(
        size.getDynamic().getSymbols(), [&](nn::SymbolAttr symbol) {
          return formatv("sizes[{0}]", find(symbols, symbol) - symbols.begin())
              .str();
        });
    return spellIndex(size.getDynamic().getExpr(), names, /*isPositive=*/true);
  };
  auto list = [&](ArrayRef<nn::Size> sizes) {
    return join(map_range(sizes,
                          [&](nn::Size size) {
                            return size.isStatic()
                                       ? spell(size)
                                       : "size_t(" + spell(size) + ")";
                          }),
                ", ");
  };

  std::string tensors, resize, ends;
  std::array<SmallVector<std::string>, 2> parameters;
  std::array<std::string, 2> copies;
  for (const Port &port : project.ports) {
    std::string name = getHostName(project, port);
    tensors += formatv(
        "  // {0}: {1}{2}\n  Tensor {3}() const {{ return {{{4}, {5}, {{{6}}, "
        "{{{7}}}; }\n",
        escapeForComment(port.tensor.name), getName(port.tensor.element),
        escapeForComment(nn::formatShape(port.tensor.shape)), name, port.offset,
        port.bytes, list(port.tensor.shape), list(port.layout.getSteps()));
    parameters[port.isOutput].push_back(
        formatv("{0}{1} *{2}_values", port.isOutput ? "" : "const ",
                getHostType(port.tensor.element), name));
    copies[port.isOutput] += formatv(
        "    {0}<{1}>({2}(), {2}_values);\n", port.isOutput ? "get" : "put",
        port.element.isF32() ? "float" : getCType(port.element), name);
  }
  SmallVector<std::string> sizes, limits, states;
  for (auto [number, symbol] : enumerate(signature.symbols)) {
    sizes.push_back(formatv("int size_{0}", number));
    resize += formatv("    if (size_{0} < {1} || size_{0} > {2}) // {3}\n      "
                      "return false;\n    sizes[{0}] = size_{0};\n",
                      number, symbol.getMin(), symbol.getMax(),
                      escapeForComment(symbol.getName()));
  }
  std::string grown;
  for (auto [symbol, after] : signature.lengths) {
    limits.push_back(formatv("{0} <= {1}", spell(after), symbol.getMax()));
    grown += ", " + spell(after);
  }
  resize +=
      "    return " + (limits.empty() ? "true" : join(limits, " && ")) + ";\n";

  int64_t weightsOffset = 0, weightsBytes = 0;
  DenseMap<uint64_t, uint64_t> oldStates;
  std::string commits;
  for (auto segment : design.getOps<SegmentOp>()) {
    if (segment.getContents() == Contents::Weights) {
      weightsOffset = static_cast<int64_t>(segment.getOffset()) - weightsBytes;
      weightsBytes += static_cast<int64_t>(segment.getBytes());
    } else if (segment.getContents() == Contents::State) {
      oldStates[segment.getNumber()] = segment.getOffset();
      states.push_back(
          formatv("{{{0}, {1}}", segment.getOffset(), segment.getBytes()));
    } else if (segment.getContents() == Contents::NextState) {
      commits += formatv("    std::memcpy(memory + {0}, memory + {1}, {2});\n",
                         oldStates[segment.getNumber()], segment.getOffset(),
                         segment.getBytes());
    } else if (segment.getContents() == Contents::Check) {
      ends += formatv("    if (!memory[{0}])\n      return false;\n",
                      segment.getOffset());
    }
  }
  ends += copies[true] + commits;
  if (!grown.empty()) {
    auto kept = map_range(signature.symbols, [&](nn::SymbolAttr symbol) {
      return spell(nn::Size(symbol));
    });
    ends += "    sizes = {" +
            (kept.empty() ? grown.substr(2) : join(kept, ", ") + grown) +
            "};\n";
  }
  return formatv(kHeader, signature.name,
                 isEngine(design)
                     ? "Every port of the design gets the address of the block."
                     : "Each port, or its DMA, gets the address of its tensor "
                       "in the block.",
                 project.memoryBytes, weightsOffset, weightsBytes,
                 symbols.size(), join(states, ", "), tensors, join(sizes, ", "),
                 resize, join(parameters[false], ", "), copies[false],
                 join(parameters[true], ", "), ends);
}

static constexpr const char *kExample =
    R"(// Runs {0} once, on zeros, and prints the first element of its first result.
//
// As it stands, `launch` calls the C simulation: try `make host`. On a board,
// take `memory` from the driver of a DMA buffer, and have `launch` write the same
// arguments to the IP's registers, start it, and wait until it is done.

#include "{0}_launch.h"

int main() {{
  std::vector<uint64_t> memory({0}_host::memory_bytes / 8 + 1);
  {0}_host host(memory.data());
  if (!host.load_weights("weights.bin") || !host.resize({1}))
    return 1;
{2}  host.begin({3});
  {0}_launch launch(host);
  launch.send();
  if (!launch.run() || !host.end({4}))
    return 1;
  std::printf("%g\n", double(output_0[0]));
}
)";

std::string hls::getHostExample(const Project &project) {
  std::string declarations;
  std::array<SmallVector<std::string>, 2> arguments;
  for (const Port &port : project.ports) {
    std::string name = getHostName(project, port);
    declarations += formatv("  std::vector<{0}> {1}(host.{1}().count());\n",
                            getHostType(port.tensor.element), name);
    arguments[port.isOutput].push_back(name + ".data()");
  }
  return formatv(kExample, project.signature.name,
                 join(map_range(project.runs.front(), itostr), ", "),
                 declarations, join(arguments[false], ", "),
                 join(arguments[true], ", "));
}
