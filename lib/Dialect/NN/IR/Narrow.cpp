//===- Narrow.cpp - Products of narrow operands ---------------------------===//
//
// A clone keeps the window, the path and the user's schedule.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Narrow.h"

using namespace mlir;
using namespace pantile;

Operation *nn::cloneProduct(OpBuilder &builder, Operation *product, Value lhs,
                            Value rhs, Type sumType) {
  Operation *clone = builder.clone(*product);
  clone->setOperands({lhs, rhs});
  clone->removeAttr(kPrecisionAttr);
  clone->removeAttr(kRangeAttr);
  clone->setAttr(kSumTypeAttr, TypeAttr::get(sumType));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the operands fit.
  clone->getResult(0).setType(*cast<InferShapeOpInterface>(clone).inferType());
  return clone;
}

Value nn::buildPaddedIndex(GraphBuilder &graph, Value padded,
                           const Access &access, ArrayRef<Value> others,
                           ArrayRef<AffineMap> otherMaps, ArrayRef<Loop> result,
                           ArrayRef<Loop> reductions,
                           function_ref<Value(ValueRange)> body) {
  // The op is checked as it is built, before it can have its padding. So it is
  // built on a stand-in of the padded shape.
  Value standIn =
      graph.pad(padded, access.padBefore, access.padAfter, access.padValue);
  Value index = graph.index(
      Combiner::Sum,
      llvm::to_vector(llvm::concat<const Value>(ArrayRef(standIn), others)),
      llvm::to_vector(
          llvm::concat<const AffineMap>(ArrayRef(access.map), otherMaps)),
      result, reductions, body);
  if (standIn == padded)
    return index;
  Operation *op = index.getDefiningOp();
  op->setOperand(0, padded);
  standIn.getDefiningOp()->erase();
  op->setAttr(kPaddingAttr, graph.builder.getDenseI64ArrayAttr(
                                llvm::to_vector(llvm::concat<const int64_t>(
                                    access.padBefore, access.padAfter))));
  op->setAttr(kPadValueAttr, access.padValue);
  return index;
}
