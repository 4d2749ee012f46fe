//===- Manifest.h - The description of a compiled model ---------*- C++ -*-===//
//
// The contents of `manifest.json`: all that a generic caller needs to know.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_MANIFEST_H
#define PANTILE_DRIVER_MANIFEST_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

namespace nn {
struct Signature;
} // namespace nn

struct Manifest {
  static constexpr llvm::StringLiteral kFileName = "manifest.json";

  struct DynamicSize {
    std::string name;
    int64_t min = 0, max = 0;
  };
  struct Port {
    std::string name;
    ElementType type = ElementType::F32;
    /// A number, the name of a dynamic size, or an expression in those.
    std::vector<std::string> shape;
    std::vector<int64_t> maxShape;

    /// Such as `f32[T, 8]`.
    std::string formatType() const;
  };
  struct Step {
    /// Empty for a check of indices.
    std::string kernel;
    std::vector<std::string> layers;
    /// With the dynamic sizes at their bounds, and the state empty.
    double flops = 0, bytes = 0;
    std::string schedule;
    /// The earlier steps whose results it reads.
    std::vector<int64_t> after;
  };
  /// A tensor in the arena.
  struct Buffer {
    std::string layer;
    int64_t offset = 0, bytes = 0;
    /// The first and the last step that use it.
    int64_t first = 0, last = 0;
  };

  /// Leaves what only a back end knows empty.
  static Manifest get(const nn::Signature &signature);
  static llvm::Expected<Manifest> read(llvm::StringRef directory);
  static llvm::Expected<Manifest> fromJson(llvm::StringRef text);
  std::string toJson() const;

  /// Checks `tensors` against the inputs, and returns the dynamic sizes that
  /// they have.
  llvm::Expected<llvm::SmallVector<int64_t>>
  findSizes(llvm::ArrayRef<Tensor> tensors) const;

  std::string name;
  /// One of these is set: the instruction set, or the FPGA.
  std::string cpu, device;
  std::vector<DynamicSize> sizes;
  std::vector<Port> inputs, outputs;
  int64_t arenaBytes = 0, scratchBytes = 0, weightBytes = 0;
  bool hasExternalWeights = false;
  /// Whether a run of a CPU model depends on those before it.
  bool hasState = false;
  std::vector<Step> steps;
  /// This many steps at the end run in place of the others, if every dynamic
  /// size is 1.
  int64_t unitSteps = 0;
  /// For the other steps.
  std::vector<Buffer> arena;
};

} // namespace pantile

#endif // PANTILE_DRIVER_MANIFEST_H
