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
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::pantile::kernel::KernelDialect"
  ];
}

def ConvertLoopsToHLSPass : Pass<"convert-loops-to-hls", "::mlir::func::FuncOp"> {
  let summary = "Give the loops and buffers of a model their hardware form";
  let description = [{
    Takes kernels as plain loops of fixed size. Buffers become RAM, weights
    become ROM, and the model's inputs and results become ports. Each innermost
    loop is pipelined, and strided views become index arithmetic.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::pantile::hls::HLSDialect"];
}

#endif // PANTILE_CONVERSION_PASSES_TD
