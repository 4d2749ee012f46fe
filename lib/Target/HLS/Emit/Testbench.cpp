//===- Testbench.cpp - C simulation of a design ---------------------------===//
//
// The testbench, and headers that stand in for those of Vitis so that it needs
// only a C++ compiler.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Scalars.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

static constexpr StringLiteral kStreamHeader = R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.
//
// By default streams are unbounded and processes run one after the other. With
// PANTILE_CONCURRENT each process is a thread and each stream has its declared
// depth, so a design that could deadlock does. With PANTILE_COUNT, float products
// and the words of each stream are counted.

#ifndef PANTILE_HLS_STREAM_H
#define PANTILE_HLS_STREAM_H

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

namespace hls {
namespace detail {

struct channel {
  const char *name;
  size_t depth, held, carried;
  bool blocks_writer, blocks_reader;
  std::condition_variable changed;
};

struct region {
  std::mutex mutex;
  std::set<channel *> channels;
  std::vector<std::function<void()>> processes;
  size_t running = 0;

  static region &get() {
    static region instance;
    return instance;
  }

  // Called when a process waits or ends.
  void pause() {
    if (running > 0 && --running > 0)
      return;
    bool stuck = false;
    for (channel *each : channels) {
      if (each->blocks_writer)
        std::fprintf(stderr, "deadlock: stream %s is full\n", each->name);
      stuck |= each->blocks_writer || each->blocks_reader;
    }
    if (stuck) {
      std::fprintf(stderr, "deadlock: no process can go on\n");
      std::_Exit(3);
    }
  }

  void run() {
    std::vector<std::thread> threads;
    running = processes.size();
    for (auto &process : processes)
      threads.emplace_back([this, &process] {
        process();
        std::lock_guard<std::mutex> lock(mutex);
        pause();
      });
    for (auto &thread : threads)
      thread.join();
    processes.clear();
  }
};

} // namespace detail

template <typename T> class stream {
public:
  explicit stream(const char *name = "port", size_t depth = 0)
      : state{name, depth, 0, 0, false, false, {}} {
    detail::region::get().channels.insert(&state);
  }
  ~stream() {
    detail::region::get().channels.erase(&state);
    if (state.held > 0) {
      std::fprintf(stderr, "stream %s still holds %zu words\n", state.name, state.held);
      std::_Exit(3);
    }
#ifdef PANTILE_COUNT
    std::printf("words %s %zu\n", state.name, state.carried);
#endif
  }

  T read() {
    std::unique_lock<std::mutex> lock(detail::region::get().mutex);
    wait(lock, state.blocks_reader = state.held == 0);
    T word = words.front();
    words.pop_front();
    --state.held;
    wake(state.blocks_writer);
    return word;
  }

  void write(const T &word) {
    std::unique_lock<std::mutex> lock(detail::region::get().mutex);
#ifdef PANTILE_CONCURRENT
    wait(lock, state.blocks_writer = state.depth > 0 && state.held == state.depth);
#endif
    words.push_back(word);
    ++state.held;
    ++state.carried;
    wake(state.blocks_reader);
  }

private:
  void wait(std::unique_lock<std::mutex> &lock, bool &blocked) {
    if (blocked)
      detail::region::get().pause();
    state.changed.wait(lock, [&] { return !blocked; });
  }
  void wake(bool &blocked) {
    if (!blocked)
      return;
    blocked = false;
    ++detail::region::get().running;
    state.changed.notify_all();
  }

  detail::channel state;
  std::deque<T> words;
};

} // namespace hls

#define PANTILE_STREAM(name, depth) name(#name, depth)
#ifdef PANTILE_CONCURRENT
#define PANTILE_PROCESS(call) hls::detail::region::get().processes.push_back([&] { call; })
#define PANTILE_JOIN() hls::detail::region::get().run()
#endif

#ifdef PANTILE_COUNT
struct f32 {
  constexpr f32(float value = 0) : value(value) {}
  constexpr operator float() const { return value; }
  static long long &products() {
    static long long count;
    return count;
  }
  friend f32 operator*(f32 a, f32 b) { return ++products(), a.value * b.value; }
  float value;
};
#endif

#endif
)";

static constexpr StringLiteral kVectorHeader = R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.

#ifndef PANTILE_HLS_VECTOR_H
#define PANTILE_HLS_VECTOR_H

#include <array>

namespace hls {
template <typename T, size_t N> using vector = std::array<T, N>;
}

#endif
)";

static constexpr StringLiteral kAxisHeader = R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.

#ifndef PANTILE_AP_AXI_SDATA_H
#define PANTILE_AP_AXI_SDATA_H

#include <stddef.h>

namespace hls {
template <typename T, size_t User, size_t Id, size_t Dest> struct axis {
  T data;
  long long keep, strb;
  bool last;
};
} // namespace hls

#endif
)";

ArrayRef<std::pair<StringRef, StringRef>> hls::getStandIns() {
  static constexpr std::pair<StringRef, StringRef> kFiles[] = {
      {"hls_stream.h", kStreamHeader}, {"hls_vector.h", kVectorHeader}, {"ap_axi_sdata.h", kAxisHeader}};
  return kFiles;
}

/// {0} is the name, {1} declares the ports, {2} passes them, {3} fills the inputs
/// and {4} checks the outputs.
static constexpr const char *kTestbench = R"(// Runs {0} on two frames of input_N.bin, and compares with expected_N.bin, which
// pantile's unoptimised CPU code gave. With a folder as its argument it reads the
// inputs there and writes output_N.bin instead. The files are row-major.
//
// `Port` shows what a host must do to feed the design.

#include "{0}.h"
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {0}_bench {{

const char *folder;
int frames = 2;

template <typename T>
void transfer(std::vector<T> &tensor, const char *role, int index, const char *mode) {{
  std::string path = std::string(folder ? folder : ".") + "/" + role + "_" +
                     std::to_string(index) + ".bin";
  std::FILE *file = std::fopen(path.c_str(), mode);
  size_t count = !file            ? 0
                 : mode[0] == 'r' ? std::fread(tensor.data(), sizeof(T), tensor.size(), file)
                                  : std::fwrite(tensor.data(), sizeof(T), tensor.size(), file);
  if (!file || std::fclose(file) != 0 || count != tensor.size()) {{
    std::fprintf(stderr, "cannot use %s\n", path.c_str());
    std::exit(2);
  }
}

// A tensor of T that travels in words of Width elements.
template <typename T, typename Element, size_t Width> struct Port {{
  typedef hls::vector<Element, Width> Word;
  typedef hls::axis<Word, 0, 0, 0> Beat;

  // Element i of the tensor is element sum(i[d] * steps[d]) of a frame.
  Port(int index, std::vector<size_t> sizes, std::vector<size_t> steps) : index(index), places(1, 0) {{
    for (size_t d = 0; d < sizes.size(); ++d) {{
      std::vector<size_t> longer;
      for (size_t place : places)
        for (size_t i = 0; i < sizes[d]; ++i)
          longer.push_back(place + i * steps[d]);
      places = longer;
    }
    words.resize(places.size() / Width);
  }

  void load() {{
    std::vector<T> tensor(places.size());
    transfer(tensor, "input", index, "rb");
    for (size_t i = 0; i < places.size(); ++i)
      words[places[i] / Width][places[i] % Width] = tensor[i];
  }

  // Queues all frames back to back, as a DMA would.
  void send() {{
    for (int frame = 0; frame < frames; ++frame) {{
      for (size_t i = 0; i < words.size(); ++i) {{
        Beat beat;
        beat.data = words[i];
        beat.keep = beat.strb = -1;
        beat.last = i + 1 == words.size();
        beats.write(beat);
      }
    }
  }

  bool receive() {{
    bool framed = true;
    for (size_t i = 0; i < words.size(); ++i) {{
      Beat beat = beats.read();
      words[i] = beat.data;
      framed &= bool(beat.last) == (i + 1 == words.size()) && ~beat.keep == 0;
    }
    if (!framed)
      std::printf("output %d: TLAST or TKEEP is wrong\n", index);
    return framed;
  }

  // Floats may differ by 1e-4 of the largest value, as sums are rounded in another
  // order. Integers must be equal.
  bool finish() {{
    std::vector<T> output, expected(places.size());
    for (size_t place : places)
      output.push_back(T(words[place / Width][place % Width]));
    std::fill(words.begin(), words.end(), Word());
    transfer(folder ? output : expected, folder ? "output" : "expected", index, folder ? "wb" : "rb");
    if (folder)
      return true;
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

  int index;
  std::vector<size_t> places;
  std::vector<Word> words;
  hls::stream<Beat> beats;
};

} // namespace {0}_bench

int main(int argc, char **argv) {{
  using namespace {0}_bench;
  if (argc > 1) {{
    folder = argv[1];
    frames = 1;
  }
{1}{3}  bool passed = true;
  for (int frame = 0; frame < frames; ++frame) {{
    ::{0}({2});
{4}  }
#ifdef PANTILE_COUNT
  std::printf("products %lld\n", f32::products() / frames);
#endif
  if (!folder)
    std::puts(passed ? "PASS" : "FAIL");
  return passed ? 0 : 1;
}
)";

std::string hls::getTestbench(const Project &project) {
  std::string declarations, loads, checks;
  SmallVector<std::string> arguments;
  std::array<int, 2> counts = {};
  auto list = [](ArrayRef<nn::Size> sizes) { return join(map_range(sizes, [](nn::Size size) { return size.str(); }), ", "); };
  for (const Port &port : project.ports) {
    int index = counts[port.isOutput]++;
    std::string name = formatv("{0}_{1}", port.isOutput ? "output" : "input", index);
    mlir::Type stored = nn::getStorageType(nn::fromElementType(port.layout.getContext(), port.tensor.element));
    declarations += formatv("  Port<{0}, {1}, {2}> {3}({4}, {{{5}}, {{{6}});\n", stored.isF32() ? "float" : getCType(stored),
                            getCType(port.channel.getElement()), port.channel.getWidth(), name, index,
                            list(port.tensor.shape), list(port.layout.getSteps()));
    bool isAxis = port.channel.getLink() == Link::Axis;
    arguments.push_back(name + (isAxis ? ".beats" : ".words.data()"));
    if (port.isOutput)
      checks += (isAxis ? "    passed &= " + name + ".receive();\n" : "") + "    passed &= " + name + ".finish();\n";
    else
      loads += "  " + name + ".load();\n" + (isAxis ? "  " + name + ".send();\n" : "");
  }
  return formatv(kTestbench, project.name, declarations, join(arguments, ", "), loads, checks);
}
