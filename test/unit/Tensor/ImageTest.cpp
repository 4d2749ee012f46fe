//===- ImageTest.cpp - Tests of reading images ----------------------------===//
//
// Covers each kind of pixel, the geometry, and normalisation.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Image.h"

#include "TestSupport.h"
#include "llvm/Support/Base64.h"

#include <cmath>
#include <stb/stb_image_write.h>

using namespace pantile;
using namespace pantile::test;

namespace {
class Image : public FolderTest {
protected:
  std::string putPng(int height, int width,
                     const std::vector<uint8_t> &samples) {
    int channels = static_cast<int>(samples.size()) / (height * width);
    stbi_write_png(path("a.png").c_str(), width, height, channels,
                   samples.data(), 0);
    return path("a.png");
  }
};
} // namespace

/// The default allows for rounding to f32.
static void expectImage(const std::string &file, const ImageOptions &options,
                        const std::vector<double> &expected,
                        double tolerance = 1e-6) {
  Tensor image = valueOf(readImage(file, options));
  EXPECT_EQ(typeOf(image),
            formatType(ElementType::F32,
                       {options.channels, options.height, options.width}));
  EXPECT_THAT(elementsOf(image),
              testing::Pointwise(testing::DoubleNear(tolerance), expected));
}

TEST_F(Image, GivesPlanesAndIgnoresAlpha) {
  std::vector<double> planes = {1, 0.4, 0, 0.6, 0.2, 0.8};
  expectImage(putPng(1, 2, {255, 0, 51, 102, 153, 204}), {3, 1, 2}, planes,
              3e-8);
  expectImage(putPng(1, 2, {255, 0, 51, 0, 102, 153, 204, 9}), {3, 1, 2},
              planes);
}

TEST_F(Image, ConvertsGrey) {
  expectImage(putPng(1, 1, {51}), {3, 1, 1}, {0.2, 0.2, 0.2});
  expectImage(putPng(1, 1, {51, 7}), {1, 1, 1}, {0.2});
  expectImage(putPng(1, 1, {51, 51, 51}), {1, 1, 1}, {0.2});
}

TEST_F(Image, KeepsSixteenBits) {
  // A 16-bit grey PNG of the two pixels 1 and 40000.
  std::vector<char> png;
  llvm::cantFail(
      llvm::decodeBase64("iVBORw0KGgoAAAANSUhEUgAAAAIAAAABEAAAAACB2fwVAAAADUlEQ"
                         "VR4nGNkYJxjDwABhADeikCV4AAAAABJRU5ErkJggg==",
                         png));
  expectImage(put("a.png", {png.begin(), png.end()}), {1, 1, 2},
              {1 / 65535.0, 40000 / 65535.0});
}

TEST_F(Image, ReadsJpeg) {
  uint8_t pixel[] = {204, 102, 51};
  stbi_write_jpg(path("a.jpg").c_str(), 1, 1, 3, pixel, 100);
  // JPEG rounds colours on the way to YCbCr and back.
  expectImage(path("a.jpg"), {3, 1, 1}, {0.8, 0.4, 0.2}, 2 / 255.0);
}

TEST_F(Image, CropsTheCentre) {
  expectImage(putPng(1, 4, {0, 51, 102, 255}), {1, 1, 2}, {0.2, 0.4});
  expectImage(putPng(3, 1, {0, 51, 255}), {1, 1, 1}, {0.2});
}

TEST_F(Image, EnlargesBilinearly) {
  expectImage(putPng(1, 2, {0, 255}), {1, 2, 4},
              {0, 0.25, 0.75, 1, 0, 0.25, 0.75, 1});
}

TEST_F(Image, ShrinksAsTorchvisionDoes) {
  std::vector<uint8_t> samples(35);
  for (auto [index, sample] : llvm::enumerate(samples))
    sample = index * 37 % 256;
  // From center_crop(resize(image, 3, antialias=True), 3).
  expectImage(putPng(5, 7, samples), {1, 3, 3},
              {0.0810458, 0.3068459, 0.5738263, 0.0995331, 0.3253333, 0.5923137,
               0.1180205, 0.3438207, 0.6108011});
}

TEST_F(Image, Normalises) {
  expectImage(putPng(1, 1, {255, 255, 0}), {3, 1, 1, {0.5, 0, 1}, {0.25}},
              {2, 4, -4});
}

TEST_F(Image, RefusesBadOptions) {
  auto refusalOf = [&](const ImageOptions &options) {
    return errorOf(readImage(putPng(1, 1, {0}), options));
  };
  EXPECT_THAT(refusalOf({2, 1, 1}), HasSubstr("1 or 3 channels, not 2"));
  EXPECT_THAT(refusalOf({3, 0, 1}), HasSubstr("outside the limits"));
  EXPECT_THAT(refusalOf({3, 1, 1, {0, 0}}), HasSubstr("mean has 2 values"));
  EXPECT_THAT(refusalOf({3, 1, 1, {NAN}}), HasSubstr("mean must be finite"));
  EXPECT_THAT(refusalOf({3, 1, 1, {}, {0}}), HasSubstr("std must not be zero"));
}

TEST_F(Image, RefusesBadFiles) {
  putPng(2, 2, {1, 2, 3, 4});
  for (const std::string &contents :
       {get("a.png").substr(0, 45), std::string("text"), std::string()})
    EXPECT_THAT(errorOf(readImage(put("b.png", contents), {3, 1, 1})),
                HasSubstr("b.png': cannot decode"));
  EXPECT_THAT(errorOf(readImage(putPng(1, 70000, std::vector<uint8_t>(70000)),
                                {3, 1, 1})),
              HasSubstr("70000x1 is outside the limits"));
}
