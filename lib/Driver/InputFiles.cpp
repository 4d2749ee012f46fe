//===- InputFiles.cpp - Files that stand for a model's inputs -------------===//
//
// A file whose own name holds `=` is still a file, if it exists.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/InputFiles.h"
#include "pantile/Tensor/Image.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace pantile;

Expected<SmallVector<StringRef>>
pantile::bindFiles(ArrayRef<Manifest::Port> ports, ArrayRef<std::string> files,
                   StringRef option) {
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
      return createStringError("input '" + port.name + "' is missing; pass " +
                               option + " " + port.name + "=FILE with " +
                               port.formatType());
    if (file.empty())
      file = rest.consume_front();
  }
  if (!rest.empty())
    return createStringError("there is no input left for '" + rest.front() +
                             "'; the model's inputs are " + names);
  return bound;
}

Expected<Tensor> pantile::readImageFor(const Manifest::Port &port,
                                       StringRef file, ArrayRef<float> mean,
                                       ArrayRef<float> deviation) {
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
                       {mean.begin(), mean.end()},
                       {deviation.begin(), deviation.end()}});
  if (!image || shape.size() == 3)
    return image;
  return image->reshape({1, shape[1], shape[2], shape[3]});
}

bool pantile::isImageFile(StringRef file) {
  return is_contained({".png", ".jpg", ".jpeg"},
                      sys::path::extension(file).lower());
}
