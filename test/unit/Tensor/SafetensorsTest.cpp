//===- SafetensorsTest.cpp - Tests of safetensors files -------------------===//
//
// Files are spelt out by hand, so that the reader does not lean on the writer.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Safetensors.h"

#include "TestSupport.h"
#include "llvm/Support/Alignment.h"

using namespace pantile;
using namespace pantile::test;
using enum ElementType;

using Safetensors = FolderTest;

static std::string makeFile(const std::string &header,
                            const std::string &data) {
  uint64_t length = header.size();
  return std::string(reinterpret_cast<const char *>(&length), 8) + header +
         data;
}

static std::string entry(const std::string &name, const std::string &dtype,
                         const std::string &shape, const std::string &offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
         R"(],"data_offsets":[)" + offsets + "]}";
}

static std::string refusalOf(const std::string &entries, size_t dataBytes) {
  return errorOf(parseSafetensors(
      makeFile("{" + entries + "}", std::string(dataBytes, 0)), nullptr));
}

TEST_F(Safetensors, CopiesOnlyMisalignedTensors) {
  std::string header = "{" + entry("a", "I16", "1", "3,5") + "," +
                       entry("b", "I16", "", "0,2") + "," +
                       entry("c", "U8", "1", "2,3") + "}";
  // This length starts with the same two bytes as a pickle.
  header.resize(0x280, ' ');
  std::string file = makeFile(header, "\1\1\7\xfe\xff");
  NamedTensors tensors = valueOf(parseSafetensors(file, nullptr));
  EXPECT_EQ(tensors.front().first, "b");
  EXPECT_EQ(tensors["b"].getBytes().data(), &file[file.size() - 5]);
  EXPECT_TRUE(isAddrAligned(llvm::Align(2), tensors["a"].getBytes().data()));
  EXPECT_THAT(elementsOf(tensors["a"]), ElementsAre(-2));
  EXPECT_THAT(elementsOf(valueOf(readSafetensors(put("m", file)))["b"]),
              ElementsAre(257));
}

TEST_F(Safetensors, RoundTripsEveryType) {
  NamedTensors tensors;
  for (ElementType type : kElementTypes)
    tensors["é\"" + getName(type).str()] = makeTensor(type, {1, 3}, {1, 0, 1});
  tensors["empty"] = Tensor();
  SafetensorsMetadata metadata = {{"format", "pt"}};
  ASSERT_EQ(errorOf(writeSafetensors(path("m"), tensors, metadata)), "");

  SafetensorsMetadata readMetadata;
  NamedTensors read = valueOf(readSafetensors(path("m"), &readMetadata));
  EXPECT_EQ(readMetadata, metadata);
  EXPECT_EQ(read.size(), tensors.size());
  for (const auto &[name, tensor] : tensors) {
    EXPECT_EQ(typeOf(read[name]), typeOf(tensor));
    EXPECT_EQ(elementsOf(read[name]), elementsOf(tensor));
  }
}

TEST_F(Safetensors, MapsLargeFilesPrivately) {
  std::string header =
      "{" + entry("w", "U8", "4294967297", "0,4294967297") + "}";
  std::string file = put("m", makeFile(header, ""));
  std::filesystem::resize_file(file, 8 + header.size() + 4294967297);
  Tensor tensor = valueOf(readSafetensors(file))["w"];
  tensor.getMutableBytes().back() = 1;
  EXPECT_EQ(tensor.getAsDouble(4294967296), 1);
  EXPECT_EQ(valueOf(readSafetensors(file))["w"].getAsDouble(4294967296), 0);
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  std::string file =
      makeFile("{" + entry("a", "F32", "2", "0,8") + "}", "12345678");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THAT(errorOf(readSafetensors(put("m", file.substr(0, size)))),
                HasSubstr(path("m") + "': the file is truncated"));
}

TEST_F(Safetensors, RefusesBadEntries) {
  EXPECT_EQ(refusalOf(entry("a", "F8_E4M3", "1", "0,1"), 1),
            "tensor 'a': unsupported dtype 'F8_E4M3'");
  EXPECT_EQ(refusalOf(entry("a", "F32", "2", "0,4"), 4),
            "tensor 'a': f32[2] needs 8 bytes, but has 4");
  EXPECT_THAT(refusalOf(entry("a", "U8", "-1", "0,1"), 1),
              HasSubstr("negative size"));
  EXPECT_THAT(refusalOf(entry("a", "U8", "1.5", "0,1"), 1),
              HasSubstr("expected integer at entry.shape[0]"));
  EXPECT_THAT(refusalOf(entry("a", "F32", "4611686018427387904", "0,0"), 0),
              HasSubstr("above the limit"));
  EXPECT_THAT(refusalOf(entry("a", "U8", "1", "1,0"), 1),
              HasSubstr("must be [begin, end]"));
  EXPECT_THAT(refusalOf(entry("a", "U8", "1", "0"), 1),
              HasSubstr("must be [begin, end]"));
  EXPECT_THAT(refusalOf(R"("a":{})", 0),
              HasSubstr("missing value at entry.dtype"));
  EXPECT_THAT(refusalOf(R"("a":1)", 0), HasSubstr("expected object"));
  EXPECT_THAT(refusalOf(R"("__metadata__":{"a":1})", 0),
              HasSubstr("strings to strings"));
}

TEST_F(Safetensors, RefusesBadLayouts) {
  std::string first = entry("a", "U8", "2", "0,2");
  EXPECT_EQ(refusalOf(first + "," + entry("b", "U8", "2", "1,3"), 3),
            "tensor 'b': its bytes start at 1, but those before it end at 2");
  EXPECT_THAT(refusalOf(entry("b", "U8", "2", "1,3"), 3),
              HasSubstr("end at 0"));
  EXPECT_EQ(refusalOf(first, 5), "3 stray bytes follow the last tensor");
  EXPECT_THAT(refusalOf(first + "," + first, 2), HasSubstr("same key twice"));
  EXPECT_THAT(errorOf(parseSafetensors("12345678{}", nullptr)),
              HasSubstr("above the format's limit"));
  EXPECT_EQ(errorOf(parseSafetensors("<!DOCTYPE html>", nullptr)),
            "not a safetensors file");
}

TEST_F(Safetensors, SaysHowToConvertAPickle) {
  for (std::string start : {"PK\3\4", "\x80\2\x8a\n"})
    EXPECT_THAT(
        errorOf(readSafetensors(put("a\".pt", start + std::string(20, 0)))),
        HasSubstr("torch.load(\"" + path("a\\\".pt\", ")));
}

TEST_F(Safetensors, RefusesNamesItCannotWrite) {
  for (const char *name : {"__metadata__", "\xff"}) {
    NamedTensors tensors;
    tensors[name] = Tensor();
    EXPECT_THAT(errorOf(writeSafetensors(path("m"), tensors)),
                HasSubstr("does not allow this name"));
  }
}
