//===- Parser.cpp - Parsing declarations and statements -------------------===//
//
// Expressions are in ParseExpressions.cpp.
//
//===----------------------------------------------------------------------===//

#include "Parser.h"
#include "Object.h"
#include "Suggestion.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace pantile::language;
using enum TokenKind;

FailureOr<ArrayRef<Declaration>>
pantile::language::parseFile(llvm::MemoryBufferRef source, MLIRContext *context,
                             llvm::BumpPtrAllocator &arena) {
  return Parser(source, context, arena).parseFile();
}

/// file ::= (declaration end-of-line)*
FailureOr<ArrayRef<Declaration>> Parser::parseFile() {
  SmallVector<Declaration, 0> declarations;
  if (parseDeclarations(
          [&] { return parseDeclaration(declarations.emplace_back()); }))
    return failure();
  return save(declarations);
}

/// declaration ::= function | schedule | 'const' name '=' expr
///               | 'import' string | 'ignore' string
ParseResult Parser::parseDeclaration(Declaration &result) {
  result.position = getPosition();
  auto consumeWord = [&](StringRef word) {
    return atName(word) && consumeIf(Name);
  };
  auto function = [&](FunctionDecl::Kind kind) {
    return parseFunction(kind, result.node.emplace<FunctionDecl>());
  };
  if (consumeWord("def"))
    return function(FunctionDecl::Kind::Def);
  if (consumeWord("model"))
    return function(FunctionDecl::Kind::Model);
  if (consumeWord("op"))
    return function(FunctionDecl::Kind::Op);
  if (file == kPreludeName && consumeWord("builtin"))
    return function(FunctionDecl::Kind::Builtin);
  if (consumeWord("schedule"))
    return parseSchedule(result.node.emplace<ScheduleDecl>());
  if (consumeWord("import"))
    return expect(String, "a file name in quotes",
                  result.node.emplace<ImportDecl>(ImportDecl{}).path);
  if (consumeWord("ignore"))
    return expect(String, "a pattern in quotes",
                  result.node.emplace<IgnoreDecl>(IgnoreDecl{}).glob);
  if (!consumeWord("const"))
    return emitExpected(
        "'model', 'def', 'op', 'const', 'import', 'ignore' or 'schedule'");
  ConstDecl &decl = result.node.emplace<ConstDecl>(ConstDecl{});
  return failure(expect(Name, "a name", decl.name) || expect(Assign) ||
                 parseInto(decl.value));
}

/// function ::= 'def' name parameters block
///            | 'model' name parameters [results] block
///            | 'op' name parameters results '{' formula '}'
ParseResult Parser::parseFunction(FunctionDecl::Kind kind,
                                  FunctionDecl &result) {
  result.kind = kind;
  SmallVector<Parameter, 8> parameters;
  if (expect(Name, "a name", result.name) || parseList(LeftParen, [&] {
        return parseParameter(kind, parameters.emplace_back());
      }))
    return failure();
  result.parameters = save(parameters);
  if (kind == FunctionDecl::Kind::Builtin)
    return success();
  if (kind != FunctionDecl::Kind::Def && parseResults(result))
    return failure();

  llvm::SmallDenseSet<StringRef, 16> names;
  for (const Parameter &parameter :
       llvm::concat<const Parameter>(result.parameters, result.results))
    if (!parameter.name.text.empty() &&
        !names.insert(parameter.name.text).second)
      return emitError(parameter.name.position)
             << "'" << parameter.name.text
             << "' appears twice in the signature";
  if (kind != FunctionDecl::Kind::Op)
    return parseBlock(result.body);

  if (result.results.size() != 1 || !result.results[0].type ||
      result.results[0].name.text.empty())
    return emitError(result.name.position)
           << "an op has one result with a name and a type, as in "
              "'-> y: f32[N]'";
  unsigned formulas = 0;
  if (parseLines([&]() -> ParseResult {
        if (formulas++ == 0)
          return parseFormula(result.formula);
        return emitError(getPosition()) << "an op holds only one formula";
      }))
    return failure();
  if (formulas == 0)
    return emitError(result.name.position) << "the op has no formula";
  return success();
}

/// parameter ::= name [':' type] ['=' expr]
///
/// A model's parameters have a type and no default.
ParseResult Parser::parseParameter(FunctionDecl::Kind kind, Parameter &result) {
  if (expect(Name, "a parameter name", result.name))
    return failure();
  if (kind == FunctionDecl::Kind::Model) {
    if (!consumeIf(Colon))
      return emitExpected("':' and the type of the input");
    return parseType(result.type.emplace());
  }
  if (consumeIf(Colon) && parseType(result.type.emplace()))
    return failure();
  return failure(consumeIf(Assign) && parseInto(result.defaultValue));
}

/// results ::= '->' (result | '(' result (',' result)* ')')
ParseResult Parser::parseResults(FunctionDecl &function) {
  if (at(Arrow, 1))
    consumeIf(EndOfLine);
  if (!consumeIf(Arrow))
    return success();
  SmallVector<Parameter, 2> results;
  auto parseOne = [&] { return parseResult(results.emplace_back()); };
  if (at(LeftParen) ? parseList(LeftParen, parseOne) : parseOne())
    return failure();
  function.results = save(results);
  return success();
}

/// result ::= name | name ':' type | type
ParseResult Parser::parseResult(Parameter &result) {
  result.name.position = getPosition();
  if (at(Name) && !at(Colon, 1) &&
      (at(LeftSquare, 1) || getElementType(peek().text, file.getContext())))
    return parseType(result.type.emplace());
  return failure(expect(Name, "the name or type of a result", result.name) ||
                 (consumeIf(Colon) && parseType(result.type.emplace())));
}

/// formula ::= name ['[' name (',' name)* ']']
///             ('=' | '+=' | '*=' | 'max=' | 'min=') expr
ParseResult Parser::parseFormula(Formula &result) {
  SmallVector<Identifier> indices;
  if (expect(Name, "the name of the result", result.target) ||
      (at(LeftSquare) && parseList(LeftSquare, [&] {
         return expect(Name, "the name of an index", indices.emplace_back());
       })))
    return failure();
  result.indices = save(indices);
  if (at(Assign, 1) && (atName("max") || atName("min")))
    result.kind =
        consume().text == "max" ? Formula::Kind::Max : Formula::Kind::Min;
  else if (at(PlusAssign) || at(StarAssign))
    result.kind = at(PlusAssign) ? Formula::Kind::Sum : Formula::Kind::Product;
  else if (!at(Assign))
    return emitExpected("'=', '+=', '*=', 'max=' or 'min='");
  consume();
  return parseInto(result.value);
}

/// schedule ::= 'schedule' name '{' (string ':' directive (',' directive)*)*
/// '}'
ParseResult Parser::parseSchedule(ScheduleDecl &result) {
  if (expect(Name, "a target, 'cpu' or 'hls'", result.target))
    return failure();
  if (result.target.text != "cpu" && result.target.text != "hls")
    emitError(result.target.position)
        << "unknown target '" << result.target.text
        << "'; the targets are 'cpu' and 'hls'";
  SmallVector<Directive, 4> directives;
  if (parseLines([&]() -> ParseResult {
        Identifier selector;
        if (expect(String, "a selector in quotes", selector) || expect(Colon))
          return failure();
        while (!parseDirective(directives.emplace_back(selector.text))) {
          if (!consumeIf(Comma))
            return success();
          consumeIf(EndOfLine);
        }
        return failure();
      }))
    return failure();
  result.directives = save(directives);
  return success();
}

/// directive ::= name ['(' setting (',' setting)* ')']
/// setting ::= integer | (word | string) ['=' integer]
ParseResult Parser::parseDirective(Directive &result) {
  static constexpr StringRef kKinds[] = {
      "tile",         "order",     "unroll",    "fuse",
      "layout",       "algorithm", "precision", "pipeline",
      "architecture", "registers", "tasks"};
  if (expect(Name, "a directive", result.kind))
    return failure();
  if (!llvm::is_contained(kKinds, result.kind.text))
    return emitError(result.kind.position)
           << "unknown directive '" << result.kind.text << "'"
           << suggestOrList(result.kind.text, kKinds);
  SmallVector<Directive::Setting> settings;
  if (at(LeftParen) && parseList(LeftParen, [&]() -> ParseResult {
        Directive::Setting &setting = settings.emplace_back();
        if (at(Integer))
          return parseInteger(setting.value);
        if (!peek().isWord() && !at(String))
          return emitExpected("a name or an integer");
        setting.name = consume().text;
        return failure(consumeIf(Assign) && parseInteger(setting.value));
      }))
    return failure();
  result.settings = save(settings);
  return success();
}

/// block ::= '{' (statement end-of-line)* '}'
ParseResult Parser::parseBlock(Block &result) {
  SmallVector<Statement, 4> statements;
  if (parseLines([&] { return parseStatement(statements.emplace_back()); }))
    return failure();
  result.statements = save(statements);
  return success();
}

/// statement ::= for | assignment | storage | tuple
ParseResult Parser::parseStatement(Statement &result) {
  result.position = getPosition();
  if (consumeIf(For))
    return parseFor(result.node.emplace<ForStatement>());
  if (atName("return") && !at(Assign, 1))
    return emitError(getPosition())
           << "there is no 'return': a block's value is its last expression";

  if (atTargets() || (at(Name) && (at(PlusAssign, 1) || at(MinusAssign, 1) ||
                                   at(StarAssign, 1))))
    return parseAssignment(result.node.emplace<AssignStatement>());

  bool startsWithStorage = atStorage();
  const Expr *value = parseTuple();
  if (!value)
    return failure();
  if (startsWithStorage && value->getIf<StorageExpr>())
    result.node = StorageStatement{value};
  else
    result.node = ExprStatement{value};
  return success();
}

/// assignment ::= name (',' name)* '=' tuple | name ('+=' | '-=' | '*=') expr
ParseResult Parser::parseAssignment(AssignStatement &result) {
  SmallVector<Identifier, 4> targets;
  do
    targets.push_back(consumeIdentifier());
  while (consumeIf(Comma));
  result.targets = save(targets);
  if (consumeIf(Assign)) {
    result.value = parseTuple();
    return success(result.value);
  }
  TokenKind op = at(PlusAssign) ? Plus : at(MinusAssign) ? Minus : Star;
  SmallVector<BinaryExpr::Step, 1> steps = {{op, consumeIdentifier().position}};
  if (parseInto(steps[0].operand))
    return failure();
  auto [name, position] = targets[0];
  result.value =
      make(position, BinaryExpr{make(position, NameExpr{name}), save(steps)});
  return success();
}

/// for ::= 'for' name 'in' expr ['..' expr] block
ParseResult Parser::parseFor(ForStatement &result) {
  llvm::SaveAndRestore level(depth);
  return failure(descend() || expect(Name, "a name", result.variable) ||
                 expect(In) || parseInto(result.start) ||
                 (consumeIf(DotDot) && parseInto(result.stop)) ||
                 parseBlock(result.body));
}
