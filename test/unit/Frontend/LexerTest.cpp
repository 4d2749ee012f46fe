//===- LexerTest.cpp - Tests of the lexer ---------------------------------===//
//
// Kinds, spellings and places of tokens.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/Lexer.h"

#include <gmock/gmock.h>

using namespace pantile::language;
using enum TokenKind;
using testing::ElementsAre;

/// The kinds of the tokens before the end of the file.
static std::vector<TokenKind> getKinds(llvm::StringRef source) {
  std::vector<TokenKind> kinds;
  for (const Token &token : tokenize(source))
    kinds.push_back(token.kind);
  EXPECT_EQ(kinds.back(), EndOfFile);
  kinds.pop_back();
  return kinds;
}

TEST(Lexer, TakesTheLongestPunctuation) {
  EXPECT_THAT(getKinds("***= -> ->= <== ....|>"),
              ElementsAre(Power, StarAssign, Arrow, Arrow, Assign, LessEqual,
                          Assign, Ellipsis, Dot, Pipe));
}

TEST(Lexer, ReadsEachSpellingBack) {
  for (int index = int(And); index <= int(GreaterEqual); ++index) {
    auto kind = static_cast<TokenKind>(index);
    EXPECT_THAT(getKinds(getSpelling(kind)), ElementsAre(kind));
  }
}

TEST(Lexer, ReservesOnlyWholeWords) {
  EXPECT_THAT(getKinds("in in_channel _if model state"),
              ElementsAre(In, Name, Name, Name, Name));
}

TEST(Lexer, TellsRangesFromFloats) {
  EXPECT_THAT(getKinds("0..12"), ElementsAre(Integer, DotDot, Integer));
  EXPECT_THAT(getKinds("0.5 1e-5 2.5E+3 1e5-2"),
              ElementsAre(Float, Float, Float, Float, Minus, Integer));
  EXPECT_THAT(getKinds("1e 3x3"), ElementsAre(Invalid, Invalid));
}

TEST(Lexer, KeepsTheTextOfAString) {
  std::vector<Token> tokens = tokenize(R"("a # \b")");
  EXPECT_EQ(tokens[0].kind, String);
  EXPECT_EQ(tokens[0].text.str(), R"(a # \b)");
  EXPECT_EQ(tokens[0].getEndColumn(), 9U);
  EXPECT_THAT(getKinds("\"a\nb"), ElementsAre(Invalid, EndOfLine, Name));
}

TEST(Lexer, EndsALineOnceAndNotBeforeAPipe) {
  EXPECT_THAT(getKinds("\na # one\n\n# two\nb\n\n  |> c\n"),
              ElementsAre(Name, EndOfLine, Name, Pipe, Name));
  EXPECT_THAT(getKinds("# only a comment"), ElementsAre());
}

TEST(Lexer, CountsPlacesAfterTheByteOrderMark) {
  std::vector<std::pair<unsigned, unsigned>> places;
  for (const Token &token : tokenize("\xEF\xBB\xBFxy # \xC3\xA9\r\n\tz\r\n"))
    places.emplace_back(token.line, token.column);
  using testing::Pair;
  EXPECT_THAT(places,
              ElementsAre(Pair(1, 1), Pair(1, 3), Pair(2, 2), Pair(2, 3)));
}

TEST(Lexer, GoesOnAfterANullByte) {
  EXPECT_THAT(getKinds(llvm::StringRef("a\0b", 3)),
              ElementsAre(Name, Invalid, Name));
}
