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
    "Every figure is pantile's estimate. The design has not been through "
    "Vitis, and "
    "the costs of integer arithmetic, dividers and AXI ports are not "
    "calibrated against synthesis.";

static StringRef getArchitecture(const Project &project) {
  return isEngine(project.design)                 ? "engine"
         : project.estimate.processes.size() == 1 ? "pipeline"
                                                  : "dataflow";
}

static json::Object withResources(json::Object object,
                                  const Resources &resources) {
  for (Resources::Kind kind : Resources::getKinds())
    object[kind.name] = resources.*kind.amount;
  return object;
}

static int64_t getMacs(const ProcessEstimate &process) {
  mlir::IntegerAttr macs = kMacs.get(process.function);
  return macs ? macs.getInt() : 0;
}

static json::Object describe(ProcessEstimate process) {
  json::Array loops;
  for (const LoopEstimate &loop : process.loops) {
    json::Object object{{"ii", loop.interval},
                        {"depth", loop.depth},
                        {"ii_limit", loop.limit},
                        {"multipliers", loop.multipliers}};
    if (!loop.loops.empty())
      object["trips"] = loop.trips;
    loops.push_back(std::move(object));
  }
  return withResources(
      json::Object{{"name", process.function.getName()},
                   {"path", json::fixUTF8(nn::getPath(process.function))},
                   {"macs", getMacs(process)},
                   {"cycles", process.cycles},
                   {"interval", process.cycles},
                   {"loops", std::move(loops)}},
      process.resources);
}

std::string hls::getJsonReport(const Project &project) {
  const Estimate &estimate = project.estimate;
  json::Array layers, streams, ports;
  json::Array stages;
  for (const ProcessEstimate &process : estimate.processes)
    stages.push_back(describe(process));
  // An engine's layers each have all of its hardware, one after the other.
  for (auto [number, layer] : enumerate(estimate.layers)) {
    std::string path = json::fixUTF8(nn::getPath(layer.location));
    layers.push_back(
        withResources(json::Object{{"name", path},
                                   {"path", path},
                                   {"macs", layer.macs},
                                   {"cycles", layer.cycles},
                                   {"interval", layer.cycles},
                                   {"off_chip_bytes", layer.offChipBytes}},
                      estimate.resources));
    if (!estimate.lastStep.empty())
      (*layers.back().getAsObject())["step_cycles"] =
          estimate.lastStep[number].cycles;
  }
  for (auto stream : getRegion(project.design)->getOps<StreamOp>()) {
    json::Object object{{"name", stream.getLabel()},
                        {"depth", stream.getDepth()},
                        {"bits", stream.getType().getBits()}};
    // An engine's streams have no frames.
    if (!isEngine(project.design))
      object["words"] = stream.getType().getWords();
    for (ProcessEstimate process : estimate.processes)
      if (is_contained(process.call.getOperands(), stream.getResult()))
        object[object.get("from") ? "to" : "from"] = process.function.getName();
    streams.push_back(std::move(object));
  }
  for (const Port &port : project.ports) {
    json::Object object{
        {"name", json::fixUTF8(port.tensor.name)},
        {"interface",
         stringifyLink(port.channel ? port.channel.getLink() : Link::Master)},
        {"offset", port.offset},
        {"bytes", port.bytes},
        {"order", json::Array(port.layout.getOrder(port.tensor.shape))}};
    if (port.channel)
      std::tie(object["words"], object["bits"]) =
          std::pair(port.channel.getWords(), port.channel.getBits());
    ports.push_back(std::move(object));
  }
  json::Object report{
      {"source", kSource},
      {"architecture", getArchitecture(project)},
      {"device", json::fixUTF8(project.platform.device.name)},
      {"clock_ns", project.platform.clockNanoseconds},
      {"available", withResources({}, project.platform.device.resources)},
      {"macs", estimate.macs},
      {"multipliers", estimate.multipliers},
      {"cycles", estimate.cycles},
      {"interval", estimate.interval},
      {"off_chip_bytes", estimate.offChipBytes},
      {"layers", layers.empty() ? json::Array(stages) : std::move(layers)},
      {"stages", std::move(stages)},
      {"streams", std::move(streams)},
      {"ports", std::move(ports)}};
  if (!estimate.lastStep.empty()) {
    report["step_cycles"] = getCycles(estimate.lastStep);
    report["step_off_chip_bytes"] = getOffChipBytes(estimate.lastStep);
    report["first_step_cycles"] = getCycles(estimate.firstStep);
  }
  return formatv("{0:2}\n", json::Value(withResources(std::move(report),
                                                      estimate.resources)));
}

static void printPorts(raw_ostream &stream, const Project &project) {
  stream << "\nPorts. Axes are listed from the slowest to the fastest, and the "
            "first element of a\n"
            "word is in its lowest bits. A dynamic axis has the room of its "
            "bound.\n";
  for (const Port &port : project.ports) {
    stream << formatv(
        "  {0} {1}: {2}{3}, axes {4}; ", port.isOutput ? "out" : "in ",
        escapeForComment(port.tensor.name), getName(port.tensor.element),
        nn::formatShape(port.tensor.shape),
        join(map_range(port.layout.getOrder(port.tensor.shape), itostr), ", "));
    if (port.channel)
      stream << formatv("{0}, {1} words of {2} x {3}\n",
                        stringifyLink(port.channel.getLink()),
                        port.channel.getWords(), port.channel.getWidth(),
                        getCType(port.element));
    else
      stream << formatv(
          "at byte {0} of the {1} that every m_axi port reaches\n", port.offset,
          project.memoryBytes);
  }
}

std::string hls::getSummary(const Project &project) {
  const Estimate &estimate = project.estimate;
  const Platform &platform = project.platform;
  auto time = [&](int64_t cycles) {
    return formatv("{0} cycles, {1:F2} us", cycles,
                   static_cast<double>(cycles) * platform.clockNanoseconds /
                       1e3)
        .str();
  };
  std::string text;
  raw_string_ostream stream(text);
  stream << formatv("{0}: {1} on {2} at {3:F2} ns\n\n{4}\n\n",
                    project.signature.name, getArchitecture(project),
                    platform.device.name, platform.clockNanoseconds, kSource)
         << "Latency   " << time(estimate.cycles)
         << (estimate.lastStep.empty()
                 ? "\n"
                 : ", with dynamic sizes at their bounds\n");
  if (!estimate.lastStep.empty())
    stream << "One step  " << time(getCycles(estimate.lastStep))
           << ", with them at their least and any state all but full\n";
  stream << "Interval  " << time(estimate.interval) << "\n\n";
  for (Resources::Kind kind : Resources::getKinds())
    stream << formatv("{0,-8} {1,9} of {2,9}\n", kind.name,
                      estimate.resources.*kind.amount,
                      platform.device.resources.*kind.amount);
  printPorts(stream, project);

  constexpr const char *kRow =
      "{0,-32} {1,11} {2,10} {3,6} {4,7} {5,5} {6,8} {7,3}  {8}\n";
  stream << "\n"
         << formatv(kRow, "process", "multipliers", "cycles", "dsp", "bram18",
                    "uram", "lut", "II", "limited by");
  for (ProcessEstimate process : estimate.processes) {
    const LoopEstimate &loop = process.loops.back();
    stream << formatv(kRow, process.function.getName(), loop.multipliers,
                      process.cycles, process.resources.dsp,
                      process.resources.bram18, process.resources.uram,
                      process.resources.lut, loop.interval, loop.limit);
  }
  constexpr const char *kLayerRow = "{0,-32} {1,11} {2,10} {3,15}\n";
  if (!estimate.layers.empty())
    stream << "\n"
           << formatv(kLayerRow, "layer", "macs", "cycles", "off-chip bytes");
  for (const LayerEstimate &layer : estimate.layers)
    stream << formatv(kLayerRow, escapeForComment(nn::getPath(layer.location)),
                      layer.macs, layer.cycles, layer.offChipBytes);
  return text;
}
