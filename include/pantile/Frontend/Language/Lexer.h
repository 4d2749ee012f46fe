//===- Lexer.h - Tokens of the model language -------------------*- C++ -*-===//
//
// Words such as `model` and `state` are plain names here, because checkpoints
// use them in their keys. The parser knows them by their place.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_LANGUAGE_LEXER_H
#define PANTILE_FRONTEND_LANGUAGE_LEXER_H

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace pantile::language {

// clang-format off
enum class TokenKind : uint8_t {
  EndOfFile, EndOfLine, Invalid, Integer, Float, String,
  // Words, from `Name` to `True`.
  Name, And, Else, False, For, If, In, None, Not, Or, Param, True,
  // Punctuation.
  LeftParen, RightParen, LeftSquare, RightSquare, LeftBrace, RightBrace,
  Comma, Colon, Dot, DotDot, Ellipsis, Arrow, Pipe,
  Assign, PlusAssign, MinusAssign, StarAssign,
  Plus, Minus, Star, Slash, Percent, At, Power,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
};
// clang-format on

struct Token {
  TokenKind kind = TokenKind::EndOfFile;
  /// The spelling. A string's leaves out the quotes, and for an invalid token
  /// this says what is wrong.
  llvm::StringRef text;
  /// Both count from 1, and columns count bytes.
  unsigned line = 1, column = 1;

  bool isWord() const {
    return kind >= TokenKind::Name && kind <= TokenKind::True;
  }
  /// The column that follows the token.
  unsigned getEndColumn() const;
};

/// The spelling of a reserved word or of punctuation.
llvm::StringRef getSpelling(TokenKind kind);

/// Splits `source` into tokens, the last of which is `EndOfFile`. One
/// `EndOfLine` stands between two lines, unless the second starts with `|>`.
std::vector<Token> tokenize(llvm::StringRef source);

} // namespace pantile::language

#endif // PANTILE_FRONTEND_LANGUAGE_LEXER_H
