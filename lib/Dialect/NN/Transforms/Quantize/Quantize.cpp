//===- Quantize.cpp - Compute products at a reduced precision -------------===//
//
// The result is a graph of ordinary ops, which knows nothing of a target. No
// weight is read: the ops that round them run in `@prepare`.
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"

namespace pantile::nn {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "pantile/Dialect/NN/Transforms/Passes.h.inc"
} // namespace pantile::nn
using namespace mlir;
using namespace pantile;
using namespace pantile::nn;

static Precision getPrecision(Operation *op, Precision standard) {
  auto asked = op->getAttrOfType<StringAttr>(kPrecisionAttr);
  return parsePrecision(asked ? asked.getValue() : "").value_or(standard);
}

Products nn::findNarrowProducts(func::FuncOp model, Precision standard) {
  Products products;
  Constness constness;
  for (Operation &op : model.front()) {
    if (!isa<ConvOp, MatmulOp>(op) || op.hasAttr(kSumTypeAttr))
      continue;
    Precision precision = getPrecision(&op, standard);
    Value weight = op.getOperand(1);
    if (precision != Precision::F32 && getElementTypeOrSelf(weight).isF32() &&
        (isa<ConvOp>(op) || getShape(weight).size() == 2) &&
        constness.isConstant(weight) && !constness.isConstant(op.getOperand(0)))
      products[&op] = precision;
  }
  return products;
}

/// What stands in for a product that does not multiply codes, or null.
static Value narrow(GraphBuilder &graph, Operation *op, Precision precision,
                    bool packsInt4) {
  if (precision == Precision::BF16) {
    // With one input channel to a group, rounding costs more than it saves.
    if (auto conv = dyn_cast<ConvOp>(op);
        conv && conv.getFilter().getType().getDimSize(1) == 1)
      return {};
    Type bf16 = graph.builder.getBF16Type();
    Value input = graph.cast(op->getOperand(0), bf16),
          weight = graph.cast(op->getOperand(1), bf16);
    return cloneProduct(graph.builder, op, input, weight,
                        graph.builder.getF32Type())
        ->getResult(0);
  }
  // A convolution uses each weight many times, so narrow ones gain it nothing.
  auto matmul = dyn_cast<MatmulOp>(op);
  if (!matmul)
    return {};
  return precision == Precision::Int8
             ? multiplyByInt8(graph, matmul)
             : multiplyByInt4(graph, matmul, packsInt4);
}

/// Whether a schedule has left anything on `op` that is meant for a back end.
static bool isScheduled(Operation *op) {
  return llvm::any_of(op->getDiscardableAttrs(), [&](NamedAttribute attribute) {
    return attribute.getNameDialect() != op->getDialect();
  });
}

namespace {
struct QuantizePass final : nn::impl::QuantizePassBase<QuantizePass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp model = getOperation();
    std::optional<Precision> standard = parsePrecision(precision);
    if (!standard) {
      emitError(model.getLoc()) << "unknown precision '" << precision << "'";
      return signalPassFailure();
    }
    Products products = findNarrowProducts(model, *standard);
    bool hasCodes = quantizeActivations(model, products);
    OpBuilder builder(&getContext());
    for (auto [op, own] : products) {
      if (own == Precision::Int4 && isa<MatmulOp>(op) && isScheduled(op)) {
        emitError(op->getLoc())
            << "'" << getPath(op)
            << "' has 4-bit weights, so a schedule can set only its precision";
        return signalPassFailure();
      }
      builder.setInsertionPoint(op);
      GraphBuilder graph(builder, op->getLoc());
      if (Value narrowed =
              op->use_empty() ? nullptr : narrow(graph, op, own, packsInt4))
        op->getResult(0).replaceAllUsesWith(narrowed);
    }
    if (!products.empty())
      eraseDeadOps(model.front());

    for (unsigned argument : llvm::seq(model.getNumArguments()))
      model.removeArgAttr(argument, kRangeAttr);
    for (Operation &op : model.front()) {
      if (isa<AttentionOp>(op) &&
          getPrecision(&op, *standard) == Precision::BF16)
        op.setAttr(kMayRoundAttr, builder.getUnitAttr());
      op.removeAttr(kRangeAttr);
      op.removeAttr(kPrecisionAttr);
      if (auto map = dyn_cast<MapOp>(op);
          hasCodes && map && map.getFunction() == Function::Mul &&
          map.getType().getElementType().isF32())
        op.setAttr(kExactAttr, builder.getUnitAttr());
    }
  }
};
} // namespace
