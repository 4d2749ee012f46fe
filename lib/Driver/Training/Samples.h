//===- Samples.h - The data that a model trains on --------------*- C++ -*-===//
//
// Samples stay where the caller has them. Splitting and shuffling only make
// lists of their numbers.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_TRAINING_SAMPLES_H
#define PANTILE_LIB_DRIVER_TRAINING_SAMPLES_H

#include "pantile/Driver/Manifest.h"
#include "pantile/Frontend/ShapeOverride.h"

namespace pantile::training {

/// A number that depends on every bit of both.
uint64_t mix(uint64_t seed, uint64_t number);

/// The same seed gives the same order on every platform.
void shuffle(llvm::MutableArrayRef<int64_t> rows, uint64_t seed);

class Samples {
public:
  /// Checks the inputs against those that the model declares.
  static llvm::Expected<Samples> create(const Manifest &model,
                                        llvm::ArrayRef<Tensor> inputs,
                                        const Tensor &labels);
  /// Checks the labels against a step's `port`, and converts them.
  llvm::Error fitLabels(const Manifest::Port &port, int64_t classes);

  int64_t getCount() const { return tensors.front().getShape().front(); }
  /// The shapes of the inputs for a batch of `size`.
  ShapeOverrides getShapes(int64_t size) const;
  bool hasBinaryLabels() const;
  uint64_t getHash() const;

  /// Tensors for the `ports` of a step, which must take these samples.
  llvm::Expected<std::vector<Tensor>>
  allocateBatch(llvm::ArrayRef<Manifest::Port> ports) const;
  /// Copies `rows` of each input, and then of the labels, to the tensors of a
  /// batch. What they hold beyond that stays.
  void fill(llvm::ArrayRef<int64_t> rows,
            llvm::MutableArrayRef<Tensor> batch) const;

private:
  std::vector<std::string> names;
  /// The inputs, then the labels.
  std::vector<Tensor> tensors;
};

} // namespace pantile::training

#endif // PANTILE_LIB_DRIVER_TRAINING_SAMPLES_H
