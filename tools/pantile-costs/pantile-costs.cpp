//===- pantile-costs.cpp - The estimator's formulas, for scoring ----------===//
//
// Reads a JSON object of "loops" and "memories" from standard input, and prints
// what the estimator gives for each on a U280 at 3.33 ns. `./dev bench
// estimator` compares that with reports of Vitis.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/HLS/Costs.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace pantile::hls;

static json::Object toJson(const Resources &resources) {
  json::Object object;
  for (Resources::Kind kind : Resources::getKinds())
    object[kind.name] = resources.*kind.amount;
  return object;
}

static json::Value estimateLoop(const json::Object &loop,
                                const Platform &platform) {
  constexpr std::pair<StringLiteral, CoreKind> kCores[] = {
      {"n_fadd_dsp", CoreKind::Adder},
      {"n_fsub", CoreKind::Adder},
      {"n_fadd_fabric", CoreKind::FabricAdder},
      {"n_fmul", CoreKind::Multiplier},
      {"n_fdiv", CoreKind::Divider},
      {"n_fexp", CoreKind::Exponential},
      {"n_frecip", CoreKind::Reciprocal},
      {"n_fcmp", CoreKind::Comparator},
      {"n_fconv", CoreKind::Converter},
      {"n_dmul", CoreKind::DoubleMultiplier},
      {"n_int_mac_dsp", CoreKind::IntegerMultiplier}};
  auto get = [&](StringRef key) { return loop.getInteger(key).value_or(0); };
  Resources parts{.dsp = get("int_mul_dsp") + get("child_dsp"),
                  .lut = get("mem_lut"),
                  .ff = get("mem_ff")};
  for (auto [key, kind] : kCores)
    parts += getCore(kind, platform).resources * static_cast<double>(get(key));
  json::Object estimate = toJson(withGlue(parts));
  estimate["loop_cycles"] =
      getLoopCycles(get("trips"), get("ii"), get("depth"));
  return estimate;
}

static json::Value estimateMemory(const json::Object &memory,
                                  const Platform &) {
  auto get = [&](StringRef key) { return memory.getInteger(key).value_or(1); };
  return toJson(getBankCost(Storage::Block, get("words"), get("bits")) *
                static_cast<double>(get("copies") * get("banks")));
}

int main() {
  ExitOnError check("pantile-costs: ");
  std::unique_ptr<MemoryBuffer> input =
      check(errorOrToExpected(MemoryBuffer::getSTDIN()));
  json::Value questions = check(json::parse(input->getBuffer()));
  Platform platform{check(Device::get("u280")), 3.33};
  json::Object answers;
  for (auto [key, estimate] :
       {std::pair("loops", &estimateLoop), {"memories", &estimateMemory}}) {
    const json::Array *rows = questions.getAsObject()
                                  ? questions.getAsObject()->getArray(key)
                                  : nullptr;
    if (!rows || !all_of(*rows, [](const json::Value &row) {
          return row.getAsObject();
        }))
      check(
          createStringError("'" + Twine(key) + "' must be a list of objects"));
    json::Array estimates;
    for (const json::Value &row : *rows)
      estimates.push_back(estimate(*row.getAsObject(), platform));
    answers[key] = std::move(estimates);
  }
  outs() << json::Value(std::move(answers)) << "\n";
}
