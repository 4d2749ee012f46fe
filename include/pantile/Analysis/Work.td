//===- Work.td - Ops that count their own arithmetic -------*- tablegen -*-===//

#ifndef PANTILE_ANALYSIS_WORK_TD
#define PANTILE_ANALYSIS_WORK_TD

include "mlir/IR/OpBase.td"

def WorkOpInterface : OpInterface<"WorkOpInterface"> {
  let cppNamespace = "::pantile::analysis";
  let description = [{
    An op whose loop nest or parts would overstate its arithmetic. Others need
    nothing to be counted.
  }];
  let methods = [
    InterfaceMethod<"Returns the arithmetic of one run.",
      "::pantile::analysis::Work", "getWork",
      (ins "const ::pantile::analysis::Sizes &":$sizes)>
  ];
}

#endif // PANTILE_ANALYSIS_WORK_TD
