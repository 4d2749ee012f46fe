//===- Library.h - Calling the language from C++ ----------------*- C++ -*-===//
//
// Lets another frontend build its graphs with the prelude, and with functions
// of its own that are written in the language.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_FRONTEND_LANGUAGE_LIBRARY_H
#define PANTILE_FRONTEND_LANGUAGE_LIBRARY_H

#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include <memory>
#include <variant>

namespace pantile {

class FunctionLibrary {
public:
  /// `std::monostate` leaves a parameter at its default.
  using Argument =
      std::variant<std::monostate, bool, nn::Size, double, llvm::StringRef,
                   mlir::Value, mlir::Type, llvm::SmallVector<int64_t>,
                   llvm::SmallVector<mlir::Value>>;

  struct Parameter {
    llvm::StringRef name;
    /// Such as `tensor` or `ints`. Empty if the parameter takes anything.
    llvm::StringRef kind;
    bool hasDefault = false;
  };

  /// `sources` continue the prelude, so they see its private names. They must
  /// outlive the library. Returns null after an error.
  static std::unique_ptr<FunctionLibrary>
  load(llvm::ArrayRef<llvm::StringRef> sources, mlir::MLIRContext *context);
  ~FunctionLibrary();

  /// The public names, the prelude's among them.
  llvm::SmallVector<llvm::StringRef> getNames() const;
  llvm::SmallVector<Parameter> getParameters(llvm::StringRef function) const;

  /// Builds the function's ops where `graph` would, and returns the tensors
  /// that it gives. There are none after an error, or if an argument is a null
  /// value.
  llvm::SmallVector<mlir::Value> call(nn::GraphBuilder &graph,
                                      llvm::StringRef function,
                                      llvm::ArrayRef<Argument> arguments) const;

private:
  struct Definitions;
  explicit FunctionLibrary(mlir::MLIRContext *context);

  std::unique_ptr<Definitions> definitions;
};

} // namespace pantile

#endif // PANTILE_FRONTEND_LANGUAGE_LIBRARY_H
