//===- NNInterfaces.h - Questions that nn ops answer ------------*- C++ -*-===//
//
// Passes ask an op for its shape, loops, strides or parts, so a new op needs no
// edit to any of them.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DIALECT_NN_IR_NNINTERFACES_H
#define PANTILE_DIALECT_NN_IR_NNINTERFACES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "pantile/Dialect/NN/IR/Size.h"

namespace pantile::nn {

class GraphBuilder;

struct Loop {
  std::string name;
  Size size;
};

/// How a loop nest reads one operand.
struct Access {
  /// From the loops to an index of the padded operand. Null if the op works
  /// out the index itself, through `Iteration::read`.
  mlir::AffineMap map;
  /// The border around each dimension. Both are empty if there is none.
  llvm::SmallVector<int64_t> padBefore, padAfter;
  mlir::TypedAttr padValue;

  bool isPadded() const { return !padBefore.empty(); }
  /// Whether the index may change with `loop`.
  bool dependsOn(unsigned loop) const {
    return !map || map.isFunctionOfDim(loop);
  }
};

/// A perfect loop nest. The first `rank` loops run over the dimensions of the
/// result, in order, and the others are reduced by `combiner`.
struct LoopNest {
  llvm::SmallVector<Loop> loops;
  unsigned rank = 0;
  llvm::SmallVector<Access, 2> accesses;
  Combiner combiner = Combiner::Sum;

  bool isReduction(unsigned loop) const { return loop >= rank; }
  bool hasReduction() const { return loops.size() > rank; }
  /// The trip count of each loop, at most.
  llvm::SmallVector<int64_t> getBounds() const;
};

/// What an op may ask while it builds one iteration of its loop nest. Scalars
/// have the signless form of their element type.
class Iteration {
public:
  Iteration(mlir::OpBuilder &builder, mlir::Location location)
      : builder(builder), location(location) {}
  virtual ~Iteration() = default;

  /// The element that the access map of `operand` selects.
  virtual mlir::Value getElement(unsigned operand) = 0;
  /// The element at `indices` of an operand that has no access map.
  virtual mlir::Value read(unsigned operand, mlir::ValueRange indices) = 0;
  /// The position of a loop, as an `index`.
  virtual mlir::Value getPosition(unsigned loop) = 0;
  /// The value of a size, as an `index`.
  virtual mlir::Value getSize(Size size) = 0;

  mlir::OpBuilder &builder;
  mlir::Location location;
};

/// Where a tensor lies in a buffer: element `i` is at
/// `offset + sum(i[d] * steps[d])`, counted in elements.
struct Strides {
  Size offset;
  Shape steps;
};

/// Checks the result type of `op` against the one that it infers.
mlir::LogicalResult verifyInferredType(mlir::Operation *op);

} // namespace pantile::nn

#include "pantile/Dialect/NN/IR/NNInterfaces.h.inc"

#endif // PANTILE_DIALECT_NN_IR_NNINTERFACES_H
