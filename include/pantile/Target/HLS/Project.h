//===- Project.h - A design as a Vitis HLS project --------------*- C++ -*-===//
//
// The sources, a host's side of the design, a testbench that checks itself, the
// files that build them, and the reports.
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
  bool isOutput;
  /// Null in an engine, whose ports all reach the same memory.
  ChannelType channel;
  /// Where and as what it lies in the memory that the host shares with the
  /// design.
  int64_t offset = 0, bytes = 0;
  mlir::Type element;
  /// Its row-major values in each run of the testbench.
  std::string samples;
};

struct Project {
  nn::Signature signature;
  Platform platform;
  mlir::ModuleOp design;
  Estimate estimate;
  std::vector<Port> ports;
  int64_t memoryBytes = 0;
  /// The dynamic sizes of each run of the testbench.
  llvm::SmallVector<llvm::SmallVector<int64_t>> runs;
  /// The bytes of each result of `@prepare`.
  llvm::SmallVector<llvm::ArrayRef<char>> weights;
};

/// Gives each port its channel and its place in memory.
void placePorts(Project &project);

/// The host's class, and a program that uses it on a board.
std::string getHostHeader(const Project &project);
std::string getHostExample(const Project &project);
/// The class that starts the design in simulation, and the testbench.
std::string getLaunchHeader(const Project &project);
std::string getTestbench(const Project &project);
/// The files that stand in for the headers of Vitis, each with its name.
llvm::ArrayRef<std::pair<llvm::StringRef, llvm::StringRef>> getStandIns();
/// The arrays of the ROMs as C++, and the bytes of an engine's weight segments.
void printRoms(llvm::raw_ostream &stream, const Project &project,
               const Sources &sources);
void writeSegments(llvm::raw_ostream &stream, const Project &project);
std::string getJsonReport(const Project &project);
std::string getSummary(const Project &project);
llvm::Error writeProject(OutputDirectory &directory, const Project &project);

/// A project's testbench, built with the host's C++ compiler at the first run.
/// State lasts from run to run.
class Simulation {
public:
  Simulation(llvm::StringRef directory, llvm::StringRef name)
      : directory(directory), name(name) {}
  Simulation(const Simulation &) = delete;
  ~Simulation();

  llvm::Expected<std::vector<Tensor>> run(llvm::ArrayRef<Tensor> inputs,
                                          llvm::ArrayRef<int64_t> sizes,
                                          llvm::ArrayRef<ElementType> outputs);

private:
  llvm::Error build();

  llvm::SmallString<128> directory, folder;
  std::string name;
};

} // namespace pantile::hls

#endif // PANTILE_TARGET_HLS_PROJECT_H
