//===- LanguageFuzzer.cpp - Fuzz the model language -----------------------===//
//
// Changed bytes seldom get past the parser, so most mutations change words.
//
//===----------------------------------------------------------------------===//

#include "Frontends.h"
#include "pantile/Frontend/Language/Language.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace pantile;

void fuzz::tryInput(StringRef input) {
  checkFrontend([&](MLIRContext *context) {
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBufferCopy(input, "input.pnt"), SMLoc());
    OwningOpRef<ModuleOp> module =
        importLanguage(sources, context, {.training = input.size() % 4 == 0});
    if (module)
      require(succeeded(dumpAst(sources, context, llvm::nulls())),
              "a syntax tree for a model that evaluates");
    return module;
  });
}

static bool isInWord(char character) {
  return llvm::isAlnum(character) || character == '_';
}

/// Cuts `text` into words and single other characters.
static std::vector<std::string> cut(StringRef text) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    size_t length = std::max<size_t>(1, text.take_while(isInWord).size());
    pieces.emplace_back(text.take_front(length));
    text = text.drop_front(length);
  }
  return pieces;
}

static std::string mutateWords(StringRef text, fuzz::Chooser &choose) {
  static constexpr const char *kValues[] = {
      "[]",  "[0]",  "[1, -1]", "[[1]]", "0.5",     "1e308",
      "inf", "\"\"", "true",    "none",  "f32",     "i32",
      "i64", "bool", "bf16",    "i8",    "(N <= 4)"};
  static constexpr const char *kOperators[] = {
      "+", "-", "*", "/", "//", "%", "**", "@", "<", "==", ":", "..", "|>"};
  std::vector<std::string> pieces = cut(text);
  auto find = [&](auto suits) -> std::string & {
    std::string *piece = &choose.among(pieces);
    for (size_t tries = pieces.size(); tries && !suits(piece->front()); --tries)
      piece = &choose.among(pieces);
    return *piece;
  };
  auto isOperator = [](char each) {
    return StringRef("+-*/%@<>").contains(each);
  };
  switch (choose.below(8)) {
  case 0:
  case 1:
  case 2:
    find(llvm::isDigit) = std::to_string(choose.number());
    break;
  case 3:
    find(isInWord) = choose.among(kValues);
    break;
  case 4:
    find(isOperator) = choose.among(kOperators);
    break;
  case 5:
    find(isInWord) +=
        choose.among(kOperators) + std::to_string(choose.number());
    break;
  default:
    find(isInWord) = find(llvm::isAlpha);
  }
  return llvm::join(pieces, "");
}

// NOLINTNEXTLINE(*-identifier-naming,*-internal-linkage)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t capacity, unsigned seed) {
  fuzz::Chooser choose(seed);
  StringRef text = llvm::toStringRef(ArrayRef(data, size));
  return fuzz::finishMutation(
      size && choose.below(6) ? mutateWords(text, choose) : "", data, size,
      capacity);
}
