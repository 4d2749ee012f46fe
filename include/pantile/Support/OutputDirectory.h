//===- OutputDirectory.h - Replacing files all or none ----------*- C++ -*-===//
//
// Output is written beside its destination and renamed into place at the end,
// so that an error, a full disk or a kill leaves the earlier output whole.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_SUPPORT_OUTPUTDIRECTORY_H
#define PANTILE_SUPPORT_OUTPUTDIRECTORY_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace pantile {

/// A set of files that replace their namesakes in a directory together. Other
/// files there are left alone.
class OutputDirectory {
public:
  /// Makes `directory` and its parents if they are missing. Clears away what a
  /// killed process had staged there.
  static llvm::Expected<OutputDirectory> create(llvm::StringRef directory);

  OutputDirectory(OutputDirectory &&other) noexcept;

  /// Removes what is staged and, unless it was committed, the directories that
  /// were made for it.
  ~OutputDirectory();

  /// Adds `fileName` to the set, and returns the path at which the caller must
  /// write it. The name may include a folder, as in "src/top.cpp". If it leads
  /// out of the directory, the path is empty and `commit` fails.
  std::string stage(llvm::StringRef fileName);

  /// Stages `fileName` and writes it. After an error, `commit` fails too.
  llvm::Error write(llvm::StringRef fileName, llvm::StringRef contents);
  llvm::Error write(llvm::StringRef fileName,
                    llvm::function_ref<void(llvm::raw_ostream &)> print);

  /// Renames each staged file into place; on an error, puts the old ones back.
  /// Only SIGKILL or a crash between two renames can mix old files with new.
  /// Call this at most once.
  ///
  /// A `marker` is a staged file whose first bytes tell that pantile wrote it.
  /// Unless its namesake begins likewise, the directory may be the user's own,
  /// and so it is an error to replace a file that begins otherwise than ours.
  llvm::Error commit(llvm::StringRef marker = {});

private:
  using Path = std::filesystem::path;

  explicit OutputDirectory(Path directory) : directory(std::move(directory)) {}

  std::error_code makeDirectories(const Path &path);
  void lockAndRemoveAbandonedStaging();
  bool beginsLikeNamesake(const Path &name) const;
  std::error_code replace(const Path &name);
  void restore(const Path &name);
  llvm::Error fail(const Path &name, const llvm::Twine &cause);

  Path directory;
  /// Holds the staged files below "new", and those they replace below "old".
  Path staging;
  std::set<Path> names;
  /// Outermost first.
  std::vector<Path> madeDirectories;
  /// The first error, which bars a commit.
  std::string failure;
  /// A descriptor of `directory`, whose shared lock shows that we are alive.
  int lock = -1;
};

/// Replaces the file at `path` with what `print` writes, or leaves it as it
/// was. Follows symbolic links. A pipe or a device is written to directly.
llvm::Error
writeFileAtomically(llvm::StringRef path,
                    llvm::function_ref<void(llvm::raw_ostream &)> print);

} // namespace pantile

#endif // PANTILE_SUPPORT_OUTPUTDIRECTORY_H
