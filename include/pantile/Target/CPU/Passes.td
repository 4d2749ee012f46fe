//===- Passes.td - Passes of the CPU back end --------------*- tablegen -*-===//

#ifndef PANTILE_TARGET_CPU_PASSES_TD
#define PANTILE_TARGET_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPU_PlanPass<string flag> : Pass<flag, "::mlir::func::FuncOp"> {
  let options = [Option<"cpu", "cpu", "std::string", [{"x86-64-v4"}],
                        "The CPU to plan for">];
  let dependentDialects = ["::pantile::kernel::KernelDialect"];
}

def NarrowWeightsPass : CPU_PlanPass<"cpu-narrow-weights"> {
  let summary = "Store a matrix in the narrower type that holds it exactly";
  let description = [{
    A product with few rows, or one that decodes, takes a parameter that has an
    `nn.exact_type` in that type. It is widened in registers, and the arithmetic
    stays f32. Weights that fit the cache stay as they are.
  }];
}

def PlanAlgorithmsPass : CPU_PlanPass<"cpu-plan-algorithms"> {
  let summary = "Choose between the direct and Winograd's algorithms";
  let description = [{
    Gives a convolution the `kernel.to_winograd` form that is estimated to be
    fastest, if one beats the direct algorithm. A larger tile multiplies less
    but has larger weights, so small maps with many channels get small tiles.
    On a CPU with separate adders, large products with weights that the user has
    not scheduled are marked `kernel.paired`. A bf16 product goes
    back to f32 where that is estimated to be faster.
  }];
  let options = [Option<"cpu", "cpu", "std::string", [{"x86-64-v4"}], "The CPU to plan for">,
                 ListOption<"inaccurate", "inaccurate", "std::string",
                            "The paths of layers that must be direct">];
}

def GroupProductsPass : CPU_PlanPass<"cpu-group-products"> {
  let summary = "Shape narrow products for the CPU's dot instructions";
  let description = [{
    A product of 8-bit integers or of bf16 with a weight becomes an `nn.index`
    marked `kernel.dot`, whose last loop holds the terms that fill 32 bits.
    Without VNNI the integers are first widened to 16 bits. A product whose
    loops the user has scheduled stays as it is.
  }];
}

def PlanRegistersPass : CPU_PlanPass<"cpu-plan-registers"> {
  let summary = "Choose the register tile of each contraction";
  let description = [{
    Tries each loop as the vector loop, with each tile that fits the registers,
    and records the fastest as `kernel.registers`. Layout follows from it.
  }];
}

def PlanKernelsPass : CPU_PlanPass<"cpu-plan-kernels"> {
  let summary = "Group ops into kernels and choose their tiles";
  let description = [{
    Needs layouts. Each reduction takes the elementwise ops after it. Groups
    then merge, best gain first, for as long as the traffic saved outweighs the
    work done twice. Each is cut into tasks that fit the cache and can share
    out among threads. No choice depends on the number of threads, so results do
    not either.
  }];
}

def LiftOffsetsPass : Pass<"cpu-lift-offsets", "::mlir::ModuleOp"> {
  let summary = "Move the fixed offsets of views from kernels to their calls";
  let description = [{
    Needs one call for each kernel. The call's `kernel.offsets` says how many bytes
    into each buffer the kernel's argument starts. Kernels that differ only in
    where their tensors lie, as the steps of a recurrent layer do, are then equal.
  }];
}

def VectorizePass : Pass<"cpu-vectorize", "::mlir::func::FuncOp"> {
  let summary = "Generate vector code on buffers for a tiled kernel";
  let description = [{
    One generator turns each `linalg.generic` into register tiles, with the
    elementwise op after a reduction applied before the store. Tensors inside
    the kernel become scratch memory the size of one tile, and the task loops
    become one loop that claims tasks.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
    "::pantile::kernel::KernelDialect"
  ];
}

def ExpandMathPass : Pass<"cpu-expand-math", "::mlir::func::FuncOp"> {
  let summary = "Replace math functions by polynomials";
  let description = [{
    The output may need only libc, and a call for each lane would be slow.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::vector::VectorDialect"
  ];
}

def PlanArenaPass : Pass<"cpu-plan-arena", "::mlir::func::FuncOp"> {
  let summary = "Place all the buffers of a function in one";
  let description = [{
    Replaces each `memref.alloc` by a view into a `kernel.arena`. Between
    kernels, buffers that are never live together share memory.
  }];
  let dependentDialects = ["::pantile::kernel::KernelDialect"];
}

def ConvertKernelsToLLVMPass : Pass<"cpu-convert-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower kernels to LLVM functions that the runtime can call";
  let description = [{
    Every kernel gets the same signature: its buffers, the dynamic sizes, the
    runtime's worker and its scratch memory. Public functions are erased; they become tables instead.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // PANTILE_TARGET_CPU_PASSES_TD
