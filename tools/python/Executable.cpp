//===- Executable.cpp - A compiled model that threads can share -----------===//
//
// Compiled code reads the caller's arrays and writes into the ones returned.
//
//===----------------------------------------------------------------------===//

#include "Executable.h"
#include "Gil.h"
#include "llvm/Support/Threading.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::python;

Executable::Executable(std::unique_ptr<Model> model, int threads)
    : first(std::move(model)), threads(threads), idle{first.get()} {
  int cores = static_cast<int>(hardware_concurrency().compute_thread_count());
  // A clone would open the weights' file again, which may have been replaced.
  if (getCpuModel() && !getManifest().hasState &&
      !getManifest().hasExternalWeights && threads > 0)
    mostClones = std::max(cores / threads - 1, 0);
}

CpuModel *Executable::getCpuModel() const {
  return getManifest().device.empty() ? static_cast<CpuModel *>(first.get())
                                      : nullptr;
}

Error Executable::withInstance(function_ref<Error(Model &)> work) {
  return withoutGil([&] {
    std::unique_lock lock(mutex);
    if (idle.empty() && clones.size() < mostClones) {
      // Without the memory for another instance, waiting for one still works.
      if (auto clone = expectedToOptional(getCpuModel()->clone(threads)))
        idle.push_back(clones.emplace_back(std::move(*clone)).get());
    }
    returned.wait(lock, [&] { return !idle.empty(); });
    Model *instance = idle.pop_back_val();
    lock.unlock();
    Error error = work(*instance);
    lock.lock();
    idle.push_back(instance);
    returned.notify_one();
    return error;
  });
}

Arrays Executable::simulate(ArrayRef<Tensor> inputs) {
  std::vector<Tensor> tensors;
  check(withInstance(
            [&](Model &model) { return model.run(inputs).moveInto(tensors); }),
        kError);
  Arrays outputs;
  for (const Tensor &tensor : tensors)
    outputs.push_back(toArray(tensor).attr("copy")());
  return outputs;
}

Arrays Executable::run(ArrayRef<Tensor> inputs, ArrayRef<int64_t> sizes) {
  CpuModel *cpu = getCpuModel();
  if (!cpu)
    return simulate(inputs);
  SmallVector<void *, 8> buffers;
  for (const Tensor &input : inputs)
    buffers.push_back(const_cast<char *>(input.getBytes().data()));
  Arrays outputs;
  for (auto [index, port] : enumerate(getManifest().outputs)) {
    auto [array, data] =
        sizes.empty()
            ? allocateArray(port.type, port.maxShape)
            : allocateArray(port.type, check(cpu->getOutputShape(index, sizes),
                                             kInputError));
    outputs.push_back(std::move(array));
    buffers.push_back(data);
  }
  check(withInstance([&](Model &model) {
          return static_cast<CpuModel &>(model).run(buffers, sizes);
        }),
        kInputError);
  return outputs;
}

void Executable::reset() {
  if (getCpuModel())
    cantFail(withInstance([](Model &model) {
      static_cast<CpuModel &>(model).reset();
      return Error::success();
    }));
}
