//===- Executable.h - A compiled model that threads can share ---*- C++ -*-===//
//
// An instance of a model serves one call at a time. Callers that come together
// get an instance each, over the same code and weights, while there are cores
// for them. A model with state keeps to one, so its callers take turns.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PYTHON_EXECUTABLE_H
#define PANTILE_TOOLS_PYTHON_EXECUTABLE_H

#include "Arrays.h"
#include "pantile/Driver/Model.h"
#include <condition_variable>
#include <mutex>

namespace pantile::python {

using Arrays = llvm::SmallVector<nb::object, 4>;

/// Its methods are called with the GIL, and release it while they wait or run.
class Executable {
public:
  /// `threads` is what `model` was loaded with.
  Executable(std::unique_ptr<Model> model, int threads);

  const Manifest &getManifest() const { return first->getManifest(); }
  /// Null for an FPGA design.
  CpuModel *getCpuModel() const;

  /// `sizes` is what the manifest's `findSizes` gives for `inputs`.
  Arrays run(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<int64_t> sizes);
  void reset();

private:
  /// Calls `work` on an instance that no other thread has, without the GIL.
  llvm::Error withInstance(llvm::function_ref<llvm::Error(Model &)> work);
  Arrays simulate(llvm::ArrayRef<Tensor> inputs);

  const std::unique_ptr<Model> first;
  const int threads;
  size_t mostClones = 0;

  std::mutex mutex;
  std::condition_variable returned;
  std::vector<std::unique_ptr<Model>> clones;
  llvm::SmallVector<Model *> idle;
};

} // namespace pantile::python

#endif // PANTILE_TOOLS_PYTHON_EXECUTABLE_H
