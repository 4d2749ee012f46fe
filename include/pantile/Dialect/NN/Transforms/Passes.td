//===- Passes.td - Passes that keep a graph a graph --------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD
#define PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DecomposePass : Pass<"nn-decompose", "::mlir::func::FuncOp"> {
  let summary = "Replace composite ops by their parts";
  let description = [{
    Softmax, normalisation and transposed convolution become ops that are each
    one loop nest or a view. So do ops on empty tensors, as constants.
  }];
}

def SimplifyPass : Pass<"nn-simplify", "::mlir::func::FuncOp"> {
  let summary = "Remove work and copies from the graph";
  let description = [{
    Besides each op's canonical form: zero padding joins the convolution after
    it, a pooling window of one element disappears, and elementwise ops move
    above reshapes, to where they can be a reduction's epilogue.
  }];
}

def FoldScalesPass : Pass<"nn-fold-scales", "::mlir::func::FuncOp"> {
  let summary = "Fold batch norm and other scales into the weights before them";
  let description = [{
    Rewrites `(conv(x, w) + b) * s + t` as `conv(x, w * s) + (b * s + t)` when
    `w`, `b`, `s` and `t` depend only on weights and `s` has one value for each
    output channel. The same goes for matrix products. A value with a second
    user is left alone. No weight is read: the new ops run in `@prepare`.
  }];
}

#endif // PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD
