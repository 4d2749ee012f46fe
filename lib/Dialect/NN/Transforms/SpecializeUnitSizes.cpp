//===- SpecializeUnitSizes.cpp - Copy a model for sizes of 1 --------------===//
//
// One token makes every product a matrix times a vector, which wants other
// tiles than a prompt does. Other models gain too little for twice the code.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/AttrTypeSubElements.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/UnitSizes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_SPECIALIZEUNITSIZESPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

static void specialize(func::FuncOp model, ArrayRef<SymbolAttr> symbols) {
  auto substitute = [&](Size size) {
    return size.substitute([&](SymbolAttr symbol) {
      return llvm::is_contained(symbols, symbol) ? Size(1) : Size(symbol);
    });
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](SizeAttr size) {
    return std::pair(substitute(Size::get(size)).toAttribute(size.getContext()),
                     WalkResult::skip());
  });
  replacer.addReplacement([&](RankedTensorType type) {
    return std::pair(
        Type(getTensorType(llvm::map_to_vector(getShape(type), substitute),
                           type.getElementType())),
        WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(model, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

namespace {
struct SpecializeUnitSizesPass final
    : pantile::nn::impl::SpecializeUnitSizesPassBase<SpecializeUnitSizesPass> {
  void runOnOperation() override {
    for (auto model : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      Signature signature = Signature::get(model);
      if (signature.symbols.empty() ||
          signature.inputs.size() == model.getNumArguments())
        continue;
      func::FuncOp copy = model.clone();
      copy.setName((model.getName() + kUnitSuffix).str());
      specialize(copy, signature.symbols);
      // Empty tensors have been folded away, and no later pass expects one.
      if (llvm::any_of(copy.front(), [](Operation &op) {
            return op.getNumResults() == 1 &&
                   !isa<ConstantOp, BroadcastOp>(op) &&
                   getMaxBytes(op.getResult(0).getType()) == 0;
          })) {
        copy.erase();
        continue;
      }
      getOperation().getBody()->getOperations().insertAfter(
          Block::iterator(model), copy);
    }
  }
};
} // namespace
