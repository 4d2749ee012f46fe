//===- Dispatch.cpp - One interface for the code of several CPUs ----------===//
//
// Each variant is a whole library under a hidden name, with its own plan and
// weights. Its `create` refuses a CPU that cannot run it, so the first that
// succeeds is the choice. That is the same for every instance in a process, and
// so one variable holds it.
//
//===----------------------------------------------------------------------===//

#include "Interface.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::cpu;

static Function *declare(Module &module, const Compiled &variant,
                         StringRef suffix, FunctionType *type) {
  Function *function =
      Function::Create(type, GlobalValue::ExternalLinkage,
                       variant.library.getSymbol(suffix), module);
  function->setVisibility(GlobalValue::HiddenVisibility);
  return function;
}

void cpu::addDispatch(Module &module, StringRef name,
                      ArrayRef<Compiled> variants) {
  LLVMContext &context = module.getContext();
  IRBuilder<> builder(context);
  Type *i32 = builder.getInt32Ty();
  PointerType *pointer = builder.getPtrTy();
  // Until there is an instance, no call reaches a kernel, so any variant does.
  auto *choice =
      new GlobalVariable(module, i32, /*isConstant=*/false,
                         GlobalValue::PrivateLinkage, builder.getInt32(0));
  choice->setAlignment(Align(4));
  auto begin = [&](StringRef suffix, FunctionType *type) {
    Function *function = Function::Create(type, GlobalValue::ExternalLinkage,
                                          name + "_" + suffix, module);
    function->setDoesNotThrow();
    builder.SetInsertPoint(BasicBlock::Create(context, "", function));
    return function;
  };
  auto getChosen = [&](StringRef suffix, FunctionType *type) {
    LoadInst *chosen = builder.CreateLoad(i32, choice);
    chosen->setAtomic(AtomicOrdering::Monotonic);
    Value *callee = declare(module, variants.front(), suffix, type);
    for (auto [index, variant] : drop_begin(enumerate(variants)))
      callee = builder.CreateSelect(
          builder.CreateICmpEQ(chosen, builder.getInt32(index)),
          declare(module, variant, suffix, type), callee);
    return FunctionCallee(type, callee);
  };

  Function *create =
      begin("create", FunctionType::get(i32, {pointer, pointer}, false));
  for (auto [index, variant] : enumerate(variants)) {
    Value *status = builder.CreateCall(
        declare(module, variant, "create", create->getFunctionType()),
        {create->getArg(0), create->getArg(1)});
    auto *created = BasicBlock::Create(context, "", create),
         *ended = BasicBlock::Create(context, "", create),
         *refused = BasicBlock::Create(context, "", create);
    SwitchInst *cases = builder.CreateSwitch(status, ended);
    cases->addCase(builder.getInt32(runtime::kOk), created);
    cases->addCase(builder.getInt32(runtime::kUnsupportedCpu), refused);
    builder.SetInsertPoint(created);
    builder.CreateStore(builder.getInt32(index), choice)
        ->setAtomic(AtomicOrdering::Monotonic);
    builder.CreateBr(ended);
    ReturnInst::Create(context, status, ended);
    builder.SetInsertPoint(refused);
  }
  builder.CreateRet(builder.getInt32(runtime::kUnsupportedCpu));

  // The variants have different steps, so no array of the caller's fits all.
  Function *profile =
      begin("profile",
            FunctionType::get(builder.getVoidTy(), {pointer, pointer}, false));
  builder.CreateCall(getChosen("profile", profile->getFunctionType()),
                     {profile->getArg(0), ConstantPointerNull::get(pointer)});
  builder.CreateRetVoid();

  // A thunk is a jump, which leaves any arguments and result where they are.
  auto *any = FunctionType::get(builder.getVoidTy(), /*isVarArg=*/true);
  for (StringRef suffix :
       {"run", "run_packed", "output_shape", "output_shape_packed", "reset",
        "destroy", "status_message"}) {
    begin(suffix, any)->addFnAttr("thunk");
    builder.CreateCall(getChosen(suffix, any))
        ->setTailCallKind(CallInst::TCK_MustTail);
    builder.CreateRetVoid();
  }
}
