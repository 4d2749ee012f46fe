//===- CodeGeneration.cpp - From the LLVM dialect to machine code ---------===//
//
// Kernels arrive vectorised and unrolled, so LLVM's own optimiser has only
// addresses to tidy. A short pipeline keeps compile times low, and keeps it
// from undoing the schedule.
//
//===----------------------------------------------------------------------===//

#include "Interface.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::cpu;

static constexpr StringLiteral kPipeline =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg),globaldce";

bool cpu::registerTarget() {
  static const bool isInitialized = [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    return !InitializeNativeTargetAsmParser();
  }();
  return isInitialized;
}

static Expected<std::unique_ptr<TargetMachine>>
createTarget(const Machine &machine) {
  std::string message;
  Triple triple(machine.triple);
  const Target *target = registerTarget()
                             ? TargetRegistry::lookupTarget(triple, message)
                             : nullptr;
  if (!target)
    return createStringError("LLVM cannot generate code for " + machine.triple +
                             ": " + message);
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, machine.isArm() ? "generic" : "x86-64", "", TargetOptions(),
      Reloc::PIC_));
}

static Error optimize(Module &module, TargetMachine &target) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&target);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, kPipeline))
    return error;
  passes.run(module, modules);
  return Error::success();
}

/// A multiply-add overwrites one of its operands. When all three die there, as
/// they do for a product of two sums, LLVM picks a factor and then copies the
/// result back to the accumulator, which slows the loop.
static void keepAccumulatorsInPlace(Function &kernel) {
  using namespace PatternMatch;
  auto *type = FixedVectorType::get(Type::getFloatTy(kernel.getContext()), 16);
  InlineAsm *multiplyAdd = InlineAsm::get(
      FunctionType::get(type, {type, type, type}, false),
      "vfmadd231ps $3, $2, $0", "=v,0,v,v", /*hasSideEffects=*/false);
  for (Instruction &sum : make_early_inc_range(instructions(kernel))) {
    Value *first = nullptr, *second = nullptr;
    Value *accumulator = nullptr;
    Instruction *product = nullptr;
    if (sum.getType() != type ||
        !match(&sum,
               m_c_FAdd(m_Value(accumulator),
                        m_CombineAnd(m_Instruction(product),
                                     m_OneUse(m_FMul(m_Value(first),
                                                     m_Value(second)))))) ||
        !isa<PHINode>(accumulator) ||
        !match(first, m_FAdd(m_Value(), m_Value())) ||
        !sum.hasAllowContract() || !product->hasAllowContract())
      continue;
    CallInst *call =
        IRBuilder<>(&sum).CreateCall(multiplyAdd, {accumulator, first, second});
    call->setDoesNotAccessMemory();
    sum.replaceAllUsesWith(call);
    sum.eraseFromParent();
    product->eraseFromParent();
  }
}

/// Arm's back end fuses a product into any sum that allows it, even a product
/// that must be rounded for quantized models to give the same bits everywhere.
static void keepProductsRounded(Function &kernel) {
  for (Instruction &product : instructions(kernel))
    if (product.getOpcode() == Instruction::FMul && !product.hasAllowContract())
      for (User *user : product.users())
        if (auto *sum = dyn_cast<BinaryOperator>(user);
            sum && sum->getOpcode() != Instruction::FMul)
          sum->setHasAllowContract(false);
}

static void setTarget(Function &kernel, const Machine &machine) {
  kernel.addFnAttr("tune-cpu", machine.tuning);
  if (machine.isArm()) {
    // Code for any of these cores may be run on an A53.
    kernel.addFnAttr(
        "target-features",
        "+neon,+fix-cortex-a53-835769" +
            (machine.extensions != 0 ? "," + machine.getFeatures() : ""));
    return;
  }
  kernel.addFnAttr("target-cpu", machine.getArchitecture());
  if (machine.extensions != 0)
    kernel.addFnAttr("target-features", machine.getFeatures());
  kernel.addFnAttr("prefer-vector-width", "512");
  kernel.addFnAttr("min-legal-vector-width", "512");
}

static Expected<std::string> emit(Module &module, TargetMachine &target,
                                  CodeForm form) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if (form == CodeForm::LLVM)
    stream << module;
  else if (target.addPassesToEmitFile(passes, stream, nullptr,
                                      form == CodeForm::Object
                                          ? CodeGenFileType::ObjectFile
                                          : CodeGenFileType::AssemblyFile))
    return createStringError("LLVM cannot write code for " +
                             target.getTargetTriple().str());
  passes.run(module);
  return std::string(code);
}

Expected<std::string> cpu::generateCode(mlir::ModuleOp kernels,
                                        const Library &library, CodeForm form) {
  Expected<std::unique_ptr<TargetMachine>> target =
      createTarget(library.machine);
  if (!target)
    return target.takeError();
  LLVMContext context;
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(kernels, context, library.signature.name);
  if (!module)
    return createStringError("cannot translate the kernels to LLVM IR");
  module->setTargetTriple((*target)->getTargetTriple());
  module->setDataLayout((*target)->createDataLayout());
  for (Function &kernel : *module) {
    if (kernel.isDeclaration())
      continue;
    kernel.setDoesNotThrow();
    setTarget(kernel, library.machine);
  }
  if (Error error = addInterface(*module, library))
    return error;
  if (Error error = optimize(*module, **target))
    return error;
  for (Function &kernel : *module) {
    if (library.machine.level == 4)
      keepAccumulatorsInPlace(kernel);
    if (library.machine.isArm())
      keepProductsRounded(kernel);
  }
  return emit(*module, **target, form);
}

Expected<std::string> cpu::generateDispatch(StringRef name,
                                            ArrayRef<Compiled> variants) {
  Expected<std::unique_ptr<TargetMachine>> target =
      createTarget(variants.front().library.machine);
  if (!target)
    return target.takeError();
  LLVMContext context;
  Module module(name, context);
  module.setTargetTriple((*target)->getTargetTriple());
  module.setDataLayout((*target)->createDataLayout());
  addDispatch(module, name, variants);
  return emit(module, **target, CodeForm::Object);
}
