//===- AST.h - Syntax trees of the model language ---------------*- C++ -*-===//
//
// Nodes live in an arena and point into the source text. What repeats without
// brackets (stages, operators of one precedence, `else if`) is a list, so the
// depth of a tree follows the nesting of its source and not its length.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_LANGUAGE_AST_H
#define PANTILE_FRONTEND_LANGUAGE_AST_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "pantile/Frontend/Language/Lexer.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <variant>

namespace pantile::language {

using llvm::ArrayRef;
using llvm::StringRef;

struct Position {
  mlir::StringAttr file;
  unsigned line = 1, column = 1;

  mlir::FileLineColLoc getLocation() const {
    return mlir::FileLineColLoc::get(file, line, column);
  }
};

struct Identifier {
  StringRef text;
  Position position;
};

struct Expr;
struct Statement;

struct Block {
  ArrayRef<Statement> statements;
};

/// `size`, `<= size` or `name <= size`.
struct Dimension {
  const Expr *size = nullptr;
  bool isBound = false;
  StringRef name;
};

/// A tensor type, or a kind of value such as `int`.
struct TypeSpec {
  Identifier name;
  ArrayRef<Dimension> dimensions;
};

/// A name, or else an expression in brackets.
struct LabelPart {
  StringRef name;
  const Expr *index = nullptr;
};
using Label = ArrayRef<LabelPart>;

struct Argument {
  /// The text is empty for a positional argument.
  Identifier name;
  const Expr *value = nullptr;
};

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

struct LiteralExpr {
  std::variant<std::monostate, bool, int64_t, double, StringRef> value;
};

struct NameExpr {
  StringRef name;
};

struct ListExpr {
  ArrayRef<const Expr *> items;
};

struct UnaryExpr {
  TokenKind op;
  const Expr *operand;
};

/// Operators of one precedence, applied from the left.
struct BinaryExpr {
  struct Step {
    TokenKind op;
    Position position;
    const Expr *operand;
  };
  const Expr *first;
  ArrayRef<Step> steps;
};

struct CallExpr {
  Label label;
  Identifier callee;
  ArrayRef<Argument> arguments;
};

struct PipelineExpr {
  const Expr *input;
  ArrayRef<CallExpr> stages;
};

struct MemberExpr {
  const Expr *base;
  StringRef member;
};

enum class SubscriptKind : uint8_t { Index, Slice, Ellipsis };

struct SubscriptExpr {
  /// An index is in `start`. Any part of a slice may be null.
  struct Item {
    SubscriptKind kind = SubscriptKind::Index;
    const Expr *start = nullptr, *stop = nullptr, *step = nullptr;
  };
  const Expr *base;
  ArrayRef<Item> items;
};

struct IfExpr {
  /// The condition of `else` is null.
  struct Arm {
    const Expr *condition = nullptr;
    Block body;
  };
  ArrayRef<Arm> arms;
};

/// `param`, `buffer` or `state`.
struct StorageExpr {
  enum class Kind : uint8_t { Param, Buffer, State };
  Kind kind = Kind::Param;
  Label label;
  TypeSpec type;
  const Expr *initializer = nullptr;
};

struct Expr {
  Position position;
  std::variant<LiteralExpr, NameExpr, ListExpr, UnaryExpr, BinaryExpr, CallExpr,
               PipelineExpr, MemberExpr, SubscriptExpr, IfExpr, StorageExpr>
      node;

  template <typename Node>
  const Node *getIf() const {
    return std::get_if<Node>(&node);
  }
};

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

struct ExprStatement {
  const Expr *value;
};

/// A `StorageExpr` that stands alone, and so binds its name.
struct StorageStatement {
  const Expr *storage;
};

struct AssignStatement {
  ArrayRef<Identifier> targets;
  const Expr *value;
};

/// Runs from `start` up to `stop`, or over the list `start` if `stop` is null.
struct ForStatement {
  Identifier variable;
  const Expr *start = nullptr, *stop = nullptr;
  Block body;
};

struct Statement {
  Position position;
  std::variant<ExprStatement, StorageStatement, AssignStatement, ForStatement>
      node;
};

//===----------------------------------------------------------------------===//
// Declarations
//===----------------------------------------------------------------------===//

/// A parameter or a result. A result may lack its name.
struct Parameter {
  Identifier name;
  std::optional<TypeSpec> type;
  const Expr *defaultValue = nullptr;
};

/// The body of an `op`: `target[indices] += value`.
struct Formula {
  enum class Kind : uint8_t { Assign, Sum, Product, Max, Min };
  Identifier target;
  ArrayRef<Identifier> indices;
  Kind kind = Kind::Assign;
  const Expr *value = nullptr;
};

struct FunctionDecl {
  /// A `Builtin` is a signature in the prelude whose body is in the compiler.
  enum class Kind : uint8_t { Model, Def, Op, Builtin };
  Kind kind = Kind::Def;
  Identifier name;
  ArrayRef<Parameter> parameters, results;
  Block body;
  Formula formula;
};

struct ConstDecl {
  Identifier name;
  const Expr *value;
};

struct ImportDecl {
  Identifier path;
};

struct IgnoreDecl {
  Identifier glob;
};

struct Directive {
  /// A bare name has the value 0, and a bare number the empty name.
  struct Setting {
    StringRef name;
    int64_t value = 0;
  };
  StringRef selector;
  Identifier kind;
  ArrayRef<Setting> settings;
};

struct ScheduleDecl {
  Identifier target;
  ArrayRef<Directive> directives;
};

struct Declaration {
  Position position;
  std::variant<FunctionDecl, ConstDecl, ImportDecl, IgnoreDecl, ScheduleDecl>
      node;
};

/// The file name in the positions of the prelude.
inline constexpr llvm::StringLiteral kPreludeName = "<prelude>";

/// Parses a file into `arena`, and reports each syntax error that it can tell
/// from the ones before.
mlir::FailureOr<ArrayRef<Declaration>> parseFile(llvm::MemoryBufferRef source,
                                                 mlir::MLIRContext *context,
                                                 llvm::BumpPtrAllocator &arena);

/// Prints a node on each line, indented below its parent.
void dump(ArrayRef<Declaration> declarations, llvm::raw_ostream &os);

} // namespace pantile::language

#endif // PANTILE_FRONTEND_LANGUAGE_AST_H
