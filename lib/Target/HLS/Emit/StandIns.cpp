//===- StandIns.cpp - Headers in place of those of Vitis ------------------===//
//
// With them, C simulation needs only a C++ compiler.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Project.h"

using namespace llvm;
using namespace pantile;

static constexpr StringLiteral kStreamHeader =
    R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.
//
// By default streams are unbounded and processes run one after the other. With
// PANTILE_CONCURRENT each process is a thread and each stream has its declared
// depth, so a design that could deadlock does. With PANTILE_COUNT, float products
// and the words of each stream and port are counted.

#ifndef PANTILE_HLS_STREAM_H
#define PANTILE_HLS_STREAM_H

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace hls {
namespace detail {

inline std::map<std::string, long long> &counts() {
  static std::map<std::string, long long> all;
  return all;
}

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
    detail::counts()[std::string("words ") + state.name] += state.carried;
#endif
  }

  T read() {
    std::unique_lock<std::mutex> lock = acquire();
    wait(lock, state.blocks_reader = state.held == 0);
    T word = words.front();
    words.pop_front();
    --state.held;
    wake(state.blocks_writer);
    return word;
  }

  void write(const T &word) {
    std::unique_lock<std::mutex> lock = acquire();
#ifdef PANTILE_CONCURRENT
    wait(lock, state.blocks_writer = state.depth > 0 && state.held == state.depth);
#endif
    words.push_back(word);
    ++state.held;
    ++state.carried;
    wake(state.blocks_reader);
  }

private:
  static std::unique_lock<std::mutex> acquire() {
#ifdef PANTILE_CONCURRENT
    return std::unique_lock<std::mutex>(detail::region::get().mutex);
#else
    return {};
#endif
  }
  void wait(std::unique_lock<std::mutex> &lock, bool &blocked) {
    if (!blocked)
      return;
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
  friend f32 operator*(f32 a, f32 b) {
    static long long &count = hls::detail::counts()["products"];
    return ++count, a.value * b.value;
  }
  float value;
};

template <typename T> struct m_axi {
  m_axi(T *words, int number)
      : words(words), count(&hls::detail::counts()["words port_" + std::to_string(number)]),
        bytes(&hls::detail::counts()["off_chip_bytes"]) {}
  T &operator[](int at) const { return ++*count, *bytes += sizeof(T), words[at]; }
  T *words;
  long long *count, *bytes;
};
#define PANTILE_PORT(words, number) {words, number}
#endif

#endif
)";

static constexpr StringLiteral kVectorHeader =
    R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.

#ifndef PANTILE_HLS_VECTOR_H
#define PANTILE_HLS_VECTOR_H

#include <array>

namespace hls {
template <typename T, size_t N> using vector = std::array<T, N>;
}

#endif
)";

static constexpr StringLiteral kAxisHeader =
    R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.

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

static constexpr StringLiteral kIntegerHeader =
    R"(// Stands in for the header of Vitis HLS in `make csim`. Vitis never sees it.

#ifndef PANTILE_AP_INT_H
#define PANTILE_AP_INT_H

#include <stdint.h>

// A design only stores such numbers, and they always fit.
template <int Bits> using ap_int = int8_t;

#endif
)";

ArrayRef<std::pair<StringRef, StringRef>> hls::getStandIns() {
  static constexpr std::pair<StringRef, StringRef> kFiles[] = {
      {"hls_stream.h", kStreamHeader},
      {"hls_vector.h", kVectorHeader},
      {"ap_int.h", kIntegerHeader},
      {"ap_axi_sdata.h", kAxisHeader}};
  return kFiles;
}
