//===- Rewrites.h - The parts of `nn-quantize` ------------------*- C++ -*-===//
//
// Each leaves the ops that it replaces in place, without users.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_REWRITES_H
#define PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_REWRITES_H

#include "Codes.h"

namespace pantile::nn {

/// Rewrites the int8 ones of `products` whose inputs have ranges, and the ops
/// between them. Returns whether there were any.
bool quantizeActivations(mlir::func::FuncOp model, const Products &products);

/// What `matmul` gives with its weight in 8 or 4 bits and its input in f32.
mlir::Value multiplyByInt8(GraphBuilder &graph, MatmulOp matmul);
mlir::Value multiplyByInt4(GraphBuilder &graph, MatmulOp matmul, bool packs);

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_REWRITES_H
