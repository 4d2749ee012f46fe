//===- CheckpointTest.cpp - Tests of checkpoint folders -------------------===//
//
// Covers single files, shards, and the links of Hugging Face's cache.
//
//===----------------------------------------------------------------------===//

#include "pantile/Tensor/Checkpoint.h"

#include "TestSupport.h"
#include "pantile/Tensor/Safetensors.h"

using namespace pantile;
using namespace pantile::test;

namespace {
class Checkpoint : public FolderTest {
protected:
  std::string putShard(const std::string &file, const std::string &name,
                       double value) {
    NamedTensors tensors;
    tensors[name] = makeTensor(ElementType::F32, {}, {value});
    EXPECT_EQ(errorOf(writeSafetensors(path(file), tensors)), "");
    return path(file);
  }

  std::string putIndex(const std::string &weightMap) {
    return put("m/model.safetensors.index.json",
               R"({"weight_map": )" + weightMap + "}");
  }
};
} // namespace

TEST_F(Checkpoint, ReadsAFileOrItsFolder) {
  for (const std::string &name :
       {putShard("m/model.safetensors", "a", 3), path("m")})
    EXPECT_THAT(elementsOf(valueOf(readCheckpoint(name))["a"]), ElementsAre(3));
}

TEST_F(Checkpoint, ReadsShardsThroughLinks) {
  putShard("m/1", "a", 1);
  putShard("blobs/2", "b", 2);
  std::filesystem::create_symlink("../blobs/2", path("m/2"));
  for (const std::string &name :
       {putIndex(R"({"b": "2", "a": "1"})"), path("m")}) {
    NamedTensors tensors = valueOf(readCheckpoint(name));
    EXPECT_EQ(tensors.size(), 2U);
    EXPECT_THAT(elementsOf(tensors["a"]), ElementsAre(1));
    EXPECT_THAT(elementsOf(tensors["b"]), ElementsAre(2));
  }
}

TEST_F(Checkpoint, RefusesShardsOutsideItsFolder) {
  for (const std::string &shard : {putShard("1", "a", 1), std::string("../1")})
    EXPECT_THAT(errorOf(readCheckpoint(putIndex(R"({"a": ")" + shard + "\"}"))),
                HasSubstr("outside the checkpoint's folder"));
}

TEST_F(Checkpoint, RefusesAnIndexThatDisagrees) {
  putShard("m/1", "a", 1);
  auto refusalOf = [&](const char *weightMap) {
    return errorOf(readCheckpoint(putIndex(weightMap)));
  };
  EXPECT_THAT(refusalOf("[]"),
              HasSubstr("index.json': expected a 'weight_map'"));
  EXPECT_THAT(refusalOf(R"({"a": "2"})"), HasSubstr("m/2': No such file"));
  EXPECT_THAT(refusalOf(R"({"b": "1"})"),
              HasSubstr("'b' here, but it is missing"));

  NamedTensors both;
  both["a"] = Tensor();
  both["b"] = Tensor();
  ASSERT_EQ(errorOf(writeSafetensors(path("m/2"), both)), "");
  EXPECT_THAT(refusalOf(R"({"a": "1", "b": "2"})"),
              HasSubstr("'a' is in another shard too"));
}

TEST_F(Checkpoint, ExplainsAFolderWithoutWeights) {
  EXPECT_THAT(errorOf(readCheckpoint(path(""))), HasSubstr("holds neither"));
  put("pytorch_model.bin", "PK\3\4 and the rest");
  EXPECT_THAT(errorOf(readCheckpoint(path(""))), HasSubstr("st.save_file("));
}
