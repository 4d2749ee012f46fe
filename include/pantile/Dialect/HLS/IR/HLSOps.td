//===- HLSOps.td - The hls dialect -------------------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_HLS_IR_HLSOPS_TD
#define PANTILE_DIALECT_HLS_IR_HLSOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def HLS_Dialect : Dialect {
  let name = "hls";
  let cppNamespace = "::pantile::hls";
  let summary = "The structure of a design for high-level synthesis";
  let description = [{
    Loops and arithmetic stay in `scf` and `arith`. This dialect adds what makes
    them hardware: memories, ports and pipelines. Every pragma in the emitted
    C++ is one of these ops, so the printer decides nothing.
  }];
}

class HLS_Op<string mnemonic, list<Trait> traits = []>
    : Op<HLS_Dialect, mnemonic, traits>;

def HLS_Array : StaticShapeMemRefOf<[AnySignlessInteger, F32, F64]>;

def HLS_RamOp : HLS_Op<"ram"> {
  let summary = "An array in on-chip memory";
  let results = (outs Res<HLS_Array, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def HLS_RomOp : HLS_Op<"rom", [Pure]> {
  let summary = "Weights that are part of the bitstream";
  let description = [{
    The contents are those of the result of `@prepare` with this number.

    ```mlir
    %weights = hls.rom 0 : memref<150xf32>
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$prepared);
  let results = (outs HLS_Array:$result);
  let assemblyFormat = "$prepared attr-dict `:` type($result)";
}

def HLS_PortOp : HLS_Op<"port", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Makes an argument of the top function an AXI master";
  let description = [{
    Ports with different `bundle` numbers can be used at the same time.
  }];
  let arguments = (ins HLS_Array:$array, I64Attr:$bundle);
  let assemblyFormat = "$array `bundle` $bundle attr-dict `:` type($array)";
}

def HLS_ControlOp : HLS_Op<"control", [HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Lets a host start the top function through AXI-Lite";
  let assemblyFormat = "attr-dict";
}

def HLS_PipelineOp : HLS_Op<"pipeline", [HasParent<"::mlir::scf::ForOp">]> {
  let summary = "Asks that its loop start an iteration every `interval` cycles";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$interval);
  let assemblyFormat = "$interval attr-dict";
}

#endif // PANTILE_DIALECT_HLS_IR_HLSOPS_TD
