//===- TokenStream.cpp - The parser's view of a file ----------------------===//
//
// After an error the parser resumes at the next statement or declaration. The
// brackets of a faulty statement may not match, so indentation has a say too.
//
//===----------------------------------------------------------------------===//

#include "TokenStream.h"
#include "pantile/Support/Limits.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile::language;
using enum TokenKind;

static constexpr unsigned kMaxErrors = 20;

TokenStream::TokenStream(llvm::MemoryBufferRef source, MLIRContext *context)
    : file(StringAttr::get(context, source.getBufferIdentifier())),
      tokens(tokenize(source.getBuffer())) {}

size_t TokenStream::findAhead(unsigned ahead) const {
  for (size_t index = next;; ++index) {
    if (inBrackets && tokens[index].kind == EndOfLine)
      continue;
    if (tokens[index].kind == EndOfFile || ahead-- == 0)
      return index;
  }
}

const Token &TokenStream::peek(unsigned ahead) const {
  return tokens[findAhead(ahead)];
}

const Token &TokenStream::consume() {
  assert(!at(EndOfFile) && "nothing is left");
  next = findAhead(0);
  return tokens[next++];
}

bool TokenStream::atTargets() const {
  size_t index = next;
  while (tokens[index].kind == Name && tokens[index + 1].kind == Comma)
    index += 2;
  return tokens[index].kind == Name && tokens[index + 1].kind == Assign;
}

bool TokenStream::consumeIf(TokenKind kind) {
  if (!at(kind))
    return false;
  consume();
  return true;
}

Identifier TokenStream::consumeIdentifier() {
  const Token &token = consume();
  return {token.text, locate(token)};
}

ParseResult TokenStream::expect(TokenKind kind) {
  if (consumeIf(kind))
    return success();
  return emitExpected("'" + getSpelling(kind) + "'");
}

ParseResult TokenStream::expect(TokenKind kind, const Twine &what,
                                Identifier &result) {
  if (!at(kind))
    return emitExpected(what);
  result = consumeIdentifier();
  return success();
}

InFlightDiagnostic TokenStream::emitError(Position position) {
  hasGivenUp |= ++errorCount == kMaxErrors;
  return mlir::emitError(position.getLocation());
}

InFlightDiagnostic TokenStream::emitExpected(const Twine &what) {
  const Token &found = peek();
  if (found.kind == Invalid)
    return emitError(locate(found)) << found.text;
  // If a line ends first, what is missing belongs there.
  InFlightDiagnostic error = emitError(locate(tokens[next]));
  error << "expected " << what << ", found ";
  if (found.kind == EndOfLine || found.kind == EndOfFile)
    error << "the end of the " << (found.kind == EndOfLine ? "line" : "file");
  else if (found.kind == String)
    error << "a string";
  else
    error << "'" << found.text << "'";
  return error;
}

ParseResult TokenStream::descend() {
  if (depth++ <= limits::kNestingDepth)
    return success();
  hasGivenUp = true;
  return emitError(getPosition())
         << "nesting is deeper than the limit of " << limits::kNestingDepth;
}

ParseResult TokenStream::parseList(TokenKind open, ParseFunction parseItem) {
  Position opening = getPosition();
  if (expect(open))
    return failure();
  llvm::SaveAndRestore brackets(inBrackets, true);
  TokenKind close = open == LeftParen ? RightParen : RightSquare;
  while (!consumeIf(close)) {
    if (parseItem())
      return failure();
    if (consumeIf(Comma) || at(close))
      continue;
    InFlightDiagnostic error =
        emitExpected("',' or '" + getSpelling(close) + "'");
    if (!at(Invalid))
      error.attachNote(opening.getLocation())
          << "to match this '" << getSpelling(open) << "'";
    return error;
  }
  return success();
}

bool TokenStream::atDeclaration() const {
  static constexpr StringRef kWords[] = {"model",  "def",    "op",      "const",
                                         "import", "ignore", "schedule"};
  return at(Name) && llvm::is_contained(kWords, peek().text) &&
         (at(Name, 1) || at(String, 1));
}

void TokenStream::skipStatement(size_t start) {
  int braces = 0, brackets = 0;
  for (next = start; !at(EndOfFile); ++next) {
    if (at(RightBrace) && braces == 0)
      return;
    if (next > start && tokens[next - 1].kind == EndOfLine) {
      bool continues = brackets > 0 && (peek().column > tokens[start].column ||
                                        at(RightParen) || at(RightSquare));
      if (atDeclaration() || (braces == 0 && !continues && !at(Else)))
        return;
    }
    braces += at(LeftBrace) - at(RightBrace);
    brackets += at(LeftParen) + at(LeftSquare);
    brackets -= at(RightParen) + at(RightSquare);
  }
}

ParseResult TokenStream::parseLines(ParseFunction parseLine) {
  consumeIf(EndOfLine);
  Position opening = getPosition();
  if (expect(LeftBrace))
    return failure();
  llvm::SaveAndRestore brackets(inBrackets, false);
  bool hasRecovered = false;
  for (consumeIf(EndOfLine); !consumeIf(RightBrace); consumeIf(EndOfLine)) {
    if (at(EndOfFile) || atDeclaration()) {
      // Recovery may have skipped the brace.
      if (!hasRecovered)
        emitExpected("'}'").attachNote(opening.getLocation())
            << "to match this '{'";
      return failure();
    }
    size_t start = next;
    ParseResult result = parseLine();
    if (succeeded(result) && !at(EndOfLine) && !at(RightBrace) &&
        !at(EndOfFile))
      result = emitExpected("the end of the line");
    if (hasGivenUp)
      return failure();
    hasRecovered = failed(result);
    if (hasRecovered)
      skipStatement(start);
  }
  return success();
}

ParseResult TokenStream::parseDeclarations(ParseFunction parseDeclaration) {
  for (; !at(EndOfFile) && !hasGivenUp; consumeIf(EndOfLine)) {
    size_t start = next;
    ParseResult result = parseDeclaration();
    if (succeeded(result) && !at(EndOfLine) && !at(EndOfFile))
      result = emitExpected("the end of the line");
    if (succeeded(result))
      continue;
    next = start + 1;
    while (!at(EndOfFile) &&
           !(tokens[next - 1].kind == EndOfLine && atDeclaration()))
      ++next;
  }
  return failure(errorCount > 0);
}
