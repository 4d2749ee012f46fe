//===- ASTDump.cpp - Printing syntax trees --------------------------------===//
//
// The output of `--emit ast`.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/AST.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace pantile::language;
using llvm::Twine;

namespace {
class Dumper {
public:
  explicit Dumper(llvm::raw_ostream &os) : os(os) {}

  void print(const Declaration &declaration) { visit(declaration.node); }

private:
  template <typename... Children>
  void node(const Twine &title, const Children &...children) {
    os.indent(indent) << title << '\n';
    llvm::SaveAndRestore deeper(indent, indent + 2);
    (print(children), ...);
  }

  template <typename Variant>
  void visit(const Variant &variant) {
    std::visit([this](const auto &held) { this->print(held); }, variant);
  }

  template <typename T>
  void print(ArrayRef<T> items) {
    for (const T &item : items)
      print(item);
  }

  /// A child under a heading, left out if there is none.
  template <typename T>
  struct Titled {
    StringRef title;
    T child;
  };
  void print(Titled<const Expr *> titled) {
    if (titled.child)
      node(titled.title, titled.child);
  }
  template <typename T>
  void print(Titled<ArrayRef<T>> titled) {
    if (!titled.child.empty())
      node(titled.title, titled.child);
  }

  void print(const Expr *expr) {
    if (expr)
      visit(expr->node);
  }
  void print(const Statement &statement) { visit(statement.node); }
  void print(const Block &block) { print(Titled{"body", block.statements}); }
  void print(const Identifier &name) { node("name " + name.text); }

  void print(const Dimension &size) {
    if (!size.isBound)
      return print(size.size);
    node("bound" + Twine(size.name.empty() ? "" : " ") + size.name, size.size);
  }
  void print(const std::optional<TypeSpec> &type) {
    if (type)
      node("type " + type->name.text, type->dimensions);
  }
  void print(const LabelPart &part) {
    part.index ? print(part.index) : node("part " + part.name);
  }
  void print(const Argument &argument) {
    if (argument.name.text.empty())
      return print(argument.value);
    node("argument " + argument.name.text, argument.value);
  }

  void print(const LiteralExpr &literal) { visit(literal.value); }
  void print(std::monostate) { node("none"); }
  void print(bool value) { node(value ? "true" : "false"); }
  void print(int64_t value) { node("integer " + Twine(value)); }
  void print(double value) { node(llvm::formatv("float {0:e}", value)); }
  void print(StringRef value) { node("string \"" + value + "\""); }

  void print(const NameExpr &expr) { node("name " + expr.name); }
  void print(const ListExpr &expr) { node("list", expr.items); }
  void print(const UnaryExpr &expr) {
    node("unary " + getSpelling(expr.op), expr.operand);
  }
  void print(const BinaryExpr::Step &step) {
    node(getSpelling(step.op), step.operand);
  }
  void print(const BinaryExpr &expr) { node("binary", expr.first, expr.steps); }
  void print(const CallExpr &expr) {
    node("call " + expr.callee.text, Titled{"label", expr.label},
         expr.arguments);
  }
  void print(const PipelineExpr &expr) {
    node("pipeline", expr.input, expr.stages);
  }
  void print(const MemberExpr &expr) {
    node("member " + expr.member, expr.base);
  }
  void print(const SubscriptExpr::Item &item) {
    if (item.kind == SubscriptKind::Index)
      return print(item.start);
    node(item.kind == SubscriptKind::Slice ? "slice" : "ellipsis",
         Titled{"start", item.start}, Titled{"stop", item.stop},
         Titled{"step", item.step});
  }
  void print(const SubscriptExpr &expr) {
    node("subscript", expr.base, expr.items);
  }
  void print(const IfExpr::Arm &arm) {
    node(arm.condition ? "when" : "else", arm.condition, arm.body);
  }
  void print(const IfExpr &expr) { node("if", expr.arms); }
  void print(const StorageExpr &expr) {
    static constexpr const char *kWords[] = {"param", "buffer", "state"};
    node(kWords[llvm::to_underlying(expr.kind)], Titled{"label", expr.label},
         std::optional(expr.type), Titled{"initializer", expr.initializer});
  }

  void print(const ExprStatement &statement) { print(statement.value); }
  void print(const StorageStatement &statement) {
    node("declare", statement.storage);
  }
  void print(const AssignStatement &statement) {
    node("assign", statement.targets, Titled{"value", statement.value});
  }
  void print(const ForStatement &loop) {
    node("for " + loop.variable.text, loop.start, loop.stop, loop.body);
  }

  void print(const Parameter &parameter) {
    node(parameter.name.text.empty() ? "unnamed" : parameter.name.text,
         parameter.type, Titled{"default", parameter.defaultValue});
  }
  void print(const Formula &formula) {
    static constexpr const char *kWords[] = {"=", "+=", "*=", "max=", "min="};
    if (formula.value)
      node("formula " + formula.target.text + " " +
               kWords[llvm::to_underlying(formula.kind)],
           Titled{"indices", formula.indices}, formula.value);
  }
  void print(const FunctionDecl &decl) {
    static constexpr const char *kWords[] = {"model ", "def ", "op ",
                                             "builtin "};
    node(kWords[llvm::to_underlying(decl.kind)] + decl.name.text,
         Titled{"parameters", decl.parameters}, Titled{"results", decl.results},
         decl.body, decl.formula);
  }
  void print(const ConstDecl &decl) {
    node("const " + decl.name.text, decl.value);
  }
  void print(const ImportDecl &decl) {
    node("import \"" + decl.path.text + "\"");
  }
  void print(const IgnoreDecl &decl) {
    node("ignore \"" + decl.glob.text + "\"");
  }
  void print(const Directive::Setting &setting) {
    node("setting \"" + setting.name + "\" " + Twine(setting.value));
  }
  void print(const Directive &directive) {
    node(directive.kind.text + " \"" + directive.selector + "\"",
         directive.settings);
  }
  void print(const ScheduleDecl &decl) {
    node("schedule " + decl.target.text, decl.directives);
  }

  llvm::raw_ostream &os;
  unsigned indent = 0;
};
} // namespace

void pantile::language::dump(ArrayRef<Declaration> declarations,
                             llvm::raw_ostream &os) {
  Dumper dumper(os);
  for (const Declaration &declaration : declarations)
    dumper.print(declaration);
}
