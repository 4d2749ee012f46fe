//===- Objective.h - What training minimises, and how -----------*- C++ -*-===//
//
// The settings that are compiled into a training step. Their meanings and
// defaults are PyTorch's.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_OBJECTIVE_H
#define PANTILE_SUPPORT_OBJECTIVE_H

#include <cstdint>
#include <string>
#include <vector>

namespace pantile {

enum class Loss : uint8_t { SquaredError, CrossEntropy };
enum class Optimizer : uint8_t { SGD, Adam };

struct Objective {
  Loss loss = Loss::SquaredError;
  Optimizer optimizer = Optimizer::SGD;
  /// Only for SGD.
  double momentum = 0;
  /// This times a parameter is added to its gradient.
  double weightDecay = 0;
  /// Globs for the paths whose parameters and buffers do not change.
  std::vector<std::string> frozen;
};

} // namespace pantile

#endif // PANTILE_SUPPORT_OBJECTIVE_H
