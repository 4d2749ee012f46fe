//===- Preconditions.cpp - What a pass needs of its input -----------------===//
//
// Each form adds to the one before, and each error names the pass that gives
// it.
//
//===----------------------------------------------------------------------===//

#include "Preconditions.h"
#include "mlir/Pass/Pass.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Model.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace pantile;

namespace {
enum class Form : uint8_t { Any, Graph, Decomposed, WeightsLaidOut, LaidOut };
} // namespace

static Form getNeededForm(StringRef pass) {
  return llvm::StringSwitch<Form>(pass)
      .StartsWith("nn-", Form::Graph)
      .Cases({"kernel-apply-directives", "kernel-probe-winograd",
              "kernel-expand-winograd", "kernel-pair-products",
              "kernel-shorten-lifetimes", "cpu-narrow-weights",
              "cpu-plan-algorithms", "cpu-group-products", "cpu-plan-registers",
              "hls-legalize-graph", "hls-stream-attention"},
             Form::Graph)
      .Case("kernel-assign-layouts", Form::Decomposed)
      .Case("kernel-hoist-weights", Form::WeightsLaidOut)
      .Cases(
          {"cpu-plan-kernels", "hls-group-epilogues", "convert-nn-to-linalg"},
          Form::LaidOut)
      .Default(Form::Any);
}

static LogicalResult verifyForm(func::FuncOp model, Form form) {
  if (failed(nn::verifyModel(model)))
    return failure();
  nn::Constness constness;
  for (Operation &op : model.front()) {
    if (form >= Form::Decomposed && isa<nn::CompositeOpInterface>(op) &&
        !isa<nn::LoopNestOpInterface, nn::OrderedOpInterface>(op))
      return op.emitOpError("has no loops; run --nn-decompose first");
    if (op.getNumResults() == 0 || kernel::kLayout.get(&op) ||
        nn::getSplat(op.getResult(0)))
      continue;
    if (form >= (constness.isConstant(op.getResult(0)) ? Form::WeightsLaidOut
                                                       : Form::LaidOut))
      return op.emitOpError("has no layout; run --kernel-assign-layouts first");
  }
  return success();
}

namespace {
struct Preconditions final : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *op) override {
    Form form = getNeededForm(pass->getArgument());
    if (form == Form::Any)
      return;
    op->walk<WalkOrder::PreOrder>([&](func::FuncOp model) {
      if (failed(verifyForm(model, form)))
        signalPassFailure(pass);
      return WalkResult::skip();
    });
  }
};
} // namespace

void pantile::checkPreconditions(PassManager &passes) {
  passes.addInstrumentation(std::make_unique<Preconditions>());
}
