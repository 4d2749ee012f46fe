//===- Row.h - What a layer or a kernel does and moves ----------*- C++ -*-===//
//
// The results of analysis, free of any IR. Counts are doubles, which are exact
// up to 2^53 and cannot overflow.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_ANALYSIS_ROW_H
#define PANTILE_ANALYSIS_ROW_H

#include <cstdint>
#include <string>
#include <vector>

namespace pantile::analysis {

/// What a kernel's tiles hold and move.
struct TileTraffic {
  struct Buffer {
    /// `input`, `weight`, `scratch` or `output`.
    std::string role;
    /// Of the largest tile.
    std::vector<int64_t> shape;
    double bytes = 0;
    /// To and from memory, if the buffers are all that is kept.
    double traffic = 0;
  };
  std::vector<Buffer> buffers;
  /// For each cache, the bytes between it and the memory beyond it.
  std::vector<double> levels;
};

struct Row {
  std::string name, op;
  /// The paths of all that it computes, in the order of the graph.
  std::vector<std::string> layers;
  /// Types, such as `f32[1, 10]`. Weights are not among them.
  std::vector<std::string> inputs, outputs;
  /// The positions of the rows whose results it reads.
  std::vector<int64_t> producers;
  double parameters = 0;
  /// The multiply-adds are among the FLOPs, as two each.
  double flops = 0, macs = 0;
  /// Of its inputs, weights and outputs, each counted once.
  double bytes = 0;
  /// Only for a kernel: its algorithm and tiles, in words.
  std::string schedule;
  TileTraffic tiles;
};

} // namespace pantile::analysis

#endif // PANTILE_ANALYSIS_ROW_H
