//===- FoldScales.cpp - Fold scales into the weights before them ----------===//
//
// Batch norm in inference is a scale and a shift for each channel. Both can be
// paid for once, when the model is compiled.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_FOLDSCALESPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile::nn;

namespace {
/// An elementwise op between a run-time value and a constant.
struct Update {
  MapOp op;
  Value value, constant;
};

class ScaleFolder {
public:
  explicit ScaleFolder(MLIRContext *context) : rewriter(context) {}

  /// Folds the chain of scales and shifts that follows `contraction`, whose
  /// second operand is its weight. `axis` holds its output channels, and
  /// `weightAxis` those of the weight.
  void fold(Operation *contraction, int64_t axis, int64_t weightAxis);

private:
  std::optional<Update> matchOnlyUser(Value value, int64_t axis);

  IRRewriter rewriter;
  Constness constness;
};
} // namespace

std::optional<Update> ScaleFolder::matchOnlyUser(Value value, int64_t axis) {
  auto op = value.hasOneUse() ? dyn_cast<MapOp>(*value.user_begin()) : nullptr;
  // An op that the user has scheduled must stay.
  if (!op || op.getType() != value.getType() ||
      !op->getDiscardableAttrDictionary().empty() ||
      (op.getFunction() != Function::Mul && op.getFunction() != Function::Add))
    return std::nullopt;
  Value constant = op.getInputs()[op.getInputs().front() == value ? 1 : 0];
  if (!constness.isConstant(constant))
    return std::nullopt;
  Shape shape = getShape(constant);
  int64_t ownAxis = axis - (op.getType().getRank() - std::ssize(shape));
  for (auto [dim, size] : llvm::enumerate(shape))
    if (size != 1 && static_cast<int64_t>(dim) != ownAxis)
      return std::nullopt;
  return Update{op, value, constant};
}

void ScaleFolder::fold(Operation *contraction, int64_t axis,
                       int64_t weightAxis) {
  Value result = contraction->getResult(0), weight = contraction->getOperand(1);
  if (!cast<ShapedType>(result.getType()).getElementType().isFloat() ||
      contraction->hasAttr(kSumTypeAttr) || !constness.isConstant(weight))
    return;
  SmallVector<Update> chain;
  while (auto update =
             matchOnlyUser(chain.empty() ? result : chain.back().op, axis))
    chain.push_back(*update);
  if (chain.empty() ||
      (chain.size() == 1 && chain[0].op.getFunction() == Function::Add))
    return;

  // Every constant is defined by the end of the chain.
  MapOp last = chain.back().op;
  rewriter.setInsertionPoint(last);
  GraphBuilder graph(rewriter, contraction->getLoc());
  Value shift;
  for (Update &update : chain) {
    if (update.op.getFunction() == Function::Add) {
      shift = shift ? graph.add(shift, update.constant) : update.constant;
      continue;
    }
    Shape column(getShape(weight).size() - weightAxis, 1);
    column.front() = -1;
    weight = graph.mul(weight, graph.reshape(update.constant, column));
    shift = shift ? graph.mul(shift, update.constant) : shift;
  }
  rewriter.moveOpBefore(contraction, last);
  contraction->setOperand(1, weight);
  graph.location = last.getLoc();
  rewriter.replaceAllUsesWith(last, shift ? graph.add(result, shift) : result);
  for (Update &update : llvm::reverse(chain)) {
    constness.forget(update.op);
    rewriter.eraseOp(update.op);
  }
}

namespace {
struct FoldScalesPass final
    : pantile::nn::impl::FoldScalesPassBase<FoldScalesPass> {
  void runOnOperation() override {
    ScaleFolder folder(&getContext());
    Block &body = getOperation().front();
    for (ConvOp conv : llvm::to_vector(body.getOps<ConvOp>()))
      folder.fold(conv, 1, 0);
    for (MatmulOp matmul : llvm::to_vector(body.getOps<MatmulOp>()))
      folder.fold(matmul, matmul.getType().getRank() - 1,
                  matmul.getRhs().getType().getRank() - 1);
  }
};
} // namespace
