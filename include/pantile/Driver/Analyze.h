//===- Analyze.h - FLOPs and bytes of a model, and machines -----*- C++ -*-===//
//
// Analysis plans a model as `compile` would, but reads no weights and generates
// no code for it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_ANALYZE_H
#define PANTILE_DRIVER_ANALYZE_H

#include "pantile/Analysis/Roofline.h"
#include "pantile/Analysis/Row.h"
#include "pantile/Driver/Driver.h"

namespace pantile {

struct AnalysisOptions {
  /// The positions in the cache when a token is decoded. By default they are
  /// those of the prompt, or as many as leave room for the token.
  std::optional<int64_t> context;
  /// Whether to fill in each kernel's `tiles`, and the `arena`.
  bool countsTiles = false, placesArena = false;
};

struct Analysis {
  struct Run {
    /// `prefill` or `decode` for a model with a cache, and otherwise empty.
    std::string phase;
    /// The dynamic sizes, and for a model with a cache its `context`.
    std::vector<std::pair<std::string, int64_t>> sizes;
    std::vector<analysis::Row> layers;
    /// Only for the CPU target: the kernels that it compiles, and those that
    /// fusion alone would give. Winograd's algorithms, which the first may use,
    /// save multiplications and add traffic.
    std::vector<analysis::Row> kernels, fused;
  };

  std::string name;
  double parameters = 0;
  /// Whether int8 was counted for activations too, and not only for weights.
  bool assumesRanges = false;
  /// The bytes of each cache of the CPU, from L1 out.
  std::vector<int64_t> caches;
  std::vector<Run> runs;
  /// Of the first run.
  std::vector<Manifest::Buffer> arena;
};

llvm::Expected<Analysis> analyze(Options options,
                                 const AnalysisOptions &request);

/// `name` is `host`, `a100` or an FPGA. The host is measured now, on `threads`
/// threads. The peak is that for the options' precision, CPU and clock.
/// `assumesRanges` stands for calibration.
llvm::Expected<analysis::Roofline> getRoofline(llvm::StringRef name,
                                               Options options, int threads,
                                               bool assumesRanges = false);

} // namespace pantile

#endif // PANTILE_DRIVER_ANALYZE_H
