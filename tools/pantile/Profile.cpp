//===- Profile.cpp - The reports of a profile -----------------------------===//
//
// Each kernel's time is set beside the FLOPs and bytes that the compiler
// counted for it.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::report;

static std::string getTitle(const Manifest::Step &step) {
  return step.layers.empty() ? step.kernel : step.layers.front();
}

static double getTotalSeconds(const Profile &profile) {
  return sum_of(make_second_range(profile.steps));
}

json::Array pantile::toJson(const Profile &profile, const Manifest &manifest,
                            const analysis::Roofline &machine) {
  json::Array kernels;
  double total = getTotalSeconds(profile);
  for (auto [index, seconds] : profile.steps) {
    const Manifest::Step &step = manifest.steps[index];
    json::Object kernel{{"kernel", step.kernel},
                        {"layers", toJson(step.layers)},
                        {"schedule", step.schedule},
                        {"ms", seconds * 1e3},
                        {"share", seconds / total}};
    if (profile.hasCounts) {
      kernel["flops"] = step.flops;
      kernel["bytes"] = step.bytes;
      kernel["gflop_per_s"] = step.flops / seconds / 1e9;
      kernel["gb_per_s"] = step.bytes / seconds / 1e9;
      kernel["bound"] = machine.getBound(step.flops, step.bytes);
      kernel["roofline"] = machine.getSeconds(step.flops, step.bytes) / seconds;
    }
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

Table pantile::getTable(const Profile &profile, const Manifest &manifest,
                        const analysis::Roofline &machine) {
  Table table{{"time", "share"}};
  if (profile.hasCounts)
    append_values(table.headings, "GFLOP/s", "GB/s", "bound", "of roof");
  append_values(table.headings, "layers", "schedule");
  double total = getTotalSeconds(profile), flops = 0, bytes = 0, least = 0;
  auto getFigures = [&](double seconds, double flops, double bytes,
                        double least) {
    std::vector<Cell> row = {formatQuantity(seconds, "s"),
                             formatPercent(seconds / total)};
    if (profile.hasCounts)
      append_values(row, formatFixed(flops / seconds / 1e9, 1),
                    formatFixed(bytes / seconds / 1e9, 1),
                    Cell(machine.getBound(flops, bytes)),
                    formatPercent(least / seconds));
    return row;
  };
  for (auto [index, seconds] : profile.steps) {
    const Manifest::Step &step = manifest.steps[index];
    double own = machine.getSeconds(step.flops, step.bytes);
    table.rows.push_back(getFigures(seconds, step.flops, step.bytes, own));
    append_values(table.rows.back(), listLayers(step.layers),
                  step.kernel.empty() ? "checks indices" : step.schedule);
    flops += step.flops;
    bytes += step.bytes;
    least += own;
  }
  if (total > 0) {
    table.footer.push_back(getFigures(total, flops, bytes, least));
    append_values(table.footer.back(), "total", "");
  }
  return table;
}

Page pantile::getPage(const Profile &profile, const Manifest &manifest,
                      ArrayRef<analysis::Roofline> machines) {
  Roofline plot = startPlot(machines);
  Series &series = plot.series.emplace_back("kernels");
  Graph graph;
  double total = getTotalSeconds(profile);
  auto first =
      profile.steps.empty() ? 0 : static_cast<int64_t>(profile.steps[0].first);
  for (auto [index, seconds] : profile.steps) {
    const Manifest::Step &step = manifest.steps[index];
    std::string time = formatv("{0}, {1}", formatQuantity(seconds, "s").text,
                               formatPercent(seconds / total).text);
    series.points.push_back(
        {analysis::getIntensity(step.flops, step.bytes), step.flops / seconds,
         formatv("{0}\n{1}\n{2}", listLayers(step.layers), time,
                 formatQuantity(step.flops / seconds, "FLOP/s").text)});
    graph.nodes.push_back(getNode(
        step.layers,
        map_to_vector(step.after, [&](int64_t other) { return other - first; }),
        time));
  }

  Page page("Profile of " + manifest.name);
  page.addFacts(
      {{"median run", formatQuantity(profile.seconds, "s")},
       {"kernels together", formatQuantity(total, "s")},
       {"steps", formatCount(static_cast<double>(profile.steps.size()))},
       {"weights",
        formatQuantity(static_cast<double>(manifest.weightBytes), "B")},
       {"CPU", manifest.cpu}});
  if (profile.hasCounts) {
    page.add("Roofline, as measured", plot);
    page.addText("The sloping roof is main memory's, so a kernel whose data "
                 "stay in cache can pass it.");
  }
  page.add("Kernels", getTable(profile, manifest, machines.front()));
  page.add("The graph, with a box around each fused group", graph);
  if (first == 0)
    addArena(page, manifest.arena);
  return page;
}

json::Value pantile::getTrace(const Profile &profile,
                              const Manifest &manifest) {
  json::Array events{
      json::Object{{"ph", "M"},
                   {"name", "process_name"},
                   {"pid", 1},
                   {"args", json::Object{{"name", manifest.name}}}}};
  // In whole nanoseconds, or rounding would make neighbours overlap.
  int64_t now = 0;
  for (auto [index, seconds] : profile.steps) {
    const Manifest::Step &step = manifest.steps[index];
    json::Object details{{"layers", toJson(step.layers)},
                         {"schedule", step.schedule}};
    if (profile.hasCounts) {
      details["flops"] = step.flops;
      details["bytes"] = step.bytes;
    }
    int64_t nanoseconds = std::llround(seconds * 1e9);
    events.push_back(
        json::Object{{"ph", "X"},
                     {"name", json::fixUTF8(getTitle(step))},
                     {"pid", 1},
                     {"tid", 1},
                     {"ts", static_cast<double>(now) / 1e3},
                     {"dur", static_cast<double>(nanoseconds) / 1e3},
                     {"args", std::move(details)}});
    now += nanoseconds;
  }
  return json::Object{{"traceEvents", std::move(events)}};
}
