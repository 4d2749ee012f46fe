//===- Model.cpp - A function that holds a graph --------------------------===//
//
// These errors are for IR that was written by hand, so they speak of ops and
// attributes.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Model.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/NN.h"

using namespace mlir;
using namespace pantile::nn;

static LogicalResult verifyTensor(Value value) {
  if (!hasValidShape(value.getType()) ||
      !getElementTypeOrSelf(value).isIntOrFloat())
    return emitError(value.getLoc())
           << "a graph holds only tensors of numbers with bounded sizes, found "
           << value.getType();
  return getCheckedType(value.getLoc(), getShape(value),
                        getElementTypeOrSelf(value));
}

/// Whether the attribute is absent, or an array whose items are all `isValid`.
static bool isListOf(Attribute attribute,
                     function_ref<bool(Attribute)> isValid) {
  auto list = dyn_cast_if_present<ArrayAttr>(attribute);
  return !attribute || (list && llvm::all_of(list, isValid));
}

static LogicalResult verifySymbols(func::FuncOp model) {
  if (!isListOf(model->getAttr(kSymbolsAttr), llvm::IsaPred<SymbolAttr>))
    return model.emitOpError()
           << "needs a list of symbols in '" << kSymbolsAttr << "'";
  auto isLength = [](Attribute item) {
    auto pair = dyn_cast<ArrayAttr>(item);
    return pair && pair.size() == 2 && isa<SymbolAttr>(pair[0]) &&
           isa<SizeAttr>(pair[1]);
  };
  if (!isListOf(model->getAttr(kLengthsAttr), isLength))
    return model.emitOpError()
           << "needs pairs of a symbol and a size in '" << kLengthsAttr << "'";
  return success();
}

/// `params` has the type of each key so far.
static LogicalResult verifyGraphOp(Operation *op,
                                   llvm::StringMap<Type> &params) {
  if (!isa<ParamOp, ConcatOp, CheckOp, LoopNestOpInterface, ViewOpInterface,
           CompositeOpInterface>(op))
    return op->emitOpError("cannot be part of a graph");
  if (auto constant = dyn_cast<ConstantOp>(op);
      constant && !isa<DenseElementsAttr>(constant.getValue()))
    return op->emitOpError("needs dense elements");
  if (auto param = dyn_cast<ParamOp>(op);
      param &&
      params.try_emplace(param.getKey(), param.getType()).first->second !=
          param.getType())
    return op->emitOpError()
           << "gives '" << param.getKey() << "' a second type";
  return op->getNumResults() == 0 ? success() : verifyTensor(op->getResult(0));
}

LogicalResult pantile::nn::verifyModel(func::FuncOp model) {
  if (!model.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(model.front().back()))
    return model.emitOpError("needs one block that returns, to be a model");
  if (failed(verifySymbols(model)))
    return failure();
  for (Value argument : model.getArguments())
    if (failed(verifyTensor(argument)))
      return failure();
  llvm::StringMap<Type> params;
  for (Operation &op : model.front().without_terminator())
    if (failed(verifyGraphOp(&op, params)))
      return failure();
  return success();
}
