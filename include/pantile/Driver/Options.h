//===- Options.h - What a user can ask of the compiler ----------*- C++ -*-===//
//
// Every tool fills in this struct. No library reads an option from anywhere
// else.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_OPTIONS_H
#define PANTILE_DRIVER_OPTIONS_H

#include "pantile/Frontend/ShapeOverride.h"
#include "pantile/Support/Precision.h"
#include "pantile/Tensor/Tensor.h"
#include <functional>
#include <string>
#include <vector>

namespace pantile {

enum class Target : uint8_t { CPU, HLS };

/// What an FPGA design is made for.
enum class Goal : uint8_t { Throughput, Latency };

/// The points at which the IR can be printed, in the order they are reached.
enum class Stage : uint8_t {
  AST,
  NN,
  Layout,
  Scheduled,
  Linalg,
  Tiled,
  Fused,
  Vector,
  LLVM,
  Assembly,
  HLS
};

/// The value of `Options::weights` that asks for seeded values.
inline constexpr llvm::StringLiteral kRandomWeights = "random";

/// Sample inputs, from which the ranges of activations are measured.
struct Calibration {
  /// Each is `FILE` or `NAME=FILE`: a `.npy` batch or a folder of images.
  std::vector<std::string> files;
  /// These normalise images.
  std::vector<float> mean, deviation;
  /// If set, this is called after each sample.
  std::function<void(int64_t done, int64_t total)> progress;
  /// If set, the error against f32 is measured, and given to this as a table.
  std::function<void(llvm::StringRef)> report;
};

struct Options {
  /// The path of the model.
  std::string model;
  /// An ONNX model in memory. `model` may then be empty, or else gives the name
  /// and the folder of external data.
  std::optional<llvm::StringRef> modelBytes;
  /// The name of the output. By default it is the model's.
  std::string name;
  /// A checkpoint's file or folder, or `kRandomWeights`.
  std::string weights;
  ShapeOverrides shapes;
  /// For an ONNX model: inputs that are fixed, and so are inputs no more.
  NamedTensors constants;
  /// For an ONNX model: each input that is state, with its output.
  std::vector<std::pair<std::string, std::string>> states;
  /// Files of `schedule` blocks, which apply after the model's own.
  std::vector<std::string> schedules;
  /// False is `-O0`.
  bool optimize = true;
  /// For each product with a weight, unless a schedule says otherwise.
  Precision precision = Precision::F32;
  Calibration calibration;
  Target target = Target::CPU;

  std::string cpu = "native";
  bool externalWeights = false;

  std::string device;
  double clockNanoseconds = 10;
  /// Caps on the design, in place of the usual share of the device.
  std::optional<int64_t> dsp, lut;
  /// Whether ports are AXI-Stream, and not AXI masters.
  bool axis = false;
  Goal goal = Goal::Throughput;

  /// Whether diagnostics may hold terminal colours.
  bool color = false;
};

} // namespace pantile

#endif // PANTILE_DRIVER_OPTIONS_H
