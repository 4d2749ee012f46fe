//===- TokenStream.h - The parser's view of a file --------------*- C++ -*-===//
//
// Looks ahead, matches brackets, words syntax errors and skips what follows
// one.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_TOKENSTREAM_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_TOKENSTREAM_H

#include "mlir/IR/Diagnostics.h"
#include "pantile/Frontend/Language/AST.h"

namespace pantile::language {

class TokenStream {
public:
  TokenStream(llvm::MemoryBufferRef source, mlir::MLIRContext *context);

protected:
  using ParseFunction = llvm::function_ref<mlir::ParseResult()>;

  /// Line ends are passed over inside `(` and `[`.
  const Token &peek(unsigned ahead = 0) const;
  const Token &consume();
  bool at(TokenKind kind, unsigned ahead = 0) const {
    return peek(ahead).kind == kind;
  }
  bool atName(StringRef name) const {
    return at(TokenKind::Name) && peek().text == name;
  }
  /// Whether names, with commas between them, lead up to `=`.
  bool atTargets() const;
  bool consumeIf(TokenKind kind);
  Position getPosition() const { return locate(peek()); }
  Identifier consumeIdentifier();

  mlir::ParseResult expect(TokenKind kind);
  /// Reads a name or a string, which an error calls `what`.
  mlir::ParseResult expect(TokenKind kind, const llvm::Twine &what,
                           Identifier &result);

  /// `open [item (',' item)* [',']] close`, for round or square brackets.
  mlir::ParseResult parseList(TokenKind open, ParseFunction parseItem);
  /// `'{' (line end-of-line)* '}'`. Goes on after a line that fails.
  mlir::ParseResult parseLines(ParseFunction parseLine);
  /// Runs `parseDeclaration` to the end of the file, going on after a failure.
  mlir::ParseResult parseDeclarations(ParseFunction parseDeclaration);

  mlir::InFlightDiagnostic emitError(Position position);
  /// Reports that the next token is not `what`.
  mlir::InFlightDiagnostic emitExpected(const llvm::Twine &what);
  /// Counts one more level in `depth`, which the caller restores.
  mlir::ParseResult descend();

  mlir::StringAttr file;
  int depth = 0;

private:
  Position locate(const Token &token) const {
    return {file, token.line, token.column};
  }
  size_t findAhead(unsigned ahead) const;
  bool atDeclaration() const;
  void skipStatement(size_t start);

  std::vector<Token> tokens;
  size_t next = 0;
  bool inBrackets = false;
  unsigned errorCount = 0;
  /// Set when further errors would only be noise.
  bool hasGivenUp = false;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_TOKENSTREAM_H
