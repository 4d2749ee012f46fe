//===- Project.h - A design as a Vitis HLS project --------------*- C++ -*-===//
//
// The sources, a testbench that checks itself, the files that build them, and
// the reports.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_HLS_PROJECT_H
#define PANTILE_TARGET_HLS_PROJECT_H

#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/OutputDirectory.h"
#include "pantile/Target/HLS/Estimator.h"

namespace pantile::hls {

/// The C++ of a design, and the header of its top function.
struct Sources {
  std::string header, body;
  /// The name of each ROM's array.
  llvm::SmallVector<std::pair<std::string, RomOp>> roms;
};
Sources printSources(mlir::ModuleOp design, llvm::StringRef name);

/// These spell C++. A number reads back exactly.
std::string getCType(mlir::Type element);
std::string getWordType(ChannelType channel);
std::string getLiteral(mlir::TypedAttr number);

/// An input or an output of a design.
struct Port {
  nn::Port tensor;
  /// The order of its elements.
  kernel::LayoutAttr layout;
  ChannelType channel;
  bool isOutput;
  /// For the testbench, row-major: an input, or the output that it must give.
  Tensor sample;
};

struct Project {
  std::string name;
  Platform platform;
  mlir::ModuleOp design;
  Estimate estimate;
  std::vector<Port> ports;
  /// The bytes of each result of `@prepare`.
  llvm::SmallVector<llvm::ArrayRef<char>> weights;
};

std::string getTestbench(const Project &project);
/// The files that stand in for the headers of Vitis, each with its name.
llvm::ArrayRef<std::pair<llvm::StringRef, llvm::StringRef>> getStandIns();
std::string getJsonReport(const Project &project);
std::string getSummary(const Project &project);
llvm::Error writeProject(OutputDirectory &directory, const Project &project);

/// Builds the testbench in `directory` with the host's C++ compiler, and fills
/// `outputs` with what the design gives for `inputs`.
llvm::Error simulate(llvm::StringRef directory, llvm::StringRef name, llvm::ArrayRef<Tensor> inputs,
                     llvm::MutableArrayRef<Tensor> outputs);

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_PROJECT_H
