//===- Quantization.h - What calibration needs to know ----------*- C++ -*-===//
//
// No pass runs a model. The driver asks here which tensors matter, measures
// them, and records their ranges for `nn-quantize`.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
#define PANTILE_DIALECT_NN_TRANSFORMS_QUANTIZATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "pantile/Support/Precision.h"
#include "llvm/ADT/MapVector.h"

namespace pantile::nn {

struct Extremes {
  float least, largest;
};
std::optional<Extremes> getRange(mlir::Value value);
void setRange(mlir::Value value, Extremes range);

/// Products with a weight, in graph order.
using Products = llvm::MapVector<mlir::Operation *, Precision>;

/// The f32 products that are to be narrower, by their schedule or else by
/// `standard`.
Products findNarrowProducts(mlir::func::FuncOp model, Precision standard);

/// The tensors that need a range for the int8 ones of `products` to multiply
/// integers.
llvm::SmallVector<mlir::Value> findCalibratedValues(mlir::func::FuncOp model,
                                                    const Products &products);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
