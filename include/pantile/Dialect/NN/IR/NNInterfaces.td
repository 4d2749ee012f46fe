//===- NNInterfaces.td - Questions that nn ops answer ------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_NN_IR_NNINTERFACES_TD
#define PANTILE_DIALECT_NN_IR_NNINTERFACES_TD

include "mlir/IR/OpBase.td"

class NN_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::pantile::nn";
}

def NN_InferShapeOpInterface : NN_Interface<"InferShapeOpInterface"> {
  let description = [{
    An op whose result type follows from its operands and attributes. The
    same method builds the op and verifies it.
  }];
  let methods = [
    InterfaceMethod<
      "Returns the result type, or emits an error in the user's terms.",
      "::mlir::FailureOr<::mlir::RankedTensorType>", "inferType">
  ];
  let verify = [{ return ::pantile::nn::verifyInferredType($_op); }];
}

def NN_LoopNestOpInterface : NN_Interface<"LoopNestOpInterface"> {
  let description = [{
    An op that is one perfect loop nest around a scalar expression. Its cost,
    its schedule and its lowering all follow from this description.
  }];
  let methods = [
    InterfaceMethod<"Returns the loops and how they index each operand.",
      "::pantile::nn::LoopNest", "getLoopNest">,
    InterfaceMethod<"Builds the value of one iteration, before reduction.",
      "::mlir::Value", "buildIteration",
      (ins "::pantile::nn::Iteration &":$iteration), "",
      "return iteration.getElement(0);">
  ];
}

def NN_ViewOpInterface : NN_Interface<"ViewOpInterface"> {
  let description = [{
    An op that only renumbers the elements of its operand, and so needs no
    memory of its own where strides can express it.
  }];
  let methods = [
    InterfaceMethod<
      "Returns where the result lies given the operand, if strides can say.",
      "std::optional<::pantile::nn::Strides>", "getViewStrides",
      (ins "const ::pantile::nn::Strides &":$source)>
  ];
}

def NN_CompositeOpInterface : NN_Interface<"CompositeOpInterface"> {
  let description = [{
    An op that graph passes want to see whole, and back ends as its parts.
  }];
  let methods = [
    InterfaceMethod<"Builds the same value from simpler ops.",
      "::mlir::Value", "decompose",
      (ins "::pantile::nn::GraphBuilder &":$graph)>
  ];
}

def NN_OrderedOpInterface : NN_Interface<"OrderedOpInterface"> {
  let description = [{
    A composite op whose parts compare every pair of elements, where steps that
    are taken in order would visit each once. A back end that keeps it gives it a
    kernel of its own, on dense row-major tensors.
  }];
}

#endif // PANTILE_DIALECT_NN_IR_NNINTERFACES_TD
