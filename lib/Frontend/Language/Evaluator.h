//===- Evaluator.h - Running a model into a graph ---------------*- C++ -*-===//
//
// An interpreter of syntax trees. Loops and conditions happen now, and what
// they do to tensors is left behind as ops.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_EVALUATOR_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_EVALUATOR_H

#include "Emitter.h"
#include "Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Frontend/Language/Language.h"
#include <map>

namespace pantile::language {

class Evaluator {
public:
  /// States that grow share a length if they have the same bound and the same
  /// entry of `kinds`, which starts out empty. `root` is the place of errors
  /// outside every call.
  Evaluator(const Program &program, const LanguageOptions &options,
            std::vector<size_t> &kinds, Position root)
      : program(program), options(options), kinds(kinds), emitter(root) {}

  /// Adds the program's model to `module` as a function.
  mlir::LogicalResult evaluateModel(mlir::ModuleOp module);
  /// Builds one call where `graph` would. A null argument takes its default.
  Object evaluateLayer(const FunctionDecl &function,
                       llvm::MutableArrayRef<Object> arguments,
                       nn::GraphBuilder &graph);

  /// Whether states that shared a length turned out to grow differently.
  /// `kinds` then tells them apart, and the model must be evaluated again.
  bool needsAnotherTry() const { return hasSplitKinds; }

private:
  using LogicalResult = mlir::LogicalResult;

  struct Variable {
    Object value;
    /// The op that declared it, if it is a buffer.
    nn::ParamOp buffer;
    /// Its place in `states`, if it is one.
    std::optional<size_t> state;
  };
  struct State {
    StringRef path;
    /// The last assignment, or else the declaration.
    Position position;
    mlir::Value before, after;
    /// The axis that grows, if one does.
    std::optional<size_t> axis;
  };
  /// The variables of one call.
  using Frame = llvm::SmallMapVector<StringRef, Variable, 8>;

  // Evaluator.cpp
  Object evaluate(const Expr &expr);
  Object evaluate(const LiteralExpr &expr, Position position);
  Object evaluate(const NameExpr &expr, Position position);
  Object evaluate(const ListExpr &expr, Position position);
  Object evaluate(const UnaryExpr &expr, Position position);
  Object evaluate(const BinaryExpr &expr, Position position);
  Object evaluate(const MemberExpr &expr, Position position);
  Object evaluate(const SubscriptExpr &expr, Position position);
  Object evaluate(const IfExpr &expr, Position position, bool isUsed = true);
  /// Nothing if the name is unknown.
  std::optional<Object> lookUp(StringRef name, Position position);
  Object evaluateConstant(const ConstDecl &constant, Position use);
  /// `what` is "name" or "function".
  Object emitUnknown(StringRef what, Identifier name);
  /// Unless `isUsed`, the block must have no value.
  Object evaluateBlock(const Block &block, bool isUsed);
  Object execute(const ExprStatement &statement, bool isUsed);
  Object execute(const AssignStatement &statement, bool isUsed);
  Object execute(const ForStatement &loop, bool isUsed);

  // Calls.cpp
  /// `input` is the value that a pipeline passes on.
  Object evaluate(const CallExpr &expr, Position position,
                  const Object *input = nullptr);
  Object evaluate(const PipelineExpr &expr, Position position);
  const FunctionDecl *findFunction(Identifier name);
  mlir::FailureOr<std::string> evaluateLabel(Label label);
  LogicalResult bindArguments(const FunctionDecl &function,
                              const CallExpr &call, const Object *input,
                              llvm::MutableArrayRef<Object> arguments);
  Object invoke(const FunctionDecl &function,
                llvm::MutableArrayRef<Object> arguments);
  Object evaluateFormula(const FunctionDecl &op);

  // Types.cpp
  /// Checks `value` against the kind that `parameter` names, and converts it.
  Object coerce(const Parameter &parameter, Object value, Position position);
  void bindSizes(const TypeSpec &type, mlir::Value tensor);
  /// Errors call the tensor `what`.
  LogicalResult checkType(const TypeSpec &type, mlir::Value tensor,
                          const llvm::Twine &what, Position position,
                          bool checkSizes = true);
  mlir::Type evaluateElement(const TypeSpec &type);
  mlir::FailureOr<nn::Size> evaluateSize(const Expr &expr);
  /// The type may have no bounds.
  mlir::FailureOr<mlir::RankedTensorType> evaluateType(const TypeSpec &type);

  // Storage.cpp
  Object evaluate(const StorageExpr &expr, Position position);
  Object execute(const StorageStatement &statement, bool isUsed);
  mlir::FailureOr<nn::InitAttr> evaluateInitializer(const Expr &expr,
                                                    ArrayRef<nn::Size> shape);
  LogicalResult assign(Identifier target, Object value);

  // Model.cpp
  struct Inputs;
  LogicalResult readOverrides(Inputs &inputs);
  mlir::FailureOr<nn::Size> declareSize(const Parameter &input, size_t axis,
                                        Inputs &inputs);
  LogicalResult declareInputs(Inputs &inputs, mlir::Block &body);
  struct Results {
    llvm::SmallVector<mlir::Value> values;
    llvm::SmallVector<mlir::DictionaryAttr> attributes;
  };
  LogicalResult collectResults(const Object &value, bool checkSizes,
                               Results &results);

  // State.cpp
  Object declareState(const StorageExpr &expr, Position position);
  LogicalResult assignState(Identifier target, State &state, Object &value);
  /// Makes the states further results of `function`.
  LogicalResult finishStates(mlir::func::FuncOp function, Results &results);

  const Program &program;
  const LanguageOptions &options;
  std::vector<size_t> &kinds;
  Emitter emitter;
  Frame *frame = nullptr;
  /// Expressions being evaluated, over all calls in progress.
  int depth = 0;
  /// A constant is null while it is being evaluated.
  llvm::DenseMap<const ConstDecl *, Object> constants;
  /// Where each checkpoint key is declared.
  llvm::DenseMap<StringRef, Position> keys;
  /// The last value assigned to each buffer.
  llvm::MapVector<nn::ParamOp, mlir::Value> bufferUpdates;
  std::vector<State> states;
  /// The symbol for each bound and kind.
  std::map<std::pair<int64_t, size_t>, nn::SymbolAttr> lengths;
  bool hasSplitKinds = false;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_EVALUATOR_H
