//===- OutputDirectoryTest.cpp - Tests of replacing files -----------------===//
//
// Each way of failing must leave the directory as it was.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/OutputDirectory.h"

#include "TestSupport.h"

#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace pantile;
using namespace pantile::test;

namespace {
class Output : public FolderTest {
protected:
  OutputDirectory create(const std::string &name = "") {
    return valueOf(OutputDirectory::create(path(name)));
  }
};

/// While this lives, writes beyond a kilobyte fail as on a full disk.
class SmallDisk {
public:
  SmallDisk() {
    getrlimit(RLIMIT_FSIZE, &previous);
    rlimit small = {1024, previous.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &previous);
    std::signal(SIGXFSZ, handler);
  }

private:
  rlimit previous = {};
  void (*handler)(int) = std::signal(SIGXFSZ, SIG_IGN);
};
} // namespace

static void printNew(llvm::raw_ostream &stream) { stream << "new"; }

TEST_F(Output, ReplacesOnlyItsOwnFiles) {
  put("a.h", "old");
  put("notes", "mine");
  {
    OutputDirectory output = create();
    EXPECT_EQ(errorOf(output.write("a.h", "draft")), "");
    EXPECT_EQ(errorOf(output.write("./a.h", "new")), "");
    std::ofstream(output.stage("src/b.c")) << "staged";
    EXPECT_EQ(get("a.h"), "old");
    EXPECT_EQ(errorOf(output.commit()), "");
  }
  EXPECT_THAT(list(), ElementsAre("a.h", "notes", "src", "src/b.c"));
  EXPECT_EQ(get("a.h"), "new");
  EXPECT_EQ(get("notes"), "mine");
  EXPECT_EQ(get("src/b.c"), "staged");
}

TEST_F(Output, KeepsNewDirectoriesOnlyAfterACommit) {
  std::filesystem::create_directory(path("empty"));
  EXPECT_EQ(errorOf(create("empty/a/b/").write("c", "new")), "");
  EXPECT_THAT(list(), ElementsAre("empty"));
  EXPECT_EQ(errorOf(create("empty/a").commit()), "");
  EXPECT_THAT(list(), ElementsAre("empty", "empty/a"));
}

TEST_F(Output, RollsBackWhenADirectoryIsInTheWay) {
  put("a", "old");
  put("z/notes", "mine");
  {
    OutputDirectory output = create();
    for (const char *name : {"a", "b", "c/d", "z"})
      EXPECT_EQ(errorOf(output.write(name, "new")), "");
    EXPECT_EQ(errorOf(output.commit()),
              "cannot write '" + path("z") + "': Is a directory");
  }
  EXPECT_THAT(list(), ElementsAre("a", "z", "z/notes"));
  EXPECT_EQ(get("a"), "old");
}

TEST_F(Output, RollsBackWhenAStagedFileIsMissing) {
  put("a", "old");
  put("b", "old");
  OutputDirectory output = create();
  EXPECT_EQ(errorOf(output.write("a", "new")), "");
  output.stage("b");
  EXPECT_THAT(errorOf(output.commit()), HasSubstr("b': No such file"));
  EXPECT_EQ(get("a") + get("b"), "oldold");
}

TEST_F(Output, RefusesBadPlaces) {
  EXPECT_THAT(errorOf(create("out").write("../a", "new")),
              HasSubstr("not a file inside the output directory"));
  EXPECT_THAT(errorOf(OutputDirectory::create(put("file", "old"))),
              HasSubstr("file': Not a directory"));
  EXPECT_THAT(list(), ElementsAre("file"));
}

TEST_F(Output, SurvivesAFullDisk) {
  put("a", "old");
  auto printMuch = [](llvm::raw_ostream &stream) { stream.indent(2000); };
  std::vector<std::string> errors;
  {
    SmallDisk disk;
    OutputDirectory output = create();
    errors = {errorOf(output.write("a", printMuch)), errorOf(output.commit()),
              errorOf(writeFileAtomically(path("a"), printMuch))};
  }
  EXPECT_THAT(errors, testing::Each(HasSubstr("a': File too large")));
  EXPECT_THAT(list(), ElementsAre("a"));
  EXPECT_EQ(get("a"), "old");
}

TEST_F(Output, ClearsUpAfterAKill) {
  put("a", "old");
  auto writeAndDie = [&] {
    OutputDirectory output = create();
    llvm::cantFail(output.write("a", "new"));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(writeAndDie(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(get("a"), "old");
  EXPECT_GT(list().size(), 1U);
  create();
  EXPECT_THAT(list(), ElementsAre("a"));
}

TEST_F(Output, LeavesALiveWriterAlone) {
  OutputDirectory first = create();
  EXPECT_EQ(errorOf(first.write("a", "new")), "");
  EXPECT_EQ(errorOf(writeFileAtomically(path("b"), printNew)), "");
  EXPECT_EQ(errorOf(first.commit()), "");
  EXPECT_EQ(get("a") + get("b"), "newnew");
}

TEST_F(Output, WritesOneFileThroughALink) {
  std::filesystem::create_symlink(put("real", "old"), path("link"));
  EXPECT_EQ(errorOf(writeFileAtomically(path("link"), printNew)), "");
  EXPECT_EQ(get("real"), "new");
  EXPECT_THAT(list(), ElementsAre("link", "real"));
}

TEST_F(Output, WritesOneFileIntoAPipe) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  int reader = open(path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  EXPECT_EQ(errorOf(writeFileAtomically(path("pipe"), printNew)), "");
  char received[8] = {};
  EXPECT_EQ(read(reader, received, sizeof(received)), 3);
  EXPECT_STREQ(received, "new");
  close(reader);
}
