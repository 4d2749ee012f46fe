//===- DotProducts.cpp - One step of a tile by a dot instruction ----------===//
//
// It stands where a multiply-add does in f32: 32 bits of the input in every
// lane, times 32 bits of the weight for each.
//
//===----------------------------------------------------------------------===//

#include "Nest.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Runtime/Program.h"
#include "pantile/Target/CPU/Passes.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

static bool hasWords(const Nest &nest) {
  return getElementTypeOrSelf(nest.body.block->getArgument(0)).isInteger(32);
}

int64_t cpu::findDotDepth(VectorBuilder &builder, const Nest &nest) {
  constexpr int64_t kFewestLanes = 4;
  if (!nest.isDot || nest.registers.getLanes() < kFewestLanes)
    return 0;
  if (hasWords(nest))
    return 1;
  const std::optional<Access> &input = nest.body.inputs[0],
                              &weight = nest.body.inputs[1];
  int64_t terms = std::ssize(nest.sizes) - 1;
  return input && weight && weight->view.isBlocked() &&
                 builder.getStride(*input, terms) == 1 &&
                 builder.getStride(*weight, terms) == 1
             ? nest.sizes.back().constant
             : 0;
}

static bool isForArm(OpBuilder &builder) {
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto triple = module->getAttrOfType<StringAttr>(
      LLVM::LLVMDialect::getTargetTripleAttrName());
  return triple && triple.getValue().starts_with("aarch64");
}

Value cpu::emitDot(VectorBuilder &builder, const BodyEmitter &bodies,
                   const Nest &nest, Value sum, const Point &point,
                   const Lanes &lanes) {
  auto load = [&](const Access &access, int64_t count) {
    return builder.load(
        access.view, builder.getAddress(access, bodies.locate(access, point)),
        {llvm::to_vector<16>(llvm::seq(count))}, {lanes.loop, count, count});
  };
  int64_t depth = nest.sizes.back().constant, bits = 32 * lanes.width;
  Value weights, word;
  if (hasWords(nest)) {
    auto loadWords = [&](const Access &access) {
      return builder.load(access, bodies.locate(access, point), lanes);
    };
    weights = builder.make<vector::BitCastOp>(
        VectorType::get(2 * lanes.width, builder.getBF16Type()),
        builder.broadcast(loadWords(*nest.body.inputs[1]), lanes));
    word = loadWords(*nest.body.inputs[0]);
  } else {
    weights = load(*nest.body.inputs[1], depth * lanes.width);
    word = builder.make<vector::ExtractOp>(
        builder.make<vector::BitCastOp>(
            VectorType::get(1, builder.getI32Type()),
            load(*nest.body.inputs[0], depth)),
        0);
  }
  Value inputs = builder.make<vector::BitCastOp>(
      cast<VectorType>(weights.getType()), builder.broadcast(word, lanes));

  auto call = [&](const Twine &name, ValueRange operands) {
    return builder
        .make<LLVM::CallIntrinsicOp>(
            sum.getType(), builder.getStringAttr("llvm." + name), operands)
        .getResult(0);
  };
  Type element = getElementTypeOrSelf(weights);
  if (isForArm(builder)) {
    if (element.isInteger(8))
      return call("aarch64.neon.sdot", {sum, inputs, weights});
    // Each term of the pair is a widening multiply-add.
    for (int64_t term : llvm::seq(depth)) {
      auto pick = [&](Value pairs, int64_t step) -> Value {
        return builder.make<vector::ShuffleOp>(
            pairs, pairs,
            llvm::map_to_vector(llvm::seq(lanes.width), [&](int64_t lane) {
              return lane * step + term;
            }));
      };
      sum = builder.make<arith::AddIOp>(
          sum,
          call("aarch64.neon.smull", {pick(weights, depth), pick(inputs, 0)}));
    }
    return sum;
  }
  if (element.isBF16()) {
    // Lowering turns bf16 into i16 in every op but LLVM's own.
    auto retype = [&](Value value) -> Value {
      auto type = cast<VectorType>(value.getType());
      return builder.make<LLVM::BitcastOp>(
          type, builder.make<arith::BitcastOp>(type.clone(builder.getI16Type()),
                                               value));
    };
    return call("x86.avx512bf16.dpbf16ps." + Twine(bits),
                {sum, retype(inputs), retype(weights)});
  }
  if (element.isInteger(8))
    return call("x86.avx512.vpdpbusd." + Twine(bits), {sum, inputs, weights});
  return builder.make<arith::AddIOp>(
      sum, call(bits == 512   ? "x86.avx512.pmaddw.d.512"
                : bits == 256 ? "x86.avx2.pmadd.wd"
                              : "x86.sse2.pmadd.wd",
                {inputs, weights}));
}

int64_t cpu::findUsableExtensions(Operation *module) {
  int64_t extensions = 0;
  module->walk([&](LLVM::CallIntrinsicOp call) {
    if (call.getIntrin().contains("vpdpbusd"))
      extensions |= runtime::kAvx512Vnni | runtime::kAvxVnni;
    if (call.getIntrin().contains("dpbf16ps"))
      extensions |= runtime::kAvx512Bf16;
    if (call.getIntrin().contains("neon.sdot"))
      extensions |= runtime::kArmDot;
  });
  return extensions;
}
