//===- Passes.td - Passes that keep a graph a graph --------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD
#define PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DecomposePass : Pass<"nn-decompose", "::mlir::func::FuncOp"> {
  let summary = "Replace composite ops by their parts";
  let description = [{
    Softmax, normalisation, transposed convolution, scatter and top-k become ops
    that are each one loop nest or a view. So do ops on empty tensors, as constants.
  }];
  let options = [Option<"keepAttention", "keep-attention", "bool", "false",
                        "Leave attention in f32 for the back end to fuse">,
                 Option<"keepOrdered", "keep-ordered", "bool", "false",
                        "Leave scatters, and the top-k of long rows, to the back end">];
}

def FindAttentionPass : Pass<"nn-find-attention", "::mlir::func::FuncOp"> {
  let summary = "Turn attention that is written out into `nn.attention`";
  let description = [{
    Finds `softmax(scores) @ v`, where the scores are a product that may be
    scaled by constants and then masked by `select` or by addition. A mask that
    hides, by minus infinity, exactly the keys after each query makes the op
    causal, and so does one that uses the lowest f32 and is alone.
    Any other stays a mask, and a wholly masked row still gives NaN, or
    zeros if the model replaces the softmax's NaNs by them. Constant factors of
    the queries and keys join the scale, and heads that are repeated are shared.
    Reshapes that merge or split the batch and the heads are looked through.
  }];
}

def HoistSlicesPass : Pass<"nn-hoist-slices", "::mlir::func::FuncOp"> {
  let summary = "Compute only the rows that are used";
  let description = [{
    When all users of an op take the same slice of it, the op takes slices of its
    operands instead. A language model that returns the last token's logits then
    runs most of its last block on that token alone.
  }];
}

def SpecializeUnitSizesPass : Pass<"nn-specialize-unit-sizes", "::mlir::ModuleOp"> {
  let summary = "Copy a sequence model for the case that its sizes are 1";
  let description = [{
    A model with dynamic sizes and state gets a second function, in
    which each size that callers pass is 1. Decoding then has its own schedule.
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

def FindQuantizedPass : Pass<"nn-find-quantized", "::mlir::func::FuncOp"> {
  let summary = "Multiply the 8-bit codes of a model that is quantized already";
  let description = [{
    Finds products of `(cast(codes) - zero) * scale`, or of the same in i32
    without a scale. The input must have one scale and zero point, and the weight
    at most one for each output channel. Such a product becomes one of ui8 and
    i8, as `nn-quantize` leaves it. Views and max pooling move onto the codes.
  }];
}

def QuantizePass : Pass<"nn-quantize", "::mlir::func::FuncOp"> {
  let summary = "Compute products with weights at a reduced precision";
  let description = [{
    A product takes its `nn.precision`, or else the option.

    `bf16` rounds both operands and sums in f32. `int8` multiplies ui8 by i8 and
    sums in i32 where the input has an `nn.range`, and keeps the tensors between
    convolutions in 8 bits; the scales are applied by elementwise ops in f32,
    each rounded once. Any other `int8` or `int4` matrix product has a narrow
    weight and an f32 input.
  }];
  let options = [Option<"precision", "precision", "std::string", [{"f32"}],
                        "f32, bf16, int8 or int4">,
                 Option<"packsInt4", "packs-int4", "bool", "true",
                        "Put eight 4-bit weights in an i32, not each in the high half of a byte">];
}

def DifferentiatePass : Pass<"nn-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Add the gradients of a function's arguments to its results";
  let description = [{
    The function gets one more argument, the gradient of its first result, and a
    result for the gradient of each floating-point argument. All sizes must be
    fixed. A loop nest's gradient is an `nn.index` op over the same loops, so
    users' own ops need no rule. Attention is computed again, for 128 queries at a
    time.
  }];
}

def BuildStepPass : Pass<"nn-build-step", "::mlir::func::FuncOp"> {
  let summary = "Turn a model into one step of its training";
  let description = [{
    Adds the loss, its gradients and the optimiser's update. Parameters become
    arguments, with their dimensions in the order that suits their product, and
    their next values become results. `Training.h` gives the signature.
  }];
  let options = [
    Option<"crossEntropy", "cross-entropy", "bool", "false",
           "Take cross-entropy in place of squared error">,
    Option<"adam", "adam", "bool", "false", "Take Adam in place of SGD">,
    Option<"momentum", "momentum", "double", "0", "The momentum of SGD">,
    Option<"weightDecay", "weight-decay", "double", "0",
           "The multiple of a parameter that is added to its gradient">,
    ListOption<"frozen", "frozen", "std::string", "Globs for paths that do not change">,
    Option<"learns", "learns", "bool", "true", "False only measures the loss">
  ];
}

#endif // PANTILE_DIALECT_NN_TRANSFORMS_PASSES_TD
