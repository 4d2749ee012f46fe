//===- Signature.cpp - What a model takes and gives -----------------------===//
//
// Also the bridge between MLIR's element types and those of host tensors.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

ElementType nn::toElementType(Type element) {
  return *parseElementType(formatElement(element));
}

Type nn::fromElementType(MLIRContext *context, ElementType element) {
  Builder builder(context);
  switch (element) {
  case ElementType::Bool:
    return builder.getI1Type();
  case ElementType::F16:
    return builder.getF16Type();
  case ElementType::BF16:
    return builder.getBF16Type();
  case ElementType::F32:
    return builder.getF32Type();
  case ElementType::F64:
    return builder.getF64Type();
  default:
    return IntegerType::get(context, 8 * getByteSize(element),
                            getName(element).starts_with("u") ? IntegerType::Unsigned
                                                              : IntegerType::Signless);
  }
}

SmallVector<SymbolAttr> nn::getSymbols(func::FuncOp model) {
  auto symbols = model->getAttrOfType<ArrayAttr>(kSymbolsAttr);
  return symbols ? llvm::to_vector(symbols.getAsRange<SymbolAttr>())
                 : SmallVector<SymbolAttr>();
}

static Port getPort(Type type, StringAttr name) {
  return {name ? name.str() : "", toElementType(cast<ShapedType>(type).getElementType()),
          getShape(type)};
}

Signature Signature::get(func::FuncOp model) {
  Signature signature{.name = model.getName().str(), .symbols = getSymbols(model)};
  for (auto [number, type] : llvm::enumerate(model.getArgumentTypes()))
    signature.inputs.push_back(
        getPort(type, model.getArgAttrOfType<StringAttr>(number, kNameAttr)));
  for (auto [number, type] : llvm::enumerate(model.getResultTypes()))
    signature.outputs.push_back(
        getPort(type, model.getResultAttrOfType<StringAttr>(number, kNameAttr)));
  return signature;
}
