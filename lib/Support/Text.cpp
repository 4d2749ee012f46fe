//===- Text.cpp - Matching and escaping users' names ----------------------===//
//
// Spelling suggestions, globs, identifiers, and escapes for C and C++.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/Unicode.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

std::optional<std::string>
pantile::findNearest(StringRef misspelt, ArrayRef<StringRef> candidates) {
  // Two swapped letters are two edits, which a word of four letters may have.
  unsigned mostEdits = (misspelt.size() + 2) / 3;
  unsigned fewestEdits = mostEdits + 1;
  std::optional<std::string> nearest;
  for (StringRef candidate : candidates) {
    unsigned edits = misspelt.edit_distance_insensitive(
        candidate, /*AllowReplacements=*/true, mostEdits);
    bool sharesText = edits < std::max(misspelt.size(), candidate.size());
    if (edits < fewestEdits && sharesText) {
      fewestEdits = edits;
      nearest = candidate.str();
    }
  }
  return nearest;
}

bool pantile::matchesGlob(StringRef pattern, StringRef text) {
  // Only the latest star ever needs to take more text, which keeps patterns
  // with many stars from taking exponential time.
  std::optional<StringRef> afterStar;
  StringRef retryText;
  while (!text.empty()) {
    if (pattern.consume_front("*")) {
      afterStar = pattern;
      retryText = text;
    } else if (pattern.consume_front("?") ||
               pattern.consume_front(text.take_front())) {
      text = text.drop_front();
    } else if (afterStar) {
      pattern = *afterStar;
      text = retryText = retryText.drop_front();
    } else {
      return false;
    }
  }
  return pattern.ltrim('*').empty();
}

/// The keywords of C23 and C++26, then names that compilers and the standard
/// headers take. Those that start with an underscore cannot arise.
static constexpr StringLiteral kReservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char class co_await co_return co_yield compl concept const const_cast "
    "consteval constexpr constinit continue contract_assert decltype default "
    "delete do double dynamic_cast else enum explicit export extern false "
    "float for friend goto if inline int long mutable namespace new noexcept "
    "not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw "
    "true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using virtual void volatile while xor xor_eq "
    "assert complex errno i386 imaginary linux main noreturn offsetof std "
    "stderr stdin stdout unix BUFSIZ EOF FILE HUGE_VAL INFINITY NAN NULL";

static bool isReserved(StringRef identifier) {
  static const StringSet<> words(from_range, split(kReservedWords, ' '));
  static const Regex standardFamilies(
      "^((u?int[a-z0-9_]*|w?char[0-9]*|s?size|ptrdiff|nullptr|float|double)_t|"
      "[A-Z0-9_]+_(MIN|MAX)|(M|FLT|DBL|EXIT|SEEK)_[A-Z0-9_]+)$");
  return words.contains(identifier) || standardFamilies.match(identifier);
}

std::string pantile::toIdentifier(StringRef text) {
  SmallVector<StringRef> words;
  while (!(text = text.drop_until(isAlnum)).empty()) {
    words.push_back(text.take_while(isAlnum));
    text = text.drop_front(words.back().size());
  }
  if (words.empty())
    return "unnamed";
  std::string identifier = join(words, "_");
  if (isDigit(identifier.front()) || isReserved(identifier))
    return "x_" + identifier;
  return identifier;
}

void pantile::IdentifierPool::reserve(StringRef identifier) {
  taken.try_emplace(identifier, 1);
}

std::string pantile::IdentifierPool::claim(StringRef text) {
  std::string stem = toIdentifier(text);
  std::string identifier = stem;
  while (!taken.try_emplace(identifier, 1).second)
    identifier = toIdentifier(stem + "_" + utostr(++taken[stem]));
  return identifier;
}

/// Returns the length of the visible UTF-8 character that starts `text`, or 0.
static size_t getPrintableLength(StringRef text) {
  const UTF8 *next = text.bytes_begin();
  UTF32 character = 0;
  if (convertUTF8Sequence(&next, text.bytes_end(), &character,
                          strictConversion) != conversionOK ||
      !sys::unicode::isPrintable(static_cast<int>(character)))
    return 0;
  return next - text.bytes_begin();
}

std::string pantile::escapeForComment(StringRef text) {
  std::string escaped;
  while (!text.empty()) {
    // A backslash, or the trigraph for one, would join the next line to this.
    bool isSyntax = text.starts_with("\\") || text.starts_with("?\?/") ||
                    text.starts_with("*/") ||
                    (text.starts_with("*") && escaped.ends_with('/'));
    size_t length = isSyntax ? 0 : getPrintableLength(text);
    if (length == 0)
      escaped += "\\x" + toHex(text.take_front(), /*LowerCase=*/true);
    else
      escaped += text.take_front(length);
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return escaped;
}

std::string pantile::escapeCString(StringRef text) {
  std::string escaped;
  for (char character : text) {
    // Two question marks in a row may start a trigraph.
    if (character == '?' && escaped.ends_with('?'))
      escaped += '\\';
    raw_string_ostream(escaped).write_escaped(StringRef(&character, 1));
  }
  return escaped;
}
