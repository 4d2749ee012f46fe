//===- Registration.cpp - The dialects and passes in use ------------------===//
//
// Upstream attaches tiling and bufferization to ops from outside their
// dialects, so those models are listed here too.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Registration.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/TilingInterfaceImpl.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"
#include "pantile/Analysis/Work.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/HLS/IR/HLS.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "pantile/Target/CPU/Passes.h"
#include "pantile/Target/HLS/Passes.h"

using namespace mlir;

void pantile::registerDialects(DialectRegistry &registry) {
  registry.insert<nn::NNDialect, kernel::KernelDialect, hls::HLSDialect,
                  bufferization::BufferizationDialect, cf::ControlFlowDialect,
                  func::FuncDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
                  affine::AffineDialect, arith::ArithDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect>();
  analysis::registerWorkModels(registry);
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerTilingInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

void pantile::registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerConversionPasses();
  nn::registerNNPasses();
  kernel::registerKernelPasses();
  cpu::registerCPUPasses();
  hls::registerHLSPasses();
}
