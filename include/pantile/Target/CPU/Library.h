//===- Library.h - From lowered kernels to a library ------------*- C++ -*-===//
//
// LLVM's code generator and lld run in this process, so users need no compiler
// or linker of their own.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TARGET_CPU_LIBRARY_H
#define PANTILE_TARGET_CPU_LIBRARY_H

#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/OutputDirectory.h"
#include "pantile/Target/CPU/Machine.h"
#include "pantile/Target/CPU/Program.h"

namespace pantile::cpu {

/// All that describes a library, apart from its kernels and weights.
struct Library {
  /// Its name starts each global symbol.
  nn::Signature signature;
  Program program;
  Machine machine;
  bool hasExternalWeights = false;

  std::string getSymbol(llvm::StringRef suffix) const {
    return signature.name + "_" + suffix.str();
  }
};

/// A model's code and weights for one CPU.
struct Compiled {
  Library library;
  std::string object;
  Tensor weights;
};

enum class CodeForm : uint8_t { LLVM, Assembly, Object };

/// Compiles `kernels`, a module in the LLVM dialect, with the runtime and the C
/// interface. The code refers to the symbol `NAME_weights` unless they are
/// external.
llvm::Expected<std::string> generateCode(mlir::ModuleOp kernels,
                                         const Library &library, CodeForm form);

/// Compiles the C interface of `name`, which passes each call on to the first
/// of `variants` that the CPU can run.
llvm::Expected<std::string> generateDispatch(llvm::StringRef name,
                                             llvm::ArrayRef<Compiled> variants);

/// Their architectures and extensions, with commas between.
std::string describeCpus(llvm::ArrayRef<Compiled> variants);

std::string generateHeader(const Library &library, llvm::StringRef cpus);

/// Stages the header, both libraries and, if they are external, the weights.
/// A single variant has the name in `signature`; several have other names, and
/// come in order of preference. Their weights are released before linking,
/// which maps them twice more.
llvm::Error writeLibrary(OutputDirectory &directory,
                         const nn::Signature &signature,
                         llvm::MutableArrayRef<Compiled> variants);

/// Makes the back ends known to LLVM. Returns whether this machine has one.
bool registerTarget();

} // namespace pantile::cpu

#endif // PANTILE_TARGET_CPU_LIBRARY_H
