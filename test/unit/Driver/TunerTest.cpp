//===- TunerTest.cpp - Tests of the search for schedules ------------------===//
//
// A step's time is made up from its plan, so no test depends on a clock.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Tuner.h"

#include "TestSupport.h"
#include "pantile/Tensor/Random.h"

using namespace pantile;
using namespace pantile::test;
using testing::ElementsAre;

static llvm::Expected<std::vector<Tensor>> makeInput(const Manifest &manifest) {
  Tensor input = llvm::cantFail(
      Tensor::allocate(ElementType::F32, manifest.inputs[0].maxShape));
  fillUniform(input, 1, 2, /*seed=*/0);
  return std::vector{input};
}

namespace {
struct Tuner : FolderTest {
  /// Kernels whose plan has `favoured` take `share` of the time of all others.
  Tuning search(const std::string &model, llvm::StringRef favoured,
                double share) {
    put("m.pnt", model);
    auto timeStep = [=](const Manifest::Step &step) {
      return llvm::StringRef(step.schedule).contains(favoured) ? share : 1;
    };
    return llvm::cantFail(tune(
        {.model = path("m.pnt"),
         .weights = kRandomWeights.str(),
         .cpu = "x86-64-v2"},
        {.seconds = HUGE_VAL, .getInputs = makeInput, .timeStep = timeStep}));
  }
};
} // namespace

static constexpr char kProducts[] = R"(
model m(x: f32[6, 2]) -> (p, q) { (x |> a: linear(4)), (x |> b: linear(4)) })";

TEST_F(Tuner, WritesOneGainForEqualLayers) {
  Tuning found = search(kProducts, "registers(5x4)", 0.5);
  EXPECT_EQ(found.schedule, "schedule cpu {\n"
                            "  \"a\": registers(rows=5, vectors=1)\n"
                            "  \"b\": registers(rows=5, vectors=1)\n"
                            "}\n");
  ASSERT_EQ(found.gains.size(), 1U);
  EXPECT_THAT(found.gains[0].layers, ElementsAre("a", "b"));
  EXPECT_EQ(found.secondsBefore, 2);
  EXPECT_EQ(found.secondsAfter, 1);
  EXPECT_TRUE(found.isComplete);
}

TEST_F(Tuner, LeavesGainsWithinTheNoise) {
  Tuning found = search(kProducts, "registers(5x4)", 0.99);
  EXPECT_EQ(found.schedule, "schedule cpu {\n}\n");
  EXPECT_GT(found.trials, 0);
}

TEST_F(Tuner, LeavesWhatTheUserHasScheduled) {
  std::string model =
      kProducts + std::string("\nschedule cpu { \"a\": algorithm(direct) }");
  Tuning found = search(model, "registers(5x4)", 0.5);
  ASSERT_EQ(found.gains.size(), 1U);
  EXPECT_THAT(found.gains[0].layers, ElementsAre("b"));
}

TEST_F(Tuner, KeepsAnAlgorithmOnlyIfTheOutputsStayAccurate) {
  auto searchWith = [&](const std::string &result) {
    return search("model m(x: f32[1, 1, 4, 4]) {\n y = x |> c: conv2d(1, 3)\n" +
                      result + " }",
                  "winograd", 0.5)
        .schedule;
  };
  EXPECT_THAT(searchWith("y"), HasSubstr("algorithm(winograd, row=2, col=2)"));
  // This magnifies the rounding, which the layer's own probe cannot see.
  EXPECT_EQ(searchWith("sin(y * 100000)"), "schedule cpu {\n}\n");
}
