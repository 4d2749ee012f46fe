//===- Samples.cpp - Checking, shuffling and batching samples -------------===//
//
// Whatever can be wrong with the data is found here, before the first step.
//
//===----------------------------------------------------------------------===//

#include "Samples.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <cmath>

using namespace llvm;
using namespace pantile;
using namespace pantile::training;

uint64_t training::mix(uint64_t seed, uint64_t number) {
  uint8_t bytes[16];
  support::endian::write64le(bytes, seed);
  support::endian::write64le(bytes + 8, number);
  return xxh3_64bits(bytes);
}

void training::shuffle(MutableArrayRef<int64_t> rows, uint64_t seed) {
  for (size_t count = rows.size(); count > 1; --count)
    std::swap(rows[count - 1], rows[mix(seed, count) % count]);
}

static std::string describe(const Tensor &tensor) {
  return formatType(tensor.getElementType(), tensor.getShape());
}

/// Gives each sample of `tensor` the shape and type that it has in `port`. Axes
/// of size 1 may come and go, and a dynamic size takes any value in its range.
static Expected<Tensor> fit(const Tensor &tensor, const Manifest::Port &port,
                            const std::string &what) {
  ArrayRef<int64_t> given = tensor.getShape();
  SmallVector<int64_t> shape = to_vector(port.maxShape);
  shape.front() = given.front();
  if (given.size() == shape.size())
    for (auto [size, text, actual] : drop_begin(zip(shape, port.shape, given)))
      if (text != std::to_string(size) && actual > 0 && actual < size)
        size = actual;
  auto squeeze = [](ArrayRef<int64_t> sizes) {
    return make_filter_range(sizes, [](int64_t size) { return size != 1; });
  };
  if (!equal(squeeze(given), squeeze(shape)))
    return createStringError(
        formatv("each sample of {0} must be [{1:$[, ]}], got {2}", what,
                drop_begin(port.shape), describe(tensor)));
  Expected<Tensor> converted = tensor.convertTo(port.type);
  if (!converted)
    return createStringError(what + ": " + toString(converted.takeError()));
  return converted->reshape(shape);
}

Expected<Samples> Samples::create(const Manifest &model,
                                  ArrayRef<Tensor> inputs,
                                  const Tensor &labels) {
  if (inputs.empty() || inputs.size() != model.inputs.size())
    return createStringError(
        formatv("training needs samples for each of the model's inputs, and at "
                "least one; it has {0}, got {1}",
                model.inputs.size(), inputs.size()));
  if (labels.getShape().empty() || labels.getShape().front() == 0)
    return createStringError("the labels hold no samples: they are " +
                             describe(labels));
  Samples samples;
  for (auto [port, tensor] : zip(model.inputs, inputs)) {
    std::string what = "input '" + port.name + "'";
    if (port.shape.empty())
      return createStringError(what + " has no axis for the batch");
    if (tensor.getShape().take_front() != labels.getShape().take_front())
      return createStringError(formatv("there are {0} labels, but {1} is {2}",
                                       labels.getShape().front(), what,
                                       describe(tensor)));
    Expected<Tensor> fitted = fit(tensor, port, what);
    if (!fitted)
      return fitted.takeError();
    samples.names.push_back(port.name);
    samples.tensors.push_back(*fitted);
  }
  samples.tensors.push_back(labels);
  return samples;
}

Error Samples::fitLabels(const Manifest::Port &port, int64_t classes) {
  Tensor &labels = tensors.back();
  int64_t perSample = labels.getNumElements() / getCount();
  for (int64_t index : seq(labels.getNumElements())) {
    double label = labels.getAsDouble(index);
    if (classes > 0 ? label >= 0 && label < static_cast<double>(classes) &&
                          label == std::floor(label)
                    : std::isfinite(label))
      continue;
    return createStringError(formatv(
        "sample {0} has the label {1}, but labels must be {2}",
        index / perSample, format("%.10g", label),
        classes > 0 ? "integers from 0 to " + std::to_string(classes - 1)
                    : "finite"));
  }
  return fit(labels, port, "the labels").moveInto(labels);
}

ShapeOverrides Samples::getShapes(int64_t size) const {
  ShapeOverrides shapes;
  for (auto [name, tensor] : zip(names, tensors)) {
    for (int64_t length : tensor.getShape())
      shapes[name].push_back({length});
    shapes[name].front().size = size;
  }
  return shapes;
}

bool Samples::hasBinaryLabels() const {
  return all_of(seq(tensors.back().getNumElements()), [&](int64_t index) {
    return is_contained({0.0, 1.0}, tensors.back().getAsDouble(index));
  });
}

uint64_t Samples::getHash() const {
  uint64_t hash = getCount();
  for (const Tensor &tensor : tensors)
    hash = mix(hash, xxh3_64bits(toStringRef(tensor.getBytes())));
  return hash;
}

Expected<std::vector<Tensor>>
Samples::allocateBatch(ArrayRef<Manifest::Port> ports) const {
  std::vector<Tensor> batch;
  for (auto [port, all] : zip_equal(ports, tensors)) {
    if (port.type != all.getElementType() ||
        ArrayRef(port.maxShape).drop_front() != all.getShape().drop_front())
      return createStringError("the model's result for a sample changes with "
                               "the size of the batch, or with 'training'");
    if (Error error = Tensor::allocate(port.type, port.maxShape)
                          .moveInto(batch.emplace_back()))
      return error;
  }
  return batch;
}

void Samples::fill(ArrayRef<int64_t> rows,
                   MutableArrayRef<Tensor> batch) const {
  for (auto [all, part] : zip_equal(tensors, batch)) {
    size_t bytes = all.getBytes().size() / getCount();
    for (auto [place, row] : enumerate(rows))
      std::memcpy(part.getMutableBytes().data() + place * bytes,
                  all.getBytes().data() + row * bytes, bytes);
  }
}
