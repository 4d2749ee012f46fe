//===- Image.cpp - Reading images as a model's input ----------------------===//
//
// stb decodes, widening samples to 16 bits so that either depth takes one path.
// The filter is here because stb_image_resize aborts on many cropped sizes.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Image.h"

#include "pantile/Support/Files.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <limits>
#include <stb/stb_image.h>
#include <vector>

using namespace llvm;
using namespace pantile;

/// A small file can claim any size, so it is checked before decoding.
static constexpr int64_t kMaxSide = 65535;
static constexpr int64_t kMaxPixels = int64_t{1} << 28;

static Error checkSize(int64_t height, int64_t width) {
  if (height < 1 || width < 1 || height > kMaxSide || width > kMaxSide ||
      height * width > kMaxPixels)
    return createStringError("an image of " + Twine(width) + "x" +
                             Twine(height) + " is outside the limits of 1 to " +
                             Twine(kMaxSide) + " pixels a side and " +
                             Twine(kMaxPixels) + " in all");
  return Error::success();
}

static Error checkOptions(const ImageOptions &options) {
  if (options.channels != 1 && options.channels != 3)
    return createStringError("an image gives 1 or 3 channels, not " +
                             Twine(options.channels));
  for (auto [name, values] :
       {std::pair("mean", ArrayRef(options.mean)), {"std", options.std}}) {
    if (values.size() > 1 && std::ssize(values) != options.channels)
      return createStringError(Twine(name) + " has " + Twine(values.size()) +
                               " values, but needs one, or one for each of " +
                               Twine(options.channels) + " channels");
    if (!all_of(values, [](float value) { return std::isfinite(value); }))
      return createStringError(Twine(name) + " must be finite");
  }
  if (is_contained(options.std, 0.0F))
    return createStringError("std must not be zero");
  return checkSize(options.height, options.width);
}

static Error createDecodeError() {
  const char *reason = stbi_failure_reason();
  return createStringError(Twine("cannot decode as PNG or JPEG: ") +
                           (reason ? reason : "corrupt data"));
}

/// Returns `u16[height, width, channels]`.
static Expected<Tensor> decode(StringRef contents, int channels) {
  int length = static_cast<int>(
      std::min<size_t>(contents.size(), std::numeric_limits<int>::max()));
  int width = 0;
  int height = 0;
  if (!stbi_info_from_memory(contents.bytes_begin(), length, &width, &height,
                             nullptr))
    return createDecodeError();
  if (Error error = checkSize(height, width))
    return error;
  int storedChannels = 0;
  std::shared_ptr<void> pixels(
      stbi_load_16_from_memory(contents.bytes_begin(), length, &width, &height,
                               &storedChannels, channels),
      stbi_image_free);
  if (!pixels)
    return createDecodeError();
  return Tensor(ElementType::U16, {height, width, channels}, pixels.get(),
                pixels);
}

namespace {
/// The weights with which a run of old pixels makes one new pixel.
struct Filter {
  int64_t first;
  SmallVector<double, 4> weights;
};
} // namespace

/// Returns a triangle filter for each of the middle `kept` pixels of an axis
/// that is resized from `oldSize` to `newSize`, rounding as torchvision does.
/// Between equal sizes, each filter copies one pixel.
static std::vector<Filter> makeFilters(int64_t oldSize, int64_t newSize,
                                       int64_t kept) {
  double step = static_cast<double>(oldSize) / static_cast<double>(newSize);
  double radius = std::max(step, 1.0);
  double margin = std::nearbyint(static_cast<double>(newSize - kept) / 2);
  std::vector<Filter> filters(kept);
  for (auto [index, filter] : enumerate(filters)) {
    double centre = (margin + static_cast<double>(index) + 0.5) * step;
    filter.first = std::max<int64_t>(std::llround(centre - radius), 0);
    int64_t end = std::min<int64_t>(std::llround(centre + radius), oldSize);
    for (int64_t i = filter.first; i < end; ++i)
      filter.weights.push_back(radius -
                               std::abs(static_cast<double>(i) + 0.5 - centre));
    double total = sum_of(filter.weights);
    for (double &weight : filter.weights)
      weight /= total;
  }
  return filters;
}

template <typename T>
static double applyFilter(const Filter &filter, const T *samples,
                          int64_t stride) {
  double sum = 0;
  for (auto [index, weight] : enumerate(filter.weights))
    sum += weight * samples[(filter.first + index) * stride];
  return sum;
}

static double getForChannel(ArrayRef<float> values, int64_t channel,
                            double absent) {
  return values.empty() ? absent : values[channel % values.size()];
}

/// Turns interleaved 16-bit samples into resized, cropped, normalised planes.
static Expected<Tensor> resample(const Tensor &image,
                                 const ImageOptions &options) {
  int64_t channels = options.channels;
  int64_t height = options.height;
  int64_t width = options.width;
  Expected<Tensor> result =
      Tensor::allocate(ElementType::F32, {channels, height, width});
  if (!result)
    return result;

  int64_t oldHeight = image.getShape()[0];
  int64_t oldWidth = image.getShape()[1];
  std::vector<Filter> rows = makeFilters(
      oldHeight, std::max(height, oldHeight * width / oldWidth), height);
  std::vector<Filter> columns = makeFilters(
      oldWidth, std::max(width, oldWidth * height / oldHeight), width);

  constexpr double kWhite = std::numeric_limits<uint16_t>::max();
  std::vector<double> line(oldWidth);
  float *next = result->getMutableValues<float>().data();
  for (int64_t channel = 0; channel < channels; ++channel) {
    const uint16_t *samples = image.getValues<uint16_t>().data() + channel;
    double mean = getForChannel(options.mean, channel, 0);
    double deviation = getForChannel(options.std, channel, 1);
    for (const Filter &row : rows) {
      for (int64_t x = 0; x < oldWidth; ++x)
        line[x] =
            applyFilter(row, samples + x * channels, oldWidth * channels) /
            kWhite;
      for (const Filter &column : columns)
        *next++ = static_cast<float>(
            (applyFilter(column, line.data(), 1) - mean) / deviation);
    }
  }
  return result;
}

static Expected<Tensor> parseImage(StringRef contents,
                                   const ImageOptions &options) {
  if (Error error = checkOptions(options))
    return error;
  Expected<Tensor> decoded =
      decode(contents, static_cast<int>(options.channels));
  if (!decoded)
    return decoded;
  return resample(*decoded, options);
}

Expected<Tensor> pantile::readImage(StringRef path,
                                    const ImageOptions &options) {
  Expected<std::shared_ptr<MemoryBuffer>> file = mapFile(path);
  if (!file)
    return file.takeError();
  Expected<Tensor> image = parseImage((*file)->getBuffer(), options);
  if (!image)
    return createFileError(path, image.takeError());
  return image;
}
