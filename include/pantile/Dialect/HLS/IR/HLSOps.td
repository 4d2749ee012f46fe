//===- HLSOps.td - The hls dialect -------------------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_HLS_IR_HLSOPS_TD
#define PANTILE_DIALECT_HLS_IR_HLSOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def HLS_Dialect : Dialect {
  let name = "hls";
  let cppNamespace = "::pantile::hls";
  let summary = "The structure of a design for high-level synthesis";
  let description = [{
    Loops and arithmetic stay in `affine` and `arith`. This dialect adds what
    makes them hardware: streams, memories, ports and pipelines. Every pragma in
    the emitted C++ is one of these ops, so the estimator, the legality check and
    the printer all describe the same design.

    All control is affine. Which iterations read or write a stream can therefore
    be worked out without any data, and so can the cycle in which they do.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect"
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

def HLS_ChannelType : TypeDef<HLS_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "A FIFO or a port";
  let description = [{
    One frame is `words` words of `width` elements each.

    ```mlir
    !hls.channel<fifo 196 x 4 of f32>
    ```
  }];
  let parameters = (ins EnumParameter<HLS_Link>:$link, "int64_t":$words,
                        "int64_t":$width, "::mlir::Type":$element);
  let assemblyFormat = "`<` $link $words `x` $width `of` $element `>`";
  let extraClassDeclaration = [{
    bool isPort() const { return getLink() != Link::Fifo; }
    int64_t getBits() const { return getWidth() * getElement().getIntOrFloatBitWidth(); }
  }];
}

class HLS_Op<string mnemonic, list<Trait> traits = []>
    : Op<HLS_Dialect, mnemonic, traits>;

def HLS_Array : StaticShapeMemRefOf<[AnySignlessInteger, F32, F64]>;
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

def HLS_RomOp : HLS_Op<"rom", [Pure]> {
  let summary = "Weights that are part of the bitstream";
  let description = [{
    Banked like `hls.ram`. Bank `b` holds at address `a` the element
    `contents(a) + offsets[b]` of the result of `@prepare` with the number
    `prepared`, or zero if there is no such element. So weights lie in the order
    that they are read.
  }];
  let arguments = (ins StrAttr:$label, HLS_Storage:$storage, I64Attr:$prepared,
                       AffineMapAttr:$contents, DenseI64ArrayAttr:$offsets);
  let results = (outs HLS_Array:$result);
  let assemblyFormat = "$label $storage attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Directives
//===----------------------------------------------------------------------===//

def HLS_DataflowOp : HLS_Op<"dataflow", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Makes the calls of its function processes that run side by side";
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
  let summary = "Lets a host start the top function through AXI-Lite";
  let assemblyFormat = "attr-dict";
}

def HLS_PipelineOp : HLS_Op<"pipeline", [HasParent<"::mlir::affine::AffineForOp">]> {
  let summary = "Asks that its loop start an iteration every `interval` cycles";
  let description = [{
    The loops that are perfectly nested around it are flattened into it. While it
    waits for a channel, the iterations in flight go on.
  }];
  let arguments = (ins HLS_Positive:$interval);
  let assemblyFormat = "$interval attr-dict";
}

def HLS_DependenceOp : HLS_Op<"dependence", [HasParent<"::mlir::affine::AffineForOp">]> {
  let summary = "Promises that uses of one address are `distance` iterations apart";
  let arguments = (ins HLS_Array:$array, HLS_Positive:$distance);
  let assemblyFormat = "$array `distance` $distance attr-dict `:` type($array)";
}

#endif // PANTILE_DIALECT_HLS_IR_HLSOPS_TD
