//===- Samples.cpp - Calibration data -------------------------------------===//
//
// Data that does not fit would give ranges that look fine and are wrong, so
// each fault is an error that names the file.
//
//===----------------------------------------------------------------------===//

#include "Samples.h"
#include "pantile/Driver/InputFiles.h"
#include "pantile/Tensor/Npy.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include <cmath>

using namespace llvm;
using namespace pantile;

Error Samples::Source::openArray() {
  if (Error error = readNpy(path).moveInto(array))
    return error;
  ArrayRef<int64_t> found = array.getShape();
  std::string type = formatType(array.getElementType(), found);
  if (array.getNumElements() == 0)
    return createFileError(
        path, createStringError("there are no samples in " + type));

  // Samples are stacked along a new first dimension, or joined along the
  // input's own.
  bool isStacked = found.size() == port.shape.size() + 1;
  bool fits = isStacked || found.size() == port.shape.size();
  shape.assign(found.drop_front(isStacked ? 1 : 0));
  count = isStacked ? found.front() : 1;
  if (fits && !isStacked && !found.empty()) {
    bool isFixed = all_of(port.shape.front(), isDigit);
    shape.front() = std::max<int64_t>(port.maxShape.front(), 1);
    count = divideCeilSigned(found.front(), shape.front());
    fits = !isFixed || found.front() % shape.front() == 0;
  }
  for (auto [name, most, size] : zip(port.shape, port.maxShape, shape))
    fits &= all_of(name, isDigit) ? size == most : size <= most;
  if (fits)
    return Error::success();
  return createFileError(
      path,
      createStringError("input '" + port.name + "' is " + port.formatType() +
                        ", so its samples must be stacked before its "
                        "first dimension or joined along it; got " +
                        type));
}

Error Samples::Source::openFolder() {
  std::error_code code;
  for (sys::fs::directory_iterator entry(path, code), end;
       !code && entry != end; entry.increment(code))
    if (isImageFile(entry->path()))
      images.push_back(entry->path());
  if (code)
    return createFileError(path, code);
  if (images.empty())
    return createFileError(
        path,
        createStringError("there are no PNG or JPEG files in the folder"));
  llvm::sort(images);
  count = std::ssize(images);
  return Error::success();
}

Expected<Samples> Samples::open(const Manifest &model,
                                const Calibration &calibration) {
  Expected<SmallVector<StringRef>> files =
      bindFiles(model.inputs, calibration.files, "--calibrate");
  if (!files)
    return files.takeError();
  Samples samples;
  samples.model = model;
  samples.calibration = calibration;
  for (auto [port, file] : zip(model.inputs, *files)) {
    Source &source = samples.sources.emplace_back(port, file.str());
    if (Error error = sys::fs::is_directory(file) ? source.openFolder()
                                                  : source.openArray())
      return error;
    if (source.count != samples.size())
      return createStringError(
          formatv("'{0}' has {1} samples, but '{2}' has {3}", file,
                  source.count, files->front(), samples.size()));
  }
  return samples;
}

Expected<Tensor> Samples::Source::read(int64_t number,
                                       const Calibration &calibration) const {
  if (!images.empty())
    return readImageFor(port, images[number], calibration.mean,
                        calibration.deviation);
  ElementType type = array.getElementType();
  int64_t bytes = product_of(shape) * getByteSize(type);
  ArrayRef<char> rest = array.getBytes().drop_front(number * bytes);
  // Along a dynamic dimension, the last run takes what is left.
  SmallVector<int64_t> sizes = shape;
  if (std::ssize(rest) < bytes)
    sizes.front() = std::ssize(rest) / (bytes / shape.front());
  return Tensor(type, sizes, rest.data(), std::make_shared<Tensor>(array));
}

Expected<std::vector<Tensor>> Samples::read(int64_t number) const {
  std::vector<Tensor> tensors;
  for (const Source &source : sources) {
    Expected<Tensor> found = source.read(number, calibration);
    if (!found)
      return found.takeError();
    Expected<Tensor> tensor = found->convertTo(source.port.type);
    if (!tensor)
      return createFileError(source.path, tensor.takeError());
    for (int64_t index : seq(tensor->getNumElements()))
      if (double value = tensor->getAsDouble(index); !std::isfinite(value))
        return createFileError(source.path,
                               createStringError(formatv(
                                   "sample {0} holds {1}", number,
                                   std::isnan(value) ? "NaN" : "an infinity")));
    tensors.push_back(*tensor);
  }
  if (auto sizes = model.findSizes(tensors); !sizes)
    return createStringError(formatv("calibration sample {0}: {1}", number,
                                     toString(sizes.takeError())));
  return tensors;
}

std::vector<std::string> Samples::getFiles() const {
  std::vector<std::string> files;
  for (const Source &source : sources) {
    files.push_back(source.path);
    append_range(files, source.images);
  }
  return files;
}
