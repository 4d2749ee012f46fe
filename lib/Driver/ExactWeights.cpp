//===- ExactWeights.cpp - Find the weights that 16 bits hold --------------===//
//
// Many checkpoints are trained in bf16 or f16, whatever type they are saved in.
// No pass reads a weight, so the driver records it on the parameter.
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include <bit>
#include <cmath>

using namespace mlir;
using namespace pantile;

static bool isBf16(float value) {
  return std::bit_cast<uint32_t>(value) << 16 == 0;
}

/// Below 2^-14, f16 has only the multiples of 2^-24.
static bool isF16(float value) {
  float size = std::abs(value), steps = size * 0x1p24F;
  return std::bit_cast<uint32_t>(value) << 19 == 0 && size <= 65504 &&
         static_cast<float>(static_cast<int64_t>(steps)) == steps;
}

void Session::markExactWeights() {
  Builder builder(module->getContext());
  module->walk([&](nn::ParamOp param) {
    const auto *found = weights.find(param.getKey().str());
    if (found == weights.end() || !param.getType().getElementType().isF32())
      return;
    ArrayRef<float> values = found->second.getValues<float>();
    if (llvm::all_of(values, isBf16))
      param->setAttr(nn::kExactTypeAttr, TypeAttr::get(builder.getBF16Type()));
    else if (llvm::all_of(values, isF16))
      param->setAttr(nn::kExactTypeAttr, TypeAttr::get(builder.getF16Type()));
  });
}
