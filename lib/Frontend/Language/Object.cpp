//===- Object.cpp - Values during evaluation ------------------------------===//
//
// Accessors, and the words that errors use for values.
//
//===----------------------------------------------------------------------===//

#include "Object.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

double Object::getNumber() const {
  return is<double>() ? get<double>() : static_cast<double>(getInteger());
}

const List &Object::getList() const {
  return **std::get_if<std::shared_ptr<const List>>(&storage);
}

ArrayRef<Object> Object::getItems() const { return getList().items; }

SmallVector<int64_t> Object::getIntegers() const {
  return llvm::map_to_vector(
      getItems(), [](const Object &item) { return item.getInteger(); });
}

nn::Shape Object::getSizes() const {
  return llvm::map_to_vector<4>(
      getItems(), [](const Object &item) { return item.getSize(); });
}

std::string Object::str() const {
  constexpr size_t kLongestList = 80;
  if (isTensor())
    return nn::formatType(getTensor().getType());
  if (is<nn::Size>())
    return getSize().str();
  if (is<Type>())
    return nn::formatElement(get<Type>());
  if (is<bool>())
    return get<bool>() ? "true" : "false";
  if (is<StringRef>())
    return ("\"" + get<StringRef>() + "\"").str();
  if (is<const FunctionDecl *>())
    return get<const FunctionDecl *>()->name.text.str();
  if (is<AffineExpr>())
    return "an index";
  if (isNone())
    return "none";

  std::string text;
  llvm::raw_string_ostream os(text);
  if (is<double>()) {
    os << llvm::format("%g", get<double>());
    if (text.find_first_not_of("-0123456789") == std::string::npos)
      os << ".0";
    return text;
  }
  os << '[';
  llvm::ListSeparator separator;
  for (const Object &item : getItems()) {
    if (text.size() > kLongestList)
      return text + ", ...]";
    os << separator << item.str();
  }
  return text + ']';
}

std::string Object::describe() const {
  const char *lead = isTensor()                   ? "a tensor "
                     : isInteger()                ? "the integer "
                     : is<nn::Size>()             ? "the dynamic size "
                     : is<double>()               ? "the float "
                     : is<StringRef>()            ? "the string "
                     : isList()                   ? "the list "
                     : is<Type>()                 ? "the type "
                     : is<const FunctionDecl *>() ? "the function "
                                                  : "";
  return lead + str();
}

ArrayRef<StringRef> language::getElementNames() {
  static constexpr StringRef kNames[] = {"f32", "f64", "f16", "bf16", "i64",
                                         "i32", "i16", "i8",  "u64",  "u32",
                                         "u16", "u8",  "bool"};
  return kNames;
}

Type language::getElementType(StringRef name, MLIRContext *context) {
  std::optional<ElementType> element = parseElementType(name);
  return element ? nn::fromElementType(context, *element) : Type();
}
