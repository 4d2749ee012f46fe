//===- Inputs.cpp - The files given with --input --------------------------===//
//
// Binds each file to an input of the model and reads it.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Driver/InputFiles.h"
#include "pantile/Tensor/Npy.h"
#include "pantile/Tensor/Random.h"

using namespace llvm;
using namespace pantile;

Expected<std::vector<Tensor>> pantile::readInputs(const Manifest &manifest,
                                                  const InputOptions &options) {
  Expected<SmallVector<StringRef>> files =
      bindFiles(manifest.inputs, options.files, "--input");
  if (!files)
    return files.takeError();
  std::vector<Tensor> tensors;
  bool hasImage = options.normalizesSamples;
  for (auto [port, file] : zip(manifest.inputs, *files)) {
    bool isImage = isImageFile(file);
    hasImage |= isImage;
    Expected<Tensor> tensor =
        isImage ? readImageFor(port, file, options.mean, options.deviation)
                : readNpy(file);
    if (!tensor)
      return tensor.takeError();
    Expected<Tensor> converted = tensor->convertTo(port.type);
    if (!converted)
      return createFileError(file, converted.takeError());
    tensors.push_back(*converted);
  }
  if (!hasImage && !(options.mean.empty() && options.deviation.empty()))
    return createStringError(
        "--mean and --std apply only to PNG and JPEG inputs");
  return tensors;
}

Expected<std::vector<Tensor>>
pantile::readOrMakeInputs(const Manifest &manifest,
                          const InputOptions &options) {
  if (!options.files.empty())
    return readInputs(manifest, options);
  std::vector<Tensor> inputs;
  for (const Manifest::Port &port : manifest.inputs) {
    Expected<Tensor> tensor = Tensor::allocate(port.type, port.maxShape);
    if (!tensor)
      return tensor.takeError();
    if (isFloat(port.type))
      fillNormal(*tensor, 0, 1, inputs.size());
    inputs.push_back(*tensor);
  }
  return inputs;
}
