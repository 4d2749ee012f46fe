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

def LegalizeGraphPass : Pass<"hls-legalize-graph", "::mlir::func::FuncOp"> {
  let summary = "Refuse or rewrite what has no streaming form";
  let description = [{
    A stream has one writer, so a concatenation becomes a choice between padded
    parts. Dynamic sizes, state, 16-bit floats and checked indices are errors.
  }];
}

def GroupEpiloguesPass : Pass<"hls-group-epilogues", "::mlir::func::FuncOp"> {
  let summary = "Group each op with the elementwise ops after it";
  let description = [{
    Needs layouts. Each group becomes one process, with at most one reduction.
  }];
}

def PlanDataflowPass : HLS_DesignPass<"hls-plan-dataflow"> {
  let summary = "Choose how far to unroll each process";
  let description = [{
    Starts from the fastest design whose stages are balanced, then trades
    resources between stages while the latency falls. Adders are built from LUTs
    where that frees DSPs for multipliers. A user's `unroll` is kept.
  }];
  let options = !listconcat(platformOptions, [
    Option<"dsp", "dsp", "int64_t", "1 << 30", "The most DSPs to plan for">,
    Option<"bram18", "bram18", "int64_t", "1 << 30", "The most BRAM18 to plan for">,
    Option<"lut", "lut", "int64_t", "1 << 30", "The most LUTs to plan for">,
    Option<"ff", "ff", "int64_t", "1 << 30", "The most flip-flops to plan for">]);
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
