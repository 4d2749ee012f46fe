//===- Suggestion.h - Endings for errors about names ------------*- C++ -*-===//
//
// An error about an unknown name offers the nearest known one.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_SUGGESTION_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_SUGGESTION_H

#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"

namespace pantile::language {

/// "; did you mean 'x'?", or nothing if no candidate is near.
inline std::string suggest(llvm::StringRef name,
                           llvm::ArrayRef<llvm::StringRef> candidates) {
  std::optional<std::string> nearest = findNearest(name, candidates);
  return nearest ? "; did you mean '" + *nearest + "'?" : "";
}

/// Like `suggest`, but lists the candidates if none is near.
inline std::string suggestOrList(llvm::StringRef name,
                                 llvm::ArrayRef<llvm::StringRef> candidates) {
  std::string suggestion = suggest(name, candidates);
  if (!suggestion.empty() || candidates.empty())
    return suggestion;
  return "; the choices are '" + llvm::join(candidates, "', '") + "'";
}

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_SUGGESTION_H
