//===- Control.cpp - Operators that choose between graphs -----------------===//
//
// The dialect has no control flow. A known condition picks one branch, and any
// other computes both.
//
//===----------------------------------------------------------------------===//

#include "../Folder.h"
#include "../Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;
using nn::Function;

static Results importIdentity(Node &node) { return node.getDatum(0); }

/// Builds a branch whose checks of indices hold whenever `isSkipped` does.
static FailureOr<SmallVector<Datum>> importBranch(Node &node, StringRef name,
                                                  Value isSkipped) {
  OpBuilder &builder = node.graph.builder;
  Operation *last = &builder.getBlock()->back();
  FailureOr<SmallVector<Datum>> results = node.importGraph(name);
  OpBuilder::InsertionGuard guard(builder);
  for (Operation *op = last->getNextNode(); op; op = op->getNextNode()) {
    if (auto check = dyn_cast<nn::CheckOp>(op)) {
      builder.setInsertionPoint(check);
      check->setOperand(
          0, node.graph.map(Function::Or, {check.getCondition(), isSkipped}));
    }
  }
  return results;
}

static Results importIf(Node &node) {
  nn::GraphBuilder &graph = node.graph;
  Value condition = graph.reshape(node[0], {});
  Value opposite = graph.map(Function::Not, condition);
  if (!opposite ||
      !graph.map(Function::Select, {condition, condition, condition}))
    return {};
  Results results;
  auto takeOne = [&](bool isTrue) {
    node.skipAttribute(isTrue ? "else_branch" : "then_branch");
    results.append(node.importGraph(isTrue ? "then_branch" : "else_branch")
                       .value_or(SmallVector<Datum>()));
    return results;
  };
  if (std::optional<ArrayRef<Attribute>> known = node.tryToRead(condition))
    return takeOne(toSize(known->front()) != 0);

  FailureOr<SmallVector<Datum>> first =
      importBranch(node, "then_branch", opposite);
  FailureOr<SmallVector<Datum>> second =
      importBranch(node, "else_branch", condition);
  if (node.hasFailed())
    return {};
  if (!llvm::equal(*first, *second, [](const Datum &a, const Datum &b) {
        return a.tensor && b.tensor && a.tensor.getType() == b.tensor.getType();
      })) {
    // The condition decides a shape, so this reports what it depends on.
    (void)node.readInt(0);
    return {};
  }
  for (auto [ifTrue, ifFalse] : llvm::zip(*first, *second))
    results.push_back(graph.map(Function::Select,
                                {condition, ifTrue.tensor, ifFalse.tensor}));
  return results;
}

ArrayRef<Operator> pantile::onnx::getControlOperators() {
  static constexpr Operator kOperators[] = {
      {"Identity", 0, importIdentity, "", /*takesSequences=*/true},
      {"If", 1, importIf,
       "The condition is known, or both branches give the same shapes and both "
       "run."},
  };
  return kOperators;
}
