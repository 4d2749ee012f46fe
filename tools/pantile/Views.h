//===- Views.h - What the reports of several commands share -----*- C++ -*-===//
//
// `analyze` and `bench` name their machines, and draw a model, alike.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PANTILE_VIEWS_H
#define PANTILE_TOOLS_PANTILE_VIEWS_H

#include "Commands.h"
#include "pantile/Report/Page.h"

namespace pantile {

/// With none asked for, this is the target: the host, or the FPGA.
llvm::Expected<std::vector<analysis::Roofline>>
getMachines(const Options &options, const ReportOptions &report, int threads,
            bool assumesRanges = false);

/// One line, with the peak, the bandwidth and the ridge.
std::string describeMachine(const analysis::Roofline &machine);
llvm::json::Array toJson(llvm::ArrayRef<analysis::Roofline> machines);
llvm::json::Array toJson(llvm::ArrayRef<std::string> names);
/// A plot that has no points yet.
report::Roofline startPlot(llvm::ArrayRef<analysis::Roofline> machines);

/// Leaves out the layers of a row that has too many for a line.
std::string listLayers(llvm::ArrayRef<std::string> layers);
report::Graph::Node getNode(llvm::ArrayRef<std::string> layers,
                            llvm::ArrayRef<int64_t> producers,
                            std::string note);
/// Adds nothing if there are no buffers.
void addArena(report::Page &page, llvm::ArrayRef<Manifest::Buffer> buffers);

/// The page of the FPGA design that `options` have been compiled into.
llvm::Expected<report::Page> getDesignPage(const Options &options,
                                           llvm::StringRef directory);

/// The time of each step that ran, in the order of the manifest.
struct Profile {
  /// The positions of the steps in the manifest, and their seconds.
  std::vector<std::pair<size_t, double>> steps;
  /// Of a whole run, with profiling off.
  double seconds = 0;
  /// Whether the run had the sizes that the manifest counts for.
  bool hasCounts = false;
};

llvm::json::Array toJson(const Profile &profile, const Manifest &manifest,
                         const analysis::Roofline &machine);
report::Table getTable(const Profile &profile, const Manifest &manifest,
                       const analysis::Roofline &machine);
report::Page getPage(const Profile &profile, const Manifest &manifest,
                     llvm::ArrayRef<analysis::Roofline> machines);
/// In the Trace Event format, which Perfetto opens.
llvm::json::Value getTrace(const Profile &profile, const Manifest &manifest);

} // namespace pantile

#endif // PANTILE_TOOLS_PANTILE_VIEWS_H
