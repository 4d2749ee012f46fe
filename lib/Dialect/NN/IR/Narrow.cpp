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
