//===- Lexer.cpp - Tokens of the model language ---------------------------===//
//
// Bad text becomes an invalid token, so that the parser reports all errors in
// the order of the file.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/Lexer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace pantile::language;
using enum TokenKind;

static bool isWordCharacter(char c) { return isAlnum(c) || c == '_'; }

namespace {
struct Spelling {
  StringLiteral text;
  TokenKind kind;
};

// clang-format off
/// Punctuation comes before its own prefixes.
constexpr Spelling kSpellings[] = {
    {"(", LeftParen}, {")", RightParen}, {",", Comma}, {"[", LeftSquare},
    {"]", RightSquare}, {"{", LeftBrace}, {"}", RightBrace}, {":", Colon},
    {"...", Ellipsis}, {"..", DotDot}, {".", Dot}, {"|>", Pipe},
    {"==", Equal}, {"=", Assign}, {"+=", PlusAssign}, {"+", Plus},
    {"->", Arrow}, {"-=", MinusAssign}, {"-", Minus},
    {"**", Power}, {"*=", StarAssign}, {"*", Star}, {"/", Slash},
    {"%", Percent}, {"@", At}, {"!=", NotEqual}, {"<=", LessEqual}, {"<", Less},
    {">=", GreaterEqual}, {">", Greater},
    {"and", And}, {"else", Else}, {"false", False}, {"for", For}, {"if", If},
    {"in", In}, {"none", None}, {"not", Not}, {"or", Or}, {"param", Param},
    {"true", True}};
// clang-format on

class Lexer {
public:
  explicit Lexer(StringRef source) : rest(source) {
    rest.consume_front("\xEF\xBB\xBF");
    lineStart = rest.data();
  }

  std::vector<Token> run() {
    while (skipSpace()) {
      Token token = lexToken();
      if (!tokens.empty() && tokens.back().line != line && token.kind != Pipe)
        pushEnd(EndOfLine);
      tokens.push_back(token);
    }
    pushEnd(EndOfFile);
    return std::move(tokens);
  }

private:
  /// Returns whether a token follows.
  bool skipSpace() {
    while (true) {
      rest = rest.ltrim(" \t\f");
      if (rest.starts_with("#"))
        rest = rest.substr(rest.find_first_of("\r\n"));
      StringRef next = rest.ltrim('\r');
      if (!next.consume_front("\n"))
        return !next.empty();
      rest = next;
      ++line;
      lineStart = rest.data();
    }
  }

  /// An end lies right after the last token, where something may be missing.
  void pushEnd(TokenKind kind) {
    if (tokens.empty())
      tokens.push_back({kind});
    else
      tokens.push_back(
          {kind, "", tokens.back().line, tokens.back().getEndColumn()});
  }

  Token take(TokenKind kind, size_t length) {
    Token token{kind, rest.take_front(length), line,
                static_cast<unsigned>(rest.data() - lineStart + 1)};
    rest = rest.substr(length);
    return token;
  }

  Token takeInvalid(size_t length, StringRef reason) {
    Token token = take(Invalid, length);
    token.text = reason;
    return token;
  }

  Token lexToken() {
    char first = rest.front();
    if (isDigit(first))
      return lexNumber();
    if (isWordCharacter(first))
      return lexWord();
    if (first == '"')
      return lexString();
    for (Spelling spelling : kSpellings)
      if (spelling.text.front() == first && rest.starts_with(spelling.text))
        return take(spelling.kind, spelling.text.size());
    if (rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF"))
      return takeInvalid(rest.size(), "the file is UTF-16; save it as UTF-8");
    if (first == '\r')
      return takeInvalid(
          rest.size(),
          "the line ends in CR alone; save the file with LF or CRLF");
    if (first == '\'')
      return takeInvalid(1, "strings are written in double quotes");
    if (!isASCII(first))
      return takeInvalid(1, "only comments and strings may hold characters "
                            "that are not ASCII");
    return takeInvalid(1, "unexpected character");
  }

  Token lexWord() {
    Token token = take(Name, rest.find_if_not(isWordCharacter));
    for (Spelling spelling : kSpellings)
      if (spelling.text == token.text)
        token.kind = spelling.kind;
    return token;
  }

  /// digits ['.' digits] [('e' | 'E') ['+' | '-'] digits]
  Token lexNumber() {
    StringRef tail = rest.drop_while(isDigit);
    TokenKind kind = Integer;
    for (StringRef lead : {".", "e", "e+", "e-", "E", "E+", "E-"}) {
      StringRef digits = tail;
      if (!digits.consume_front(lead) || digits.empty() || !isDigit(digits[0]))
        continue;
      tail = digits.drop_while(isDigit);
      kind = Float;
      if (lead != ".")
        break;
    }
    StringRef after = tail.drop_while(isWordCharacter);
    if (after.size() != tail.size())
      return takeInvalid(rest.size() - after.size(), "malformed number");
    return take(kind, rest.size() - tail.size());
  }

  Token lexString() {
    size_t end = rest.find_first_of("\"\n", 1);
    if (end == StringRef::npos || rest[end] != '"')
      return takeInvalid(end, "the string has no closing quote");
    Token token = take(String, end + 1);
    token.text = token.text.drop_front().drop_back();
    return token;
  }

  StringRef rest;
  const char *lineStart;
  unsigned line = 1;
  std::vector<Token> tokens;
};
} // namespace

unsigned Token::getEndColumn() const {
  if (kind == Invalid)
    return column + 1;
  return column + text.size() + (kind == String ? 2 : 0);
}

StringRef pantile::language::getSpelling(TokenKind kind) {
  const Spelling *found = find_if(
      kSpellings, [&](Spelling spelling) { return spelling.kind == kind; });
  assert(found != std::end(kSpellings) && "the kind has many spellings");
  return found->text;
}

std::vector<Token> pantile::language::tokenize(StringRef source) {
  return Lexer(source).run();
}
