//===- Testbench.cpp - C simulation of a design ---------------------------===//
//
// The testbench, and the class through which it starts the design.
//
//===----------------------------------------------------------------------===//

#include "Spelling.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

/// {1} declares the streams, {2} fills them, {3} are the top function's
/// arguments, and {4} empties the streams.
static constexpr const char *kLaunch =
    R"(// Starts {0} in simulation, as a driver and a DMA would on a board.

#ifndef PANTILE_{0}_LAUNCH_H
#define PANTILE_{0}_LAUNCH_H

#include "{0}.h"
#include "{0}_host.h"

#ifndef PANTILE_PORT
#define PANTILE_PORT(words, number) words
#endif

struct {0}_launch {{
  explicit {0}_launch({0}_host &host) : host(host) {{}

  // Queues the inputs that are in memory as a frame of each AXI-Stream.
  void send() {{
{2}  }

  // False if a frame of results has a wrong TLAST or TKEEP.
  bool run() {{
    bool framed = true;
    ::{0}({3});
{4}    return framed;
  }

private:
  template <typename Word> Word *at(size_t offset) {{ return reinterpret_cast<Word *>(host.memory + offset); }

  template <typename Word> void send(hls::stream<hls::axis<Word, 0, 0, 0>> &beats, const {0}_host::Tensor &tensor) {{
    for (size_t i = 0, count = tensor.bytes / sizeof(Word); i < count; ++i) {{
      hls::axis<Word, 0, 0, 0> beat;
      beat.data = at<Word>(tensor.offset)[i];
      beat.keep = beat.strb = -1;
      beat.last = i + 1 == count;
      beats.write(beat);
    }
  }

  template <typename Word> bool receive(hls::stream<hls::axis<Word, 0, 0, 0>> &beats, const {0}_host::Tensor &tensor) {{
    bool framed = true;
    for (size_t i = 0, count = tensor.bytes / sizeof(Word); i < count; ++i) {{
      hls::axis<Word, 0, 0, 0> beat = beats.read();
      at<Word>(tensor.offset)[i] = beat.data;
      framed &= bool(beat.last) == (i + 1 == count) && ~beat.keep == 0;
    }
    return framed;
  }

  {0}_host &host;
{1}};

#endif
)";

static bool hasStreams(const Project &project) {
  return project.ports.front().channel &&
         project.ports.front().channel.getLink() == Link::Axis;
}

std::string hls::getLaunchHeader(const Project &project) {
  std::string streams, sends, receives;
  SmallVector<std::string> arguments;
  size_t sizes = 0;
  for (auto [number, type] :
       enumerate(getTop(project.design).getArgumentTypes())) {
    auto channel = dyn_cast<ChannelType>(type);
    if (!channel) {
      arguments.push_back(formatv("host.sizes[{0}]", sizes++));
      continue;
    }
    std::string name = isEngine(project.design)
                           ? ""
                           : getHostName(project, project.ports[number]);
    if (channel.getLink() == Link::Master) {
      arguments.push_back(
          formatv("PANTILE_PORT((at<{0}>({1})), {2})", getWordType(channel),
                  name.empty() ? "0" : "host." + name + "().offset", number));
      continue;
    }
    streams += formatv("  hls::stream<hls::axis<{0}, 0, 0, 0>> {1};\n",
                       getWordType(channel), name);
    arguments.push_back(name);
    if (project.ports[number].isOutput)
      receives += formatv("    framed &= receive({0}, host.{0}());\n", name);
    else
      sends += formatv("    send({0}, host.{0}());\n", name);
  }
  return formatv(kLaunch, project.signature.name, streams, sends,
                 join(arguments, ",\n        "), receives);
}

/// {1} lists the runs and {2} passes one's sizes. {3} declares the files, {4}
/// reads the inputs, {5} makes room for the outputs and passes them, and {6}
/// checks them.
static constexpr const char *kTestbench =
    R"(// Runs {0} on input_N.bin, and compares with expected_N.bin, which pantile's
// unoptimised CPU code gave. The files hold row-major tensors, run after run.
//
// With a folder and the dynamic sizes as its arguments, it runs once on the inputs
// in that folder. It leaves there output_N.bin, their shapes and the state.

#include "{0}_launch.h"
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>

namespace {0}_bench {{

std::string folder;

void stop(const std::string &message, int status) {{
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(status);
}

template <typename T> struct File {{
  File(const char *role, int index) : path((folder.empty() ? "." : folder) + "/" + role + "_" + std::to_string(index) + ".bin"), index(index), stream(path, std::ios::binary) {{}

  const T *read(size_t count) {{
    wanted.resize(count);
    if (!stream.read(reinterpret_cast<char *>(wanted.data()), count * sizeof(T)))
      stop("cannot use " + path, 2);
    return wanted.data();
  }

  T *reserve(size_t count) {{
    given.assign(count, 0);
    return given.data();
  }

  // Floats may differ by 1e-4 of the largest value, as sums are rounded in another
  // order. Integers must be equal.
  bool finish(const {0}_host::Tensor &tensor) {{
    if (!folder.empty()) {{
      std::ofstream values(path, std::ios::binary), shape(path + ".shape");
      values.write(reinterpret_cast<char *>(given.data()), given.size() * sizeof(T));
      for (size_t size : tensor.shape)
        shape << size << " ";
      return values.flush() && shape.flush();
    }
    read(given.size());
    double largest = 0;
    for (T value : wanted)
      if (std::isfinite(double(value)))
        largest = std::max(largest, std::fabs(double(value)));
    double tolerance = T(0.5) != 0 ? 1e-4 * largest : -1;
    size_t wrong = 0;
    for (size_t i = 0; i < given.size(); ++i) {{
      double got = double(given[i]), want = double(wanted[i]);
      wrong += !(given[i] == wanted[i] || std::fabs(got - want) <= tolerance || (std::isnan(got) && std::isnan(want)));
    }
    std::printf("output %d: %zu of %zu values differ\n", index, wrong, given.size());
    return wrong == 0;
  }

  std::string path;
  int index;
  std::ifstream stream;
  std::vector<T> wanted, given;
};

template <typename Stream, typename Transfer> void move_state({0}_host &host, Transfer transfer) {{
  Stream stream(folder + "/state.bin", std::ios::binary);
  (stream.*transfer)(reinterpret_cast<char *>(host.sizes.data()), host.sizes.size() * sizeof(int));
  for (auto state : host.states())
    (stream.*transfer)(host.memory + state.first, state.second);
}

} // namespace {0}_bench

int main(int argc, char **argv) {{
  namespace bench = {0}_bench;
  std::vector<std::vector<int>> runs = {{{1}};
  std::unique_ptr<char, void (*)(void *)> memory(static_cast<char *>(std::calloc({0}_host::memory_bytes + 64, 1)), std::free);
  if (!memory)
    bench::stop("not enough memory", 2);
  {0}_host host(memory.get() + -reinterpret_cast<uintptr_t>(memory.get()) % 64);
  const char *project = std::getenv("PANTILE_PROJECT");
  if (!host.load_weights((std::string(project ? project : ".") + "/weights.bin").c_str()))
    bench::stop("cannot use weights.bin", 2);
  if (argc > 1) {{
    bench::folder = argv[1];
    runs.resize(1);
    for (size_t i = 0; i < runs[0].size(); ++i)
      runs[0][i] = int(i) + 2 < argc ? std::atoi(argv[i + 2]) : -1;
    bench::move_state<std::ifstream>(host, &std::istream::read);
  }
  const char *results = argc > 1 ? "output" : "expected";
{3}  auto begin = [&](size_t run) {{
    static_cast<void>(run);
    if (!host.resize({2}))
      bench::stop("a dynamic size is out of range, or a state is full", 4);
    host.begin({4});
  };

  // Streams get all frames back to back, before the first result is taken.
  const bool has_streams = {7};
  bool passed = true;
  {{
    {0}_launch launch(host);
    for (size_t run = 0; has_streams && run < runs.size(); ++run) {{
      begin(run);
      launch.send();
    }
    for (size_t run = 0; run < runs.size(); ++run) {{
      if (!has_streams)
        begin(run);
      if (!launch.run())
        bench::stop("TLAST or TKEEP is wrong", 1);
      if (!host.end({5}))
        bench::stop("an index is out of range", 5);
{6}    }
  }
#ifdef PANTILE_COUNT
  for (auto &count : hls::detail::counts())
    std::printf("%s %lld\n", count.first.c_str(), count.second / static_cast<long long>(runs.size()));
#endif
  if (argc > 1)
    bench::move_state<std::ofstream>(host, &std::ostream::write);
  else
    std::puts(passed ? "PASS" : "FAIL");
  return passed ? 0 : 1;
}
)";

std::string hls::getTestbench(const Project &project) {
  std::string files, checks;
  std::array<SmallVector<std::string>, 2> arguments;
  for (const Port &port : project.ports) {
    std::string name = getHostName(project, port);
    files += formatv("  bench::File<{0}> {1}({2}, {3});\n",
                     getHostType(port.tensor.element), name,
                     port.isOutput ? "results" : "\"input\"",
                     arguments[port.isOutput].size());
    arguments[port.isOutput].push_back(
        formatv("{0}.{1}(host.{0}().count())", name,
                port.isOutput ? "reserve" : "read"));
    if (port.isOutput)
      checks += formatv("      passed &= {0}.finish(host.{0}());\n", name);
  }
  auto runs = map_range(project.runs, [](ArrayRef<int64_t> sizes) {
    return "std::vector<int>{" + join(map_range(sizes, itostr), ", ") + "}";
  });
  auto sizes =
      map_to_vector(seq(project.signature.symbols.size()), [](size_t number) {
        return formatv("runs[run][{0}]", number).str();
      });
  return formatv(kTestbench, project.signature.name, join(runs, ", "),
                 join(sizes, ", "), files, join(arguments[false], ", "),
                 join(arguments[true], ", "), checks, hasStreams(project));
}
