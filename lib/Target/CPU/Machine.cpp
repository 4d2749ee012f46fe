//===- Machine.cpp - What the compiler knows of a CPU ---------------------===//
//
// LLVM knows the instructions of each x86-64 CPU. Cache sizes are measured for
// the host, and typical of the instruction set for any other.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/CPU/Machine.h"
#include "pantile/Runtime/Program.h"
#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include <unistd.h>

using namespace llvm;
using namespace pantile::cpu;

static constexpr struct {
  int64_t bit;
  StringLiteral name;
  int level;
} kExtensions[] = {{pantile::runtime::kAvx512Vnni, "avx512vnni", 4},
                   {pantile::runtime::kAvxVnni, "avxvnni", 3},
                   {pantile::runtime::kAvx512Bf16, "avx512bf16", 4},
                   {pantile::runtime::kArmDot, "dotprod", 0}};

static constexpr StringLiteral kArmArchitecture = "armv8-a";

/// With the KiB of cache that each has in a Raspberry Pi 3, 4 or 5.
static constexpr struct {
  StringLiteral name;
  int64_t extensions, l1, l2, lastLevel;
} kArmCores[] = {{"cortex-a53", 0, 32, 512, 512},
                 {"cortex-a72", 0, 32, 1024, 1024},
                 {"cortex-a76", pantile::runtime::kArmDot, 64, 512, 2048}};

static StringMap<bool> findFeatures(StringRef cpu) {
  SmallVector<StringRef> names;
  X86::getFeaturesForCPU(cpu, names);
  StringMap<bool> features;
  for (StringRef name : names) {
    features[name] = true;
    X86::updateImpliedFeatures(name, true, features);
  }
  return features;
}

static int getLevel(const StringMap<bool> &features) {
  auto hasAll = [&](ArrayRef<StringRef> names) {
    return all_of(names, [&](StringRef name) { return features.lookup(name); });
  };
  if (!hasAll({"sse4.2", "popcnt"}))
    return 1;
  if (!hasAll({"avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"}))
    return 2;
  return hasAll({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})
             ? 4
             : 3;
}

Expected<Machine> Machine::get(StringRef name) {
  if (name.contains(','))
    return createStringError("only a library that is written to files can be "
                             "for several CPUs; name one");
  for (const auto &core : kArmCores)
    if (name == core.name)
      return Machine{.triple = "aarch64-unknown-linux-gnu",
                     .level = 0,
                     .extensions = core.extensions,
                     .tuning = name.str(),
                     .lanes = 4,
                     .registers = 32,
                     .hasAdders = false,
                     .l1 = core.l1 << 10,
                     .l2 = core.l2 << 10,
                     .l3 = core.lastLevel << 10};
  bool isHost = name == "native";
  if (!isHost && X86::parseArchX86(name, /*Only64Bit=*/true) == X86::CK_None) {
    SmallVector<StringRef> known = {"native"};
    X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
    return createStringError(
        "unknown CPU '" + name + "'; pantile compiles for x86-64, such as '" +
        findNearest(name, known).value_or("x86-64-v3") + "', and for " +
        join(map_range(kArmCores, [](const auto &core) { return core.name; }),
             ", "));
  }
  Machine machine;
  machine.triple = "x86_64-unknown-linux-gnu";
  StringMap<bool> features =
      isHost ? sys::getHostCPUFeatures() : findFeatures(name);
  machine.level = getLevel(features);
  machine.extensions = 0;
  for (const auto &extension : kExtensions)
    if (extension.level == machine.level && features.lookup(extension.name))
      machine.extensions |= extension.bit;
  if (machine.level < 2)
    return createStringError("CPU '" + name +
                             "' lacks SSE4.2; the oldest target is x86-64-v2");
  machine.tuning = isHost                       ? sys::getHostCPUName()
                   : name.starts_with("x86-64") ? "generic"
                                                : name;
  machine.hasAdders = StringRef(machine.tuning).starts_with("znver");
  machine.lanes = int64_t{1} << machine.level;
  machine.registers = machine.level == 4 ? 32 : 16;
  auto cache = [&](int query, int64_t typical) -> int64_t {
    int64_t measured = isHost ? sysconf(query) : 0;
    return measured > 0 ? measured : typical << 10;
  };
  machine.l1 = cache(_SC_LEVEL1_DCACHE_SIZE, 32);
  machine.l2 = cache(_SC_LEVEL2_CACHE_SIZE, machine.level == 4 ? 1024 : 512);
  // Other cores, and other guests of the host, take their share of a larger L3.
  machine.l3 =
      std::min<int64_t>(cache(_SC_LEVEL3_CACHE_SIZE, 32 << 10), 32 << 20);
  return machine;
}

bool Machine::isArm() const { return level == 0; }

std::string Machine::getArchitecture() const {
  return isArm() ? kArmArchitecture.str() : "x86-64-v" + std::to_string(level);
}

std::string Machine::getFeatures() const {
  std::string list;
  for (const auto &extension : kExtensions)
    if (extensions & extension.bit)
      list += (list.empty() ? "+" : ",+") + extension.name.str();
  return list;
}

std::string Machine::describe() const {
  std::string text = getArchitecture() + getFeatures();
  llvm::erase(text, ',');
  return text;
}

bool Machine::hasByteDot() const {
  return extensions &
         (runtime::kAvx512Vnni | runtime::kAvxVnni | runtime::kArmDot);
}

bool Machine::hasBf16Dot() const { return extensions & runtime::kAvx512Bf16; }

double Machine::getBandwidth(double bytes) const {
  if (bytes <= 0.6 * static_cast<double>(l2))
    return kL2Bandwidth;
  return bytes <= 0.5 * static_cast<double>(l3) ? kL3Bandwidth
                                                : kMemoryBandwidth;
}

Error pantile::cpu::checkNotForeign(StringRef description) {
  if (!description.starts_with(kArmArchitecture))
    return Error::success();
  return createStringError("code for " + description +
                           " cannot run on this x86-64 machine; compile "
                           "without --cpu to run the model here");
}
