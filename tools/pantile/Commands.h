//===- Commands.h - The commands that run a model ---------------*- C++ -*-===//
//
// Each takes what the command line said, and prints to standard output.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PANTILE_COMMANDS_H
#define PANTILE_TOOLS_PANTILE_COMMANDS_H

#include "pantile/Driver/Driver.h"

namespace pantile {

struct InputOptions {
  /// Each is `FILE` or `NAME=FILE`.
  std::vector<std::string> files;
  /// These normalise images.
  std::vector<float> mean, deviation;
};

/// Reads a tensor for each input of the model, converted to its type.
llvm::Expected<std::vector<Tensor>> readInputs(const Manifest &manifest,
                                               const InputOptions &options);

struct RunOptions {
  int threads = 0;
  InputOptions inputs;
  /// Empty prints a summary.
  std::string output;
};
llvm::Error runCommand(const Options &options, const RunOptions &run);

struct BenchOptions {
  double seconds = 1;
  bool profile = false, json = false;
};
/// Of `run`, the inputs are optional and the output is unused.
llvm::Error benchCommand(Options options, const RunOptions &run,
                         const BenchOptions &bench);

} // namespace pantile

#endif // PANTILE_TOOLS_PANTILE_COMMANDS_H
