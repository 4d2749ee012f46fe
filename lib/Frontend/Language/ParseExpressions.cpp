//===- ParseExpressions.cpp - Parsing expressions -------------------------===//
//
// From loosest to tightest: `|>`, `or`, `and`, `not`, comparisons, `+ -`,
// `* / % @`, unary `-`, `**`, subscripts and members.
//
//===----------------------------------------------------------------------===//

#include "Parser.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile::language;
using enum TokenKind;

namespace {
enum Precedence : uint8_t {
  kOr,
  kAnd,
  kComparison,
  kSum,
  kProduct,
  kUnary,
};
} // namespace

static std::optional<int> getPrecedence(TokenKind kind) {
  if (kind == Or || kind == And)
    return kind == Or ? kOr : kAnd;
  if (kind >= Equal && kind <= GreaterEqual)
    return kComparison;
  if (kind == Plus || kind == Minus)
    return kSum;
  if (kind == Star || kind == Slash || kind == Percent || kind == At)
    return kProduct;
  return std::nullopt;
}

ParseResult Parser::parseInto(const Expr *&result) {
  result = parseExpr();
  return success(result);
}

/// tuple ::= expr (',' expr)*
const Expr *Parser::parseTuple() {
  Position position = getPosition();
  SmallVector<const Expr *> items;
  do {
    if (parseInto(items.emplace_back()))
      return nullptr;
  } while (consumeIf(Comma));
  return items.size() == 1 ? items[0] : make(position, ListExpr{save(items)});
}

/// expr ::= binary ('|>' stage)*
const Expr *Parser::parseExpr() {
  const Expr *input = parseBinary(kOr);
  if (!input || !at(Pipe))
    return input;
  SmallVector<CallExpr, 0> stages;
  while (consumeIf(Pipe))
    if (parseStage(stages.emplace_back()))
      return nullptr;
  if (getPrecedence(peek().kind) || at(Power) || at(LeftSquare) || at(Dot)) {
    emitError(getPosition()) << "only '|>' may follow a stage; put the "
                                "pipeline in parentheses to go on computing";
    return nullptr;
  }
  return make(input->position, PipelineExpr{input, save(stages)});
}

/// stage ::= [label ':'] name [arguments]
ParseResult Parser::parseStage(CallExpr &result) {
  bool hasLabel =
      at(LeftSquare) ||
      (peek().isWord() && (at(Colon, 1) || at(Dot, 1) || at(LeftSquare, 1)));
  if (hasLabel && parseLabel(result.label))
    return failure();
  return failure(expect(Name, "the name of a function", result.callee) ||
                 (at(LeftParen) && parseArguments(result)));
}

/// label ::= (word | '[' expr ']') ('.' word | '[' expr ']')*
///
/// Reads the colon that follows too.
ParseResult Parser::parseLabel(Label &result) {
  SmallVector<LabelPart, 4> parts;
  do {
    if (at(LeftSquare)) {
      Position position = getPosition();
      size_t count = parts.size();
      if (parseList(LeftSquare,
                    [&] { return parseInto(parts.emplace_back().index); }))
        return failure();
      if (parts.size() != count + 1)
        return emitError(position) << "a label's brackets hold one index";
      continue;
    }
    if (!parts.empty())
      consume();
    if (at(Integer) || at(Float))
      return emitError(getPosition())
             << "a number in a label goes in brackets, as in 'features[0]'";
    if (!peek().isWord())
      return emitExpected("a name");
    parts.push_back({consume().text});
  } while (at(Dot) || at(LeftSquare));
  result = save(parts);
  return expect(Colon);
}

/// arguments ::= '(' [[name '='] expr (',' [name '='] expr)*] ')'
ParseResult Parser::parseArguments(CallExpr &call) {
  SmallVector<Argument, 4> arguments;
  if (parseList(LeftParen, [&]() -> ParseResult {
        Identifier name{"", getPosition()};
        if (at(Name) && at(Assign, 1)) {
          name = consumeIdentifier();
          consume();
        } else if (!arguments.empty() && !arguments.back().name.text.empty()) {
          if (!parseExpr())
            return failure();
          return emitError(name.position)
                 << "an argument without a name cannot follow a named one";
        }
        return parseInto(arguments.emplace_back(name).value);
      }))
    return failure();
  call.arguments = save(arguments);
  return success();
}

/// binary ::= operand (operator operand)*, where a comparison may also be
///            'not' comparison
const Expr *Parser::parseBinary(int precedence) {
  if (precedence == kUnary)
    return parseUnary();
  if (precedence == kComparison && at(Not)) {
    llvm::SaveAndRestore level(depth);
    Position position = consumeIdentifier().position;
    const Expr *operand = descend() ? nullptr : parseBinary(kComparison);
    return operand ? make(position, UnaryExpr{Not, operand}) : nullptr;
  }
  const Expr *first = parseBinary(precedence + 1);
  if (!first)
    return nullptr;
  SmallVector<BinaryExpr::Step, 2> steps;
  while (getPrecedence(peek().kind) == precedence) {
    Position position = getPosition();
    if (precedence == kComparison && !steps.empty()) {
      emitError(position) << "comparisons do not chain; join them with 'and'";
      return nullptr;
    }
    TokenKind op = consume().kind;
    steps.push_back({op, position, parseBinary(precedence + 1)});
    if (!steps.back().operand)
      return nullptr;
  }
  return steps.empty() ? first
                       : make(first->position, BinaryExpr{first, save(steps)});
}

/// unary ::= '-' unary | postfix ['**' unary]
const Expr *Parser::parseUnary() {
  llvm::SaveAndRestore level(depth);
  if (descend())
    return nullptr;
  Position position = getPosition();
  if (consumeIf(Minus)) {
    const Expr *operand = parseUnary();
    return operand ? make(position, UnaryExpr{Minus, operand}) : nullptr;
  }
  const Expr *base = parsePostfix();
  if (!base || !at(Power))
    return base;
  SmallVector<BinaryExpr::Step, 1> steps = {
      {Power, consumeIdentifier().position, parseUnary()}};
  return steps[0].operand ? make(position, BinaryExpr{base, save(steps)})
                          : nullptr;
}

/// postfix ::= primary ('.' name | '[' subscript (',' subscript)* ']')*
const Expr *Parser::parsePostfix() {
  const Expr *base = parsePrimary();
  while (base && (at(Dot) || at(LeftSquare))) {
    if (descend())
      return nullptr;
    if (consumeIf(Dot)) {
      Identifier member;
      if (expect(Name, "the name of a member", member))
        return nullptr;
      if (at(LeftParen)) {
        emitError(member.position) << "values have no methods; write 'x |> "
                                   << member.text << "(...)'";
        return nullptr;
      }
      base = make(member.position, MemberExpr{base, member.text});
      continue;
    }
    SmallVector<SubscriptExpr::Item, 4> items;
    if (parseList(LeftSquare,
                  [&] { return parseSubscript(items.emplace_back()); }))
      return nullptr;
    base = make(base->position, SubscriptExpr{base, save(items)});
  }
  return base;
}

/// subscript ::= '...' | expr | [expr] ':' [expr] [':' [expr]]
ParseResult Parser::parseSubscript(SubscriptExpr::Item &result) {
  if (consumeIf(Ellipsis)) {
    result.kind = SubscriptKind::Ellipsis;
    return success();
  }
  if (!at(Colon) && parseInto(result.start))
    return failure();
  for (const Expr **part : {&result.stop, &result.step}) {
    if (!consumeIf(Colon))
      break;
    result.kind = SubscriptKind::Slice;
    if (!at(Colon) && !at(Comma) && !at(RightSquare) && parseInto(*part))
      return failure();
  }
  return success();
}

/// primary ::= literal | name [arguments] | brackets | if | storage
const Expr *Parser::parsePrimary() {
  Position position = getPosition();
  if (atStorage())
    return parseStorage();
  switch (peek().kind) {
  case Name: {
    CallExpr call{{}, consumeIdentifier()};
    if (!at(LeftParen))
      return make(position, NameExpr{call.callee.text});
    return parseArguments(call) ? nullptr : make(position, call);
  }
  case Integer: {
    int64_t value = 0;
    return parseInteger(value) ? nullptr : make(position, LiteralExpr{value});
  }
  case Float: {
    double value = 0;
    if (consume().text.getAsDouble(value) || !std::isfinite(value)) {
      emitError(position) << "the number is out of range";
      return nullptr;
    }
    return make(position, LiteralExpr{value});
  }
  case String:
    return make(position, LiteralExpr{consume().text});
  case True:
  case False:
    return make(position, LiteralExpr{consume().kind == True});
  case None:
    consume();
    return make(position, LiteralExpr{});
  case LeftParen:
  case LeftSquare:
    return parseBrackets();
  case If:
    return parseIf();
  default:
    emitExpected("an expression");
    return nullptr;
  }
}

/// brackets ::= '(' expr (',' expr)* ')' | '[' [expr (',' expr)*] ']'
///
/// Parentheses make a list if they hold a comma.
const Expr *Parser::parseBrackets() {
  Position position = getPosition();
  bool isList = at(LeftSquare);
  SmallVector<const Expr *> items;
  if (parseList(peek().kind, [&] {
        ParseResult result = parseInto(items.emplace_back());
        isList |= at(Comma);
        return result;
      }))
    return nullptr;
  if (!isList && items.size() == 1)
    return items[0];
  return make(position, ListExpr{save(items)});
}

ParseResult Parser::parseInteger(int64_t &result) {
  Identifier digits;
  if (expect(Integer, "an integer", digits))
    return failure();
  if (digits.text.getAsInteger(10, result))
    return emitError(digits.position) << "the integer does not fit in 64 bits";
  return success();
}

/// if ::= 'if' expr block ('else' 'if' expr block)* ['else' block]
const Expr *Parser::parseIf() {
  Position position = getPosition();
  SmallVector<IfExpr::Arm, 2> arms;
  do {
    IfExpr::Arm &arm = arms.emplace_back();
    if ((consumeIf(If) && parseInto(arm.condition)) || parseBlock(arm.body))
      return nullptr;
    if (at(Else, 1))
      consumeIf(EndOfLine);
  } while (arms.back().condition && consumeIf(Else));
  return make(position, IfExpr{save(arms)});
}

bool Parser::atStorage() const {
  return at(Param) || ((atName("buffer") || atName("state")) && at(Name, 1));
}

/// storage ::= ('param' | 'buffer' | 'state') label ':' type ['=' unary]
const Expr *Parser::parseStorage() {
  using Kind = StorageExpr::Kind;
  auto [word, position] = consumeIdentifier();
  StorageExpr storage{word == "param"    ? Kind::Param
                      : word == "buffer" ? Kind::Buffer
                                         : Kind::State};
  if (parseLabel(storage.label) || parseType(storage.type))
    return nullptr;
  if (consumeIf(Assign)) {
    storage.initializer = parseUnary();
    if (!storage.initializer)
      return nullptr;
  }
  return make(position, storage);
}

/// type ::= name ['[' [dimension (',' dimension)*] ']']
/// dimension ::= [[name] '<='] expr
ParseResult Parser::parseType(TypeSpec &result) {
  SmallVector<Dimension, 4> dimensions;
  if (expect(Name, "a type", result.name) ||
      (at(LeftSquare) && parseList(LeftSquare, [&] {
         Dimension &dimension = dimensions.emplace_back();
         if (at(Name) && at(LessEqual, 1))
           dimension.name = consume().text;
         dimension.isBound = consumeIf(LessEqual);
         return parseInto(dimension.size);
       })))
    return failure();
  result.dimensions = save(dimensions);
  return success();
}
