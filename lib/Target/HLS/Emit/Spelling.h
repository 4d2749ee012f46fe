//===- Spelling.h - Scalar ops as C++ ---------------------------*- C++ -*-===//
//
// Each op has one spelling.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_HLS_EMIT_SPELLING_H
#define PANTILE_LIB_TARGET_HLS_EMIT_SPELLING_H

#include "pantile/Target/HLS/Project.h"

namespace pantile::hls {

/// An op of the arith or math dialect, given the text of its operands. If the
/// result starts with a bracket, it is wholly inside it.
std::string spellScalar(mlir::Operation *op,
                        llvm::SmallVector<std::string> operands);
/// An index, given the text of its dimensions or of its symbols. `isPositive`
/// says that nothing negative is divided.
std::string spellIndex(mlir::AffineExpr expr, llvm::ArrayRef<std::string> dims,
                       bool isPositive = false);

/// How a host spells an element, and the tensor of a port.
std::string getHostType(ElementType element);
std::string getHostName(const Project &project, const Port &port);

/// The functions that spellings call, each with its definition.
llvm::ArrayRef<std::pair<llvm::StringRef, llvm::StringRef>> getHelpers();

} // namespace pantile::hls

#endif // PANTILE_LIB_TARGET_HLS_EMIT_SPELLING_H
