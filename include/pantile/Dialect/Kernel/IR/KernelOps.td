//===- KernelOps.td - The kernel dialect -------------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_KERNEL_IR_KERNELOPS_TD
#define PANTILE_DIALECT_KERNEL_IR_KERNELOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/TilingInterface.td"
include "pantile/Dialect/NN/IR/NNBase.td"
include "pantile/Dialect/NN/IR/NNInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::pantile::kernel";
  let summary = "Schedules, layouts, and what linalg lacks to form kernels";
  let description = [{
    Planning passes record their decisions as the attributes of this dialect,
    and other passes only carry them out.

    Tensors keep their logical shape at every stage. Where they lie in memory
    is a `#kernel.layout`, so two layers with different layouts are still two
    plain linalg ops that upstream tiling and fusion understand.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = [
    "::pantile::nn::NNDialect", "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

class Kernel_Attr<string name, string attrMnemonic>
    : AttrDef<Kernel_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

defvar Ints = "::mlir::DenseI64ArrayAttr";
class IntOr<string value> : DefaultValuedParameter<"int64_t", value>;
def Flag : DefaultValuedParameter<"bool", "false">;

def Kernel_LayoutAttr : Kernel_Attr<"Layout", "layout"> {
  let summary = "Where each element of a tensor lies in its buffer";
  let description = [{
    Element `i` is at `offset + sum(i[d] * steps[d])`, counted in elements. One
    dimension may be cut into blocks: it then adds
    `i % size * steps[dim] + i / size * step`.

    ```mlir
    #kernel.layout<[64, 1] block 1 by 64 step 4096>
    #kernel.layout<[768, 1] + 1536>
    ```
  }];
  let parameters = (ins "::pantile::nn::Size":$offset,
                        ArrayRefParameter<"::pantile::nn::Size">:$steps,
                        "int64_t":$blockDim, "int64_t":$blockSize,
                        "int64_t":$blockStep);
  let builders = [
    AttrBuilder<(ins "const ::pantile::nn::Strides &":$strides), [{
      return $_get($_ctxt, strides.offset, strides.steps, -1, 0, 0);
    }]>
  ];
  let assemblyFormat = ?;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    bool isBlocked() const { return getBlockDim() >= 0; }
    nn::Strides getStrides() const {
      return {getOffset(), nn::Shape(getSteps())};
    }
    /// The dimensions from outermost to innermost. Those of size 1 come first.
    llvm::SmallVector<int64_t> getOrder(llvm::ArrayRef<nn::Size> shape) const;
    /// The elements that a buffer needs to hold a tensor of `shape`.
    int64_t getExtent(llvm::ArrayRef<nn::Size> shape) const;
  }];
}

def Kernel_RegistersAttr : Kernel_Attr<"Registers", "registers"> {
  let summary = "How the points of a loop nest map onto vector registers";
  let description = [{
    The register tile is `height` rows of `vectors` vectors with `lanes` lanes
    each. The lanes run along the loop `vector` (-1 for none), and the rows
    along the loops `rows`, taken as one. `order` nests the loops, outermost
    first, and `unroll` has a factor for each reduction loop. Weights are
    packed in blocks of `block` along the vector loop, and with `prefetch` the
    next block is fetched while this one is in use. A `sparse` sum of products
    skips the terms whose first factor is zero.
  }];
  let parameters = (ins "int64_t":$vector, "int64_t":$lanes,
                        "int64_t":$vectors, Ints:$rows, "int64_t":$height,
                        Ints:$order, Ints:$unroll, IntOr<"0">:$block,
                        Flag:$prefetch, Flag:$sparse);
}

def Kernel_TilingAttr : Kernel_Attr<"Tiling", "tiling"> {
  let summary = "Loops to put around an op";
  let description = [{
    There is one loop for each entry, outermost first. It advances the op's
    loop `loops[i]` by `steps[i]` and is labelled `names[i]`. A loop may appear
    twice: once for its tiles and once for the points of a tile.
  }];
  let parameters = (ins "::mlir::ArrayAttr":$names, Ints:$loops, Ints:$steps);
  let genVerifyDecl = 1;
}

def Kernel_WinogradAttr : Kernel_Attr<"Winograd", "winograd"> {
  let summary = "The form F(tile, taps) of Winograd's algorithm";
  let description = [{
    Each list has an entry for rows and one for columns. Along each, `tile`
    outputs take `tile + taps - 1` multiplications. With `strides`, the inputs
    and taps at each offset within a stride have a transform of their own.
  }];
  let parameters = (ins Ints:$tile, Ints:$taps, OptionalParameter<Ints>:$strides);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The most points for which a transform is accurate enough in f32.
    static constexpr int64_t kMaxPoints = 8;
    /// The largest tile that stays within them.
    static int64_t getLargestTile(int64_t taps, int64_t stride) {
      return taps <= stride ? 1 : kMaxPoints - (taps - 1) / stride;
    }
    int64_t getStride(unsigned axis) const {
      return getStrides() ? getStrides()[axis] : 1;
    }
    /// The multiplications of a tile, and the inputs that it reads.
    int64_t getPoints(unsigned axis) const {
      return (getTile()[axis] - 1) * getStride(axis) + getTaps()[axis];
    }
  }];
}

def Kernel_RequestAttr : Kernel_Attr<"Request", "request"> {
  let summary = "What the user's `schedule` block asks of an op";
  let description = [{
    `tile` and `unroll` have an entry for each loop, 0 where nothing is asked.
    `order` lists the innermost loops. `winograd` is 0 for the direct
    algorithm, 1 for any Winograd form, and otherwise the tile size. `fuse` is 1
    to compute the op's producers inside its tiles and 0 to keep it alone. An
    absent field, or -1, leaves the choice to the planner.
  }];
  let parameters = (ins OptionalParameter<Ints>:$tile,
                        OptionalParameter<Ints>:$order,
                        OptionalParameter<Ints>:$unroll, IntOr<"-1">:$vector,
                        IntOr<"-1">:$winograd, IntOr<"-1">:$fuse,
                        OptionalParameter<"::mlir::LocationAttr">:$source);
  let extraClassDeclaration = [{
    /// Whether the user shapes the loops, which the planner must then keep.
    bool shapesLoops() const { return getTile() || getOrder() || getUnroll(); }
  }];
}

//===----------------------------------------------------------------------===//
// Ops of the graph
//===----------------------------------------------------------------------===//

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

class Kernel_WinogradOp<string mnemonic> : Kernel_Op<mnemonic, [
    Pure, DeclareOpInterfaceMethods<NN_InferShapeOpInterface>,
    DeclareOpInterfaceMethods<NN_LoopNestOpInterface, ["buildIteration"]>]> {
  let results = (outs NN_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Kernel_WinogradInputOp : Kernel_WinogradOp<"winograd_input"> {
  let summary = "Transform of overlapping input tiles into Winograd's domain";
  let description = [{
    Turns `[batch, channel, row, col]` into
    `[point row, point col, batch, channel, tile row, tile col]`. The last
    tiles read zeros beyond the padding.
  }];
  let arguments = (ins NN_Tensor:$input, Kernel_WinogradAttr:$form,
                       DenseI64ArrayAttr:$pad_before,
                       DenseI64ArrayAttr:$pad_after);
}

def Kernel_WinogradOutputOp : Kernel_WinogradOp<"winograd_output"> {
  let summary = "Transform of products back from Winograd's domain";
  let description = [{
    Turns `[point row, point col, batch, channel, tile row, tile col]` into
    `[batch, channel, row, col]`, of which `size` gives the last two.
  }];
  let arguments = (ins NN_Tensor:$input, Kernel_WinogradAttr:$form,
                       NN_Sizes:$size);
}

//===----------------------------------------------------------------------===//
// Ops of a kernel
//===----------------------------------------------------------------------===//

def Kernel_Buffer : MemRefRankOf<[AnySignlessInteger, AnyFloat], [1]>;

def Kernel_SymbolOp : Kernel_Op<"symbol", [Pure]> {
  let summary = "The value that a dynamic size has in this run";
  let arguments = (ins NN_SymbolAttr:$symbol);
  let results = (outs Index:$result);
  let assemblyFormat = "$symbol attr-dict";
}

def Kernel_ViewOp : Kernel_Op<"view", [Pure,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "A buffer seen as a tensor";
  let description = [{
    A kernel never writes to memory that it reads, so a view has one value for
    the whole kernel.

    ```mlir
    %x = kernel.view %buffer[%batch] <[64, 1]> : memref<512xf32> to tensor<?x64xf32>
    ```
  }];
  let arguments = (ins Kernel_Buffer:$buffer, Variadic<Index>:$dynamic_sizes,
                       Kernel_LayoutAttr:$layout);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $buffer (`[` $dynamic_sizes^ `]`)? $layout attr-dict `:` type($buffer) `to`
    type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_CommitOp : Kernel_Op<"commit",
    [AllTypesMatch<["value", "destination"]>]> {
  let summary = "Makes a value the contents of the view that it was computed into";
  let arguments = (ins AnyRankedTensor:$value, AnyRankedTensor:$destination);
  let assemblyFormat = "$value `to` $destination attr-dict `:` type($value)";
}

def Kernel_AttentionOp : Kernel_Op<"attention", [
    Pure, DestinationStyleOpInterface, AllTypesMatch<["init", "result"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>,
    DeclareOpInterfaceMethods<TilingInterface, [
        "getLoopIteratorTypes", "getIterationDomain", "getTiledImplementation",
        "getResultTilePosition", "generateResultTileValue"]>]> {
  let summary = "Attention in a form that can be tiled";
  let description = [{
    `inputs` are those of `nn.attention`, and `maps` index them by the dimensions
    of the result, then the key and the channel. With `causal`, query `i` sees the
    keys up to `diagonal + i`, which stays true of each tile. A mask of i8 is a
    boolean one. Only the result's dimensions can be tiled: the keys are taken
    `key_block` at a time when the op is decomposed.
  }];
  let arguments = (ins AnyRankedTensor:$init, Index:$diagonal,
                       Variadic<AnyRankedTensor>:$inputs, AffineMapArrayAttr:$maps,
                       F32Attr:$scale, F32Attr:$fill, UnitAttr:$causal,
                       UnitAttr:$zero_empty_rows,
                       ConfinedAttr<I64Attr, [IntPositive]>:$key_block);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `diagonal` $diagonal `outs` `(` $init
    `:` type($init) `)` attr-dict
  }];
  let extraClassDeclaration = [{
    mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
    mlir::AffineMap getMap(unsigned input) {
      return llvm::cast<mlir::AffineMapAttr>(getMaps()[input]).getValue();
    }
  }];
  let hasVerifier = 1;
}

def Kernel_ArenaOp : Kernel_Op<"arena"> {
  let summary = "The memory that the runtime keeps for this function";
  let description = [{
    In a model it belongs to the instance, and in a kernel to the thread.
  }];
  let results = (outs MemRefRankOf<[I8], [1]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Kernel_NextTaskOp : Kernel_Op<"next_task"> {
  let summary = "Claims one of a kernel's tasks for this thread";
  let description = [{
    Each number below `count` is given out once. Once none is left the result
    is -1. A thread gets consecutive numbers for as long as it can.
  }];
  let arguments = (ins Index:$count);
  let results = (outs Index:$result);
  let assemblyFormat = "`of` $count attr-dict";
}

def Kernel_CheckOp : Kernel_Op<"check"> {
  let summary = "Ends the run with a status if the buffer holds zero";
  let arguments = (ins Kernel_Buffer:$flag);
  let assemblyFormat = "$flag attr-dict `:` type($flag)";
}

#endif // PANTILE_DIALECT_KERNEL_IR_KERNELOPS_TD
