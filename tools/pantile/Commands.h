//===- Commands.h - The commands that run a model ---------------*- C++ -*-===//
//
// Each takes what the command line said, and prints to standard output.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PANTILE_COMMANDS_H
#define PANTILE_TOOLS_PANTILE_COMMANDS_H

#include "pantile/Driver/Analyze.h"
#include "pantile/Driver/Driver.h"
#include "pantile/Driver/Trainer.h"

namespace pantile {

struct InputOptions {
  /// Each is `FILE` or `NAME=FILE`.
  std::vector<std::string> files;
  /// These normalise images.
  std::vector<float> mean, deviation;
  /// Whether calibration reads images, and so has a use for them too.
  bool normalizesSamples = false;
};

/// Reads a tensor for each input of the model, converted to its type.
llvm::Expected<std::vector<Tensor>> readInputs(const Manifest &manifest,
                                               const InputOptions &options);
/// Without files, this gives seeded values with each dynamic size at its bound.
/// Integers are zero, which is a valid index.
llvm::Expected<std::vector<Tensor>>
readOrMakeInputs(const Manifest &manifest, const InputOptions &options);

struct CompileOptions {
  std::string directory;
  /// A file for a Make rule that lists what was read, if one is wanted.
  std::string depfile;
  /// A file for the page of an FPGA design, if one is wanted.
  std::string html;
  /// What the command line has read by itself.
  std::vector<std::string> filesRead;
};
llvm::Error compileCommand(const Options &options, CompileOptions compile);

struct RunOptions {
  int threads = 0;
  InputOptions inputs;
  /// Empty prints a summary.
  std::string output;
};
llvm::Error runCommand(const Options &options, const RunOptions &run);

struct ReportOptions {
  std::vector<std::string> machines;
  /// The rates of a machine of the user's own, or zero.
  double gigaflops = 0, gigabytes = 0;
  bool json = false;
  /// The page to write, if any.
  std::string html;
};

struct BenchOptions {
  double seconds = 1;
  bool profile = false;
  /// The timeline to write, if any.
  std::string trace;
};
/// Of `run`, the inputs are optional and the output is unused.
llvm::Error benchCommand(Options options, const RunOptions &run,
                         const BenchOptions &bench,
                         const ReportOptions &report);

struct TuneCommandOptions {
  double seconds = 60;
  bool json = false;
};
/// Of `run`, the inputs are optional and the output takes the schedule.
llvm::Error tuneCommand(Options options, const RunOptions &run,
                        const TuneCommandOptions &command);

llvm::Error analyzeCommand(const Options &options, AnalysisOptions request,
                           const ReportOptions &report, int threads);

struct TrainCommandOptions {
  TrainOptions training;
  std::string labels;
  /// The file for the curves of loss and accuracy, or empty.
  std::string html;
  /// If set, the step is printed after this stage, and does not run.
  std::optional<Stage> stage;
  bool profile = false;
};

/// Of `run`, the output is unused.
llvm::Error trainCommand(const Options &options, const RunOptions &run,
                         TrainCommandOptions train);

} // namespace pantile

#endif // PANTILE_TOOLS_PANTILE_COMMANDS_H
