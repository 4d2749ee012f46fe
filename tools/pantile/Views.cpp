//===- Views.cpp - What the reports of several commands share -------------===//
//
// Figures in JSON are in FLOPs, bytes and seconds, unless a key says `ms`.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::report;

Expected<std::vector<analysis::Roofline>>
pantile::getMachines(const Options &options, const ReportOptions &report,
                     int threads, bool assumesRanges) {
  std::vector<analysis::Roofline> machines;
  if (report.gigaflops > 0)
    machines.push_back(
        {"custom", report.gigaflops * 1e9, report.gigabytes * 1e9});
  std::vector<std::string> names = report.machines;
  if (machines.empty() && names.empty())
    names = {options.device.empty() ? "host" : options.device};
  for (const std::string &name : names)
    if (Error error = getRoofline(name, options, threads, assumesRanges)
                          .moveInto(machines.emplace_back()))
      return error;
  return machines;
}

std::string pantile::describeMachine(const analysis::Roofline &machine) {
  return formatv("{0}: {1} and {2}, so compute-bound above {3} FLOPs per byte",
                 machine.name,
                 formatQuantity(machine.flopsPerSecond, "FLOP/s").text,
                 formatQuantity(machine.bytesPerSecond, "B/s").text,
                 formatFixed(machine.getRidge()).text);
}

json::Array pantile::toJson(ArrayRef<analysis::Roofline> machines) {
  json::Array array;
  for (const analysis::Roofline &machine : machines)
    array.push_back(json::Object{{"name", machine.name},
                                 {"peak", machine.flopsPerSecond},
                                 {"bandwidth", machine.bytesPerSecond},
                                 {"ridge", machine.getRidge()}});
  return array;
}

json::Array pantile::toJson(ArrayRef<std::string> names) {
  return json::Array(map_range(names, json::fixUTF8));
}

Roofline pantile::startPlot(ArrayRef<analysis::Roofline> machines) {
  Roofline plot;
  for (const analysis::Roofline &machine : machines)
    plot.roofs.push_back(
        {machine.name, machine.flopsPerSecond, machine.bytesPerSecond});
  return plot;
}

std::string pantile::listLayers(ArrayRef<std::string> layers) {
  constexpr size_t kMost = 6;
  std::string list = join(layers.take_front(kMost), " ");
  if (layers.size() > kMost)
    list += formatv(" and {0} more", layers.size() - kMost);
  return list;
}

Graph::Node pantile::getNode(ArrayRef<std::string> layers,
                             ArrayRef<int64_t> producers, std::string note) {
  Graph::Node node{layers.vec(), std::move(note)};
  for (int64_t producer : producers)
    node.inputs.push_back({static_cast<size_t>(producer)});
  return node;
}

void pantile::addArena(Page &page, ArrayRef<Manifest::Buffer> buffers) {
  MemoryMap map;
  int64_t end = 0;
  for (const Manifest::Buffer &buffer : buffers) {
    map.buffers.push_back(
        {buffer.layer, buffer.offset, buffer.bytes, buffer.first, buffer.last});
    end = std::max(end, buffer.offset + buffer.bytes);
  }
  if (!buffers.empty())
    page.add("The arena over time: " +
                 formatQuantity(static_cast<double>(end), "B").text,
             map);
}
