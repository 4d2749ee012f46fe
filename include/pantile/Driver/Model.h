//===- Model.h - A compiled model that can be run ---------------*- C++ -*-===//
//
// Tools run every target through `Model`. A CPU model is called through the
// same C interface that users' programs call.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_MODEL_H
#define PANTILE_DRIVER_MODEL_H

#include "pantile/Driver/Manifest.h"

namespace pantile {

class Model {
public:
  explicit Model(Manifest manifest) : manifest(std::move(manifest)) {}
  virtual ~Model() = default;

  const Manifest &getManifest() const { return manifest; }

  /// Checks the inputs, and returns the outputs in new tensors.
  virtual llvm::Expected<std::vector<Tensor>>
  run(llvm::ArrayRef<Tensor> inputs) = 0;

private:
  Manifest manifest;
};

class CpuModel final : public Model {
public:
  /// Loads a directory that `compile` wrote.
  static llvm::Expected<std::unique_ptr<CpuModel>>
  open(Manifest manifest, llvm::StringRef directory, int threads);
  /// Loads an object file into this process, with the weights it refers to.
  static llvm::Expected<std::unique_ptr<CpuModel>>
  link(Manifest manifest, llvm::StringRef object, Tensor weights, int threads);
  /// Another instance of the same code and weights, whose state is clear.
  llvm::Expected<std::unique_ptr<CpuModel>> clone(int threads) const;
  ~CpuModel() override;

  /// What `link` was given. The object is empty for a directory.
  llvm::StringRef getObject() const { return code->object; }
  const Tensor &getWeights() const { return code->weights; }

  llvm::Expected<std::vector<Tensor>>
  run(llvm::ArrayRef<Tensor> inputs) override;

  /// `buffers` holds the inputs and then the outputs. Their sizes are not
  /// checked.
  llvm::Error run(llvm::ArrayRef<void *> buffers,
                  llvm::ArrayRef<int64_t> sizes) {
    return check(runPacked(instance, buffers.data(), sizes.data()));
  }
  llvm::Expected<llvm::SmallVector<int64_t>>
  getOutputShape(size_t index, llvm::ArrayRef<int64_t> sizes);
  void reset() { resetState(instance); }
  /// Each later run adds the time of each step of the manifest to its entry.
  /// Null turns that off.
  void profile(int64_t *nanoseconds) { setProfile(instance, nanoseconds); }

private:
  /// What the instances of a model share.
  struct Code {
    /// Finds a symbol, and keeps the code alive.
    std::function<void *(const std::string &)> lookUp;
    std::string object, weightsPath;
    Tensor weights;
  };

  using Model::Model;
  static llvm::Expected<std::unique_ptr<CpuModel>>
  start(Manifest manifest, std::shared_ptr<const Code> code, int threads);
  llvm::Error check(int status) const {
    return status == 0 ? llvm::Error::success()
                       : llvm::createStringError(describe(status));
  }

  std::shared_ptr<const Code> code;
  void *instance = nullptr;
  int (*runPacked)(void *, void *const *, const int64_t *) = nullptr;
  int (*getShape)(int, const int64_t *, int64_t *) = nullptr;
  void (*resetState)(void *) = nullptr;
  void (*setProfile)(void *, int64_t *) = nullptr;
  void (*destroy)(void *) = nullptr;
  const char *(*describe)(int) = nullptr;
};

} // namespace pantile

#endif // PANTILE_DRIVER_MODEL_H
