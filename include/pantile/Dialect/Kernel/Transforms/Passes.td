//===- Passes.td - Passes that carry out a plan ------------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Kernel_Pass<string flag, string op = "::mlir::func::FuncOp">
    : Pass<flag, op> {
  let dependentDialects = ["::pantile::kernel::KernelDialect"];
}

def ApplyDirectivesPass
    : Kernel_Pass<"kernel-apply-directives", "::mlir::ModuleOp"> {
  let summary = "Attach the user's schedule to the ops that it selects";
  let description = [{
    Checks each `nn.directive` for `target` and records it as a
    `kernel.request`. A selector picks the ops whose path, or a leading part of
    it, matches. Of those, a directive applies to the ones that have the loops
    it names, and it is an error if there are none. Later directives win. All
    directives are removed, those of other targets too.
  }];
  let options = [Option<"target", "target", "std::string", [{"cpu"}],
                        "The target whose directives apply">];
}

def ProbeWinogradPass : Kernel_Pass<"kernel-probe-winograd", "::mlir::ModuleOp"> {
  let summary = "Add a function that measures the error of each Winograd layer";
  let description = [{
    Each result of `@probe.winograd` is the largest difference between the
    planned form and the direct algorithm on one seeded tile, relative to the
    largest output. It has the path of its convolution.
  }];
}

def ExpandWinogradPass : Kernel_Pass<"kernel-expand-winograd"> {
  let summary = "Rewrite convolutions that are planned for Winograd's algorithm";
  let description = [{
    A convolution with a `kernel.to_winograd` form becomes an input transform, a
    batch of matrix products with the transformed filter, and an output
    transform. It must have dilation 1. Strides that the form does
    not have are first folded into the channels, which suits an image's few.
  }];
}

def PairProductsPass : Kernel_Pass<"kernel-pair-products"> {
  let summary = "Rewrite products that are planned for Winograd's inner product";
  let description = [{
    A matrix product or pointwise convolution marked `kernel.paired` becomes one
    in which two terms of each three share a multiplication, between ops that scale its operands to like sizes and undo that.
  }];
}

def AssignLayoutsPass : Kernel_Pass<"kernel-assign-layouts"> {
  let summary = "Choose where every tensor lies in memory";
  let description = [{
    An op with a register tile gets its vector loop innermost. Other ops follow
    their largest operand, so a layout spreads through the graph and copies
    remain only where two layouts meet. Views become strides. Each weight is
    copied into the order in which its user reads it, and each result into
    row-major order.
  }];
  let options = [Option<"rowMajor", "row-major", "bool", "false",
                        "Keep every tensor that has memory of its own row-major">,
                 Option<"streaming", "streaming", "bool", "false",
                        "Let each op follow the order that its input arrives in, "
                        "with images channels-last, and convert nothing">];
}

def HoistWeightsPass : Kernel_Pass<"kernel-hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Move all that depends only on weights into `@prepare`";
  let description = [{
    Runs after layout assignment, so packing moves too. `@prepare` takes each
    parameter and constant as an argument. Its results, in the order of their
    first use, become extra arguments of the model.
  }];
}

def FuseElementwisePass : Kernel_Pass<"kernel-fuse-elementwise"> {
  let summary = "Merge elementwise ops into their consumers";
  let description = [{
    An elementwise op joins the body of its only consumer when no element would
    be computed twice and both have their vectors along the same dimension.
  }];
}

def TilePass : Kernel_Pass<"kernel-tile"> {
  let summary = "Tile the ops that carry a tiling";
  let description = [{
    Builds the loops of `kernel.tasks` around a kernel's root, and those of
    `kernel.tiles` around a reduction. Such a reduction first moves into the
    task loops, since loops cannot be fused into loops later.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def FuseProducersPass : Kernel_Pass<"kernel-fuse-producers"> {
  let summary = "Compute producers inside the task loops of their consumers";
  let description = [{
    Each op then computes only the slice that one task needs, padding included.
    A slice that does not change with an inner loop is computed outside it.
  }];
}

def DecomposeAttentionPass : Kernel_Pass<"kernel-decompose-attention"> {
  let summary = "Turn tiles of attention into a loop over blocks of keys";
  let description = [{
    Softmax is computed online, so only the scores of one block are ever held.
    The loop ends at the last key that the tile's queries can see. Its body is
    linalg ops, with register tiles derived from the attention's own.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect", "::mlir::scf::SCFDialect"];
}

def LowerToLoopsPass : Kernel_Pass<"kernel-lower-to-loops"> {
  let summary = "Turn kernels into plain scalar loops";
  let description = [{
    This is `-O0`. It uses only upstream bufferization and loop lowering, so it
    shares no code with the generators that it is the oracle for.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::scf::SCFDialect"
  ];
}

def ShortenLifetimesPass : Kernel_Pass<"kernel-shorten-lifetimes"> {
  let summary = "Compute cheap values again, and store running sums early";
  let description = [{
    An elementwise chain that starts from one tensor is copied into each kernel that
    uses it, so a backward pass reads an activation's input and none of its inner
    values. A sum that goes on only after another product is asked to end its
    kernel, so that its terms do not all wait in memory. No CSE may follow.
  }];
}

#endif // PANTILE_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
