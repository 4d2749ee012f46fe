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

# Named for the compiler cache, which does not see what `#embed` reads.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.pnt)
file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/prelude.pnt prelude_hash)
set_source_files_properties(Program.cpp PROPERTIES
  COMPILE_OPTIONS -frandom-seed=${prelude_hash})
