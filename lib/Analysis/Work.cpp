//===- Work.cpp - The arithmetic of an op ---------------------------------===//
//
// An op builds one iteration, or its parts, in a block that is thrown away.
// What it built there is what is counted.
//
//===----------------------------------------------------------------------===//

#include "pantile/Analysis/Work.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Winograd.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Scalars.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::analysis;

#include "pantile/Analysis/Work.cpp.inc"

Sizes::Sizes(func::FuncOp model, bool isUnit) {
  nn::Signature signature = nn::Signature::get(model);
  for (nn::SymbolAttr symbol : signature.symbols)
    set(symbol, isUnit ? 1 : symbol.getMax());
  for (nn::SymbolAttr length : llvm::make_first_range(signature.lengths))
    set(length, 0);
}

int64_t Sizes::get(nn::Size size) const {
  return size
      .substitute([&](nn::SymbolAttr symbol) {
        return values.lookup_or(symbol, symbol.getMax());
      })
      .getStatic();
}

SmallVector<int64_t> Sizes::getShape(Value value) const {
  return llvm::map_to_vector(nn::getShape(value),
                             [&](nn::Size size) { return get(size); });
}

SmallVector<int64_t> Sizes::getTrips(const nn::LoopNest &nest) const {
  return llvm::map_to_vector(
      nest.loops, [&](const nn::Loop &loop) { return get(loop.size); });
}

double Sizes::getElements(Value value) const {
  return getVolume(getShape(value));
}

double Sizes::getBytes(Value value) const {
  return getElements(value) *
         static_cast<double>(nn::getElementBytes(getElementTypeOrSelf(value)));
}

double analysis::getVolume(ArrayRef<int64_t> sizes) {
  return llvm::product_of(sizes, 1.0);
}

//===----------------------------------------------------------------------===//
// Loop nests and composites
//===----------------------------------------------------------------------===//

namespace {
/// Answers every question with a value that nothing can be folded with.
class OpaqueIteration final : public nn::Iteration {
public:
  OpaqueIteration(OpBuilder &builder, Operation *op)
      : Iteration(builder, op->getLoc()), op(op) {}

  Value getElement(unsigned operand) override {
    return make(
        nn::getScalarType(getElementTypeOrSelf(op->getOperand(operand))));
  }
  Value read(unsigned operand, ValueRange) override {
    return getElement(operand);
  }
  Value getPosition(unsigned) override { return make(builder.getIndexType()); }
  Value getSize(nn::Size) override { return make(builder.getIndexType()); }

private:
  Value make(Type type) {
    return builder.getBlock()->addArgument(type, location);
  }

  Operation *op;
};
} // namespace

static bool isArithmetic(Operation &op) {
  return op.getNumOperands() > 0 &&
         !isa<CastOpInterface, arith::SelectOp, arith::ShLIOp, arith::ShRSIOp,
              arith::ShRUIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) &&
         llvm::none_of(op.getOperandTypes(), llvm::IsaPred<IndexType>);
}

static Work countNest(nn::LoopNestOpInterface op, const Sizes &sizes) {
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  OpaqueIteration iteration(builder, op);
  op.buildIteration(iteration);

  nn::LoopNest nest = op.getLoopNest();
  double trips = getVolume(sizes.getTrips(nest));
  int64_t scalars = llvm::count_if(block, isArithmetic) + nest.hasReduction();
  bool sumsProducts = nest.hasReduction() &&
                      nest.combiner == nn::Combiner::Sum &&
                      llvm::any_of(block, [](Operation &scalar) {
                        return isa<arith::MulFOp, arith::MulIOp>(scalar) &&
                               isArithmetic(scalar);
                      });
  return {trips * static_cast<double>(scalars), sumsProducts ? trips : 0};
}

static Work countParts(nn::CompositeOpInterface op, const Sizes &sizes) {
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  nn::GraphBuilder graph(builder, op.getLoc());
  op.decompose(graph);
  Work total;
  for (Operation &part : block) {
    Work work = countWork(&part, sizes);
    total = {total.flops + work.flops, total.macs + work.macs};
  }
  return total;
}

Work analysis::countWork(Operation *op, const Sizes &sizes) {
  if (op->getNumOperands() == 0)
    return {};
  if (auto counted = dyn_cast<WorkOpInterface>(op))
    return counted.getWork(sizes);
  if (auto nest = dyn_cast<nn::LoopNestOpInterface>(op))
    return countNest(nest, sizes);
  if (auto composite = dyn_cast<nn::CompositeOpInterface>(op))
    return countParts(composite, sizes);
  return {};
}

//===----------------------------------------------------------------------===//
// Ops that count themselves
//===----------------------------------------------------------------------===//

/// Its two products, as is the custom: the softmax between them is left out.
static Work count(nn::AttentionOp op, const Sizes &sizes) {
  SmallVector<int64_t> result = sizes.getShape(op),
                       keys = sizes.getShape(op.getKey());
  auto queries = static_cast<double>(result.end()[-2]);
  auto length = static_cast<double>(keys.end()[-2]);
  double scores = queries * length;
  // The mask hides a triangle: half of a square, and nothing of a single row.
  if (double side = std::min(queries, length); op.getCausal())
    scores = side * length - std::floor(side * side / 2);
  double macs = getVolume(ArrayRef(result).drop_back(2)) * scores *
                static_cast<double>(keys.back() + result.back());
  return {2 * macs, macs};
}

/// Each input meets each tap once. Its parts would also multiply padding.
static Work count(nn::ConvTransposeOp op, const Sizes &sizes) {
  double macs = sizes.getElements(op.getInput()) *
                getVolume(op.getFilter().getType().getShape().drop_front());
  return {2 * macs, macs};
}

/// One step for each update, where its parts would pair it with every place.
static Work count(nn::ScatterOp op, const Sizes &sizes) {
  return {op.getCombiner() ? sizes.getElements(op.getUpdates()) : 0};
}

/// One comparison for each element, which is the least that it can take.
static Work count(nn::TopKOp op, const Sizes &sizes) {
  return {sizes.getElements(op.getInput())};
}

/// A transform runs along one axis and then the other, with a multiply-add for
/// each coefficient that is not zero.
static Work countTransform(Value tiles, kernel::WinogradAttr form,
                           kernel::Matrix kernel::WinogradMatrices::*which,
                           const Sizes &sizes) {
  kernel::Matrix first = getWinogradMatrices(form, 0).*which,
                 second = getWinogradMatrices(form, 1).*which;
  auto countTerms = [](const kernel::Matrix &matrix) {
    size_t terms = 0;
    for (ArrayRef<double> row : matrix)
      terms += row.size() - llvm::count(row, 0.0);
    return terms;
  };
  size_t terms = countTerms(first) * second.front().size() +
                 countTerms(second) * first.size();
  SmallVector<int64_t> shape = sizes.getShape(tiles);
  return {2 * static_cast<double>(terms) *
          getVolume(ArrayRef(shape).drop_front(2))};
}

static Work count(kernel::WinogradInputOp op, const Sizes &sizes) {
  return countTransform(op, op.getForm(), &kernel::WinogradMatrices::input,
                        sizes);
}

static Work count(kernel::WinogradOutputOp op, const Sizes &sizes) {
  return countTransform(op.getInput(), op.getForm(),
                        &kernel::WinogradMatrices::output, sizes);
}

namespace {
template <typename Op>
struct WorkModel : WorkOpInterface::ExternalModel<WorkModel<Op>, Op> {
  Work getWork(Operation *op, const Sizes &sizes) const {
    return count(cast<Op>(op), sizes);
  }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext *context) {
  (Ops::template attachInterface<WorkModel<Ops>>(*context), ...);
}

void analysis::registerWorkModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, kernel::KernelDialect *) {
    attachModels<kernel::WinogradInputOp, kernel::WinogradOutputOp>(context);
  });
  registry.addExtension(+[](MLIRContext *context, nn::NNDialect *) {
    attachModels<nn::AttentionOp, nn::ConvTransposeOp, nn::ScatterOp,
                 nn::TopKOp>(context);
  });
}
