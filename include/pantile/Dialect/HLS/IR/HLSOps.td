//===- HLSOps.td - The hls dialect -------------------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_HLS_IR_HLSOPS_TD
#define PANTILE_DIALECT_HLS_IR_HLSOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def HLS_Dialect : Dialect {
  let name = "hls";
  let cppNamespace = "::pantile::hls";
  let summary = "The structure of a design for high-level synthesis";
  let description = [{
    Loops and arithmetic stay in `affine`, `scf` and `arith`. This dialect adds what
    makes them hardware: streams, memories, ports and pipelines. Every pragma in
    the emitted C++ is one of these ops, so the estimator, the legality check and
    the printer all describe the same design.

    No control depends on data. Which iterations read or write a stream can
    therefore be worked out from the IR, and so can the cycle in which they do.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

class HLS_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::pantile::hls";
}

def HLS_Link : HLS_Enum<"Link", "kind of channel", [
  I32EnumAttrCase<"Fifo", 0, "fifo">, I32EnumAttrCase<"Master", 1, "m_axi">,
  I32EnumAttrCase<"Axis", 2, "axis">]>;

def HLS_Storage : HLS_Enum<"Storage", "kind of memory", [
  I32EnumAttrCase<"Registers", 0, "registers">, I32EnumAttrCase<"Lut", 1, "lutram">,
  I32EnumAttrCase<"Block", 2, "bram">, I32EnumAttrCase<"Ultra", 3, "uram">]>;

def HLS_Contents : HLS_Enum<"Contents", "use of a part of memory", [
  I32EnumAttrCase<"Weights", 0, "weights">, I32EnumAttrCase<"Input", 1, "input">,
  I32EnumAttrCase<"Output", 2, "output">, I32EnumAttrCase<"State", 3, "state">,
  I32EnumAttrCase<"NextState", 4, "next_state">, I32EnumAttrCase<"Check", 5, "check">]>;

def HLS_ChannelType : TypeDef<HLS_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "A FIFO or a port";
  let description = [{
    One frame is `words` words of `width` elements each. For the ports of an
    engine, `words` is the size of the memory that they reach.

    ```mlir
    !hls.channel<fifo 196 x 4 of f32>
    ```
  }];
  let parameters = (ins EnumParameter<HLS_Link>:$link, "int64_t":$words,
                        "int64_t":$width, "::mlir::Type":$element);
  let assemblyFormat = "`<` $link $words `x` $width `of` $element `>`";
  let extraClassDeclaration = [{
    bool isPort() const { return getLink() != Link::Fifo; }
    int64_t getBits() const;
  }];
}

class HLS_Op<string mnemonic, list<Trait> traits = []>
    : Op<HLS_Dialect, mnemonic, traits>;

// Raw bytes, the first in the lowest bits of the first lane.
def HLS_Word : VectorOfRankAndType<[1], [I32]>;
def HLS_Array : StaticShapeMemRefOf<[AnySignlessInteger, BF16, F32, F64, HLS_Word]>;
def HLS_Positive : ConfinedAttr<I64Attr, [IntPositive]>;

//===----------------------------------------------------------------------===//
// Channels
//===----------------------------------------------------------------------===//

def HLS_StreamOp : HLS_Op<"stream"> {
  let summary = "A FIFO between two processes, which holds `depth` words";
  let arguments = (ins StrAttr:$label, HLS_Positive:$depth);
  let results = (outs HLS_ChannelType:$result);
  let assemblyFormat = "$label `depth` $depth attr-dict `:` type($result)";
}

def HLS_ReadOp : HLS_Op<"read"> {
  let summary = "Takes the next word of a channel, waiting for it if need be";
  let description = [{
    For a port, `index` says which word of the frame this is.
  }];
  let arguments = (ins HLS_ChannelType:$channel, Optional<Index>:$index);
  let results = (outs Variadic<AnyType>:$elements);
  let assemblyFormat = [{
    $channel (`[` $index^ `]`)? attr-dict `:` type($channel) `->` type($elements)
  }];
  let hasVerifier = 1;
}

def HLS_WriteOp : HLS_Op<"write", [AttrSizedOperandSegments]> {
  let summary = "Puts a word into a channel, waiting for room if need be";
  let arguments = (ins HLS_ChannelType:$channel, Optional<Index>:$index,
                       Variadic<AnyType>:$elements);
  let assemblyFormat = [{
    $elements `to` $channel (`[` $index^ `]`)? attr-dict `:` type($elements) `->`
    type($channel)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Memories
//===----------------------------------------------------------------------===//

def HLS_RamOp : HLS_Op<"ram"> {
  let summary = "An array in on-chip memory";
  let description = [{
    The first dimension is the address. All others are partitioned completely, so
    each of their elements is a bank with one read port and one write port.
    Registers have no limit on ports.

    ```mlir
    %rows = hls.ram "rows" bram : memref<1024x3x4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, HLS_Storage:$storage);
  let results = (outs Res<HLS_Array, "", [MemAlloc]>:$result);
  let assemblyFormat = "$label $storage attr-dict `:` type($result)";
}

def HLS_PingPongOp : HLS_Op<"ping_pong"> {
  let summary = "An array between two processes";
  let description = [{
    Banked like `hls.ram`. There are two copies, so that one process fills the
    next while the other reads the last.
  }];
  let arguments = (ins StrAttr:$label, HLS_Storage:$storage);
  let results = (outs HLS_Array:$result);
  let assemblyFormat = "$label $storage attr-dict `:` type($result)";
}

def HLS_TableOp : HLS_Op<"table", [Pure]> {
  let summary = "A number that differs from layer to layer";
  let description = [{
    ```mlir
    %rows = hls.table "rows" [%layer] [112, 56, 56]
    ```
  }];
  let arguments = (ins StrAttr:$label, Index:$layer, DenseI64ArrayAttr:$values);
  let results = (outs Index:$result);
  let assemblyFormat = "$label ` ` `[` $layer `]` $values attr-dict";
}

def HLS_SegmentOp : HLS_Op<"segment", [HasParent<"::mlir::ModuleOp">]> {
  let summary = "A part of an engine's off-chip memory that its host must know";
  let description = [{
    It holds input, output or state `number`, or result `number` of `@prepare`. A
    check is a byte that is zero after a run with an index out of range.

    With `packing`, weights are reordered on their way in. The first entry is
    the element to start from. Each five after it are a loop: its size, its step
    in the source, a block size, and the steps of a block and of a point in the
    segment. What lies beyond the source is zero. An `i4` is the high half of a
    byte of the source.
  }];
  let arguments = (ins HLS_Contents:$contents, I64Attr:$number, I64Attr:$offset, I64Attr:$bytes,
                       TypeAttr:$element, OptionalAttr<DenseI64ArrayAttr>:$packing);
  let assemblyFormat = "$contents $number `at` $offset `bytes` $bytes `of` $element attr-dict";
}

def HLS_RomOp : HLS_Op<"rom", [Pure]> {
  let summary = "Weights that are part of the bitstream";
  let description = [{
    Banked like `hls.ram`. Bank `b` holds at address `a` the element
    `contents(a) + offsets[b]` of the result of `@prepare` with the number
    `prepared`, or zero if there is no such element. So weights lie in the order
    that they are read. An `i4` is the high half of a byte.
  }];
  let arguments = (ins StrAttr:$label, HLS_Storage:$storage, I64Attr:$prepared,
                       AffineMapAttr:$contents, DenseI64ArrayAttr:$offsets);
  let results = (outs HLS_Array:$result);
  let assemblyFormat = "$label $storage attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Words
//===----------------------------------------------------------------------===//

def HLS_ElementOp : HLS_Op<"element", [Pure]> {
  let summary = "One element of a word, counted in the result's type";
  let description = [{
    The index is a constant once lanes are unrolled, so this is only wires.
  }];
  let arguments = (ins HLS_Word:$word, Index:$index);
  let results = (outs AnyTypeOf<[AnySignlessInteger, BF16, F32, F64]>:$result);
  let assemblyFormat = "$word `[` $index `]` attr-dict `:` type($word) `->` type($result)";
}

class HLS_PairOp<string mnemonic>
    : HLS_Op<mnemonic, [Pure, AllTypesMatch<["low", "high", "result"]>]> {
  let arguments = (ins HLS_Word:$low, HLS_Word:$high, Index:$bytes, HLS_Positive:$granule);
  let results = (outs HLS_Word:$result);
  let assemblyFormat = "$low `,` $high `at` $bytes `by` $granule attr-dict `:` type($result)";
}

def HLS_ShiftOp : HLS_PairOp<"shift"> {
  let summary = "The word that starts `bytes` into two consecutive words";
  let description = [{
    `bytes` is a multiple of `granule`, which sets the size of the shifter.
  }];
}

def HLS_SpliceOp : HLS_PairOp<"splice"> {
  let summary = "The first `bytes` of one word, and the rest of another";
}

def HLS_LanesOp : HLS_Op<"lanes", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "`count` copies of a datapath, side by side";
  let description = [{
    Copy `i` yields element `i` of each result. Any bytes after those are zero.

    ```mlir
    %doubled = hls.lanes 16 -> vector<16xi32> {
    ^bb0(%lane: index):
      %x = hls.element %word[%lane] : vector<16xi32> -> f32
      %y = arith.addf %x, %x : f32
      hls.yield %y : f32
    }
    ```
  }];
  let arguments = (ins HLS_Positive:$count);
  let results = (outs Variadic<HLS_Word>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count `->` type($results) $region attr-dict";
  let hasRegionVerifier = 1;
}

def HLS_WalkOp : HLS_Op<"walk", [RecursiveMemoryEffects, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "A loop nest with run-time bounds, as a single loop";
  let description = [{
    Vitis flattens no nest whose inner bounds vary. `trips` has a positive count
    for each level, outermost first. The body's arguments are cursors: each has a
    start and, in `strides`, a stride for every level. They advance by additions
    alone.
  }];
  let arguments = (ins StrArrayAttr:$labels, Variadic<Index>:$trips, Variadic<Index>:$starts,
                       Variadic<Index>:$strides);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $labels `trips` `(` $trips `)` `from` `(` $starts `)` `by` `(` $strides `)` $region attr-dict
  }];
  let hasRegionVerifier = 1;
}

def HLS_YieldOp : HLS_Op<"yield", [Pure, Terminator, ParentOneOf<["LanesOp", "WalkOp"]>]> {
  let summary = "Ends a lane or an iteration";
  let arguments = (ins Variadic<AnyType>:$elements);
  let assemblyFormat = "attr-dict ($elements^ `:` type($elements))?";
}

//===----------------------------------------------------------------------===//
// Directives
//===----------------------------------------------------------------------===//

def InLoop : ParentOneOf<["::mlir::affine::AffineForOp", "::mlir::scf::ForOp", "WalkOp"]>;

def HLS_DataflowOp : HLS_Op<"dataflow", [ParentOneOf<["::mlir::func::FuncOp", "::mlir::scf::ForOp"]>]> {
  let summary = "Makes the calls of its block processes that run side by side";
  let assemblyFormat = "attr-dict";
}

def HLS_InterfaceOp : HLS_Op<"interface", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Makes an argument of the top function a port";
  let description = [{
    AXI masters with different `bundle` numbers can be used at the same time.
  }];
  let arguments = (ins HLS_ChannelType:$port, I64Attr:$bundle);
  let assemblyFormat = "$port `bundle` $bundle attr-dict `:` type($port)";
}

def HLS_ControlOp : HLS_Op<"control", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Lets a host set `sizes` and start the top function through AXI-Lite";
  let arguments = (ins Variadic<Index>:$sizes);
  let assemblyFormat = "$sizes attr-dict";
}

def HLS_SequentialOp : HLS_Op<"sequential", [InLoop]> {
  let summary = "Keeps its loop from being pipelined";
  let assemblyFormat = "attr-dict";
}

def HLS_ShareOp : HLS_Op<"share", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Gives the products of indices outside its function's loops one multiplier";
  let assemblyFormat = "attr-dict";
}

def HLS_PipelineOp : HLS_Op<"pipeline", [InLoop]> {
  let summary = "Asks that its loop start an iteration every `interval` cycles";
  let description = [{
    The loops that are perfectly nested around it are flattened into it. While it
    waits for a channel, the iterations in flight go on.
  }];
  let arguments = (ins HLS_Positive:$interval);
  let assemblyFormat = "$interval attr-dict";
}

def HLS_DependenceOp : HLS_Op<"dependence", [InLoop]> {
  let summary = "Promises that uses of one address are `distance` iterations apart";
  let arguments = (ins HLS_Array:$array, HLS_Positive:$distance);
  let assemblyFormat = "$array `distance` $distance attr-dict `:` type($array)";
}

#endif // PANTILE_DIALECT_HLS_IR_HLSOPS_TD
