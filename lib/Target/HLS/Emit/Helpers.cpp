//===- Helpers.cpp - The functions that emitted code calls ----------------===//
//
// Each spells one op that C++ has no operator for. A design gets those it uses.
//
//===----------------------------------------------------------------------===//

#include "Spelling.h"

using namespace llvm;
using namespace pantile;

static constexpr std::pair<StringRef, StringRef> kHelpers[] = {
    {"floor_div",
     "inline int floor_div(int a, int b) { return a / b - (a % b < 0); }"},
    {"floor_mod",
     "inline int floor_mod(int a, int b) { return (a % b + b) % b; }"},
    {"max_or_nan", "template <typename T> T max_or_nan(T a, T b) { return a > "
                   "b || a != a ? a : b; }"},
    {"min_or_nan", "template <typename T> T min_or_nan(T a, T b) { return a < "
                   "b || a != a ? a : b; }"},
    {"shared_product", R"(static int shared_product(int a, int b) {
  #pragma HLS inline off
  return int(unsigned(a) * unsigned(b));
})"},
    {"same_bits",
     R"(template <typename To, typename From> To same_bits(From from) {
  union { From from; To to; } both = {from};
  return both.to;
})"},
    {"get_element", R"(// Element `i` of a word, as an unsigned integer.
template <typename T> inline T get_element(const word_t &word, int i) {
  #pragma HLS inline
  const int byte = i * int(sizeof(T));
  return T(word[byte / 4] >> byte % 4 * 8 | (sizeof(T) == 8 ? uint64_t(word[byte / 4 + 1]) << 32 : 0));
})"},
    {"get_half_byte",
     R"(inline int4_t get_half_byte(const word_t &word, int i) {
  #pragma HLS inline
  return int4_t(int32_t(word[i / 8] << (28 - i % 8 * 4)) >> 28);
})"},
    {"set_element", R"(// Its bytes must have been zero.
template <typename T> inline void set_element(word_t &word, int i, T element) {
  #pragma HLS inline
  const int byte = i * int(sizeof(T));
  word[byte / 4] |= uint32_t(element) << byte % 4 * 8;
  if (sizeof(T) == 8)
    word[byte / 4 + 1] = uint32_t(uint64_t(element) >> 32);
})"},
    {"shift_words",
     R"(// The word that starts `bytes`, a multiple of Granule, into two words.
template <int Granule> word_t shift_words(const word_t &low, const word_t &high, int bytes) {
  #pragma HLS inline
  const int lanes = sizeof(word_t) / 4;
  uint32_t both[2 * lanes];
  #pragma HLS array_partition variable=both type=complete dim=0
  for (int i = 0; i < lanes; ++i) {
    #pragma HLS unroll
    both[i] = low[i];
    both[lanes + i] = high[i];
  }
  for (int step = lanes; step > 0 && 4 * step >= Granule; step /= 2) {
    #pragma HLS unroll
    if (bytes & 4 * step)
      for (int i = 0; i + step < 2 * lanes; ++i) {
        #pragma HLS unroll
        both[i] = both[i + step];
      }
  }
  word_t word;
  for (int i = 0; i < lanes; ++i) {
    #pragma HLS unroll
    word[i] = uint32_t((both[i] | uint64_t(both[i + 1]) << 32) >> (bytes & 3 & -Granule) * 8);
  }
  return word;
})"},
    {"splice_words", R"(// The first `bytes` of `low`, and the rest of `high`.
template <int Granule> word_t splice_words(const word_t &low, const word_t &high, int bytes) {
  #pragma HLS inline
  word_t word;
  for (int i = 0; i < int(sizeof(word_t)) / 4; ++i) {
    #pragma HLS unroll
    const int kept = (bytes & -Granule) - 4 * i;
    const uint32_t mask = kept >= 4 ? ~0u : kept <= 0 ? 0u : (1u << 8 * kept) - 1;
    word[i] = (low[i] & mask) | (high[i] & ~mask);
  }
  return word;
})"},
    {"advance_loops",
     R"(// Takes one step of a loop nest, and returns false after the last. cursors[c][l] is
// cursor c with the levels inside level l at their start.
template <int Levels, int Cursors>
bool advance_loops(int (&counters)[Levels], const int (&trips)[Levels], int (&cursors)[Cursors][Levels],
                   const int (&strides)[Cursors][Levels]) {
  #pragma HLS inline
  int moved = -1;
  for (int level = Levels - 1; level >= 0; --level) {
    #pragma HLS unroll
    if (moved < 0 && ++counters[level] < trips[level])
      moved = level;
    else if (moved < 0)
      counters[level] = 0;
  }
  for (int c = 0; c < Cursors && moved >= 0; ++c) {
    #pragma HLS unroll
    const int next = int(unsigned(cursors[c][moved]) + unsigned(strides[c][moved]));
    for (int level = 0; level < Levels; ++level) {
      #pragma HLS unroll
      cursors[c][level] = level >= moved ? next : cursors[c][level];
    }
  }
  return moved >= 0;
})"}};

ArrayRef<std::pair<StringRef, StringRef>> hls::getHelpers() { return kHelpers; }
