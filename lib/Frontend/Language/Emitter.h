//===- Emitter.h - Where evaluation puts ops and errors ---------*- C++ -*-===//
//
// Follows the calls in progress. From them it gives each op its path and the
// user's line, and each error the same with the chain of calls. It also keeps
// evaluation within its limits.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_EMITTER_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_EMITTER_H

#include "Object.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "llvm/Support/StringSaver.h"

namespace pantile::language {

class IndexBody;

class Emitter : mlir::OpBuilder::Listener {
public:
  enum class CallKind : uint8_t {
    /// A user's `def`: what it calls has paths of its own.
    Function,
    /// A function of the prelude or an `op`: all its ops share its path.
    Layer,
    /// An operator or a subscript: a layer that is no part of a chain of calls.
    Operator,
  };

  /// A call is in progress while this lives.
  class Scope {
  public:
    /// `label` is empty if the call has none.
    Scope(Emitter &emitter, CallKind kind, StringRef name, Position position,
          StringRef label = "");
    Scope(const Scope &) = delete;
    ~Scope();

  private:
    Emitter &emitter;
  };

  /// Holds back the errors of `context` until it is destroyed, and then emits
  /// the first. `root` is the place of errors outside every call.
  explicit Emitter(Position root);
  ~Emitter() override;

  /// From now on ops go where those of `other` do, with its location.
  void continueIn(nn::GraphBuilder &other);
  /// A builder whose ops belong to the current call.
  nn::GraphBuilder graph();
  /// The checkpoint key of `label` within the current call.
  StringRef getKey(StringRef label);
  /// The place in a user's file that is at fault for `position`.
  Position getUserPosition(Position position) const;
  Position getCallPosition() const { return calls.back().position; }
  int getCallDepth() const { return static_cast<int>(calls.size()) - 1; }

  mlir::InFlightDiagnostic error(Position position) {
    return mlir::emitError(position.getLocation());
  }
  /// An error at the current call.
  mlir::InFlightDiagnostic error() { return error(calls.back().position); }

  /// Counts `count` steps, and fails if steps or ops are past their limits.
  mlir::LogicalResult spend(int64_t count, Position position);
  mlir::LogicalResult spend(int64_t count) {
    return spend(count, calls.back().position);
  }
  /// Fails if `count` more steps would be past the limit.
  mlir::LogicalResult expectSteps(int64_t count, Position position);

  /// Null if an item is.
  Object makeList(std::vector<Object> items);

  mlir::OpBuilder builder;
  /// The formula of the `op` that is being evaluated, or null.
  IndexBody *indexBody = nullptr;

private:
  struct Call {
    CallKind kind;
    StringRef name;
    Position position;
    /// The labels of this call and those around it.
    StringRef key;
    bool hasLabel = false;
    /// The outermost layer around this call, or else the call itself.
    size_t owner = 0;
    /// Chosen on demand, so that a call that makes no op takes no name.
    std::optional<StringRef> path;
    mlir::LocationAttr location;
  };

  void notifyOperationInserted(mlir::Operation *,
                               mlir::OpBuilder::InsertPoint) override {
    ++operations;
  }
  StringRef getPath(size_t call);
  StringRef makeUnique(StringRef path);
  void record(mlir::Diagnostic &diagnostic);
  void attachCalls(mlir::Diagnostic &diagnostic);

  std::vector<Call> calls;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings{allocator};
  /// Each path that is taken, with the last suffix tried on it.
  llvm::StringMap<unsigned> paths;
  int64_t steps = 0, operations = 0;
  mlir::DiagnosticEngine::HandlerID handler;
  std::optional<mlir::Diagnostic> firstError;
};

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_EMITTER_H
