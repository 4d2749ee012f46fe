//===- Passes.td - Passes from one dialect to another ------*- tablegen -*-===//

#ifndef PANTILE_CONVERSION_PASSES_TD
#define PANTILE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertNNToLinalgPass : Pass<"convert-nn-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Form one function of linalg ops for each kernel";
  let description = [{
    Needs layouts and hoisted weights. Each `kernel.group` becomes a private
    function that takes flat buffers, the one it writes last, and ends in an
    elementwise op. The model becomes a list of calls, with a `memref.alloc` for
    each tensor between two kernels and a further argument for each result.

    linalg cannot say an ordered op, whose kernel is loops over its buffers.
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect", "::pantile::kernel::KernelDialect"
  ];
}

def ConvertLinalgToDataflowPass : Pass<"convert-linalg-to-dataflow", "::mlir::ModuleOp"> {
  let summary = "Turn a model's kernels into processes joined by streams";
  let description = [{
    Each kernel holds at most one reduction and the elementwise op after it, and
    is unrolled as its `hls.unroll` says. An input that is used again is kept in a
    circular buffer, banked for the reads of one iteration. Weights become ROM,
    and the model's inputs and results become ports.
  }];
  let options = [Option<"axis", "axis", "bool", "false", "Make the ports AXI-Stream, not AXI masters">];
  let dependentDialects = ["::mlir::math::MathDialect", "::pantile::hls::HLSDialect"];
}

def ConvertLinalgToPipelinePass : Pass<"convert-linalg-to-pipeline", "::mlir::ModuleOp"> {
  let summary = "Unroll a whole model into one pipeline";
  let description = [{
    Tensors become wires and weights become constants, so nothing waits in a
    memory or a FIFO. A frame enters every `interval` cycles, or as often as the
    ports allow, and an operator is shared among that many uses.
  }];
  let options = [
    Option<"axis", "axis", "bool", "false", "Make the ports AXI-Stream, not AXI masters">,
    Option<"interval", "interval", "int64_t", "1", "The fewest cycles between frames">];
  let dependentDialects = ["::pantile::hls::HLSDialect"];
}

def ConvertLinalgToEnginePass : Pass<"convert-linalg-to-engine", "::mlir::ModuleOp"> {
  let summary = "Merge a model's kernels into one engine that runs them tile by tile";
  let description = [{
    The module's `hls.engine` gives the size of the hardware. Tensors lie off
    chip. Each kernel becomes a layer: a column in the tables of sizes, strides
    and addresses that steer the engine's stages. Kernels with equal bodies share
    a datapath, and those that multiply by weights share one array.
  }];
  let dependentDialects = ["::pantile::hls::HLSDialect"];
}

#endif // PANTILE_CONVERSION_PASSES_TD
