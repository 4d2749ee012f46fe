//===- Reference.cpp - The prelude's page of the manual -------------------===//
//
// A line that starts with `##` is a heading, and a function's entry is its
// signature with the comment above it.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/Language.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

/// The text up to the closing parenthesis, on one line.
static std::string getSignature(StringRef text) {
  SmallVector<StringRef> words;
  SplitString(text.take_front(text.find(')') + 1), words);
  return join(words, " ");
}

void pantile::printReference(StringRef prelude, raw_ostream &os) {
  os << "# The prelude\n\n"
        "Every [model](language.md) sees these functions, and the constants "
        "`pi` and `inf`.\nThis page is the output of\n`pantile-translate "
        "--pnt-to-reference lib/Frontend/Language/prelude.pnt`.\n";
  SmallVector<StringRef> comment;
  for (StringRef line : split(prelude, '\n')) {
    if (line.consume_front("# ")) {
      comment.push_back(line);
      continue;
    }
    if (line.starts_with("## "))
      os << '\n' << line << "\n\n| Function | Meaning |\n|---|---|\n";
    if ((line.consume_front("def ") || line.consume_front("builtin ")) &&
        !line.starts_with("_"))
      os << "| `" << getSignature(prelude.substr(line.data() - prelude.data()))
         << "` | " << join(comment, " ") << " |\n";
    comment.clear();
  }
}
