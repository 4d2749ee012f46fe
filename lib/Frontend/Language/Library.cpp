//===- Library.cpp - Calling the language from C++ ------------------------===//
//
// Each call has an evaluator of its own, whose ops all take the caller's
// location.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/Language/Library.h"
#include "Evaluator.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;

struct FunctionLibrary::Definitions {
  explicit Definitions(MLIRContext *context)
      : program(sources, context),
        root{StringAttr::get(context, kPreludeName)} {}

  const FunctionDecl &find(StringRef name) const {
    return std::get<FunctionDecl>(program.lookUp(name, root)->node);
  }

  llvm::SourceMgr sources;
  Program program;
  Position root;
};

FunctionLibrary::FunctionLibrary(MLIRContext *context)
    : definitions(std::make_unique<Definitions>(context)) {}

FunctionLibrary::~FunctionLibrary() = default;

std::unique_ptr<FunctionLibrary>
FunctionLibrary::load(ArrayRef<StringRef> sources, MLIRContext *context) {
  std::unique_ptr<FunctionLibrary> library(new FunctionLibrary(context));
  if (failed(library->definitions->program.loadPrelude(sources)))
    return nullptr;
  return library;
}

SmallVector<StringRef> FunctionLibrary::getNames() const {
  return definitions->program.getNames();
}

SmallVector<FunctionLibrary::Parameter>
FunctionLibrary::getParameters(StringRef function) const {
  return llvm::map_to_vector(
      definitions->find(function).parameters, [](const auto &each) {
        return Parameter{each.name.text, each.type ? each.type->name.text : "",
                         each.defaultValue != nullptr};
      });
}

template <typename T>
static Object toObject(const T &value) {
  if constexpr (std::is_same_v<T, std::monostate>)
    return {};
  else
    return value;
}

template <typename T>
static Object toObject(const SmallVector<T> &items) {
  return std::make_shared<const List>(
      std::vector<Object>(items.begin(), items.end()), std::ssize(items));
}

SmallVector<Value> FunctionLibrary::call(nn::GraphBuilder &graph,
                                         StringRef function,
                                         ArrayRef<Argument> arguments) const {
  const FunctionDecl &callee = definitions->find(function);
  SmallVector<Object> objects(callee.parameters.size());
  for (auto [object, argument] : llvm::zip(objects, arguments)) {
    object =
        std::visit([](const auto &each) { return toObject(each); }, argument);
    if (!object && std::holds_alternative<Value>(argument))
      return {};
  }
  LanguageOptions options;
  std::vector<size_t> kinds;
  Object result =
      Evaluator(definitions->program, options, kinds, definitions->root)
          .evaluateLayer(callee, objects, graph);
  if (!result)
    return {};
  return llvm::map_to_vector(result.isList() ? result.getItems() : result,
                             std::mem_fn(&Object::getTensor));
}

Object Evaluator::evaluateLayer(const FunctionDecl &function,
                                MutableArrayRef<Object> arguments,
                                nn::GraphBuilder &graph) {
  emitter.continueIn(graph);
  for (auto [parameter, argument] : llvm::zip(function.parameters, arguments))
    if (argument &&
        !(argument = coerce(parameter, argument, function.name.position)))
      return {};
  return invoke(function, arguments);
}
