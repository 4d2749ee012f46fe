//===- NpyTest.cpp - Tests of NumPy files ---------------------------------===//
//
// Files are spelt out by hand, so that the reader does not lean on the writer.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Npy.h"

#include "TestSupport.h"

using namespace pantile;
using namespace pantile::test;
using namespace std::string_literals;

using Npy = FolderTest;

static std::string makeFile(const std::string &header, const std::string &data,
                            char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, 0) + header + data;
}

static std::string makeHeader(const std::string &descr,
                              const std::string &shape,
                              const std::string &fortranOrder = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortranOrder +
         ", 'shape': " + shape + ", }";
}

TEST_F(Npy, ReadsEachVersion) {
  for (char version : {1, 2, 3}) {
    std::string file =
        makeFile(R"({"shape":(1L,2L),"fortran_order":False,"descr":"<f2"})",
                 "\0\x3c\0\xc1"s, version);
    Tensor tensor = valueOf(readNpy(put("a", file)));
    EXPECT_EQ(typeOf(tensor), "f16[1, 2]");
    EXPECT_THAT(elementsOf(tensor), ElementsAre(1, -2.5));
  }
}

TEST_F(Npy, ReadsFortranOrder) {
  std::string file = makeFile(makeHeader("'|u1'", "(2, 3, 2)", "True"),
                              {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  Tensor tensor = valueOf(readNpy(put("a", file)));
  EXPECT_EQ(typeOf(tensor), "u8[2, 3, 2]");
  EXPECT_THAT(elementsOf(tensor),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(Npy, ReadsBigEndian) {
  std::string data = {0, 1, 0, 2, 0, 3, 1, 0};
  EXPECT_THAT(elementsOf(valueOf(readNpy(
                  put("a", makeFile(makeHeader("'>i2'", "(2, 2)"), data))))),
              ElementsAre(1, 2, 3, 256));
  EXPECT_THAT(
      elementsOf(valueOf(readNpy(
          put("a", makeFile(makeHeader("'>i2'", "(2, 2)", "True"), data))))),
      ElementsAre(1, 3, 2, 256));
}

TEST_F(Npy, WritesAlignedVersionOne) {
  ASSERT_EQ(
      errorOf(writeNpy(path("a"), makeTensor(ElementType::I16, {2}, {1, 2}))),
      "");
  std::string header = makeHeader("'<i2'", "(2,)");
  header.resize(117, ' ');
  EXPECT_EQ(get("a"), makeFile(header + "\n", {1, 0, 2, 0}));
}

TEST_F(Npy, RoundTripsEveryType) {
  for (ElementType type : kElementTypes) {
    for (const Tensor &tensor :
         {makeTensor(type, {}, {1}), makeTensor(type, {2, 0}, {}),
          makeTensor(type, {1, 2}, {0, 1})}) {
      ASSERT_EQ(errorOf(writeNpy(path("a"), tensor)), "");
      Tensor read = valueOf(readNpy(path("a")));
      EXPECT_EQ(typeOf(read), typeOf(tensor));
      EXPECT_EQ(elementsOf(read), elementsOf(tensor));
    }
  }
}

TEST_F(Npy, RefusesEveryTruncation) {
  std::string file = makeFile(makeHeader("'<f4'", "(2,)"), "12345678");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THAT(errorOf(readNpy(put("a", file.substr(0, size)))),
                HasSubstr(path("a") + "': the file is truncated"));
}

TEST_F(Npy, RefusesBadHeaders) {
  auto refusalOf = [](const std::string &header) {
    return errorOf(parseNpy(makeFile(header, "1234"), nullptr));
  };
  EXPECT_THAT(refusalOf(makeHeader("'|O'", "()")),
              HasSubstr("unsupported dtype '|O'"));
  EXPECT_THAT(refusalOf(makeHeader("[('a', '<f4')]", "()")),
              HasSubstr("structured arrays"));
  EXPECT_THAT(refusalOf(makeHeader("'<f4'", "(-1,)")),
              HasSubstr("negative size"));
  EXPECT_THAT(refusalOf(makeHeader("'<f4'", "(4611686018427387904,)")),
              HasSubstr("above the limit"));
  EXPECT_EQ(refusalOf(makeHeader("'|u1'", "(3,)")),
            "u8[3] needs 3 bytes, but has 4");
  EXPECT_THAT(refusalOf("{'shape': ()}"), HasSubstr("the header needs"));
  for (const char *header : {"{", "{'a': ()}", "{'shape': (1 2)}", "{} 1",
                             "{'shape': (99999999999999999999,)}"})
    EXPECT_EQ(refusalOf(header), "the header is malformed") << header;
}

TEST_F(Npy, RefusesOtherFormats) {
  EXPECT_EQ(errorOf(parseNpy("1,2,3\n", nullptr)), "not a .npy file");
  EXPECT_THAT(errorOf(parseNpy("PK\3\4", nullptr)), HasSubstr(".npz"));
  EXPECT_EQ(errorOf(parseNpy(makeFile("{}", "", 4), nullptr)),
            "unsupported .npy version 4.0");
}
