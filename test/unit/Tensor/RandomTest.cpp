//===- RandomTest.cpp - Tests of seeded fills -----------------------------===//
//
// Each statistical bound is at least four standard errors wide.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Random.h"

#include "TestSupport.h"

#include <cmath>

using namespace pantile;
using namespace pantile::test;
using enum ElementType;

static std::vector<double> drawUniform(ElementType type, int64_t count,
                                       double low, double high, uint64_t seed) {
  Tensor tensor = valueOf(Tensor::allocate(type, {count}));
  fillUniform(tensor, low, high, seed);
  return elementsOf(tensor);
}

static std::vector<double> drawNormal(int64_t count, double mean,
                                      double deviation, uint64_t seed) {
  Tensor tensor = valueOf(Tensor::allocate(F64, {count}));
  fillNormal(tensor, mean, deviation, seed);
  return elementsOf(tensor);
}

static double getShareBelow(const std::vector<double> &values, double bound) {
  return static_cast<double>(llvm::count_if(
             values, [&](double value) { return value < bound; })) /
         static_cast<double>(values.size());
}

TEST(Random, FollowsSplitMix64) {
  // The generator's first two outputs for the seed 0.
  EXPECT_THAT(drawUniform(U64, 2, 0, 0x1p32, 0),
              ElementsAre(0xe220a839, 0x6e789e6a));
}

TEST(Random, DependsOnTheSeed) {
  EXPECT_EQ(drawNormal(999, 0, 1, 1), drawNormal(999, 0, 1, 1));
  EXPECT_NE(drawNormal(999, 0, 1, 1), drawNormal(999, 0, 1, 2));
  EXPECT_NE(drawUniform(F32, 9, 0, 1, 1), drawUniform(F32, 9, 0, 1, 2));
}

TEST(Random, IsUniformInEveryType) {
  for (ElementType type : kElementTypes) {
    std::vector<double> values = drawUniform(type, 100'001, 0, 2, 3);
    EXPECT_EQ(getShareBelow(values, 0), 0);
    EXPECT_NEAR(getShareBelow(values, 1), 0.5, 0.01);
    EXPECT_EQ(getShareBelow(values, isFloat(type) ? 2.001 : 2), 1);
  }
  EXPECT_NEAR(getShareBelow(drawUniform(I8, 100'000, -2, 2, 3), -1), 0.25,
              0.01);
}

TEST(Random, IsNormal) {
  std::vector<double> values = drawNormal(1'000'001, 5, 2, 4);
  for (double z : {-4.0, -3.0, -1.0, -0.2, 0.0, 0.5, 2.0, 3.5}) {
    double share = std::erfc(-z / std::sqrt(2)) / 2;
    EXPECT_NEAR(getShareBelow(values, 5 + 2 * z), share,
                4 * std::sqrt(share * (1 - share) / 1e6));
  }
}

TEST(Random, RoundsAndSaturatesConstants) {
  auto fill = [](ElementType type, double value) {
    Tensor tensor = valueOf(Tensor::allocate(type, {300}));
    fillConstant(tensor, value);
    return tensor.getAsDouble(299);
  };
  for (ElementType type : kElementTypes)
    EXPECT_EQ(fill(type, 1), 1);
  EXPECT_EQ(fill(F16, -0.375), -0.375);
  EXPECT_EQ(fill(I32, -2.7), -3);
  EXPECT_EQ(fill(I32, 2.7), 3);
  EXPECT_EQ(fill(I8, 1000), 127);
  EXPECT_EQ(fill(U8, -5), 0);
}
