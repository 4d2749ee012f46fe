//===- Design.cpp - The page of an FPGA design ----------------------------===//
//
// It is drawn from the design's report.json alone, so the two cannot differ.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "pantile/Support/Files.h"
#include "pantile/Target/HLS/Device.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::report;

using Objects = std::vector<const json::Object *>;

static double getNumber(const json::Object *object, StringRef key) {
  return object ? object->getNumber(key).value_or(0) : 0;
}

static std::string getText(const json::Object *object, StringRef key) {
  return object->getString(key).value_or("").str();
}

static Objects getList(const json::Object *object, StringRef key) {
  Objects objects;
  if (const json::Array *array = object->getArray(key))
    for (const json::Value &value : *array)
      objects.push_back(value.getAsObject());
  return objects;
}

static Bars getResourceBars(const json::Object *report) {
  Bars bars;
  for (hls::Resources::Kind kind : hls::Resources::getKinds()) {
    double used = getNumber(report, kind.name),
           available = getNumber(report->getObject("available"), kind.name);
    if (available > 0)
      bars.bars.push_back({kind.name.upper(), used / available,
                           formatv("{0} of {1}, {2}", formatCount(used).text,
                                   formatCount(available).text,
                                   formatPercent(used / available).text)});
  }
  return bars;
}

/// The slowest is marked.
static Bars getCycleBars(const Objects &parts, StringRef mark) {
  double most = 1;
  for (const json::Object *part : parts)
    most = std::max(most, getNumber(part, "cycles"));
  Bars bars;
  for (const json::Object *part : parts) {
    double cycles = getNumber(part, "cycles");
    bars.bars.push_back(
        {getText(part, "name"), cycles / most,
         (cycles == most ? mark.str() + ": " : "") + formatCount(cycles).text,
         cycles == most});
  }
  return bars;
}

static Graph getGraph(const Bars &stages, const Objects &streams) {
  Graph graph;
  StringMap<size_t> positions;
  for (const Bars::Bar &stage : stages.bars) {
    positions[stage.name] = graph.nodes.size();
    graph.nodes.push_back(
        {{stage.name}, stage.note + " cycles", {}, stage.isMarked});
  }
  for (const json::Object *stream : streams) {
    auto from = positions.find(getText(stream, "from")),
         to = positions.find(getText(stream, "to"));
    if (from != positions.end() && to != positions.end())
      graph.nodes[to->second].inputs.push_back(
          {from->second,
           formatv("{0}: {1} words of {2} bits, through a FIFO of {3}",
                   getText(stream, "name"),
                   formatCount(getNumber(stream, "words")).text,
                   formatCount(getNumber(stream, "bits")).text,
                   formatCount(getNumber(stream, "depth")).text)});
  }
  return graph;
}

static Table getTable(const Objects &rows, ArrayRef<StringRef> texts,
                      ArrayRef<StringRef> numbers) {
  Table table;
  for (StringRef key : concat<const StringRef>(texts, numbers))
    table.headings.push_back(key.str());
  for (const json::Object *row : rows) {
    std::vector<Cell> &cells = table.rows.emplace_back();
    for (StringRef key : texts)
      cells.emplace_back(getText(row, key));
    for (StringRef key : numbers)
      cells.push_back(formatCount(getNumber(row, key)));
  }
  return table;
}

/// The design, and each layer whose traffic is its own, at its estimated rate.
static Roofline getPlot(const json::Object *report,
                        const analysis::Roofline &device) {
  Roofline plot = startPlot(device);
  auto getPoint = [&](const json::Object *part, std::string name) {
    double flops = 2 * getNumber(part, "macs");
    double rate = flops * 1e9 /
                  (getNumber(part, "interval") * getNumber(report, "clock_ns"));
    return Point{
        analysis::getIntensity(flops, getNumber(part, "off_chip_bytes")), rate,
        name + "\n" + formatQuantity(rate, "FLOP/s").text};
  };
  Series layers{"Layers"};
  for (const json::Object *layer : getList(report, "layers"))
    if (layer->get("off_chip_bytes"))
      layers.points.push_back(getPoint(layer, getText(layer, "name")));
  if (!layers.points.empty())
    plot.series.push_back(std::move(layers));
  plot.series.push_back({"The design", {getPoint(report, "The design")}});
  return plot;
}

Expected<Page> pantile::getDesignPage(const Options &options,
                                      StringRef directory) {
  Expected<Manifest> manifest = Manifest::read(directory);
  if (!manifest)
    return manifest.takeError();
  auto file = mapFile((directory + "/report.json").str());
  Expected<json::Object> parsed =
      file ? parseJsonObject((*file)->getBuffer()) : file.takeError();
  Expected<analysis::Roofline> device =
      parsed ? getRoofline(options.device, options, /*threads=*/0)
             : parsed.takeError();
  if (!device)
    return device.takeError();

  const json::Object *report = &*parsed;
  double period = getNumber(report, "clock_ns") / 1e9;
  Page page(manifest->name + " on " + getText(report, "device"));
  page.addFacts(
      {{"architecture", getText(report, "architecture")},
       {"clock", formatQuantity(1 / period, "Hz")},
       {"cycles", formatCount(getNumber(report, "cycles"))},
       {"latency", formatQuantity(getNumber(report, "cycles") * period, "s")},
       {"interval, in cycles", formatCount(getNumber(report, "interval"))},
       {"multipliers", formatCount(getNumber(report, "multipliers"))}});
  page.addText(getText(report, "source"));
  page.add("Resources, against the device", getResourceBars(report));
  Objects stages = getList(report, "stages"),
          streams = getList(report, "streams"),
          layers = getList(report, "layers");
  Bars cycles = getCycleBars(stages, "bottleneck");
  page.add("Cycles for each stage", cycles);
  // An engine runs its layers one after another, on the same stages.
  if (*report->getArray("layers") != *report->getArray("stages"))
    page.add("Cycles for each layer", getCycleBars(layers, "longest"));
  if (!streams.empty()) {
    page.add("The streams between the stages", getGraph(cycles, streams));
    page.add("Streams", ::getTable(streams, {"name", "from", "to"},
                                   {"words", "bits", "depth"}));
  }
  page.add("Roofline, over the traffic off the chip", getPlot(report, *device));
  page.add("Stages", ::getTable(stages, {"name", "path"},
                                {"macs", "cycles", "dsp", "bram18", "uram",
                                 "lut", "ff"}));
  return page;
}
