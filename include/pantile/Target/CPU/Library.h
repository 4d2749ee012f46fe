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
  /// Its name is a C identifier, and starts each global symbol.
  nn::Signature signature;
  Program program;
  Machine machine;
  bool hasExternalWeights = false;

  std::string getSymbol(llvm::StringRef suffix) const {
    return signature.name + "_" + suffix.str();
  }
};

enum class CodeForm : uint8_t { LLVM, Assembly, Object };

/// Compiles `kernels`, a module in the LLVM dialect, with the runtime and the C
/// interface. The code refers to the symbol `NAME_weights` unless they are
/// external.
llvm::Expected<std::string> generateCode(mlir::ModuleOp kernels,
                                         const Library &library, CodeForm form);

std::string generateHeader(const Library &library);

/// Stages the header, both libraries and, if they are external, the weights.
/// `weights` is released before linking, which maps them twice more.
llvm::Error writeLibrary(OutputDirectory &directory, const Library &library,
                         llvm::StringRef object, Tensor weights);

/// Makes the back ends known to LLVM. Returns whether this machine has one.
bool registerTarget();

} // namespace pantile::cpu

#endif // PANTILE_TARGET_CPU_LIBRARY_H
