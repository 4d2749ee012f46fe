//===- Object.h - Values during evaluation ----------------------*- C++ -*-===//
//
// Everything but a tensor is known at compile time, and a tensor is the value
// of the op that computes it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_LANGUAGE_OBJECT_H
#define PANTILE_LIB_FRONTEND_LANGUAGE_OBJECT_H

#include "pantile/Dialect/NN/IR/Size.h"
#include "pantile/Frontend/Language/AST.h"

#include "mlir/IR/Diagnostics.h"

#include <memory>

namespace pantile::language {

struct List;
struct NoneValue {};

/// One of `NoneValue`, `bool`, `nn::Size` (any integer), `double`, `StringRef`,
/// a list, `mlir::Value` (a tensor), `mlir::Type` (an element type), a
/// function, or `mlir::AffineExpr` (an index of an `op`).
///
/// A null object stands for an error that has been reported.
class Object {
public:
  Object() = default;
  Object(const mlir::InFlightDiagnostic &) {}
  Object(NoneValue none) : storage(none) {}
  Object(std::same_as<bool> auto truth) : storage(truth) {}
  Object(int64_t integer) : storage(nn::Size(integer)) {}
  Object(nn::Size size) : storage(size) {}
  Object(std::same_as<double> auto number) : storage(number) {}
  Object(StringRef text) : storage(text) {}
  Object(std::shared_ptr<const List> list) : storage(std::move(list)) {}
  Object(mlir::Type element) : storage(element) {}
  Object(const FunctionDecl *function) : storage(function) {}
  Object(mlir::AffineExpr index) : storage(index) {}
  Object(mlir::Value tensor) {
    if (tensor)
      storage = tensor;
  }

  explicit operator bool() const { return storage.index() != 0; }

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(storage);
  }
  template <typename T>
  T get() const {
    return *std::get_if<T>(&storage);
  }

  bool isNone() const { return is<NoneValue>(); }
  bool isTensor() const { return is<mlir::Value>(); }
  bool isList() const { return is<std::shared_ptr<const List>>(); }
  bool isInteger() const { return is<nn::Size>() && getSize().isStatic(); }
  /// Whether this is an integer or a float that is known at compile time.
  bool isNumber() const { return isInteger() || is<double>(); }
  /// Whether this is a tensor or can become one.
  bool isNumeric() const {
    return isTensor() || is<nn::Size>() || is<double>() || is<bool>() ||
           is<mlir::AffineExpr>();
  }

  mlir::Value getTensor() const { return get<mlir::Value>(); }
  nn::Size getSize() const { return get<nn::Size>(); }
  int64_t getInteger() const { return getSize().getStatic(); }
  double getNumber() const;
  const List &getList() const;
  ArrayRef<Object> getItems() const;
  llvm::SmallVector<int64_t> getIntegers() const;
  nn::Shape getSizes() const;

  /// Spells the value as a model would, and a tensor by its type.
  std::string str() const;
  /// For errors: "the integer 3", "a tensor f32[2, 3]".
  std::string describe() const;

private:
  std::variant<std::monostate, NoneValue, bool, nn::Size, double, StringRef,
               std::shared_ptr<const List>, mlir::Value, mlir::Type,
               const FunctionDecl *, mlir::AffineExpr>
      storage;
};

struct List {
  std::vector<Object> items;
  /// The items, with those of nested lists: what a walk over it costs.
  int64_t weight = 0;
};

/// The names of element types, as a model spells them.
ArrayRef<StringRef> getElementNames();
/// Null if `name` is none of those.
mlir::Type getElementType(StringRef name, mlir::MLIRContext *context);

inline int64_t getRank(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType()).getRank();
}
inline mlir::Type getElement(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType()).getElementType();
}

} // namespace pantile::language

#endif // PANTILE_LIB_FRONTEND_LANGUAGE_OBJECT_H
