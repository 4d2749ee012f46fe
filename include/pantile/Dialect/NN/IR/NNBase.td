//===- NNBase.td - The nn dialect and its attributes -------*- tablegen -*-===//

#ifndef PANTILE_DIALECT_NN_IR_NNBASE_TD
#define PANTILE_DIALECT_NN_IR_NNBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def NN_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::pantile::nn";
  let summary = "A neural network as a graph of tensor operations";
  let description = [{
    A model is a `func.func` whose arguments and results carry an `nn.name`.
    The dialect is small because each op needs a lowering and a cost: layers
    are built from these ops by the prelude.

    A dimension known only at run time is `?` in the type, and the type's
    encoding lists a `#nn.size` for each `?`. So two sizes are equal exactly
    when their attributes are, and every size has a bound.

    An op's path in the model (`layer1.0.conv2`) is the name in its location.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect", "::mlir::math::MathDialect"
  ];
}

class NN_Attr<string name, string attrMnemonic> : AttrDef<NN_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def NN_SymbolAttr : NN_Attr<"Symbol", "symbol"> {
  let summary = "A size that is known only at run time, with its range";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$min,
                        "int64_t":$max);
  let assemblyFormat = "`<` $name `,` $min `,` $max `>`";
  let genVerifyDecl = 1;
}

def NN_SizeAttr : NN_Attr<"Size", "size"> {
  let summary = "A size computed from symbols";
  let description = [{
    The expression's symbol `i` is the `i`th of the list, which is sorted by
    name and holds only those in use. C++ code works with `nn::Size`.

    ```mlir
    #nn.size<"T" in 1 to 64 : s0 * 2 + 1>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"SymbolAttr">:$symbols,
                        "::mlir::AffineExpr":$expr);
  let hasCustomAssemblyFormat = 1;
}

def NN_Size : AnyAttrOf<[I64Attr, NN_SizeAttr]>;
def NN_Sizes : TypedArrayAttrBase<NN_Size, "array of sizes">;

def NN_InitAttr : NN_Attr<"Init", "init"> {
  let summary = "The distribution that a parameter starts from";
  let description = [{
    `uniform` draws from `[a, b)`; `normal` has mean `a` and deviation `b`;
    `constant` is `a` everywhere.
  }];
  let parameters = (ins "Distribution":$distribution, "::mlir::FloatAttr":$a,
                        "::mlir::FloatAttr":$b);
  let assemblyFormat = "`<` $distribution `,` $a `,` $b `>`";
}

class NN_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases),
                           I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::pantile::nn";
}

def NN_Distribution : NN_Enum<"Distribution", "distribution", [
  ["Constant", "constant"], ["Uniform", "uniform"], ["Normal", "normal"]]>;

def NN_Combiner : NN_Enum<"Combiner", "way to reduce values to one", [
  ["Sum", "sum"], ["Product", "product"], ["Max", "max"], ["Min", "min"]]>;

// Sorted by the number of operands: `getArity` relies on it.
def NN_Function : NN_Enum<"Function", "scalar function", [
  ["Neg", "neg"], ["Abs", "abs"], ["Not", "not"], ["Floor", "floor"],
  ["Ceil", "ceil"], ["Round", "round"], ["Sqrt", "sqrt"], ["Exp", "exp"],
  ["Log", "log"], ["Log1p", "log1p"], ["Tanh", "tanh"], ["Erf", "erf"],
  ["Sin", "sin"], ["Cos", "cos"], ["Atan", "atan"], ["Sigmoid", "sigmoid"],
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"],
  ["Rem", "rem"], ["Pow", "pow"], ["Max", "max"], ["Min", "min"],
  ["And", "and"], ["Or", "or"], ["Xor", "xor"],
  ["ShiftLeft", "shift_left"], ["ShiftRight", "shift_right"],
  ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"],
  ["Ge", "ge"], ["Select", "select"]]>;

def NN_Element : AnyTypeOf<[I1, I8, I16, I32, I64, UI8, UI16, UI32, UI64,
                            F16, BF16, F32, F64]>;
def NN_Tensor : RankedTensorOf<[NN_Element],
                               [CPred<"::pantile::nn::hasValidShape($_self)">],
                               "tensor with a bounded size for each dimension">;

#endif // PANTILE_DIALECT_NN_IR_NNBASE_TD
