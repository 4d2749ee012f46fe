//===- Codes.h - Between real numbers and 8-bit codes -----------*- C++ -*-===//
//
// Each formula is elementwise ops in f32, which become a product's epilogue.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_CODES_H
#define PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_CODES_H

#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/Transforms/Quantization.h"

namespace pantile::nn {

/// The numbers `scale * (code - zero)` for the codes from 0 to 255.
struct Grid {
  /// The finest grid that covers `range` and holds 0 exactly.
  static Grid covering(Extremes range);
  bool operator==(const Grid &) const = default;

  float scale = 1;
  int zero = 0;
};

/// An activation as a tensor of ui8.
struct Codes {
  mlir::Value codes;
  Grid grid;
};

/// A weight as a tensor of i8, times a scale for each output channel.
struct WeightCodes {
  mlir::Value codes, scales;
};

/// The code nearest to each element of `real`, the larger on a tie. With
/// `absorbs`, the scales, shifts and clamps that lead to `real` join the
/// formula, which pays if nothing else needs it.
Codes quantize(GraphBuilder &graph, Constness &constness, mlir::Value real,
               Grid grid, bool absorbs);
mlir::Value dequantize(GraphBuilder &graph, Codes input);

/// Gives each slice along `axis` the scale that maps its largest size to 127.
/// The scales keep the weight's rank.
WeightCodes quantizeWeight(GraphBuilder &graph, mlir::Value weight,
                           int64_t axis);

/// The dimension of a product's weight that runs along its output channels.
int64_t getWeightAxis(mlir::Operation *product);
/// Whether no 8-bit operands can make a sum of `product` overflow an i32.
bool fitsInt32(mlir::Operation *product);
/// Reshapes one value for each output channel to broadcast against the result
/// of `product`.
mlir::Value alongChannels(GraphBuilder &graph, mlir::Operation *product,
                          mlir::Value values);
/// What `product` gives for `input - zero` and `weight`, exactly, in i32. They
/// are ui8, a scalar of i32, and i8. The weight may have fewer channels.
mlir::Value sumCodes(GraphBuilder &graph, mlir::Operation *product,
                     mlir::Value input, mlir::Value zero, mlir::Value weight);

/// Whether rounding before `op` gives the same as rounding after it. `op` may
/// be null.
bool onlyPicks(mlir::Operation *op);
/// Builds `op` again on operands of another element type, which its result
/// takes.
mlir::Value cloneOnCodes(mlir::OpBuilder &builder, mlir::Operation *op,
                         mlir::ValueRange operands);

} // namespace pantile::nn

#endif // PANTILE_LIB_DIALECT_NN_TRANSFORMS_QUANTIZE_CODES_H
