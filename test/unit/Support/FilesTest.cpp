//===- FilesTest.cpp - Tests of reading users' files ----------------------===//
//
// Covers what stands in place of a file, and JSON that LLVM alone mishandles.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Files.h"

#include "TestSupport.h"

using namespace pantile;
using namespace pantile::test;

using Files = FolderTest;

TEST_F(Files, NamesTheFileAndTheCause) {
  EXPECT_EQ(errorOf(mapFile(path("a"))),
            "'" + path("a") + "': No such file or directory");
  EXPECT_THAT(errorOf(mapFile(path("."))), HasSubstr("not a regular file"));
  put("a", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n");
  EXPECT_THAT(errorOf(mapFile(path("a"))), HasSubstr("git lfs pull"));
}

TEST_F(Files, ConfinesNames) {
  for (const char *name : {"a", "./a", "a/b", "a..b", "..a"})
    EXPECT_TRUE(staysInsideFolder(name)) << name;
  for (const char *name : {"", "/a", "..", "../a", "a/../../b"})
    EXPECT_FALSE(staysInsideFolder(name)) << name;
  EXPECT_FALSE(staysInsideFolder(llvm::StringRef("..\0a", 4)));
}

TEST_F(Files, ParsesJsonObjects) {
  llvm::json::Object object =
      valueOf(parseJsonObject("\xEF\xBB\xBF"
                              R"({"a\":": [{"a": 1}], "b": "\\"})"
                              "\r\n"));
  EXPECT_EQ(object.getString("b"), "\\");
  EXPECT_THAT(errorOf(parseJsonObject("{")), HasSubstr("invalid JSON"));
  EXPECT_EQ(errorOf(parseJsonObject("[]")), "expected a JSON object");
  EXPECT_THAT(errorOf(parseJsonObject(R"({"a": [{"b": 1, "b": 1}]})")),
              HasSubstr("same key twice"));
  EXPECT_THAT(errorOf(parseJsonObject(std::string(1'000'000, '['))),
              HasSubstr("deeper than the limit"));
}
