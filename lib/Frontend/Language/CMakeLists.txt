add_pantile_library(PantileLanguage
  ASTDump.cpp
  Builtins.cpp
  Calls.cpp
  Emitter.cpp
  Evaluator.cpp
  Folding.cpp
  IndexBody.cpp
  Language.cpp
  Lexer.cpp
  Library.cpp
  Model.cpp
  Object.cpp
  Operators.cpp
  ParseExpressions.cpp
  Parser.cpp
  Program.cpp
  Reference.cpp
  State.cpp
  Storage.cpp
  Subscripts.cpp
  TokenStream.cpp
  Types.cpp
  LINK PantileFrontend PantileNN PantileSupport)

pantile_embed(Program.cpp prelude.pnt)
