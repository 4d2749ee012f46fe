//===- Views.h - Looking through views --------------------------*- C++ -*-===//
//
// Whatever asks where a tensor lies, or what it holds, must look past the ops
// that only renumber its elements.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_VIEWS_H
#define PANTILE_DIALECT_NN_IR_VIEWS_H

#include "mlir/IR/Value.h"

namespace pantile::nn {

/// The tensor whose memory `value` is a view of, or else `value` itself.
mlir::Value getViewed(mlir::Value value);

} // namespace pantile::nn

#endif // PANTILE_DIALECT_NN_IR_VIEWS_H
