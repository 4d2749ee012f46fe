//===- Folding.cpp - Canonical forms of nn ops ----------------------------===//
//
// Only rewrites that keep every bit of a finite or non-finite result belong
// here, apart from the sign of zero.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"

using namespace mlir;
using namespace pantile::nn;

/// The first operand, for an op that changes nothing when it keeps the type.
static OpFoldResult foldIfSameType(Operation *op) {
  if (op->getOperand(0).getType() == op->getResult(0).getType())
    return op->getOperand(0);
  return {};
}

/// Folds an op whose result depends only on the elements of its input, and not
/// on what an op of the same kind did to their shape.
template <typename Op>
static OpFoldResult foldChain(Op op) {
  if (OpFoldResult same = foldIfSameType(op))
    return same;
  auto previous = op.getInput().template getDefiningOp<Op>();
  if (!previous)
    return {};
  op.getInputMutable().assign(previous.getInput());
  return op.getResult();
}

OpFoldResult CastOp::fold(FoldAdaptor) { return foldIfSameType(*this); }
OpFoldResult PadOp::fold(FoldAdaptor) { return foldIfSameType(*this); }
OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldChain(*this); }
OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldChain(*this); }

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return getStep() == 1 ? foldIfSameType(*this) : nullptr;
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? getInputs().front() : nullptr;
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPermutation()))
    return getInput();
  auto previous = getInput().getDefiningOp<TransposeOp>();
  if (!previous)
    return {};
  setPermutation(applyPermutation(previous.getPermutation(), getPermutation()));
  getInputMutable().assign(previous.getInput());
  return getResult();
}

/// A cheaper value that equals `op` once broadcast, or null.
static Value simplifyArithmetic(MapOp op, GraphBuilder &graph) {
  Value lhs = op.getInputs().front(), rhs = op.getInputs().back();
  switch (op.getFunction()) {
  case Function::Add:
    return isSplat(rhs, 0) ? lhs : isSplat(lhs, 0) ? rhs : nullptr;
  case Function::Sub:
    return isSplat(rhs, 0) ? lhs : nullptr;
  case Function::Mul:
    return isSplat(rhs, 1) ? lhs : isSplat(lhs, 1) ? rhs : nullptr;
  case Function::Div:
    return isSplat(rhs, 1) ? lhs : nullptr;
  case Function::Pow:
    if (isSplat(rhs, 2))
      return graph.mul(lhs, lhs);
    if (isSplat(rhs, 3))
      return graph.mul(graph.mul(lhs, lhs), lhs);
    return isSplat(rhs, 1) ? lhs : nullptr;
  case Function::Select:
    return isSplat(lhs, 1)   ? op.getInputs()[1]
           : isSplat(lhs, 0) ? rhs
                             : nullptr;
  default:
    return {};
  }
}

LogicalResult MapOp::canonicalize(MapOp op, PatternRewriter &rewriter) {
  GraphBuilder graph(rewriter, op.getLoc());
  Value simpler = simplifyArithmetic(op, graph);
  // The op broadcasts by itself, and computes less before a broadcast.
  if (!simpler && llvm::any_of(op.getInputs(), [](Value input) {
        return input.getDefiningOp<BroadcastOp>();
      })) {
    auto inputs = llvm::map_to_vector(op.getInputs(), [](Value input) -> Value {
      auto broadcast = input.getDefiningOp<BroadcastOp>();
      return broadcast ? broadcast.getInput() : input;
    });
    simpler = graph.map(op.getFunction(), inputs);
  }
  if (!simpler)
    return rewriter.notifyMatchFailure(op, "already canonical");
  rewriter.replaceOp(op, graph.broadcast(simpler, getShape(op.getResult())));
  return success();
}
