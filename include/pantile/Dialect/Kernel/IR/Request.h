//===- Request.h - Changing what is asked of an op --------------*- C++ -*-===//
//
// An attribute is immutable, and a pass that sets one field must keep the rest.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_KERNEL_IR_REQUEST_H
#define PANTILE_DIALECT_KERNEL_IR_REQUEST_H

#include "pantile/Dialect/Kernel/IR/Kernel.h"

namespace pantile::kernel {

/// The fields of an op's `RequestAttr`, while they change.
struct Request {
  explicit Request(mlir::Operation *op) : op(op), source(op->getLoc()) {
    if (RequestAttr old = kRequest.get(op))
      std::tie(tile, order, unroll, vector, winograd, fuse, source) =
          std::tuple(old.getTile(), old.getOrder(), old.getUnroll(),
                     old.getVector(), old.getWinograd(), old.getFuse(),
                     old.getSource());
  }
  /// Writes the fields back, as asked for at `location`.
  void record(mlir::LocationAttr location) const {
    kRequest.set(op, RequestAttr::get(op->getContext(), tile, order, unroll,
                                      vector, winograd, fuse, location));
  }
  void record() const { record(source); }

  mlir::Operation *op;
  mlir::LocationAttr source;
  mlir::DenseI64ArrayAttr tile, order, unroll;
  int64_t vector = -1, winograd = -1, fuse = -1;
};

} // namespace pantile::kernel

#endif // PANTILE_DIALECT_KERNEL_IR_REQUEST_H
