//===- TestSupport.h - What the unit tests share ----------------*- C++ -*-===//
//
// A temporary folder for each test, and shorthands for errors and tensors.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TEST_UNIT_TESTSUPPORT_H
#define PANTILE_TEST_UNIT_TESTSUPPORT_H

#include "pantile/Tensor/Tensor.h"
#include "llvm/ADT/STLExtras.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>
#include <set>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace pantile::test {

using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr ElementType kElementTypes[] = {
    ElementType::Bool, ElementType::I8,  ElementType::I16,  ElementType::I32,
    ElementType::I64,  ElementType::U8,  ElementType::U16,  ElementType::U32,
    ElementType::U64,  ElementType::F16, ElementType::BF16, ElementType::F32,
    ElementType::F64};

/// Returns the error's message, which is empty on success.
inline std::string errorOf(llvm::Error error) {
  return toString(std::move(error));
}
template <typename T>
std::string errorOf(llvm::Expected<T> result) {
  return errorOf(result.takeError());
}

/// Returns the value, or ends the test with the error's message.
template <typename T>
T valueOf(llvm::Expected<T> result) {
  if (!result)
    throw std::runtime_error(errorOf(result.takeError()));
  return std::move(*result);
}

inline Tensor makeTensor(ElementType type, llvm::ArrayRef<int64_t> shape,
                         llvm::ArrayRef<double> values) {
  Tensor tensor =
      valueOf(Tensor::allocate(ElementType::F64, {std::ssize(values)}));
  llvm::copy(values, tensor.getMutableValues<double>().begin());
  return valueOf(valueOf(tensor.reshape(shape)).convertTo(type));
}

inline std::string typeOf(const Tensor &tensor) {
  return formatType(tensor.getElementType(), tensor.getShape());
}

inline std::vector<double> elementsOf(const Tensor &tensor) {
  return valueOf(tensor.convertTo(ElementType::F64)).getValues<double>();
}

/// Gives each test an empty folder, with an awkward name.
class FolderTest : public testing::Test {
protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string path(const std::string &name) const {
    return folder + "/" + name;
  }

  /// Returns the file's path.
  std::string put(const std::string &name, const std::string &contents) const {
    std::filesystem::create_directories(
        std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name)) << contents;
    return path(name);
  }

  std::string get(const std::string &name) const {
    std::ostringstream contents;
    contents << std::ifstream(path(name)).rdbuf();
    return contents.str();
  }

  /// Returns the names of everything below the folder.
  std::set<std::string> list() const {
    std::set<std::string> names;
    for (const auto &entry :
         std::filesystem::recursive_directory_iterator(folder))
      names.insert(entry.path().lexically_relative(folder));
    return names;
  }

private:
  std::string folder = testing::TempDir() + "pantile 100% é XXXXXX";
};

} // namespace pantile::test

#endif // PANTILE_TEST_UNIT_TESTSUPPORT_H
