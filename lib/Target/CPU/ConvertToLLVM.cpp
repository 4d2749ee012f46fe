//===- ConvertToLLVM.cpp - Lower kernels to the LLVM dialect --------------===//
//
// Only the calling convention is particular to pantile. The rest is upstream's.
//
//===----------------------------------------------------------------------===//

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Runtime/Program.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_CONVERTKERNELSTOLLVMPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;

/// Gives `function` the signature of `runtime::Kernel`.
static void adoptConvention(func::FuncOp function,
                            ArrayRef<nn::SymbolAttr> symbols,
                            LLVM::LLVMFuncOp claimTask,
                            const LLVMTypeConverter &types) {
  IRRewriter rewriter(function.getContext());
  Location loc = function.getLoc();
  Block &body = function.front();
  Type pointer = LLVM::LLVMPointerType::get(function.getContext());
  Type i64 = rewriter.getI64Type();
  unsigned count = body.getNumArguments();
  Value buffers = body.addArgument(pointer, loc),
        sizes = body.addArgument(pointer, loc);
  Value worker = body.addArgument(pointer, loc),
        scratch = body.addArgument(pointer, loc);

  auto loadAt = [&](Value array, size_t position, Type type) -> Value {
    return LLVM::LoadOp::create(
        rewriter, loc, type,
        LLVM::GEPOp::create(rewriter, loc, pointer, type, array,
                            LLVM::GEPArg(static_cast<int32_t>(position))));
  };
  auto asMemRef = [&](Value address, Type type) {
    Value descriptor = MemRefDescriptor::fromStaticShape(
        rewriter, loc, types, cast<MemRefType>(type), address);
    return UnrealizedConversionCastOp::create(rewriter, loc, type, descriptor)
        .getResult(0);
  };
  rewriter.setInsertionPointToStart(&body);
  for (BlockArgument buffer : body.getArguments().take_front(count))
    buffer.replaceAllUsesWith(asMemRef(
        loadAt(buffers, buffer.getArgNumber(), pointer), buffer.getType()));
  body.eraseArguments(0, count);
  function.setType(rewriter.getFunctionType(body.getArgumentTypes(), {}));

  function.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto arena = dyn_cast<kernel::ArenaOp>(op)) {
      rewriter.replaceOp(op, asMemRef(scratch, arena.getType()));
    } else if (auto symbol = dyn_cast<kernel::SymbolOp>(op)) {
      size_t position =
          llvm::find(symbols, symbol.getSymbol()) - symbols.begin();
      rewriter.replaceOpWithNewOp<arith::IndexCastOp>(
          op, symbol.getType(), loadAt(sizes, position, i64));
    } else if (auto next = dyn_cast<kernel::NextTaskOp>(op)) {
      Value total =
          arith::IndexCastOp::create(rewriter, loc, i64, next.getCount());
      Value task = LLVM::CallOp::create(rewriter, loc, claimTask,
                                        ValueRange{worker, total})
                       .getResult();
      rewriter.replaceOpWithNewOp<arith::IndexCastOp>(op, next.getType(), task);
    }
  });
}

/// Leaves no op that computes on bf16, so that it can be lowered as 16 bits.
/// Given the type itself, LLVM widens it to move it and calls a library to
/// narrow it again.
static void expandBFloat16(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  auto floats = VectorType::get(16, rewriter.getF32Type());
  Type rounded = floats.clone(rewriter.getBF16Type());
  if (cpu::findUsableExtensions(module) & runtime::kAvx512Bf16)
    module.walk([&](arith::TruncFOp op) {
      if (op.getIn().getType() != floats || op.getType() != rounded)
        return;
      rewriter.setInsertionPoint(op);
      auto call = LLVM::CallIntrinsicOp::create(
          rewriter, op.getLoc(), rounded,
          rewriter.getStringAttr("llvm.x86.avx512bf16.cvtneps2bf16.512"),
          op.getIn());
      Value bits = LLVM::BitcastOp::create(rewriter, op.getLoc(),
                                           floats.clone(rewriter.getI16Type()),
                                           call.getResult(0));
      rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, rounded, bits);
    });
  RewritePatternSet patterns(module.getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
}

namespace {
struct ConvertKernelsToLLVMPass final
    : cpu::impl::ConvertKernelsToLLVMPassBase<ConvertKernelsToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<nn::SymbolAttr> symbols;
    for (auto model :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      if (model.isPrivate())
        continue;
      symbols = nn::getSymbols(model);
      model.erase();
    }

    expandBFloat16(module);
    LLVMTypeConverter types(&getContext());
    Type bits = IntegerType::get(&getContext(), 16);
    types.addConversion([&](BFloat16Type) { return bits; });
    types.addConversion([&](VectorType type) {
      return type.getElementType().isBF16()
                 ? std::optional<Type>(type.clone(bits))
                 : std::nullopt;
    });
    auto builder = OpBuilder::atBlockBegin(module.getBody());
    Type i64 = builder.getI64Type();
    auto claimTask = LLVM::LLVMFuncOp::create(
        builder, module.getLoc(), "claim.task",
        LLVM::LLVMFunctionType::get(
            i64, {LLVM::LLVMPointerType::get(&getContext()), i64}));
    for (auto function : module.getOps<func::FuncOp>())
      adoptConvention(function, symbols, claimTask, types);

    RewritePatternSet patterns(&getContext());
    populateAffineToStdConversionPatterns(patterns);
    populateSCFToControlFlowConversionPatterns(patterns);
    memref::populateExpandStridedMetadataPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
    populateFuncToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    if (failed(applyFullConversion(module, target, std::move(patterns))))
      return signalPassFailure();
    SmallVector<UnrealizedConversionCastOp> casts;
    module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
    reconcileUnrealizedCasts(casts);

    // A float that the integer cannot hold gives poison, with which LLVM would
    // drop the check of an index.
    module.walk([&](Operation *op) {
      if (!isa<LLVM::FPToSIOp, LLVM::FPToUIOp>(op))
        return;
      builder.setInsertionPointAfter(op);
      auto frozen =
          LLVM::FreezeOp::create(builder, op->getLoc(), op->getResult(0));
      op->getResult(0).replaceAllUsesExcept(frozen, frozen);
    });
  }
};
} // namespace
