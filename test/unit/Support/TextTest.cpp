//===- TextTest.cpp - Tests of matching and escaping ----------------------===//
//
// Covers ordinary names, and names that look like C syntax.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Text.h"

#include <gtest/gtest.h>

using namespace pantile;

TEST(Text, SuggestsTheNearestName) {
  EXPECT_EQ(findNearest("conv2", {"concat", "conv1d", "conv2d"}), "conv2d");
  EXPECT_EQ(findNearest("rleu", {"tanh", "relu"}), "relu");
  EXPECT_EQ(findNearest("ReLU", {"gelu", "relu"}), "relu");
  EXPECT_EQ(findNearest("fc3", {"fc1", "fc2"}), "fc1");
}

TEST(Text, SuggestsNothingFarAway) {
  EXPECT_EQ(findNearest("softmax", {"linear", "relu"}), std::nullopt);
  EXPECT_EQ(findNearest("x", {"y"}), std::nullopt);
  EXPECT_EQ(findNearest("", {"relu"}), std::nullopt);
  EXPECT_EQ(findNearest("relu", {}), std::nullopt);
}

TEST(Text, MatchesGlobs) {
  EXPECT_TRUE(matchesGlob("layer?.*.conv1", "layer2.0.block.conv1"));
  EXPECT_TRUE(matchesGlob("*ab", "aaab"));
  EXPECT_TRUE(matchesGlob("**", ""));
  EXPECT_TRUE(matchesGlob("h[0]\\", "h[0]\\"));
  EXPECT_FALSE(matchesGlob("h[0]", "h0"));
  EXPECT_FALSE(matchesGlob("conv", "conv1"));
  EXPECT_FALSE(matchesGlob("conv?", "conv"));
  EXPECT_FALSE(matchesGlob("", "a"));
  EXPECT_FALSE(matchesGlob("*a*a*a*a*a*a*a*a*a*a*b", std::string(9999, 'a')));
}

TEST(Text, MakesIdentifiers) {
  EXPECT_EQ(toIdentifier("resnet50"), "resnet50");
  EXPECT_EQ(toIdentifier("x_t"), "x_t");
  EXPECT_EQ(toIdentifier("/layer1/0.conv/"), "layer1_0_conv");
  EXPECT_EQ(toIdentifier("_Bool__x_"), "Bool_x");
  EXPECT_EQ(toIdentifier("modèle 2"), "mod_le_2");
  EXPECT_EQ(toIdentifier("3d"), "x_3d");
  EXPECT_EQ(toIdentifier("*/"), "unnamed");
  for (std::string word : {"int", "class", "restrict", "xor_eq", "main", "NULL",
                           "linux", "int64_t", "size_t", "INT_MAX", "M_PI"})
    EXPECT_EQ(toIdentifier(word), "x_" + word);
}

TEST(Text, KeepsIdentifiersDistinct) {
  IdentifierPool pool;
  pool.reserve("model");
  EXPECT_EQ(pool.claim("model"), "model_2");
  EXPECT_EQ(pool.claim("a.b"), "a_b");
  EXPECT_EQ(pool.claim("a_b_2"), "a_b_2");
  EXPECT_EQ(pool.claim("a/b"), "a_b_3");
  EXPECT_EQ(pool.claim("a.b.3"), "a_b_3_2");
}

TEST(Text, EscapesComments) {
  EXPECT_EQ(escapeForComment("/déjà/vu a*b?"), "/déjà/vu a*b?");
  EXPECT_EQ(escapeForComment("a*/b/*c"), R"(a\x2a/b/\x2ac)");
  EXPECT_EQ(escapeForComment("a\r\nb\\"), R"(a\x0d\x0ab\x5c)");
  EXPECT_EQ(escapeForComment("a?\?/"), R"(a\x3f?/)");
  EXPECT_EQ(escapeForComment("\xff\xe2\x80\xae"), R"(\xff\xe2\x80\xae)");
}

TEST(Text, EscapesStrings) {
  EXPECT_EQ(escapeCString("a\"b\\c\n"), R"(a\"b\\c\n)");
  EXPECT_EQ(escapeCString(llvm::StringRef("\0007\xff", 3)), R"(\0007\377)");
  EXPECT_EQ(escapeCString("?\?\?/"), R"(?\?\?/)");
}
