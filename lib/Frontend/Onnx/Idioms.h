//===- Idioms.h - Layers that exporters spell out ---------------*- C++ -*-===//
//
// Older opsets have no GELU, layer norm or RMS norm, and a causal mask often
// arrives as a table. Written the prelude's way, they get the same kernels as
// in the language.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_FRONTEND_ONNX_IDIOMS_H
#define PANTILE_LIB_FRONTEND_ONNX_IDIOMS_H

#include "Node.h"
#include "pantile/Tensor/Tensor.h"

namespace pantile::onnx {

/// `value` built anew, if it is the last op of such a layer. Otherwise itself.
Value recognizeLayer(Node &node, Value value);

/// `table` as a comparison of positions, if it is a causal mask of booleans, or
/// of zero and a negative number. Otherwise null.
Value recognizeCausalMask(nn::GraphBuilder &graph, const Tensor &table);

} // namespace pantile::onnx

#endif // PANTILE_LIB_FRONTEND_ONNX_IDIOMS_H
