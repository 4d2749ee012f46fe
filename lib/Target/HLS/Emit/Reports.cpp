//===- Reports.cpp - What a design is estimated to do ---------------------===//
//
// The same estimate twice: as JSON, and as a page to read.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Text.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

static constexpr StringLiteral kSource =
    "Every figure is pantile's estimate. The design has not been through Vitis, and "
    "the costs of integer arithmetic, dividers and AXI ports are not calibrated against synthesis.";

static void addResources(json::Object &object, const Resources &resources) {
  for (Resources::Kind kind : Resources::getKinds())
    object[kind.name] = resources.*kind.amount;
}

static int64_t getMacs(const ProcessEstimate &process) {
  mlir::IntegerAttr macs = kMacs.get(process.function);
  return macs ? macs.getInt() : 0;
}

std::string hls::getJsonReport(const Project &project) {
  json::Array layers, streams, ports;
  for (ProcessEstimate process : project.estimate.processes) {
    json::Array loops;
    for (const LoopEstimate &loop : process.loops)
      loops.push_back(json::Object{{"trips", loop.trips}, {"ii", loop.interval}, {"depth", loop.depth},
                                   {"ii_limit", loop.limit}, {"multipliers", loop.multipliers}});
    json::Object layer{{"name", process.function.getName()},
                       {"path", json::fixUTF8(nn::getPath(process.function))},
                       {"macs", getMacs(process)},
                       {"cycles", process.cycles},
                       {"interval", process.cycles},
                       {"loops", std::move(loops)}};
    addResources(layer, process.resources);
    layers.push_back(std::move(layer));
  }
  for (auto stream : getTop(project.design).getOps<StreamOp>())
    streams.push_back(json::Object{{"name", stream.getLabel()}, {"depth", stream.getDepth()},
                                   {"words", stream.getType().getWords()}, {"bits", stream.getType().getBits()}});
  for (const Port &port : project.ports)
    ports.push_back(json::Object{{"name", json::fixUTF8(port.tensor.name)},
                                 {"interface", stringifyLink(port.channel.getLink())},
                                 {"words", port.channel.getWords()},
                                 {"bits", port.channel.getBits()},
                                 {"order", json::Array(port.layout.getOrder(port.tensor.shape))}});
  const Estimate &estimate = project.estimate;
  json::Object report{{"source", kSource}, {"architecture", "dataflow"},
                      {"device", project.platform.device.name}, {"clock_ns", project.platform.clockNanoseconds},
                      {"macs", estimate.macs}, {"multipliers", estimate.multipliers},
                      {"cycles", estimate.cycles}, {"interval", estimate.interval},
                      {"layers", std::move(layers)}, {"streams", std::move(streams)}, {"ports", std::move(ports)}};
  addResources(report, estimate.resources);
  return formatv("{0:2}\n", json::Value(std::move(report)));
}

std::string hls::getSummary(const Project &project) {
  const Estimate &estimate = project.estimate;
  const Platform &platform = project.platform;
  std::string text;
  raw_string_ostream stream(text);
  stream << formatv("{0}: streaming dataflow on {1} at {2:F2} ns\n\n{3}\n\n", project.name, platform.device.name,
                    platform.clockNanoseconds, kSource)
         << formatv("Latency   {0} cycles, {1:F1} us\nInterval  {2} cycles\n\n", estimate.cycles,
                    static_cast<double>(estimate.cycles) * platform.clockNanoseconds / 1e3, estimate.interval);
  for (Resources::Kind kind : Resources::getKinds())
    stream << formatv("{0,-8} {1,9} of {2,9}\n", kind.name, estimate.resources.*kind.amount, platform.device.resources.*kind.amount);

  stream << "\nPorts. Axes are listed from the slowest to the fastest, and the first element of a\nword is in its lowest bits.\n";
  for (const Port &port : project.ports)
    stream << formatv("  {0} {1}: {2}{3} as {4}, {5} words of {6} x {7}, axes {8:$[, ]}\n", port.isOutput ? "out" : "in ",
                      escapeForComment(port.tensor.name), getName(port.tensor.element), nn::formatShape(port.tensor.shape),
                      stringifyLink(port.channel.getLink()), port.channel.getWords(), port.channel.getWidth(),
                      getCType(port.channel.getElement()), iterator_range(port.layout.getOrder(port.tensor.shape)));

  constexpr const char *kRow = "{0,-32} {1,10} {2,10} {3,6} {4,7} {5,8} {6,3}  {7}\n";
  stream << "\n" << formatv(kRow, "process", "macs", "cycles", "dsp", "bram18", "lut", "II", "limited by");
  for (ProcessEstimate process : estimate.processes)
    stream << formatv(kRow, process.function.getName(), getMacs(process), process.cycles, process.resources.dsp,
                      process.resources.bram18, process.resources.lut, process.loops.back().interval, process.loops.back().limit);
  return text;
}
