//===- RunSizes.cpp - The runs that a design is judged by -----------------===//
//
// The lengths of states follow the sizes that a caller gives.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/HLS/IR/RunSizes.h"
#include "pantile/Dialect/NN/IR/Signature.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static RunSizes getRun(func::FuncOp model, bool isLong, bool isLast) {
  RunSizes run{nn::getSymbols(model)};
  auto lengths = model->getAttrOfType<ArrayAttr>(nn::kLengthsAttr);
  size_t given = run.symbols.size() - (lengths ? lengths.size() : 0);
  for (auto [number, symbol] : llvm::enumerate(run.symbols))
    run.values.push_back(number >= given ? (isLast ? symbol.getMax() - 1 : 0)
                         : isLong        ? symbol.getMax()
                                         : symbol.getMin());
  return run;
}

RunSizes RunSizes::getLongest(func::FuncOp model) {
  return getRun(model, /*isLong=*/true, /*isLast=*/false);
}

RunSizes RunSizes::getStep(func::FuncOp model, bool isLast) {
  return getRun(model, /*isLong=*/false, isLast);
}

int64_t RunSizes::evaluate(nn::Size size) const {
  if (size.isStatic())
    return size.getStatic();
  auto points = llvm::map_to_vector(
      size.getDynamic().getSymbols(), [&](nn::SymbolAttr symbol) {
        int64_t value = values[llvm::find(symbols, symbol) - symbols.begin()];
        return nn::Interval{value, value};
      });
  return nn::getInterval(size.getDynamic().getExpr(), {}, points).max;
}
