//===- NNOps.td - Operations of the nn dialect -------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_NN_IR_NNOPS_TD
#define PANTILE_DIALECT_NN_IR_NNOPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "pantile/Dialect/NN/IR/NNBase.td"
include "pantile/Dialect/NN/IR/NNInterfaces.td"

class NN_Op<string mnemonic, list<Trait> traits = []>
    : Op<NN_Dialect, mnemonic, traits>;

class NN_TensorOp<string mnemonic, list<Trait> traits = []>
    : NN_Op<mnemonic, !listconcat([Pure], traits)> {
  let results = (outs NN_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Inferred : DeclareOpInterfaceMethods<NN_InferShapeOpInterface>;
def Computes : DeclareOpInterfaceMethods<NN_LoopNestOpInterface,
                                         ["buildIteration"]>;
def Reads : DeclareOpInterfaceMethods<NN_LoopNestOpInterface>;
def View : DeclareOpInterfaceMethods<NN_ViewOpInterface>;
def Composite : DeclareOpInterfaceMethods<NN_CompositeOpInterface>;

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def NN_ParamOp : NN_TensorOp<"param"> {
  let summary = "A weight, by its checkpoint key";
  let description = [{
    The bytes stay outside the IR. A `buffer` has no gradient.

    ```mlir
    %w = nn.param "fc.weight" : tensor<10x84xf32>
    ```
  }];
  let arguments = (ins StrAttr:$key, OptionalAttr<NN_InitAttr>:$init,
                       UnitAttr:$buffer);
  let assemblyFormat = "$key attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def NN_ConstantOp : NN_TensorOp<"constant",
    [Computes, AllTypesMatch<["value", "result"]>]> {
  let summary = "A small tensor written out in the model";
  let description = [{
    ```mlir
    %half = nn.constant dense<0.5> : tensor<f32>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
}

def NN_RangeOp : NN_TensorOp<"range", [Computes]> {
  let summary = "Consecutive integers";
  let description = [{
    Element `i` is `start + i`. A result of rank 0 is `start` itself, which is
    how a dynamic size becomes data.

    ```mlir
    %positions = nn.range {start = 0} : () -> tensor<128xi64>
    ```
  }];
  let arguments = (ins NN_Size:$start);
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

def NN_MapOp : NN_TensorOp<"map", [Inferred, Computes]> {
  let summary = "A scalar function of each element";
  let description = [{
    Operands broadcast as in NumPy. `max` and `min` pass NaN on, and `round`
    goes to the even neighbour on a tie. On integers `div` and `rem` round
    towards zero, and give zero for a divisor of zero.

    ```mlir
    %y = nn.map add %x, %bias : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins NN_Function:$function, Variadic<NN_Tensor>:$inputs);
  let assemblyFormat =
      "$function $inputs attr-dict `:` functional-type($inputs, results)";
  let hasCanonicalizeMethod = 1;
}

def NN_CastOp : NN_TensorOp<"cast", [Inferred, Computes]> {
  let summary = "Conversion of each element to another type";
  let description = [{
    Floats become integers by rounding towards zero, and a number becomes a
    boolean by comparison with zero.

    ```mlir
    %y = nn.cast %x {to = f32} : (tensor<8xi64>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, TypeAttrOf<NN_Element>:$to);
  let hasFolder = 1;
}

def NN_CopyOp : NN_TensorOp<"copy", [Inferred, Reads]> {
  let summary = "The same tensor, in memory of its own";
  let description = [{
    Layout assignment uses it for every change of layout, such as packing a
    weight.
  }];
  let arguments = (ins NN_Tensor:$input);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

def NN_MatmulOp : NN_TensorOp<"matmul", [Inferred, Computes]> {
  let summary = "Matrix product";
  let description = [{
    Multiplies the last two dimensions and broadcasts the others. The loops
    are `batch`, `row`, `out_channel` and `in_channel`.

    ```mlir
    %y = nn.matmul %x, %w : (tensor<2x4x8xf32>, tensor<8x3xf32>) -> tensor<2x4x3xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$lhs, NN_Tensor:$rhs);
}

// One entry for each spatial dimension.
defvar windowArguments = (ins DenseI64ArrayAttr:$strides,
                              DenseI64ArrayAttr:$dilations,
                              DenseI64ArrayAttr:$pad_before,
                              DenseI64ArrayAttr:$pad_after);

def NN_ConvOp : NN_TensorOp<"conv", [Inferred, Computes]> {
  let summary = "Convolution over one to three dimensions";
  let description = [{
    The input is `[batch, channels, ...]` and the filter is
    `[out channels, channels / groups, ...]`. The loops are `batch`,
    `out_channel`, `depth`, `row`, `col`, `in_channel`, `kernel_depth`,
    `kernel_row` and `kernel_col`.

    ```mlir
    %y = nn.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                         pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>}
        : (tensor<1x3x8x8xf32>, tensor<16x3x3x3xf32>) -> tensor<1x16x8x8xf32>
    ```
  }];
  let arguments = !con((ins NN_Tensor:$input, NN_Tensor:$filter),
                       windowArguments,
                       (ins DefaultValuedAttr<I64Attr, "1">:$groups));
}

def NN_ConvTransposeOp : NN_TensorOp<"conv_transpose", [Inferred, Composite]> {
  let summary = "Transposed convolution";
  let description = [{
    The filter is `[channels, out channels / groups, ...]`. Padding is cut from
    the result; where it is negative the result grows by zeros. The op becomes
    one convolution that computes every phase of the stride, so no zero is
    inserted into the input.
  }];
  let arguments = !con((ins NN_Tensor:$input, NN_Tensor:$filter),
                       windowArguments,
                       (ins DefaultValuedAttr<I64Attr, "1">:$groups));
}

def NN_PoolOp : NN_TensorOp<"pool", [Inferred, Reads]> {
  let summary = "Reduction over a sliding window";
  let description = [{
    The input is `[batch, channels, ...]`. Padding holds the combiner's
    identity, so it never changes a result.
  }];
  let arguments = !con((ins NN_Combiner:$combiner, NN_Tensor:$input,
                            DenseI64ArrayAttr:$window), windowArguments);
  let assemblyFormat =
      "$combiner $input attr-dict `:` functional-type($input, results)";
}

def NN_ReduceOp : NN_TensorOp<"reduce", [Inferred, Reads]> {
  let summary = "Reduction over whole dimensions";
  let description = [{
    `axes` rise. With `keep_dims` they stay in the result, with size 1.

    ```mlir
    %y = nn.reduce sum %x {axes = array<i64: 1>} : (tensor<4x8xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins NN_Combiner:$combiner, NN_Tensor:$input,
                       DenseI64ArrayAttr:$axes, UnitAttr:$keep_dims);
  let assemblyFormat =
      "$combiner $input attr-dict `:` functional-type($input, results)";
}

def NN_SoftmaxOp : NN_TensorOp<"softmax", [Inferred, Composite]> {
  let summary = "Softmax along one axis";
  let description = [{
    The largest element is subtracted first, so nothing overflows.
  }];
  let arguments = (ins NN_Tensor:$input, I64Attr:$axis);
}

def NN_NormalizeOp : NN_TensorOp<"normalize", [Inferred, Composite]> {
  let summary = "Scaling to unit variance over some axes";
  let description = [{
    Gives `(x - mean) / sqrt(variance + epsilon)`, with the variance taken
    after the mean is subtracted so that it cannot cancel. Without `center` the
    mean counts as zero.
  }];
  let arguments = (ins NN_Tensor:$input, DenseI64ArrayAttr:$axes,
                       F64Attr:$epsilon, UnitAttr:$center);
}

def NN_AttentionOp : NN_TensorOp<"attention", [Inferred, Reads, Composite]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    Gives `softmax(scale * query @ transpose(key) + mask) @ value` for tensors
    `[..., length, size]`. Leading dimensions broadcast, and the last of them,
    the heads, may also be a multiple of those of `key` and `value`.

    A float mask is added to the scores. Where a boolean one is false, the score
    is `fill`. With `causal`, a query sees no key after its own, and the last
    query is aligned with the last key. A row whose scores are all minus infinity
    gives zeros with `zero_empty_rows`, and otherwise NaN, as softmax does.

    The loops are `batch`, `head`, `query`, `value`, `key` and `channel`. They say
    what is read; the op is no single reduction, so a back end that keeps it
    lowers it to `kernel.attention`.
  }];
  let arguments = (ins NN_Tensor:$query, NN_Tensor:$key, NN_Tensor:$value,
                       Optional<NN_Tensor>:$mask, F64Attr:$scale, F64Attr:$fill,
                       UnitAttr:$causal, UnitAttr:$zero_empty_rows);
}

def NN_IndexOp : NN_TensorOp<"index", [Computes, IsolatedFromAbove]> {
  let summary = "An operator in index notation";
  let description = [{
    There is a loop for each dimension of the result, then one for each entry
    of `reductions`; `loops` names them all. Each operand is read at the index
    that its map gives, which must stay inside it. The body takes those
    elements as tensors of rank 0, and holds only elementwise ops and
    constants.

    ```mlir
    %y = nn.index sum %a, %b {
        loops = ["i", "j"], reductions = [8],
        maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>]}
        : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4xf32> {
    ^bb0(%x: tensor<f32>, %w: tensor<f32>):
      %p = nn.map mul %x, %w : (tensor<f32>, tensor<f32>) -> tensor<f32>
      nn.yield %p : tensor<f32>
    }
    ```
  }];
  let arguments = (ins NN_Combiner:$combiner, Variadic<NN_Tensor>:$inputs,
                       StrArrayAttr:$loops, NN_Sizes:$reductions,
                       AffineMapArrayAttr:$maps);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $combiner $inputs attr-dict `:` functional-type($inputs, results) $body
  }];
  let hasRegionVerifier = 1;
}

def NN_YieldOp : NN_Op<"yield", [Pure, Terminator, HasParent<"IndexOp">]> {
  let summary = "The value of a body";
  let arguments = (ins NN_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

def NN_TransposeOp : NN_TensorOp<"transpose", [Inferred, View]> {
  let summary = "Reordering of dimensions";
  let description = [{
    Dimension `i` of the result is dimension `permutation[i]` of the input.
  }];
  let arguments = (ins NN_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let hasFolder = 1;
}

def NN_ReshapeOp : NN_TensorOp<"reshape", [Inferred, View]> {
  let summary = "The same elements in row-major order, with another shape";
  let arguments = (ins NN_Tensor:$input, NN_Sizes:$shape);
  let hasFolder = 1;
}

def NN_BroadcastOp : NN_TensorOp<"broadcast", [Inferred, View]> {
  let summary = "Repetition along new dimensions and those of size 1";
  let arguments = (ins NN_Tensor:$input, NN_Sizes:$shape);
  let hasFolder = 1;
}

def NN_SliceOp : NN_TensorOp<"slice", [Inferred, View]> {
  let summary = "Evenly spaced elements along one axis";
  let description = [{
    Takes `size` elements from `start` on. `step` may be negative.
  }];
  let arguments = (ins NN_Tensor:$input, I64Attr:$axis, NN_Size:$start,
                       NN_Size:$size, DefaultValuedAttr<I64Attr, "1">:$step);
  let hasFolder = 1;
}

def NN_PadOp : NN_TensorOp<"pad", [Inferred, Reads]> {
  let summary = "A border of one value";
  let description = [{
    `before` and `after` have an entry for each dimension.
  }];
  let arguments = (ins NN_Tensor:$input, DenseI64ArrayAttr:$before,
                       DenseI64ArrayAttr:$after, TypedAttrInterface:$value);
  let hasFolder = 1;
}

def NN_ConcatOp : NN_TensorOp<"concat", [Inferred]> {
  let summary = "Tensors joined along one axis";
  let description = [{
    No kernel computes it: each part is written straight to its place. With
    `in_place` the first part is a state that grows, and stays where it is.
  }];
  let arguments = (ins Variadic<NN_Tensor>:$inputs, I64Attr:$axis, UnitAttr:$in_place);
  let hasFolder = 1;
}

def NN_GatherOp : NN_TensorOp<"gather", [Inferred, Computes]> {
  let summary = "Lookup along one axis";
  let description = [{
    The dimensions of `indices` take the place of `axis`. Indices are clamped
    to the axis, so the op never reads outside its input; an `nn.check` beside
    it reports those that are out of range.
  }];
  let arguments = (ins NN_Tensor:$input, NN_Tensor:$indices, I64Attr:$axis);
}

//===----------------------------------------------------------------------===//
// Ordered ops
//===----------------------------------------------------------------------===//

def NN_ScatterOp : NN_TensorOp<"scatter",
    [Inferred, Composite, NN_OrderedOpInterface]> {
  let summary = "Updates at indices along the middle axis";
  let description = [{
    Gives `input` with each `updates[a, u, b]` combined into element
    `[a, indices[a, u, b], b]`. Without a `combiner`, the last update of an element
    replaces it. The last size of `indices` may be 1, and an index that is out of
    range changes nothing.

    ```mlir
    %y = nn.scatter sum %x, %at, %rows
        : (tensor<1x9x4xf32>, tensor<1x3x1xi64>, tensor<1x3x4xf32>) -> tensor<1x9x4xf32>
    ```
  }];
  let arguments = (ins OptionalAttr<NN_Combiner>:$combiner, NN_Tensor:$input,
                       NN_Tensor:$indices, NN_Tensor:$updates);
  let assemblyFormat =
      "($combiner^)? operands attr-dict `:` functional-type(operands, results)";
}

def NN_TopKOp : NN_TensorOp<"top_k", [Inferred, Composite, NN_OrderedOpInterface]> {
  let summary = "The indices of the first elements of each row, in sorted order";
  let description = [{
    Rows are sorted upwards, or with `largest` downwards. Equal elements keep
    their order, and NaN counts as the largest number.

    ```mlir
    %at = nn.top_k %x {count = 5, largest} : (tensor<2x1000xf32>) -> tensor<2x5xi64>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, ConfinedAttr<I64Attr, [IntNonNegative]>:$count,
                       UnitAttr:$largest);
}

//===----------------------------------------------------------------------===//
// Effects and directives
//===----------------------------------------------------------------------===//

def NN_CheckOp : NN_Op<"check"> {
  let summary = "Ends the run with a status unless all indices were in range";
  let arguments = (ins 0DTensorOf<[I1]>:$condition);
  let assemblyFormat = "$condition attr-dict `:` type($condition)";
}

def NN_DirectiveOp : NN_Op<"directive", [HasParent<"::mlir::ModuleOp">]> {
  let summary = "One directive of a `schedule` block";
  let description = [{
    `names` and `values` are its arguments in order: `tile(row=8)` has the name
    `row` and the value 8. A bare name has the value 0, and a bare number the
    empty name.

    ```mlir
    nn.directive "cpu" "layer1.*" "tile" ["row"] [8]
    ```
  }];
  let arguments = (ins StrAttr:$target, StrAttr:$selector, StrAttr:$kind,
                       StrArrayAttr:$names, DenseI64ArrayAttr:$values);
  let assemblyFormat = "$target $selector $kind $names $values attr-dict";
  let hasVerifier = 1;
}

#endif // PANTILE_DIALECT_NN_IR_NNOPS_TD
