//===- Interface.cpp - A library's tables and entry points ----------------===//
//
// The tables follow the structs of Runtime/Program.h, field by field.
//
//===----------------------------------------------------------------------===//

#include "Interface.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::cpu;

extern "C" const char kPantileX86Runtime[], kPantileArmRuntime[];
extern "C" const size_t kPantileX86RuntimeBytes, kPantileArmRuntimeBytes;

static constexpr StringLiteral kRuntimePrefix = "pantile_";

namespace {
class InterfaceBuilder {
public:
  InterfaceBuilder(Module &module, const Library &library)
      : module(module), library(library), symbols(library.signature.symbols),
        builder(module.getContext()) {
    append_range(symbols, make_first_range(library.signature.lengths));
  }

  void addProgram(const StringMap<Function *> &kernels);
  void addRun();
  void addOutputShape();

private:
  Constant *number(int64_t value) { return builder.getInt64(value); }
  Constant *addTable(ArrayRef<Constant *> fields);
  Constant *getWeights();
  Function *addGrow();
  /// Starts a function that returns a status.
  Function *begin(StringRef suffix, ArrayRef<Type *> parameters);
  /// Puts `values` into an array on the stack.
  Value *pack(ArrayRef<Value *> values);
  Value *evaluate(nn::Size size, Value *sizes);
  Value *evaluate(mlir::AffineExpr expr, ArrayRef<Value *> values);

  Module &module;
  const Library &library;
  /// In the order of the sizes that kernels see.
  SmallVector<nn::SymbolAttr> symbols;
  IRBuilder<> builder;
};
} // namespace

Constant *InterfaceBuilder::addTable(ArrayRef<Constant *> fields) {
  Constant *contents = ConstantStruct::getAnon(module.getContext(), fields);
  return new GlobalVariable(module, contents->getType(), /*isConstant=*/true,
                            GlobalValue::PrivateLinkage, contents);
}

Constant *InterfaceBuilder::getWeights() {
  if (library.hasExternalWeights)
    return ConstantPointerNull::get(builder.getPtrTy());
  return new GlobalVariable(module, builder.getInt8Ty(), /*isConstant=*/true,
                            GlobalValue::ExternalLinkage, nullptr,
                            library.getSymbol("weights"));
}

void InterfaceBuilder::addProgram(const StringMap<Function *> &kernels) {
  const Program &program = library.program;
  SmallVector<Constant *> steps, bindings, sizes;
  for (const Program::Step &step : program.steps) {
    Constant *kernel = kernels.lookup(step.kernel);
    steps.append({kernel ? kernel : number(0), number(step.kind),
                  number(step.firstBinding)});
  }
  for (runtime::Binding binding : program.bindings)
    bindings.append({number(binding.space), number(binding.offset)});
  for (nn::SymbolAttr symbol : symbols)
    sizes.append({number(symbol.getMin()), number(symbol.getMax())});

  Constant *table = addTable(
      {number(library.machine.level), number(library.machine.extensions),
       number(program.arenaBytes), number(program.scratchBytes),
       number(program.weights.bytes), number(program.fixedStateBytes),
       number(program.growingStateBytes), number(program.weights.fingerprint),
       getWeights(),
       builder.CreateGlobalString(library.signature.name + ".weights", "", 0,
                                  &module),
       number(std::ssize(program.steps)), number(program.unitStepCount),
       addTable(steps), number(std::ssize(program.bindings)),
       addTable(bindings), number(std::ssize(library.signature.symbols)),
       number(std::ssize(library.signature.lengths)), addTable(sizes),
       addGrow()});
  GlobalVariable *declared = module.getNamedGlobal("kProgram");
  declared->replaceAllUsesWith(table);
  declared->eraseFromParent();
}

Function *InterfaceBuilder::begin(StringRef suffix,
                                  ArrayRef<Type *> parameters) {
  Function *function = Function::Create(
      FunctionType::get(builder.getInt32Ty(), parameters, false),
      GlobalValue::ExternalLinkage, kRuntimePrefix + suffix, module);
  function->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  return function;
}

Value *InterfaceBuilder::pack(ArrayRef<Value *> values) {
  Value *array = builder.CreateAlloca(
      ArrayType::get(builder.getInt64Ty(), values.size() + 1));
  for (auto [position, value] : enumerate(values))
    builder.CreateStore(value, builder.CreateConstGEP1_64(builder.getInt64Ty(),
                                                          array, position));
  return array;
}

void InterfaceBuilder::addRun() {
  const nn::Signature &signature = library.signature;
  SmallVector<Type *> parameters(1 + signature.inputs.size(),
                                 builder.getPtrTy());
  parameters.append(signature.symbols.size(), builder.getInt64Ty());
  parameters.append(signature.outputs.size(), builder.getPtrTy());
  Function *run = begin("run", parameters);
  SmallVector<Value *> buffers, sizes;
  for (Argument &argument : drop_begin(run->args()))
    (argument.getType()->isPointerTy() ? buffers : sizes).push_back(&argument);
  builder.CreateRet(
      builder.CreateCall(module.getFunction("pantile_run_packed"),
                         {run->getArg(0), pack(buffers), pack(sizes)}));
}

Value *InterfaceBuilder::evaluate(mlir::AffineExpr expr,
                                  ArrayRef<Value *> values) {
  if (auto constant = dyn_cast<mlir::AffineConstantExpr>(expr))
    return number(constant.getValue());
  if (auto symbol = dyn_cast<mlir::AffineSymbolExpr>(expr))
    return values[symbol.getPosition()];
  auto binary = cast<mlir::AffineBinaryOpExpr>(expr);
  Value *lhs = evaluate(binary.getLHS(), values),
        *rhs = evaluate(binary.getRHS(), values);
  if (expr.getKind() == mlir::AffineExprKind::Add)
    return builder.CreateAdd(lhs, rhs);
  if (expr.getKind() == mlir::AffineExprKind::Mul)
    return builder.CreateMul(lhs, rhs);
  // Sizes round down, where LLVM rounds towards zero.
  Value *rest = builder.CreateSRem(
      builder.CreateAdd(builder.CreateSRem(lhs, rhs), rhs), rhs);
  if (expr.getKind() == mlir::AffineExprKind::Mod)
    return rest;
  return builder.CreateSDiv(builder.CreateSub(lhs, rest), rhs);
}

Value *InterfaceBuilder::evaluate(nn::Size size, Value *sizes) {
  if (size.isStatic())
    return number(size.getStatic());
  SmallVector<Value *> values;
  for (nn::SymbolAttr symbol : size.getDynamic().getSymbols()) {
    uint64_t position = find(symbols, symbol) - symbols.begin();
    values.push_back(builder.CreateLoad(
        builder.getInt64Ty(),
        builder.CreateConstGEP1_64(builder.getInt64Ty(), sizes, position)));
  }
  return evaluate(size.getDynamic().getExpr(), values);
}

Function *InterfaceBuilder::addGrow() {
  Function *grow = Function::Create(
      FunctionType::get(builder.getVoidTy(),
                        {builder.getPtrTy(), builder.getPtrTy()}, false),
      GlobalValue::InternalLinkage, "grow", module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", grow));
  for (auto [index, length] : enumerate(library.signature.lengths))
    builder.CreateStore(evaluate(length.second, grow->getArg(0)),
                        builder.CreateConstGEP1_64(builder.getInt64Ty(),
                                                   grow->getArg(1), index));
  builder.CreateRetVoid();
  return grow;
}

void InterfaceBuilder::addOutputShape() {
  Function *packed =
      begin("output_shape_packed",
            {builder.getInt32Ty(), builder.getPtrTy(), builder.getPtrTy()});
  Value *sizes = packed->getArg(1), *shape = packed->getArg(2);
  auto addReturn = [&](Value *status) {
    BasicBlock *block = BasicBlock::Create(module.getContext(), "", packed);
    return ReturnInst::Create(module.getContext(), status, block);
  };
  Value *status = builder.CreateCall(module.getFunction("checkSizes"), sizes);
  BasicBlock *choose = BasicBlock::Create(module.getContext(), "", packed);
  builder.CreateCondBr(builder.CreateIsNull(status), choose,
                       addReturn(status)->getParent());
  builder.SetInsertPoint(choose);
  SwitchInst *cases = builder.CreateSwitch(
      builder.CreateSelect(builder.CreateIsNull(shape), builder.getInt32(-1),
                           packed->getArg(0)),
      addReturn(builder.getInt32(runtime::kInvalidArgument))->getParent());
  for (auto [index, output] : enumerate(library.signature.outputs)) {
    builder.SetInsertPoint(addReturn(builder.getInt32(runtime::kOk)));
    cases->addCase(builder.getInt32(index), builder.GetInsertBlock());
    for (auto [dim, size] : enumerate(output.shape))
      builder.CreateStore(
          evaluate(size, sizes),
          builder.CreateConstGEP1_64(builder.getInt64Ty(), shape, dim));
  }

  SmallVector<Type *> parameters = {builder.getInt32Ty()};
  parameters.append(library.signature.symbols.size(), builder.getInt64Ty());
  parameters.push_back(builder.getPtrTy());
  auto arguments = to_vector_of<Value *>(
      make_pointer_range(begin("output_shape", parameters)->args()));
  builder.CreateRet(builder.CreateCall(
      packed,
      {arguments.front(), pack(ArrayRef(arguments).drop_front().drop_back()),
       arguments.back()}));
}

Error cpu::addInterface(Module &module, const Library &library) {
  // A layer may be named like a function of libc or of the runtime.
  StringMap<Function *> kernels;
  for (Function &kernel : module) {
    if (kernel.isDeclaration())
      continue;
    kernels[kernel.getName()] = &kernel;
    kernel.setName("kernel." + kernel.getName());
  }
  module.getFunction("claim.task")->setName("claimTask");
  StringRef bitcode =
      library.machine.isArm()
          ? StringRef(kPantileArmRuntime, kPantileArmRuntimeBytes)
          : StringRef(kPantileX86Runtime, kPantileX86RuntimeBytes);
  Expected<std::unique_ptr<Module>> runtime = parseBitcodeFile(
      MemoryBufferRef(bitcode, "runtime"), module.getContext());
  if (!runtime)
    return runtime.takeError();
  (*runtime)->setTargetTriple(module.getTargetTriple());
  if (Linker::linkModules(module, std::move(*runtime)))
    return createStringError("cannot link the runtime");

  InterfaceBuilder builder(module, library);
  builder.addProgram(kernels);
  builder.addRun();
  builder.addOutputShape();
  for (GlobalObject &global : module.global_objects()) {
    if (global.isDeclaration())
      continue;
    global.setComdat(nullptr);
    if (!global.getName().starts_with(kRuntimePrefix) &&
        !global.hasLocalLinkage())
      global.setLinkage(GlobalValue::InternalLinkage);
  }
  for (Function &function : module) {
    StringRef suffix = function.getName();
    if (!suffix.consume_front(kRuntimePrefix))
      continue;
    std::string name = library.getSymbol(suffix);
    function.setName(name);
    if (function.getName() != name)
      return createStringError(
          "the library cannot define '" + name +
          "', which belongs to libc; choose another name with --name");
  }
  return Error::success();
}
