//===- Page.h - A report as one HTML file -----------------------*- C++ -*-===//
//
// A page is a list of sections. It holds its own style and script and loads
// nothing. All strings are shown as they are: none is ever read as markup.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_REPORT_PAGE_H
#define PANTILE_REPORT_PAGE_H

#include "pantile/Report/Table.h"
#include "llvm/Support/JSON.h"

namespace pantile::report {

struct Point {
  double x, y;
  /// Shown under the pointer. It may have several lines.
  std::string label;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

/// Points are FLOPs per byte against FLOPs per second.
struct Roofline {
  struct Roof {
    std::string name;
    double flopsPerSecond, bytesPerSecond;
  };
  std::vector<Roof> roofs;
  std::vector<Series> series;
};

/// Points that are not finite are left out.
struct LineChart {
  std::string xLabel, yLabel;
  std::vector<Series> series;
};

struct Bars {
  struct Bar {
    std::string name;
    /// The part of the full width that is filled.
    double fraction;
    std::string note;
    bool isMarked = false;
  };
  std::vector<Bar> bars;
};

/// Drawn from top to bottom, a node on each line.
struct Graph {
  struct Edge {
    /// The position of a node.
    size_t from;
    std::string label;
  };
  struct Node {
    /// What is fused into the node.
    std::vector<std::string> parts;
    std::string note;
    std::vector<Edge> inputs;
    bool isMarked = false;
  };
  std::vector<Node> nodes;
};

/// Where buffers lie in memory, and when.
struct MemoryMap {
  struct Buffer {
    std::string name;
    int64_t offset, bytes;
    /// The steps that it is live for, both included.
    int64_t first, last;
  };
  std::vector<Buffer> buffers;
};

class Page {
public:
  explicit Page(std::string title) : title(std::move(title)) {}

  /// Headline figures, each under its name.
  void addFacts(llvm::ArrayRef<std::pair<std::string, Cell>> facts);
  void addText(llvm::StringRef text);
  void add(llvm::StringRef heading, const Roofline &roofline);
  void add(llvm::StringRef heading, const LineChart &chart);
  void add(llvm::StringRef heading, const Bars &bars);
  void add(llvm::StringRef heading, const Graph &graph);
  void add(llvm::StringRef heading, const MemoryMap &map);
  /// A click on a column's heading sorts by it.
  void add(llvm::StringRef heading, const Table &table);

  void print(llvm::raw_ostream &stream) const;
  /// Replaces the file at `path`, or leaves it as it was.
  llvm::Error write(llvm::StringRef path) const;

private:
  void addSection(llvm::StringRef kind, llvm::StringRef heading,
                  llvm::json::Object content);

  std::string title;
  llvm::json::Array sections;
};

} // namespace pantile::report

#endif // PANTILE_REPORT_PAGE_H
