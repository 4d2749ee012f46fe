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
                            getName(element).starts_with("u")
                                ? IntegerType::Unsigned
                                : IntegerType::Signless);
  }
}

static ArrayRef<Attribute> getList(func::FuncOp model, StringRef name) {
  auto list = model->getAttrOfType<ArrayAttr>(name);
  return list ? list.getValue() : ArrayRef<Attribute>();
}

SmallVector<SymbolAttr> nn::getSymbols(func::FuncOp model) {
  auto symbols = llvm::map_to_vector(getList(model, kSymbolsAttr),
                                     llvm::CastTo<SymbolAttr>);
  for (Attribute length : getList(model, kLengthsAttr))
    symbols.push_back(cast<SymbolAttr>(cast<ArrayAttr>(length)[0]));
  return symbols;
}

bool nn::isGrowingState(OpOperand &result) {
  auto model = cast<func::FuncOp>(result.getOwner()->getParentOp());
  return model.getResultAttr(result.getOperandNumber(), kStateAttr) &&
         !cast<ShapedType>(result.get().getType()).hasStaticShape();
}

static Port getPort(Type type, StringAttr name) {
  return {name ? name.str() : "",
          toElementType(cast<ShapedType>(type).getElementType()),
          getShape(type)};
}

Signature Signature::get(func::FuncOp model) {
  Signature signature{.name = model.getName().str(),
                      .symbols = getSymbols(model)};
  signature.symbols.truncate(getList(model, kSymbolsAttr).size());
  for (Attribute length : getList(model, kLengthsAttr)) {
    auto pair = cast<ArrayAttr>(length);
    signature.lengths.emplace_back(cast<SymbolAttr>(pair[0]),
                                   Size::get(pair[1]));
  }
  for (auto [number, type] : llvm::enumerate(model.getArgumentTypes()))
    if (!model.getArgAttr(number, kStateAttr))
      signature.inputs.push_back(
          getPort(type, model.getArgAttrOfType<StringAttr>(number, kNameAttr)));
  for (auto [number, type] : llvm::enumerate(model.getResultTypes()))
    if (!model.getResultAttr(number, kStateAttr))
      signature.outputs.push_back(getPort(
          type, model.getResultAttrOfType<StringAttr>(number, kNameAttr)));
  return signature;
}
