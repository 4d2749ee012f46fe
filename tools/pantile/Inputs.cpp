//===- Inputs.cpp - The files given with --input --------------------------===//
//
// Binds each file to an input of the model and reads it.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Tensor/Image.h"
#include "pantile/Tensor/Npy.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace pantile;

/// The file for each input. Named ones are bound first, and the rest in order.
static Expected<SmallVector<StringRef>>
bindFiles(ArrayRef<Manifest::Port> ports, ArrayRef<std::string> files) {
  std::string names = join(
      map_range(ports, [](const Manifest::Port &p) { return p.name; }), ", ");
  SmallVector<StringRef> bound(ports.size()), unnamed;
  for (StringRef file : files) {
    const auto *port = find_if(ports, [&](const Manifest::Port &each) {
      return file.starts_with(each.name + "=");
    });
    if (port != ports.end() && !bound[port - ports.begin()].empty())
      return createStringError("input '" + port->name + "' is given twice");
    if (port != ports.end())
      bound[port - ports.begin()] = file.drop_front(port->name.size() + 1);
    else if (file.contains('=') && !sys::fs::exists(file))
      return createStringError("the model has no input '" +
                               file.split('=').first + "'; its inputs are " +
                               names);
    else
      unnamed.push_back(file);
  }
  ArrayRef<StringRef> rest = unnamed;
  for (auto [port, file] : zip(ports, bound)) {
    if (file.empty() && rest.empty())
      return createStringError("input '" + port.name +
                               "' is missing; pass --input " + port.name +
                               "=FILE with " + port.formatType());
    if (file.empty())
      file = rest.consume_front();
  }
  if (!rest.empty())
    return createStringError("there is no input left for '" + rest.front() +
                             "'; the model's inputs are " + names);
  return bound;
}

static Expected<Tensor> readImageFor(const Manifest::Port &port, StringRef file,
                                     const InputOptions &options) {
  ArrayRef<int64_t> shape = port.maxShape;
  bool isSingle =
      shape.size() == 3 ||
      (shape.size() == 4 && (shape[0] == 1 || !isDigit(port.shape[0].front())));
  if (!isSingle || !isFloat(port.type) ||
      (shape.end()[-3] != 1 && shape.end()[-3] != 3))
    return createStringError(
        "input '" + port.name + "' is " + port.formatType() +
        ", which is not one image with 1 or 3 channels, so it cannot take '" +
        file + "'");
  Expected<Tensor> image =
      readImage(file, {shape.end()[-3],
                       shape.end()[-2],
                       shape.back(),
                       {options.mean.begin(), options.mean.end()},
                       {options.deviation.begin(), options.deviation.end()}});
  if (!image || shape.size() == 3)
    return image;
  return image->reshape({1, shape[1], shape[2], shape[3]});
}

Expected<std::vector<Tensor>> pantile::readInputs(const Manifest &manifest,
                                                  const InputOptions &options) {
  Expected<SmallVector<StringRef>> files =
      bindFiles(manifest.inputs, options.files);
  if (!files)
    return files.takeError();
  std::vector<Tensor> tensors;
  bool hasImage = false;
  for (auto [port, file] : zip(manifest.inputs, *files)) {
    bool isImage = is_contained({".png", ".jpg", ".jpeg"},
                                sys::path::extension(file).lower());
    hasImage |= isImage;
    Expected<Tensor> tensor =
        isImage ? readImageFor(port, file, options) : readNpy(file);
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
