//===- Analyze.cpp - pantile analyze --------------------------------------===//
//
// Prints the counts of a model as tables, as JSON or as a page. A total's least
// time is the sum of its rows', as they run one after another.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::report;
using analysis::getIntensity;
using analysis::Row;
using Machines = ArrayRef<analysis::Roofline>;

namespace {
/// The model under one schedule.
struct Variant {
  /// The schedule's file, if several are compared.
  std::string name;
  Analysis analysis;
};

/// Figures that add up over rows.
struct Sum {
  Sum(ArrayRef<Row> rows, Machines machines, bool ofTiles = false);

  double getIntensity() const { return ::getIntensity(flops, bytes); }

  double flops = 0, macs = 0, bytes = 0;
  /// The least time on each machine.
  std::vector<double> seconds;
  /// Of the tiles: the largest need for buffers, and each cache's traffic.
  double bufferBytes = 0;
  std::vector<double> levels;
};
} // namespace

Sum::Sum(ArrayRef<Row> rows, Machines machines, bool ofTiles)
    : seconds(machines.size()) {
  for (const Row &row : rows) {
    double moved = ofTiles ? 0 : row.bytes, held = 0;
    if (ofTiles) {
      for (const analysis::TileTraffic::Buffer &buffer : row.tiles.buffers) {
        moved += buffer.traffic;
        held += buffer.bytes;
      }
      levels.resize(row.tiles.levels.size());
      for (auto [total, own] : zip(levels, row.tiles.levels))
        total += own;
    }
    flops += row.flops;
    macs += row.macs;
    bytes += moved;
    bufferBytes = std::max(bufferBytes, held);
    for (auto [time, machine] : zip(seconds, machines))
      time += machine.getSeconds(row.flops, moved);
  }
}

/// Such as `gpt2, decode (T = 1, context = 1023)`.
static std::string getTitle(std::string title, const Analysis::Run &run) {
  if (!run.phase.empty())
    title += (title.empty() ? "" : ", ") + run.phase;
  auto sizes = map_to_vector(run.sizes, [](const auto &size) {
    return formatv("{0} = {1}", size.first, size.second).str();
  });
  return sizes.empty() ? title : title + " (" + join(sizes, ", ") + ")";
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static void addBoundHeadings(Table &table, Machines machines) {
  table.headings.emplace_back("FLOPs/byte");
  for (const analysis::Roofline &machine : machines)
    append_values(table.headings, machine.name + " bound", "least time");
}

static void addBounds(std::vector<Cell> &cells, const Sum &sum,
                      Machines machines) {
  cells.push_back(formatFixed(sum.getIntensity()));
  for (auto [machine, seconds] : zip(machines, sum.seconds))
    append_values(cells, Cell(machine.getBound(sum.flops, sum.bytes)),
                  formatQuantity(seconds, "s"));
}

static std::string listTypes(ArrayRef<std::string> types) {
  return join(types.take_front(2), " ") + (types.size() > 2 ? " ..." : "");
}

static Table getLayerTable(const Analysis &model, const Analysis::Run &run,
                           Machines machines) {
  Table table{
      {"layer", "op", "inputs", "outputs", "parameters", "FLOPs", "bytes"}};
  addBoundHeadings(table, machines);
  auto finish = [&](std::vector<Cell> cells, ArrayRef<Row> rows) {
    Sum sum(rows, machines);
    append_values(cells, formatCount(sum.flops), formatCount(sum.bytes));
    addBounds(cells, sum, machines);
    return cells;
  };
  for (const Row &row : run.layers)
    table.rows.push_back(
        finish({row.name, row.op, listTypes(row.inputs), listTypes(row.outputs),
                formatCount(row.parameters)},
               row));
  table.footer.push_back(
      finish({"total", "", "", "", formatCount(model.parameters)}, run.layers));
  if (!run.kernels.empty())
    append_values(table.footer,
                  finish({"after fusion", "", "", "", ""}, run.fused),
                  finish({"as compiled", "", "", "", ""}, run.kernels));
  return table;
}

static Table getTileTable(const Analysis &model, const Analysis::Run &run,
                          Machines machines) {
  Table table{{"layers", "FLOPs", "buffer bytes", "tile traffic"}};
  addBoundHeadings(table, machines);
  for (auto [level, bytes] : enumerate(model.caches))
    table.headings.push_back(
        formatv("into L{0} ({1} KiB)", level + 1, bytes >> 10));
  append_values(table.headings, "schedule", "buffers");
  auto start = [&](std::string name, ArrayRef<Row> rows) {
    Sum sum(rows, machines, /*ofTiles=*/true);
    std::vector<Cell> cells = {std::move(name), formatCount(sum.flops),
                               formatCount(sum.bufferBytes),
                               formatCount(sum.bytes)};
    addBounds(cells, sum, machines);
    append_range(cells, map_range(sum.levels, formatCount));
    return cells;
  };
  for (const Row &row : run.kernels) {
    auto buffers = map_to_vector(row.tiles.buffers, [](const auto &buffer) {
      return formatv("{0}[{1:$[, ]}]", buffer.role,
                     iterator_range(buffer.shape))
          .str();
    });
    table.rows.push_back(start(listLayers(row.layers), row));
    append_values(table.rows.back(), row.schedule, join(buffers, " "));
  }
  table.footer.push_back(start("total", run.kernels));
  table.footer.back().resize(table.headings.size());
  return table;
}

static void printTables(ArrayRef<Variant> variants, Machines machines,
                        bool isScheduled) {
  for (const analysis::Roofline &machine : machines)
    outs() << describeMachine(machine) << "\n";
  const Analysis &model = variants.front().analysis;
  for (const Analysis::Run &run : model.runs) {
    outs() << "\n" << getTitle(model.name, run) << "\n";
    getLayerTable(model, run, machines).print(outs());
  }
  if (!isScheduled)
    return;
  for (const auto &[name, planned] : variants) {
    for (const Analysis::Run &run : planned.runs) {
      outs() << "\n"
             << getTitle(name.empty() ? "as scheduled" : name, run) << "\n";
      getTileTable(planned, run, machines).print(outs());
    }
  }
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

static json::Object describe(const Sum &sum, Machines machines) {
  json::Object each;
  for (auto [machine, seconds] : zip(machines, sum.seconds))
    each[machine.name] =
        json::Object{{"bound", machine.getBound(sum.flops, sum.bytes)},
                     {"least_ms", seconds * 1e3}};
  json::Object object = *each.getObject(machines.front().name);
  if (machines.size() > 1)
    object["machines"] = std::move(each);
  object["flops"] = sum.flops;
  object["bytes"] = sum.bytes;
  object["intensity"] = sum.getIntensity();
  return object;
}

static json::Object describeTiles(ArrayRef<Row> rows, const Analysis &model,
                                  Machines machines) {
  Sum sum(rows, machines, /*ofTiles=*/true);
  json::Object object = describe(sum, machines);
  json::Array caches;
  for (auto [capacity, bytes] : zip(model.caches, sum.levels))
    caches.push_back(
        json::Object{{"capacity", capacity},
                     {"bytes", bytes},
                     {"intensity", getIntensity(sum.flops, bytes)}});
  object["buffer_bytes"] = sum.bufferBytes;
  object["caches"] = std::move(caches);
  return object;
}

static json::Object describeKernel(const Row &row, const Analysis &model,
                                   Machines machines, bool isScheduled) {
  json::Object kernel = describe(Sum(row, machines), machines);
  kernel["name"] = json::fixUTF8(row.name);
  kernel["layers"] = toJson(row.layers);
  kernel["schedule"] = row.schedule;
  if (!isScheduled)
    return kernel;
  json::Array buffers;
  for (const analysis::TileTraffic::Buffer &buffer : row.tiles.buffers)
    buffers.push_back(json::Object{{"role", buffer.role},
                                   {"shape", buffer.shape},
                                   {"bytes", buffer.bytes},
                                   {"traffic", buffer.traffic}});
  json::Object tiles = describeTiles(row, model, machines);
  tiles["buffers"] = std::move(buffers);
  kernel["tiles"] = std::move(tiles);
  return kernel;
}

static json::Object describeRun(const Analysis &model, const Analysis::Run &run,
                                Machines machines, bool isScheduled) {
  auto describeLayers = [&](ArrayRef<Row> rows, double parameters) {
    Sum sum(rows, machines);
    json::Object object = describe(sum, machines);
    object["macs"] = sum.macs;
    object["parameters"] = parameters;
    return object;
  };
  json::Array layers, kernels;
  for (const Row &row : run.layers) {
    json::Object layer = describeLayers(row, row.parameters);
    layer["name"] = json::fixUTF8(row.name);
    layer["op"] = row.op;
    layer["inputs"] = row.inputs;
    layer["outputs"] = row.outputs;
    layers.push_back(std::move(layer));
  }
  json::Object sizes;
  for (const auto &[name, value] : run.sizes)
    sizes[json::fixUTF8(name)] = value;
  json::Object object{{"sizes", std::move(sizes)},
                      {"layers", std::move(layers)},
                      {"total", describeLayers(run.layers, model.parameters)}};
  if (model.caches.empty())
    return object;
  for (const Row &row : run.kernels)
    kernels.push_back(describeKernel(row, model, machines, isScheduled));
  object["kernels"] = std::move(kernels);
  object["fused"] = describe(Sum(run.fused, machines), machines);
  object["compiled"] = describe(Sum(run.kernels, machines), machines);
  if (isScheduled)
    object["tiles"] = describeTiles(run.kernels, model, machines);
  return object;
}

static void printJson(ArrayRef<Variant> variants, Machines machines,
                      bool isScheduled) {
  auto describeModel = [&](const Analysis &model, StringRef name) {
    json::Object object =
        describeRun(model, model.runs.front(), machines, isScheduled);
    for (const Analysis::Run &run : drop_begin(model.runs))
      object[run.phase] = describeRun(model, run, machines, isScheduled);
    object["name"] = json::fixUTF8(name);
    return object;
  };
  const Analysis &model = variants.front().analysis;
  json::Object report = describeModel(model, model.name);
  report["machines"] = toJson(machines);
  if (variants.size() > 1) {
    json::Array schedules;
    for (const Variant &variant : variants)
      schedules.push_back(describeModel(variant.analysis, variant.name));
    report["schedules"] = std::move(schedules);
  }
  outs() << formatv("{0:2}\n", json::Value(std::move(report)));
}

//===----------------------------------------------------------------------===//
// The page
//===----------------------------------------------------------------------===//

/// Each row has a point on the roof of each machine.
static Series getSeries(std::string name, ArrayRef<Row> rows, Machines machines,
                        bool ofTiles) {
  Series series{std::move(name)};
  for (const Row &row : rows) {
    Sum sum(row, machines, ofTiles);
    for (auto [machine, seconds] : zip(machines, sum.seconds))
      series.points.push_back(
          {sum.getIntensity(), sum.flops / seconds,
           formatv("{0}\n{1}\n{2} over {3}: {4} per byte\n"
                   "{5}-bound on {6}: at least {7}",
                   row.name, ofTiles ? row.schedule : series.name,
                   formatQuantity(sum.flops, "FLOP").text,
                   formatQuantity(sum.bytes, "B").text,
                   formatFixed(sum.getIntensity()).text,
                   machine.getBound(sum.flops, sum.bytes), machine.name,
                   formatQuantity(seconds, "s").text)});
  }
  return series;
}

static Page getPage(ArrayRef<Variant> variants, Machines machines,
                    bool isScheduled) {
  const Analysis &model = variants.front().analysis;
  Page page("Analysis of " + model.name);
  Roofline plot = startPlot(machines);
  for (const Analysis::Run &run : model.runs) {
    Sum sum(run.layers, machines);
    std::string phase = run.phase.empty() ? "" : run.phase + ": ";
    std::vector<std::pair<std::string, Cell>> facts = {
        {phase + "arithmetic", formatQuantity(sum.flops, "FLOP")},
        {"traffic", formatQuantity(sum.bytes, "B")},
        {"FLOPs per byte", formatFixed(sum.getIntensity())}};
    if (!run.kernels.empty())
      facts.emplace_back("traffic after fusion",
                         formatQuantity(Sum(run.fused, machines).bytes, "B"));
    for (auto [machine, seconds] : zip(machines, sum.seconds))
      facts.emplace_back("least time on " + machine.name,
                         formatQuantity(seconds, "s"));
    page.addFacts(facts);
    plot.series.push_back(getSeries(getTitle("Layers", run), run.layers,
                                    machines, /*ofTiles=*/false));
  }
  auto forEachPlan = [&](auto visit) {
    if (isScheduled)
      for (const auto &[name, planned] : variants)
        for (const Analysis::Run &run : planned.runs)
          visit(getTitle(name.empty() ? "As scheduled" : name, run), planned,
                run);
  };
  forEachPlan([&](std::string title, auto &, const Analysis::Run &run) {
    plot.series.push_back(
        getSeries(std::move(title), run.kernels, machines, /*ofTiles=*/true));
  });
  page.add("Roofline", plot);
  forEachPlan([&](StringRef title, const Analysis &planned, auto &run) {
    page.add(title, getTileTable(planned, run, machines));
  });
  for (const Analysis::Run &run : model.runs)
    page.add(getTitle("Layers", run), getLayerTable(model, run, machines));

  const Analysis::Run &run = model.runs.front();
  Graph graph;
  for (const Row &row : run.kernels.empty() ? run.layers : run.kernels)
    graph.nodes.push_back(getNode(row.layers, row.producers,
                                  listTypes(row.outputs) + ", " +
                                      formatQuantity(row.flops, "FLOP").text));
  page.add("The graph, with a box around each fused group", graph);
  addArena(page, model.arena);
  return page;
}

Error pantile::analyzeCommand(const Options &options, AnalysisOptions request,
                              const ReportOptions &report, int threads) {
  bool isScheduled = request.countsTiles;
  if (isScheduled && options.target != Target::CPU)
    return createStringError(
        "--scheduled counts the tiles of a CPU plan; for an FPGA design, see "
        "the report that compile writes");
  request.placesArena = !report.html.empty();
  std::vector<Variant> variants;
  if (isScheduled && options.schedules.size() > 1)
    for (const std::string &file : options.schedules)
      variants.push_back({file});
  else
    variants.emplace_back();
  for (Variant &variant : variants) {
    Options own = options;
    if (!variant.name.empty())
      own.schedules = {variant.name};
    if (Error error = analyze(own, request).moveInto(variant.analysis))
      return error;
  }
  auto machines = getMachines(options, report, threads,
                              variants.front().analysis.assumesRanges);
  if (!machines)
    return machines.takeError();
  if (!report.html.empty())
    if (Error error =
            ::getPage(variants, *machines, isScheduled).write(report.html))
      return error;
  (report.json ? printJson : printTables)(variants, *machines, isScheduled);
  return Error::success();
}
