//===- Project.h - A design as a Vitis HLS project --------------*- C++ -*-===//
//
// The sources, a testbench that checks itself, and the files that build them.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_PROJECT_H
#define PANTILE_TARGET_HLS_PROJECT_H

#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/OutputDirectory.h"
#include "pantile/Target/HLS/Device.h"

namespace pantile::hls {

/// Reports what in a graph has no hardware form.
mlir::LogicalResult checkSupported(mlir::func::FuncOp model);

/// An estimate of the block RAMs that a design takes. Reports the largest array
/// if they are more than `device` can give.
mlir::FailureOr<int64_t> estimateMemory(mlir::ModuleOp design,
                                        const Device &device);

/// The C++ of a module in the hls dialect, and the header of its top function.
struct Sources {
  std::string header, body;
  /// The name and type of the array for each result of `@prepare`.
  llvm::SmallVector<std::pair<std::string, mlir::MemRefType>> weights;
};
Sources printSources(mlir::ModuleOp design, llvm::StringRef name);

/// Spells an element type in C++.
std::string getCType(mlir::Type element);
/// Spells a number so that it reads back exactly.
std::string getLiteral(mlir::TypedAttr number);

struct Project {
  nn::Signature signature;
  Device device;
  double clockNanoseconds;
  Sources sources;
  int64_t bram18;
  /// The start of each result of `@prepare`.
  llvm::SmallVector<const char *> weights;
  /// Inputs for the testbench, and the outputs that they must give.
  std::vector<Tensor> inputs, expected;
};
llvm::Error writeProject(OutputDirectory &directory, const Project &project);

/// Builds the testbench in `directory` with the host's C++ compiler, and fills
/// `outputs` with what the design gives for `inputs`.
llvm::Error simulate(llvm::StringRef directory, llvm::StringRef name,
                     llvm::ArrayRef<Tensor> inputs,
                     llvm::MutableArrayRef<Tensor> outputs);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_PROJECT_H
