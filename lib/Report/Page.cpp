//===- Page.cpp - A report as one HTML file -------------------------------===//
//
// The sections are written as JSON, and page.js draws them. So users' text has
// one way into the page, and one place where it is escaped.
//
//===----------------------------------------------------------------------===//

#include "pantile/Report/Page.h"
#include "pantile/Support/OutputDirectory.h"
#include <cmath>

using namespace llvm;
using namespace pantile::report;

static constexpr char kStyle[] = {
#embed "page.css"
    , 0};
static constexpr char kScript[] = {
#embed "page.js"
    , 0};

static json::Value toText(StringRef text) { return json::fixUTF8(text); }

/// JSON has no infinity and no NaN.
static json::Value toNumber(double value) {
  return std::isfinite(value) ? json::Value(value) : nullptr;
}

template <typename Range, typename Function>
static json::Array toArray(const Range &range, Function function) {
  json::Array array;
  for (const auto &element : range)
    array.push_back(function(element));
  return array;
}

static json::Value describe(const Series &series) {
  return json::Object{{"name", toText(series.name)},
                      {"points", toArray(series.points, [](const Point &point) {
                         return json::Object{{"x", toNumber(point.x)},
                                             {"y", toNumber(point.y)},
                                             {"label", toText(point.label)}};
                       })}};
}

void Page::addSection(StringRef kind, StringRef heading, json::Object content) {
  content["kind"] = kind.str();
  content["heading"] = toText(heading);
  sections.push_back(std::move(content));
}

void Page::addFacts(ArrayRef<std::pair<std::string, Cell>> facts) {
  auto describeFact = [](const std::pair<std::string, Cell> &fact) {
    return json::Object{{"name", toText(fact.first)},
                        {"text", toText(fact.second.text)}};
  };
  addSection("facts", "",
             json::Object{{"facts", toArray(facts, describeFact)}});
}

void Page::addText(StringRef text) {
  addSection("text", "", json::Object{{"text", toText(text)}});
}

void Page::add(StringRef heading, const Roofline &roofline) {
  auto describeRoof = [](const Roofline::Roof &roof) {
    return json::Object{{"name", toText(roof.name)},
                        {"peak", toNumber(roof.flopsPerSecond)},
                        {"bandwidth", toNumber(roof.bytesPerSecond)}};
  };
  addSection("roofline", heading,
             json::Object{{"roofs", toArray(roofline.roofs, describeRoof)},
                          {"series", toArray(roofline.series, describe)}});
}

void Page::add(StringRef heading, const LineChart &chart) {
  addSection("lines", heading,
             json::Object{{"xLabel", toText(chart.xLabel)},
                          {"yLabel", toText(chart.yLabel)},

                          {"series", toArray(chart.series, describe)}});
}

void Page::add(StringRef heading, const Bars &bars) {
  auto describeBar = [](const Bars::Bar &bar) {
    return json::Object{{"name", toText(bar.name)},
                        {"fraction", toNumber(bar.fraction)},
                        {"note", toText(bar.note)},
                        {"isMarked", bar.isMarked}};
  };
  addSection("bars", heading,
             json::Object{{"bars", toArray(bars.bars, describeBar)}});
}

void Page::add(StringRef heading, const Graph &graph) {
  auto describeEdge = [](const Graph::Edge &edge) {
    return json::Object{{"from", edge.from}, {"label", toText(edge.label)}};
  };
  auto describeNode = [&](const Graph::Node &node) {
    return json::Object{{"parts", toArray(node.parts, toText)},
                        {"note", toText(node.note)},
                        {"inputs", toArray(node.inputs, describeEdge)},
                        {"isMarked", node.isMarked}};
  };
  addSection("graph", heading,
             json::Object{{"nodes", toArray(graph.nodes, describeNode)}});
}

void Page::add(StringRef heading, const MemoryMap &map) {
  auto describeBuffer = [](const MemoryMap::Buffer &buffer) {
    return json::Object{{"name", toText(buffer.name)},
                        {"offset", buffer.offset},
                        {"bytes", buffer.bytes},
                        {"first", buffer.first},
                        {"last", buffer.last}};
  };
  addSection("memory", heading,
             json::Object{{"buffers", toArray(map.buffers, describeBuffer)}});
}

void Page::add(StringRef heading, const Table &table) {
  auto describeRow = [](ArrayRef<Cell> row) {
    return toArray(row, [](const Cell &cell) {
      return json::Array{toText(cell.text), toNumber(cell.value.value_or(NAN))};
    });
  };
  addSection("table", heading,
             json::Object{{"headings", toArray(table.headings, toText)},
                          {"rows", toArray(table.rows, describeRow)},
                          {"footer", toArray(table.footer, describeRow)}});
}

void Page::print(raw_ostream &stream) const {
  std::string data;
  raw_string_ostream(data) << json::Value(json::Object{
      {"title", toText(title)}, {"sections", json::Array(sections)}});

  stream << R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>pantile</title>
<style>
)" << kStyle
         << R"(</style>
<body>
<noscript>This report is drawn by a script.</noscript>
<script id="data" type="application/json">)";
  // Inside a script element, only `<` can start anything but text.
  for (char byte : data)
    byte == '<' ? stream << "\\u003c" : stream << byte;
  stream << "</script>\n<script>\n" << kScript << "</script>\n</html>\n";
}

Error Page::write(StringRef path) const {
  return writeFileAtomically(path, [&](raw_ostream &stream) { print(stream); });
}
