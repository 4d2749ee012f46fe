//===- TensorTest.cpp - Tests of host tensors -----------------------------===//
//
// LLVM's APFloat is the oracle for the 16-bit float types.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Tensor.h"

#include "TestSupport.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Alignment.h"

#include <bit>
#include <cmath>
#include <numeric>

using namespace pantile;
using namespace pantile::test;
using enum ElementType;
using llvm::APFloat;

TEST(Tensors, NamesTypes) {
  for (ElementType type : kElementTypes) {
    EXPECT_EQ(parseElementType(getName(type)), type);
    EXPECT_EQ(isFloat(type), getName(type).contains('f'));
    std::string bits = std::to_string(8 * getByteSize(type));
    EXPECT_TRUE(type == Bool ? bits == "8" : getName(type).ends_with(bits));
  }
  EXPECT_EQ(parseElementType("f8"), std::nullopt);
  EXPECT_EQ(formatType(F32, {1, 3, 2240, 224}), "f32[1, 3, 2240, 224]");
  EXPECT_EQ(formatType(Bool, {}), "bool[]");
}

TEST(Tensors, AllocatesAlignedZeros) {
  Tensor tensor = valueOf(Tensor::allocate(I16, {3, 1}));
  EXPECT_THAT(elementsOf(tensor), ElementsAre(0, 0, 0));
  EXPECT_TRUE(isAddrAligned(llvm::Align(64), tensor.getBytes().data()));
  EXPECT_EQ(valueOf(Tensor::allocate(F32, {})).getNumElements(), 1);
  EXPECT_EQ(valueOf(Tensor::allocate(F32, {5, 0})).getNumElements(), 0);
}

TEST(Tensors, IndexesBeyondTwoGibibytes) {
  Tensor tensor = valueOf(Tensor::allocate(U8, {2, (int64_t{1} << 30) + 1}));
  tensor.getMutableBytes().back() = 7;
  EXPECT_EQ(tensor.getAsDouble((int64_t{1} << 31) + 1), 7);
}

TEST(Tensors, RefusesImpossibleShapes) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  EXPECT_EQ(errorOf(Tensor::allocate(F32, {2, -1})),
            "f32[2, -1] has a negative size");
  EXPECT_THAT(errorOf(Tensor::allocate(U8, {kHuge})),
              HasSubstr("above the limit"));
  EXPECT_THAT(errorOf(Tensor::allocate(F32, {0, kHuge, 4})),
              HasSubstr("above the limit"));
  EXPECT_THAT(errorOf(Tensor::allocate(F32, std::vector<int64_t>(99, 1))),
              HasSubstr("rank 99 is above the limit"));
}

TEST(Tensors, ReshapesWithoutCopying) {
  Tensor tensor = makeTensor(F32, {4}, {1, 2, 3, 4});
  Tensor square = valueOf(tensor.reshape({2, 2}));
  EXPECT_EQ(typeOf(square), "f32[2, 2]");
  EXPECT_EQ(square.getBytes().data(), tensor.getBytes().data());
  EXPECT_EQ(errorOf(tensor.reshape({3})), "cannot reshape f32[4] to f32[3]");
}

TEST(Tensors, ConvertsBetweenAllTypes) {
  for (ElementType from : kElementTypes)
    for (ElementType to : kElementTypes)
      EXPECT_THAT(
          elementsOf(valueOf(makeTensor(from, {3}, {1, 0, 1}).convertTo(to))),
          ElementsAre(1, 0, 1));
}

TEST(Tensors, ConvertsOnlyExactlyToIntegers) {
  EXPECT_EQ(errorOf(makeTensor(F32, {2}, {1, 2.5}).convertTo(I32)),
            "element 1 is 2.5, which i32 cannot hold exactly");
  auto fits = [](double value, ElementType from, ElementType to) {
    return errorOf(makeTensor(from, {}, {value}).convertTo(to)).empty();
  };
  EXPECT_TRUE(fits(-128, F32, I8));
  EXPECT_TRUE(fits(-0x1p63, F64, I64));
  EXPECT_TRUE(fits(0x1p63, F64, U64));
  EXPECT_FALSE(fits(128, F16, I8));
  EXPECT_FALSE(fits(0x1p63, F64, I64));
  EXPECT_FALSE(fits(0x1p63, U64, I64));
  EXPECT_FALSE(fits(-1, I8, U64));
  EXPECT_FALSE(fits(2, U8, Bool));
  EXPECT_FALSE(fits(NAN, F32, I32));

  int64_t odd = (int64_t{1} << 62) + 1;
  Tensor wide = valueOf(Tensor(I64, {}, &odd, nullptr).convertTo(U64));
  EXPECT_EQ(wide.getValues<int64_t>()[0], odd);
}

/// Checks every value of a 16-bit type, and the rounding around every tie.
static void checkAgainstAPFloat(ElementType type,
                                const llvm::fltSemantics &semantics) {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  std::vector<double> values =
      elementsOf(Tensor(type, {1 << 16}, patterns.data(), nullptr));

  std::vector<double> probes = {1e300, -1e300, 1e-300, NAN};
  for (uint16_t bits : patterns) {
    APFloat expected(semantics, llvm::APInt(16, bits));
    ASSERT_EQ(std::isnan(values[bits]), expected.isNaN());
    if (expected.isNaN())
      continue;
    ASSERT_EQ(std::bit_cast<uint64_t>(values[bits]),
              std::bit_cast<uint64_t>(expected.convertToDouble()));
    probes.push_back(values[bits]);
    if (!expected.isFiniteNonZero())
      continue;
    double halfStep = (values[bits] - values[bits - 1]) / 2;
    for (double tie : {values[bits] - halfStep, values[bits] + halfStep})
      probes.insert(probes.end(), {std::nextafter(tie, -1e300), tie,
                                   std::nextafter(tie, 1e300)});
  }

  Tensor rounded = makeTensor(type, {std::ssize(probes)}, probes);
  for (auto [probe, bits] : llvm::zip(probes, rounded.getValues<uint16_t>())) {
    APFloat expected(probe);
    bool losesInfo = false;
    expected.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
    ASSERT_EQ(bits, expected.bitcastToAPInt().getZExtValue()) << probe;
  }
}

TEST(Tensors, RoundsF16) { checkAgainstAPFloat(F16, APFloat::IEEEhalf()); }
TEST(Tensors, RoundsBF16) { checkAgainstAPFloat(BF16, APFloat::BFloat()); }
