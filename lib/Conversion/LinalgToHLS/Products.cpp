//===- Products.cpp - Sums of narrow products -----------------------------===//
//
// Shifts by constants are only wires. A pair of them that extends a sign tells
// Vitis, and the estimator, how few bits a number has.
//
//===----------------------------------------------------------------------===//

#include "Products.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

static Value getInteger(FunctionBuilder &builder, Type type, int64_t value) {
  return builder.make<arith::ConstantOp>(builder.getIntegerAttr(type, value));
}

template <typename Op>
static Value withConstant(FunctionBuilder &builder, Value value,
                          int64_t constant) {
  return builder.make<Op>(value,
                          getInteger(builder, value.getType(), constant));
}

/// The low `bits` of `value`, as a signed number.
static Value keepLow(FunctionBuilder &builder, Value value, int64_t bits) {
  int64_t rest = getBits(value.getType()) - bits;
  return withConstant<arith::ShRSIOp>(
      builder, withConstant<arith::ShLIOp>(builder, value, rest), rest);
}

static Value widen(FunctionBuilder &builder, Value value) {
  return builder.make<arith::ExtSIOp>(builder.getI64Type(), value);
}

static Value narrow(FunctionBuilder &builder, Value value) {
  return builder.make<arith::TruncIOp>(builder.getI32Type(), value);
}

/// With `p = (a * 2^18 + b) * x`, the low 18 bits of a sum of such are the sum
/// of `b * x`, while that stays below 2^17: for four products of bytes.
std::array<Value, 2> hls::multiplyInPairs(FunctionBuilder &builder,
                                          ArrayRef<Value> shared,
                                          std::array<ArrayRef<Value>, 2> rows) {
  constexpr int64_t kShift = 18;
  constexpr size_t kMostProducts = 4;
  auto inDsp = [&](Operation *op) {
    kTwoProducts.set(op, builder.getUnitAttr());
    return op->getResult(0);
  };
  std::array<SmallVector<Value>, 2> terms;
  Value chain;
  for (auto [k, factor] : llvm::enumerate(shared)) {
    Value upper = withConstant<arith::ShLIOp>(
        builder, widen(builder, rows[1][k]), kShift);
    Value both =
        inDsp(builder.make<arith::AddIOp>(upper, widen(builder, rows[0][k])));
    Value product =
        inDsp(builder.make<arith::MulIOp>(both, widen(builder, factor)));
    chain = k % kMostProducts == 0
                ? product
                : inDsp(builder.make<arith::AddIOp>(chain, product));
    if ((k + 1) % kMostProducts != 0 && k + 1 < shared.size())
      continue;
    Value low = keepLow(builder, chain, kShift);
    Value high =
        narrow(builder, withConstant<arith::ShRSIOp>(builder, chain, kShift));
    Value borrow =
        narrow(builder, withConstant<arith::ShRUIOp>(builder, low, 63));
    terms[0].push_back(narrow(builder, low));
    terms[1].push_back(builder.make<arith::AddIOp>(high, borrow));
  }
  Operation *combiner = terms[1].back().getDefiningOp();
  return {builder.buildTree(combiner, terms[0]),
          builder.buildTree(combiner, terms[1])};
}

AlignedFloats::AlignedFloats(FunctionBuilder &builder, ArrayRef<Value> floats)
    : builder(builder), dropped(llvm::Log2_64_Ceil(floats.size())) {
  constexpr int64_t kFraction = 23, kOne = 1 << kFraction,
                    kQuietNan = 0x7FC00000;
  Type i8 = builder.getI8Type(), i32 = builder.getI32Type();
  SmallVector<Value> words, exponents;
  for (Value value : floats) {
    words.push_back(builder.make<arith::BitcastOp>(i32, value));
    exponents.push_back(builder.make<arith::TruncIOp>(
        i8, withConstant<arith::ShRUIOp>(builder, words.back(), kFraction)));
  }
  // With this least exponent the unit is a normal number, and zero is shifted
  // out in spite of the leading one that it is given.
  Value largest =
      withConstant<arith::MaxUIOp>(builder, exponents.front(), kFraction + 1);
  SmallVector<Value> candidates = exponents;
  candidates.front() = largest;
  largest = builder.buildTree(largest.getDefiningOp(), candidates);

  for (auto [word, exponent] : llvm::zip(words, exponents)) {
    Value distance = withConstant<arith::MinUIOp>(
        builder, builder.make<arith::SubIOp>(largest, exponent), kFraction + 1);
    Value size = withConstant<arith::OrIOp>(
        builder, withConstant<arith::AndIOp>(builder, word, kOne - 1), kOne);
    size = builder.make<arith::ShRUIOp>(
        size, builder.make<arith::ExtUIOp>(i32, distance));
    Value zero = getInteger(builder, i32, 0);
    Value isNegative =
        builder.make<arith::CmpIOp>(arith::CmpIPredicate::slt, word, zero);
    Value integer = builder.make<arith::SelectOp>(
        isNegative, builder.make<arith::SubIOp>(zero, size), size);
    integers.push_back(
        widen(builder, keepLow(builder, integer, kFraction + 2)));
  }
  Value bits = withConstant<arith::SubIOp>(
      builder, builder.make<arith::ExtUIOp>(i32, largest), kFraction - dropped);
  bits = withConstant<arith::ShLIOp>(builder, bits, kFraction);
  Value isFinite = builder.make<arith::CmpIOp>(
      arith::CmpIPredicate::ne, largest, getInteger(builder, i8, -1));
  bits = builder.make<arith::SelectOp>(isFinite, bits,
                                       getInteger(builder, i32, kQuietNan));
  unit = builder.make<arith::BitcastOp>(builder.getF32Type(), bits);
}

Value AlignedFloats::multiply(ArrayRef<Value> bytes) const {
  Value chain;
  for (auto [integer, byte] : llvm::zip_equal(integers, bytes)) {
    Value product = builder.make<arith::MulIOp>(integer, widen(builder, byte));
    chain = chain ? builder.make<arith::AddIOp>(chain, product) : product;
  }
  Value sum =
      narrow(builder, withConstant<arith::ShRSIOp>(builder, chain, dropped));
  return builder.make<arith::MulFOp>(
      builder.make<arith::SIToFPOp>(builder.getF32Type(), sum), unit);
}

Value hls::restoreByte(FunctionBuilder &builder, Value stored) {
  if (!stored.getType().isInteger(4))
    return stored;
  return withConstant<arith::ShLIOp>(
      builder, builder.make<arith::ExtSIOp>(builder.getI8Type(), stored), 4);
}
