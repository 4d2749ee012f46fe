//===- pantile.cpp - The command line -------------------------------------===//
//
// Reads the options and calls the driver. The exit status is 1 for a fault in
// the user's input and 2 for wrong usage.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Tensor/Npy.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"
#include <CLI/CLI.hpp>
#include <csignal>

using namespace pantile;

static constexpr char kFpgaGroup[] = "For --target hls";

namespace {
struct CommandLine {
  Options options;
  RunOptions run;
  BenchOptions bench;
  TuneCommandOptions tune;
  AnalysisOptions analysis;
  ReportOptions report;
  std::vector<std::pair<std::string, std::string>> constants;
  TrainCommandOptions train;
  CompileOptions compile;
  Stage stage = Stage::AST;
};

/// Leaves ranges and what an option needs to the error messages.
struct HelpFormatter final : CLI::Formatter {
  std::string make_option_opts(const CLI::Option *option) const override {
    if (option->get_type_size() == 0 || option->get_positional())
      return "";
    std::string type = option->get_type_name(),
                standard = option->get_default_str();
    size_t choices = type.find('{');
    return " " +
           (choices == std::string::npos ? type.substr(0, type.find(':'))
                                         : type.substr(choices)) +
           (standard.empty() ? "" : " [" + standard + "]") +
           (option->get_required() ? " (required)" : "");
  }
};
} // namespace

/// Adds an option that takes one of the names in `choices`.
template <typename Value>
static CLI::Option *
addChoice(CLI::App &command, const std::string &flag, Value &value,
          const std::vector<std::pair<std::string, Value>> &choices,
          const std::string &help) {
  auto choose = [&value, choices](const std::string &name) {
    value = llvm::find_if(choices, [&](const auto &each) {
              return each.first == name;
            })->second;
  };
  return command.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(choices));
}

/// Adds an option that takes `FIRST=SECOND`, any number of times.
static void addPairs(
    CLI::App &command, const std::string &flag, const std::string &help,
    const std::function<void(const std::string &, const std::string &)> &add) {
  auto split = [=](const std::vector<std::string> &pairs) {
    for (llvm::StringRef pair : pairs) {
      auto [first, second] = pair.split('=');
      if (first.empty() || second.empty())
        throw CLI::ValidationError(flag, "expected " + help);
      add(first.str(), second.str());
    }
  };
  command.add_option_function<std::vector<std::string>>(flag, split, help)
      ->allow_extra_args(false);
}

/// Unlike `CLI::Range`, this refuses NaN.
static CLI::Validator isBetween(double least, double most) {
  std::string message =
      llvm::formatv("expected a number from {0} to {1}",
                    llvm::format("%g", least), llvm::format("%g", most));
  return {[=](const std::string &text) {
            double number = std::strtod(text.c_str(), nullptr);
            return number >= least && number <= most ? "" : message;
          },
          ""};
}

static void addModelOptions(CLI::App &command, CommandLine &line) {
  Options &options = line.options;
  command.add_option("--weights", options.weights,
                     "A safetensors file, a checkpoint's folder, or 'random'");
  command
      .add_option_function<std::vector<std::string>>(
          "--shape",
          [&](const std::vector<std::string> &shapes) {
            for (const std::string &shape : shapes)
              if (llvm::Error error = parseShapeOverride(shape, options.shapes))
                throw CLI::ValidationError(toString(std::move(error)));
          },
          "An input's shape, as NAME=1x3x224x224 or NAME=1x<=512")
      ->allow_extra_args(false);
  command
      .add_option_function<std::vector<std::string>>(
          "--state",
          [&](const std::vector<std::string> &states) {
            for (llvm::StringRef state : states) {
              auto [input, output] = state.split('=');
              if (input.empty() || state.ends_with("="))
                throw CLI::ValidationError("--state", "expected IN=OUT or IN");
              options.states.emplace_back(input, output);
            }
          },
          "IN=OUT: an ONNX input and output that are state; IN alone: an input "
          "that each run appends to")
      ->allow_extra_args(false);
  addPairs(command, "--constant",
           "NAME=FILE: a .npy file that fixes an ONNX input",
           [&](const std::string &name, const std::string &file) {
             line.constants.emplace_back(name, file);
           });
  command
      .add_option("--schedule", options.schedules, "A file of schedule blocks")
      ->allow_extra_args(false);
  std::vector<std::pair<std::string, Precision>> precisions;
  for (llvm::StringRef precision : kPrecisionNames)
    precisions.emplace_back(precision, *parsePrecision(precision));
  addChoice(command, "--precision", options.precision, precisions,
            "The type that products are computed in");
  command
      .add_option(
          "--calibrate", options.calibration.files,
          "[NAME=]FILE: sample inputs, as a .npy batch or a folder of images")
      ->allow_extra_args(false);
  command
      .add_option("--mean", line.run.inputs.mean,
                  "Subtracted from an image's channels")
      ->delimiter(',');
  command
      .add_option("--std", line.run.inputs.deviation,
                  "Divides an image's channels")
      ->delimiter(',');
}

static void addTargetOptions(CLI::App &command, CommandLine &line) {
  Options &options = line.options;
  addChoice(command, "--target", options.target,
            {{"cpu", Target::CPU}, {"hls", Target::HLS}},
            "A CPU library, or HLS C++ for an FPGA");
  addChoice(command, "-O", options.optimize,
            {{"0", false}, {"1", true}, {"2", true}, {"3", true}},
            "-O0 gives plain loops, to check results against");
  command.add_option("--cpu", options.cpu,
                     "native, x86-64-v3, x86-64-v4, cortex-a76 or another CPU");
  command
      .add_option("--threads", line.run.threads,
                  "Threads to run on; 0 is one for each core")
      ->check(CLI::Range(0, 4096));
}

static void addFpgaOptions(CLI::App &command, Options &options) {
  CLI::Option *device =
      command
          .add_option("--device", options.device,
                      "The FPGA: kv260, u280, ..., or a .json file")
          ->check([&](const std::string &) {
            return options.target == Target::HLS ? "" : "it needs --target hls";
          });
  command
      .add_option("--clock", options.clockNanoseconds,
                  "The FPGA's clock period in ns")
      ->check(isBetween(1, 1000))
      ->needs(device);
  command
      .add_option("--dsp", options.dsp,
                  "The most DSPs that the design may take")
      ->check(CLI::Range(0, INT32_MAX))
      ->needs(device);
  command
      .add_option("--lut", options.lut,
                  "The most LUTs that the design may take")
      ->check(CLI::Range(0, INT32_MAX))
      ->needs(device);
  addChoice(command, "--io", options.axis, {{"m_axi", false}, {"axis", true}},
            "The kind of the design's ports")
      ->needs(device);
  addChoice(command, "--goal", options.goal,
            {{"throughput", Goal::Throughput}, {"latency", Goal::Latency}},
            "With latency, a tiny model becomes one pipeline")
      ->needs(device);
}

/// Adds a command with the options that all have.
static CLI::App &addCommand(CLI::App &app, CommandLine &line,
                            const std::string &name, const std::string &summary,
                            const std::string &example) {
  CLI::App &command = *app.add_subcommand(name, summary);
  command.footer("Example:\n  pantile " + name + " " + example);
  command.add_option("MODEL", line.options.model, "The model's file")
      ->required();
  command.option_defaults()->group("The model");
  addModelOptions(command, line);
  command.option_defaults()->group("The target");
  addTargetOptions(command, line);
  command.option_defaults()->group(kFpgaGroup);
  addFpgaOptions(command, line.options);
  // The command's own options join --help, and so are listed first.
  command.option_defaults()->group(command.get_help_ptr()->get_group());
  return command;
}

/// Leaves `--target`, the FPGA's options and `flags` out of the help. They are
/// still parsed, so that the command can say why it refuses them.
static void hideUnsupported(CLI::App &command,
                            llvm::ArrayRef<std::string> flags = {}) {
  for (CLI::Option *option : command.get_options())
    if (option->get_group() == kFpgaGroup || option->get_name() == "--target" ||
        llvm::is_contained(flags, option->get_name()))
      option->group("");
}

static void addInputs(CLI::App &command, InputOptions &inputs) {
  command.add_option("--input", inputs.files,
                     "[NAME=]FILE: a .npy, PNG or JPEG file");
}

static void addReport(CLI::App &command, ReportOptions &report) {
  command
      .add_option("--machine", report.machines,
                  "host, a100 or an FPGA, whose roofline to show")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Validator isRate = isBetween(1e-6, 1e12);
  CLI::Option *peak = command
                          .add_option("--peak", report.gigaflops,
                                      "The GFLOP/s of a machine of your own")
                          ->check(isRate);
  peak->needs(
      command
          .add_option("--bandwidth", report.gigabytes, "The GB/s of its memory")
          ->check(isRate)
          ->needs(peak));
  command.add_flag("--json", report.json, "Print JSON");
  command.add_option("--html", report.html, "A page with charts to write");
}

/// The command then needs either this option or its output.
static void addEmit(CLI::App &command, Stage &stage) {
  addChoice(command, "--emit", stage,
            {{"ast", Stage::AST},
             {"nn", Stage::NN},
             {"layout", Stage::Layout},
             {"scheduled", Stage::Scheduled},
             {"linalg", Stage::Linalg},
             {"tiled", Stage::Tiled},
             {"fused", Stage::Fused},
             {"vector", Stage::Vector},
             {"llvm", Stage::LLVM},
             {"asm", Stage::Assembly},
             {"hls", Stage::HLS}},
            "Print the IR after this stage, and write nothing");
  command.callback([&] {
    if (command.count("--output") + command.count("--emit") == 0)
      throw CLI::RequiredError("-o or --emit");
  });
}

static void describeTrain(CLI::App &app, CommandLine &line) {
  CLI::App &train = addCommand(
      app, line, "train", "Fit a model's weights to samples",
      "lenet.pnt --input images.npy --labels labels.npy --loss cross-entropy "
      "--optimizer adam --epochs 10 -o lenet.safetensors");
  hideUnsupported(train, {"--state", "--constant", "--precision", "--calibrate",
                          "--mean", "--std"});
  TrainOptions &training = line.train.training;
  Objective &objective = training.objective;
  train.add_option("--input", line.run.inputs.files,
                   "[NAME=]FILE: a .npy file with a row for each sample");
  train
      .add_option("--labels", line.train.labels,
                  "A .npy file with a row for each sample")
      ->required();
  addChoice(
      train, "--loss", objective.loss,
      {{"mse", Loss::SquaredError}, {"cross-entropy", Loss::CrossEntropy}},
      "What to minimise")
      ->required();
  addChoice(train, "--optimizer", objective.optimizer,
            {{"sgd", Optimizer::SGD}, {"adam", Optimizer::Adam}},
            "How to update; by default sgd");
  auto addAmount = [&](const char *flag, double &value, const char *help) {
    train.add_option(flag, value, help)
        ->check(CLI::Range(0.0, 1e30, "NONNEGATIVE"))
        ->capture_default_str();
  };
  addAmount("--lr", training.rate, "The learning rate");
  addAmount("--lr-decay", training.rateDecay,
            "Multiplies the learning rate after each epoch");
  addAmount("--momentum", objective.momentum, "The momentum of SGD");
  addAmount("--weight-decay", objective.weightDecay,
            "This times a weight is added to its gradient");
  auto positive = CLI::Range(int64_t{1}, INT64_MAX, "POSITIVE");
  train
      .add_option("--batch", training.batch, "Samples for each step, or 'all'")
      ->check(positive)
      ->transform([](const std::string &text) {
        return text == "all" ? std::to_string(INT64_MAX) : text;
      })
      ->capture_default_str();
  train.add_option("--epochs", training.epochs, "Passes over the samples")
      ->check(positive)
      ->capture_default_str();
  train
      .add_option("--seed", training.seed,
                  "Decides initial weights, order and dropout")
      ->capture_default_str();
  train.add_flag("!--no-shuffle", training.shuffle,
                 "Take the samples in the order of their files");
  train
      .add_option("--validation", training.validation,
                  "The share of the samples to hold out")
      ->check(CLI::Range(0.0, 1.0));
  train
      .add_option("--freeze", objective.frozen,
                  "A path, or a glob, whose weights do not change")
      ->allow_extra_args(false);
  train.add_flag("--resume", training.resume,
                 "Go on from the checkpoint beside the output");
  train.add_option("--html", line.train.html,
                   "A file for the curves of loss and accuracy");
  train.add_flag("--profile", line.train.profile,
                 "Time each kernel of the step");
  addEmit(train, line.stage);
  train
      .add_option("-o,--output", training.output,
                  "The .safetensors file to write")
      ->check([](llvm::StringRef file) {
        return file.ends_with(".safetensors")
                   ? ""
                   : "the file must end in .safetensors";
      });
}

static void describeTune(CLI::App &app, CommandLine &line) {
  CLI::App &tune = addCommand(
      app, line, "tune", "Search for a faster schedule on this machine",
      "resnet50.onnx --threads 2 --seconds 300 -o tuned.pnt");
  hideUnsupported(tune, {"-O"});
  tune.add_option(
      "-o,--output", line.run.output,
      "The file to write, for --schedule; by default it is printed");
  tune.add_option("--seconds", line.tune.seconds, "How long to search for")
      ->check(isBetween(0, 86400))
      ->capture_default_str();
  addInputs(tune, line.run.inputs);
  tune.add_flag("--json", line.tune.json, "Print JSON");
}

static void describe(CLI::App &app, CommandLine &line) {
  app.set_version_flag("--version", "pantile " PANTILE_VERSION);
  app.require_subcommand(1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer("Each command has its own --help. To start:\n"
             "  pantile analyze model.onnx\n"
             "  pantile compile model.onnx -o out");

  CLI::App &compile =
      addCommand(app, line, "compile", "Write a CPU library or an HLS project",
                 "resnet50.pnt --weights model.safetensors -o out");
  compile.add_option("-o,--output", line.compile.directory,
                     "The directory to write");
  compile.add_option("--name", line.options.name,
                     "The name of the files and symbols");
  compile.add_flag("--external-weights", line.options.externalWeights,
                   "Put the weights in a file of their own");
  compile.add_option("--depfile", line.compile.depfile,
                     "A file for a Make rule that lists what was read");
  addEmit(compile, line.stage);
  compile
      .add_option("--html", line.compile.html,
                  "A page with charts of the FPGA design to write")
      ->excludes("--emit");
  compile.get_option("--depfile")->excludes("--emit");

  CLI::App &run = addCommand(
      app, line, "run", "Run a model, or a directory that compile wrote",
      "out --input cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225");
  addInputs(run, line.run.inputs);
  run.add_option("-o,--output", line.run.output,
                 "A .npy or .safetensors file to write")
      ->check([](llvm::StringRef file) {
        return file.ends_with(".npy") || file.ends_with(".safetensors")
                   ? ""
                   : "the file must end in .npy or .safetensors";
      });

  CLI::App &bench = addCommand(
      app, line, "bench", "Time a model, or a directory that compile wrote",
      "resnet50.pnt --threads 2 --profile");
  addInputs(bench, line.run.inputs);
  bench.add_option("--seconds", line.bench.seconds, "How long to measure for")
      ->check(isBetween(0, 3600));
  bench.add_flag("--profile", line.bench.profile, "Time each kernel too");
  bench.add_option("--trace", line.bench.trace,
                   "A timeline for Perfetto to write");
  addReport(bench, line.report);
  hideUnsupported(bench);

  CLI::App &analyze =
      addCommand(app, line, "analyze",
                 "Count each layer's FLOPs and bytes, and find what bounds it",
                 "gpt2.pnt --machine host,a100 --html gpt2.html");
  analyze.add_flag(
      "--scheduled", line.analysis.countsTiles,
      "Count for the tiles too; several --schedule files are compared");
  analyze
      .add_option("--context", line.analysis.context,
                  "The positions in the cache when a token is decoded")
      ->check(CLI::Range(0, INT32_MAX));
  addReport(analyze, line.report);
  // An FPGA that --machine names has a clock too.
  analyze.get_option("--clock")->remove_needs(analyze.get_option("--device"));

  describeTune(app, line);
  describeTrain(app, line);
}

/// Completes the calibration options with what the command shows of it.
static void prepareCalibration(const CLI::App &command, CommandLine &line) {
  Calibration &calibration = line.options.calibration;
  InputOptions &inputs = line.run.inputs;
  calibration.mean = inputs.mean;
  calibration.deviation = inputs.deviation;
  inputs.normalizesSamples =
      llvm::any_of(calibration.files, [](llvm::StringRef file) {
        return !file.ends_with(".npy");
      });
  if (llvm::errs().is_displayed())
    calibration.progress = [](int64_t done, int64_t total) {
      constexpr int64_t kWidth = 30;
      int64_t filled = done * kWidth / total;
      llvm::errs() << "\rcalibrating [" << std::string(filled, '#')
                   << std::string(kWidth - filled, ' ') << "] " << done << "/"
                   << total << (done == total ? "\n" : "");
    };
  if (command.get_name() == "compile" && !command.count("--emit"))
    calibration.report = [](llvm::StringRef table) { llvm::outs() << table; };
}

static llvm::Error execute(const CLI::App &command, CommandLine &line) {
  for (const auto &[name, file] : line.constants)
    if (llvm::Error error =
            readNpy(file).moveInto(line.options.constants[name]))
      return error;
  if (command.get_name() == "run")
    return runCommand(line.options, line.run);
  if (command.get_name() == "bench")
    return benchCommand(line.options, line.run, line.bench, line.report);
  if (command.get_name() == "tune")
    return tuneCommand(line.options, line.run, line.tune);
  if (command.get_name() == "train") {
    if (command.count("--emit"))
      line.train.stage = line.stage;
    return trainCommand(line.options, line.run, line.train);
  }
  if (command.get_name() == "analyze")
    return analyzeCommand(line.options, line.analysis, line.report,
                          line.run.threads);
  if (command.count("--emit"))
    return emit(line.options, line.stage, llvm::outs());
  llvm::append_range(line.compile.filesRead,
                     llvm::make_second_range(line.constants));
  return compileCommand(line.options, line.compile);
}

int main(int argc, char **argv) {
  // A reader that leaves early, or a file size limit, is an error and no
  // signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  CommandLine line;
  CLI::App app("A neural-network compiler for CPUs and FPGAs", "pantile");
  describe(app, line);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    bool isUnknown =
        argc > 1 && argv[1][0] != '-' && app.get_subcommands().empty();
    return (isUnknown ? app.exit(CLI::ExtrasError({argv[1]}))
                      : app.exit(error)) == 0
               ? 0
               : 2;
  }
  line.options.color = llvm::errs().has_colors() &&
                       llvm::StringRef(std::getenv("NO_COLOR")).empty();
  prepareCalibration(*app.get_subcommands().front(), line);

  llvm::Error error = execute(*app.get_subcommands().front(), line);
  llvm::outs().flush();
  if (std::error_code code = llvm::outs().error();
      code && code != std::errc::broken_pipe)
    error = joinErrors(std::move(error),
                       llvm::createFileError("standard output", code));
  llvm::outs().clear_error();
  if (!error)
    return 0;
  handleAllErrors(
      std::move(error),
      [](const DiagnosticError &placed) {
        llvm::errs() << placed.getMessage() << "\n";
      },
      [&](const llvm::ErrorInfoBase &other) {
        llvm::WithColor::error(llvm::errs(), "pantile", !line.options.color)
            << other.message() << "\n";
      });
  return 1;
}
