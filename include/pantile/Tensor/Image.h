//===- Image.h - Reading images as a model's input --------------*- C++ -*-===//
//
// Prepares a PNG or JPEG file in the way that image models are evaluated.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TENSOR_IMAGE_H
#define PANTILE_TENSOR_IMAGE_H

#include "pantile/Tensor/Tensor.h"

namespace pantile {

struct ImageOptions {
  /// 1 for grey, or 3 for red, green and blue.
  int64_t channels = 3;
  int64_t height = 0;
  int64_t width = 0;
  /// Each holds a value for each channel, one for all, or none for no effect.
  llvm::SmallVector<float, 3> mean;
  llvm::SmallVector<float, 3> std;
};

/// Returns `f32[channels, height, width]`. The image is resized, with an
/// antialiasing bilinear filter, until it just covers that size; cropped around
/// its centre; scaled to 0..1; and normalised as `(x - mean) / std`. Alpha and
/// EXIF orientation are ignored.
llvm::Expected<Tensor> readImage(llvm::StringRef path,
                                 const ImageOptions &options);

} // namespace pantile

#endif // PANTILE_TENSOR_IMAGE_H
