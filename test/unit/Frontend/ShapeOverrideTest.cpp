//===- ShapeOverrideTest.cpp - Tests of --shape ---------------------------===//
//
// The text that is accepted, and the error for each that is not.
//
//===----------------------------------------------------------------------===//

#include "pantile/Frontend/ShapeOverride.h"

#include <gmock/gmock.h>

using namespace pantile;
using testing::HasSubstr;

static std::string parse(llvm::StringRef text, ShapeOverrides &shapes) {
  return llvm::toString(parseShapeOverride(text, shapes));
}

TEST(ShapeOverride, ReadsSizesAndBounds) {
  ShapeOverrides shapes;
  EXPECT_EQ(parse("x=1x<=512", shapes), "");
  EXPECT_THAT(shapes["x"], testing::ElementsAre(DimensionSpec{1, false},
                                                DimensionSpec{512, true}));
  EXPECT_EQ(parse("x=2", shapes), "the shape of 'x' is given twice");
}

TEST(ShapeOverride, RefusesOtherText) {
  ShapeOverrides shapes;
  for (const char *text : {"1x3", "1x<=3", "=3", "x="})
    EXPECT_THAT(parse(text, shapes), HasSubstr("expected NAME=SIZES")) << text;
  for (const char *text :
       {"x=0", "x=-1", "x=1x", "x=1,3", "x=99999999999999999999"})
    EXPECT_THAT(parse(text, shapes), HasSubstr("is not a positive integer"))
        << text;
  EXPECT_TRUE(shapes.empty());
}
