//===- Checkpoint.h - All that a resumed run needs --------------*- C++ -*-===//
//
// One safetensors file, with the rest as text in its metadata. Order and noise
// follow from the seed and the position, so no generator has a state to save.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_TRAINING_CHECKPOINT_H
#define PANTILE_LIB_DRIVER_TRAINING_CHECKPOINT_H

#include "CompiledStep.h"
#include "pantile/Tensor/Safetensors.h"

namespace pantile::training {

struct Checkpoint {
  /// The settings that may not change when a run is resumed, by name.
  static SafetensorsMetadata getSettings(const TrainOptions &options,
                                         const Samples &samples);
  /// Fails unless the file was written with the same `settings`.
  static llvm::Expected<Checkpoint> read(llvm::StringRef path,
                                         const SafetensorsMetadata &settings);
  llvm::Error write(llvm::StringRef path, SafetensorsMetadata settings) const;

  /// The weights, and what the optimiser remembers.
  NamedTensors tensors;
  std::vector<Epoch> history;
  /// The steps taken in the current epoch, and their sums.
  int64_t position = 0;
  Totals totals;
};

} // namespace pantile::training

#endif // PANTILE_LIB_DRIVER_TRAINING_CHECKPOINT_H
