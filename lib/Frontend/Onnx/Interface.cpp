//===- Interface.cpp - An ONNX model as a function ------------------------===//
//
// Its arguments are the inputs and then the states, and its results the outputs
// and then the states' next values.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Support/Text.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

LogicalResult Importer::checkOutput(const proto::Port &port, Value value) {
  if (!value)
    return error() << "the output '" << port.name() << "' is not a tensor";
  int32_t code = port.type().tensor().element();
  if (code == 0)
    return success();
  llvm::Expected<ElementType> declared = decodeElementType(code);
  if (!declared)
    return error() << "output '" << port.name()
                   << "': " << toString(declared.takeError());
  if (*declared != nn::toElementType(getElement(value)))
    return error() << "the output '" << port.name() << "' is declared as "
                   << getName(*declared) << ", but is "
                   << nn::formatType(value.getType());
  return success();
}

LogicalResult Importer::importModel(ModuleOp module) {
  Location unknown = builder.getUnknownLoc();
  StringRef stem = llvm::sys::path::stem(options.path);
  builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(
      builder, unknown, toIdentifier(stem.empty() ? "model" : stem),
      builder.getFunctionType({}, {}));
  Block &body = *function.addEntryBlock();
  builder.setInsertionPointToEnd(&body);

  Frame frame{model->operator_sets()};
  Scope scope{frame};
  if (failed(checkOperators()) || failed(findInputs()) ||
      failed(findStates()) || failed(bindConstants(scope)))
    return failure();
  FailureOr<SmallVector<Attribute>> sizes = declareInputs(scope);
  if (failed(sizes) || failed(bindStates(scope)))
    return failure();
  FailureOr<SmallVector<Datum>> outputs = importGraph(model->graph(), scope);
  if (failed(outputs))
    return failure();

  auto named = [&](StringRef name) {
    return builder.getNamedAttr(nn::kNameAttr, builder.getStringAttr(name));
  };
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> resultAttributes;
  for (auto [port, output] : llvm::zip(model->graph().outputs(), *outputs)) {
    if (failed(checkOutput(port, output.tensor)))
      return failure();
    State *state = llvm::find_if(
        states, [&](const State &each) { return each.output == port.name(); });
    if (state != states.end()) {
      state->after = output.tensor;
      continue;
    }
    for (nn::Size size : nn::getShape(output.tensor))
      if (!size.isStatic() &&
          !llvm::all_of(size.getDynamic().getSymbols(), [&](Attribute symbol) {
            return llvm::is_contained(*sizes, symbol);
          }))
        return error()
               << "the output '" << port.name() << "' cannot be "
               << nn::formatType(output.tensor.getType())
               << ", since its caller does not know the length of a state";
    results.push_back(output.tensor);
    resultAttributes.push_back(builder.getDictionaryAttr(named(port.name())));
  }

  SmallVector<DictionaryAttr> argumentAttributes;
  for (StringRef name : ArrayRef(argumentNames).drop_back(states.size()))
    argumentAttributes.push_back(builder.getDictionaryAttr(named(name)));
  Lengths lengths;
  for (auto [number, state] : llvm::enumerate(states)) {
    if (failed(finishState(state, lengths)))
      return failure();
    results.push_back(state.after);
    resultAttributes.push_back(builder.getDictionaryAttr(
        {named(nn::getPath(state.before.getLoc())),
         builder.getNamedAttr(
             nn::kStateAttr,
             builder.getI64IntegerAttr(static_cast<int64_t>(number)))}));
    argumentAttributes.push_back(resultAttributes.back());
  }

  func::ReturnOp::create(builder, unknown, results);
  function.setType(
      builder.getFunctionType(body.getArgumentTypes(), ValueRange(results)));
  function.setAllArgAttrs(argumentAttributes);
  function.setAllResultAttrs(resultAttributes);
  function->setAttr(nn::kSymbolsAttr, builder.getArrayAttr(*sizes));
  SmallVector<Attribute> growths;
  for (auto [length, grown] : lengths)
    growths.push_back(builder.getArrayAttr({length, grown}));
  if (!growths.empty())
    function->setAttr(nn::kLengthsAttr, builder.getArrayAttr(growths));
  nn::eraseDeadOps(body);
  return success();
}
