//===- InputFiles.h - Files that stand for a model's inputs -----*- C++ -*-===//
//
// Inputs and calibration samples are named, and images are read, in one way.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_INPUTFILES_H
#define PANTILE_DRIVER_INPUTFILES_H

#include "pantile/Driver/Manifest.h"

namespace pantile {

/// The file for each port, from a list of `FILE` and `NAME=FILE`. Named ones
/// are bound first, and the rest in order. Errors tell the user to pass
/// `option`.
llvm::Expected<llvm::SmallVector<llvm::StringRef>>
bindFiles(llvm::ArrayRef<Manifest::Port> ports,
          llvm::ArrayRef<std::string> files, llvm::StringRef option);

/// Whether the name is that of a PNG or JPEG file.
bool isImageFile(llvm::StringRef file);

/// Reads an image in the shape of `port`, in f32.
llvm::Expected<Tensor> readImageFor(const Manifest::Port &port,
                                    llvm::StringRef file,
                                    llvm::ArrayRef<float> mean,
                                    llvm::ArrayRef<float> deviation);

} // namespace pantile

#endif // PANTILE_DRIVER_INPUTFILES_H
