//===- Text.h - Matching and escaping users' names --------------*- C++ -*-===//
//
// Names come from a model and may hold any bytes. These functions match them,
// and spell them so that they stay mere text in generated C and C++.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_TEXT_H
#define PANTILE_SUPPORT_TEXT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace pantile {

/// Returns the first of the candidates that are the fewest edits away from
/// `misspelt`, ignoring case, or nothing if none is a plausible correction.
std::optional<std::string>
findNearest(llvm::StringRef misspelt,
            llvm::ArrayRef<llvm::StringRef> candidates);

/// Whether `pattern` matches all of `text`. `*` stands for any run of bytes and
/// `?` for one byte; everything else, brackets included, stands for itself.
bool matchesGlob(llvm::StringRef pattern, llvm::StringRef text);

/// Returns an identifier like `text` that is valid in both C and C++, and is no
/// keyword, reserved name, or common standard macro or type. It has no
/// underscore at either end, so joining two with `_` gives a third.
std::string toIdentifier(llvm::StringRef text);

/// Hands out identifiers that differ from each other.
class IdentifierPool {
public:
  /// Keeps `identifier` from being handed out.
  void reserve(llvm::StringRef identifier);

  /// Returns `toIdentifier(text)`, with `_2`, `_3`, ... appended if it is
  /// taken.
  std::string claim(llvm::StringRef text);

private:
  /// Each identifier that is taken, with the last suffix tried on it.
  llvm::StringMap<unsigned> taken;
};

/// Returns `text` as one line that can stand, after a space, in either kind of
/// C comment. Bytes that could end or extend the comment are spelt `\xNN`.
std::string escapeForComment(llvm::StringRef text);

/// Returns what goes between the quotes of a C string literal holding `text`.
std::string escapeCString(llvm::StringRef text);

} // namespace pantile

#endif // PANTILE_SUPPORT_TEXT_H
