//===- Parser.h - Recursive descent over a model file -----------*- C++ -*-===//
//
// Each method states its rule. One that fails has reported why, and gives null
// or a failure.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_PARSER_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_PARSER_H

#include "TokenStream.h"

namespace pantile::language {

class Parser : TokenStream {
public:
  Parser(llvm::MemoryBufferRef source, mlir::MLIRContext *context,
         llvm::BumpPtrAllocator &arena)
      : TokenStream(source, context), arena(arena) {}

  mlir::FailureOr<ArrayRef<Declaration>> parseFile();

private:
  using ParseResult = mlir::ParseResult;

  // Parser.cpp
  ParseResult parseDeclaration(Declaration &result);
  ParseResult parseFunction(FunctionDecl::Kind kind, FunctionDecl &result);
  ParseResult parseParameter(FunctionDecl::Kind kind, Parameter &result);
  ParseResult parseResults(FunctionDecl &function);
  ParseResult parseResult(Parameter &result);
  ParseResult parseFormula(Formula &result);
  ParseResult parseSchedule(ScheduleDecl &result);
  ParseResult parseDirective(Directive &result);
  ParseResult parseBlock(Block &result);
  ParseResult parseStatement(Statement &result);
  ParseResult parseAssignment(AssignStatement &result);
  ParseResult parseFor(ForStatement &result);

  // ParseExpressions.cpp
  ParseResult parseInto(const Expr *&result);
  const Expr *parseTuple();
  const Expr *parseExpr();
  ParseResult parseStage(CallExpr &result);
  ParseResult parseLabel(Label &result);
  ParseResult parseArguments(CallExpr &call);
  const Expr *parseBinary(int precedence);
  const Expr *parseUnary();
  const Expr *parsePostfix();
  ParseResult parseSubscript(SubscriptExpr::Item &result);
  const Expr *parsePrimary();
  const Expr *parseBrackets();
  ParseResult parseInteger(int64_t &result);
  const Expr *parseIf();
  bool atStorage() const;
  const Expr *parseStorage();
  ParseResult parseType(TypeSpec &result);

  template <typename Node>
  const Expr *make(Position position, Node node) {
    return new (arena) Expr{position, node};
  }
  template <typename T>
  ArrayRef<T> save(const llvm::SmallVectorImpl<T> &items) {
    return ArrayRef<T>(items).copy(arena);
  }

  llvm::BumpPtrAllocator &arena;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_PARSER_H
