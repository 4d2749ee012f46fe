//===- Passes.td - Passes of the FPGA back end -------------*- tablegen -*-===//

#ifndef PANTILE_TARGET_HLS_PASSES_TD
#define PANTILE_TARGET_HLS_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar platformOptions = [
  Option<"device", "device", "std::string", [{"u280"}], "The FPGA">,
  Option<"clock", "clock", "double", "3.33", "The clock period in ns">];

class HLS_DesignPass<string flag> : Pass<flag, "::mlir::ModuleOp"> {
  let options = platformOptions;
}

class HLS_PlanningPass<string flag> : HLS_DesignPass<flag> {
  let options = !listconcat(platformOptions, [
    Option<"dsp", "dsp", "int64_t", "-1", "The most DSPs, in place of the usual share">,
    Option<"bram18", "bram18", "int64_t", "-1", "The same for BRAM18">,
    Option<"uram", "uram", "int64_t", "-1", "The same for URAM">,
    Option<"lut", "lut", "int64_t", "-1", "The same for LUTs">,
    Option<"ff", "ff", "int64_t", "-1", "The same for flip-flops">]);
  let dependentDialects = ["::pantile::hls::HLSDialect"];
}

def LegalizeGraphPass : Pass<"hls-legalize-graph", "::mlir::func::FuncOp"> {
  let summary = "Refuse or rewrite what has no form in hardware";
  let description = [{
    A stream has one writer, so a concatenation of fixed sizes becomes a choice
    between padded parts. A reduction over several long axes takes one at a time,
    so that its operand need not be on chip at once, and a sum of products becomes
    one op. 16-bit floats are errors, except for weights that are only widened.
  }];
}

def StreamAttentionPass : Pass<"hls-stream-attention", "::mlir::func::FuncOp"> {
  let summary = "Split attention into two products, with few passes over the scores";
  let description = [{
    With `online`, `kernel.softmax` marks the second product, and only a dataflow
    design can take the result. Otherwise that product's results are divided by
    the sum of their weights. A causal mask becomes a comparison of positions.
  }];
  let options = [Option<"online", "online", "bool", "true", "Let the second product take the softmax">];
  let dependentDialects = ["::pantile::kernel::KernelDialect"];
}

def GroupEpiloguesPass : Pass<"hls-group-epilogues", "::mlir::func::FuncOp"> {
  let summary = "Group each op with the elementwise ops after it";
  let description = [{
    Needs layouts. Each group becomes one process, with at most one reduction.
  }];
}

def PlanDataflowPass : HLS_PlanningPass<"hls-plan-dataflow"> {
  let summary = "Choose how far to unroll each process";
  let description = [{
    Starts from the fastest design whose stages are balanced, then trades
    resources between stages while the latency falls. Adders are built from LUTs
    where that frees DSPs for multipliers. A user's `unroll` is kept.
  }];
}

def PlanEnginePass : HLS_PlanningPass<"hls-plan-engine"> {
  let summary = "Choose the size of an engine's array, datapaths and buffers";
  let description = [{
    Takes the engine with the fewest cycles among those that the estimator finds
    to fit, or else the smallest. For a model with state, those are the cycles of
    its longest run and of as many single steps. A user's `unroll` fixes the array.
  }];
}

def SetIntervalsPass : HLS_DesignPass<"hls-set-intervals"> {
  let summary = "Raise each pipeline's directive to the interval that it can reach";
}

def SizeStreamsPass : HLS_DesignPass<"hls-size-streams"> {
  let summary = "Set the depth of each stream from the schedule";
  let description = [{
    Each process is run as late as it can be without delaying the result. A
    stream then gets room for the most words that it ever holds.
  }];
}

def CheckLegalityPass : HLS_DesignPass<"hls-check-legality"> {
  let summary = "Check a design against the rules of Vitis HLS";
}

def EstimatePass : HLS_DesignPass<"hls-estimate"> {
  let summary = "Report the estimate of each loop and of the design as remarks";
}

#endif // PANTILE_TARGET_HLS_PASSES_TD
