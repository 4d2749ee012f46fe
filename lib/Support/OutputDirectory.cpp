//===- OutputDirectory.cpp - Replacing files all or none ------------------===//
//
// Staging happens in a hidden folder inside the destination, the one place that
// is sure to be writable and on the same file system.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/OutputDirectory.h"

#include "pantile/Support/Files.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <sys/file.h>
#include <unistd.h>

using namespace llvm;
using namespace pantile;
namespace fs = std::filesystem;

static constexpr StringLiteral kStagingPrefix = ".pantile-staging-";

static std::error_code writeFile(const fs::path &path,
                                 function_ref<void(raw_ostream &)> print) {
  int descriptor = -1;
  if (std::error_code error =
          sys::fs::openFileForWrite(path.native(), descriptor))
    return error;
  raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  print(stream);
  stream.close();
  std::error_code error = stream.error();
  // The stream's destructor aborts on an error that is still set.
  stream.clear_error();
  return error;
}

Expected<OutputDirectory> OutputDirectory::create(StringRef directory) {
  OutputDirectory output(directory.str());
  if (std::error_code error = output.makeDirectories(output.directory))
    return createFileError(directory, error);
  output.lockAndRemoveAbandonedStaging();

  // LLVM's unique names would also replace each '%' in the user's path.
  std::string staging = output.directory / (kStagingPrefix + "XXXXXX").str();
  if (!mkdtemp(staging.data()))
    return createFileError(directory, errnoAsErrorCode());
  output.staging = staging;
  return output;
}

OutputDirectory::OutputDirectory(OutputDirectory &&other) noexcept
    : directory(std::move(other.directory)),
      staging(std::exchange(other.staging, {})), names(std::move(other.names)),
      madeDirectories(std::exchange(other.madeDirectories, {})),
      failure(std::move(other.failure)), lock(std::exchange(other.lock, -1)) {}

OutputDirectory::~OutputDirectory() {
  std::error_code ignored;
  if (!staging.empty())
    fs::remove_all(staging, ignored);
  // This fails, as it should, where somebody else has added a file.
  for (const Path &made : reverse(madeDirectories))
    fs::remove(made, ignored);
  if (lock >= 0)
    close(lock);
}

std::error_code OutputDirectory::makeDirectories(const Path &path) {
  if (path.empty())
    return make_error_code(std::errc::no_such_file_or_directory);
  Path prefix;
  for (const Path &component : path) {
    prefix /= component;
    std::error_code error;
    if (fs::create_directory(prefix, error))
      madeDirectories.push_back(prefix);
    if (error == std::errc::file_exists)
      return make_error_code(std::errc::not_a_directory);
    if (error)
      return error;
  }
  return {};
}

void OutputDirectory::lockAndRemoveAbandonedStaging() {
  lock = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Each live writer holds a shared lock, so this succeeds only without any.
  if (flock(lock, LOCK_EX | LOCK_NB) == 0) {
    std::error_code error;
    std::error_code ignored;
    for (fs::directory_iterator entry(directory, error), end;
         !error && entry != end; entry.increment(error))
      if (entry->path().filename().native().starts_with(kStagingPrefix))
        fs::remove_all(entry->path(), ignored);
  }
  flock(lock, LOCK_SH);
}

Error OutputDirectory::fail(const Path &name, const Twine &cause) {
  if (failure.empty())
    failure =
        ("cannot write '" + (directory / name).native() + "': " + cause).str();
  return createStringError(failure);
}

std::string OutputDirectory::stage(StringRef fileName) {
  Path name = Path(fileName.str()).lexically_normal();
  if (!staysInsideFolder(fileName) || !name.has_filename() || name == ".") {
    consumeError(fail(name, "not a file inside the output directory"));
    return {};
  }
  names.insert(name);
  for (const char *side : {"new", "old"}) {
    std::error_code error;
    fs::create_directories((staging / side / name).parent_path(), error);
    if (error)
      consumeError(fail(name, error.message()));
  }
  return staging / "new" / name;
}

Error OutputDirectory::write(StringRef fileName, StringRef contents) {
  return write(fileName, [&](raw_ostream &stream) { stream << contents; });
}

Error OutputDirectory::write(StringRef fileName,
                             function_ref<void(raw_ostream &)> print) {
  if (std::error_code error = writeFile(stage(fileName), print))
    return fail(fileName.str(), error.message());
  return Error::success();
}

bool OutputDirectory::beginsLikeNamesake(const Path &name) const {
  auto readStart = [](const Path &path) {
    std::array<char, 12> start{};
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
    return start;
  };
  std::error_code ignored;
  return fs::is_regular_file(directory / name, ignored) &&
         readStart(directory / name) == readStart(staging / "new" / name);
}

/// Moves one staged file into place, or leaves its destination as it was.
std::error_code OutputDirectory::replace(const Path &name) {
  Path target = directory / name;
  if (std::error_code error = makeDirectories(target.parent_path()))
    return error;

  std::error_code error;
  fs::file_status old = fs::symlink_status(target, error);
  if (fs::is_directory(old))
    return make_error_code(std::errc::is_a_directory);
  if (fs::is_other(old))
    return make_error_code(std::errc::file_exists);
  if (fs::exists(old)) {
    // With a link the name is never absent, but not all file systems have them.
    fs::create_hard_link(target, staging / "old" / name, error);
    if (error)
      fs::rename(target, staging / "old" / name, error);
    if (error)
      return error;
  }
  fs::rename(staging / "new" / name, target, error);
  if (error && fs::exists(old))
    restore(name);
  return error;
}

void OutputDirectory::restore(const Path &name) {
  std::error_code error;
  fs::rename(staging / "old" / name, directory / name, error);
  if (error == std::errc::no_such_file_or_directory)
    fs::remove(directory / name, error);
}

Error OutputDirectory::commit(StringRef marker) {
  if (!failure.empty())
    return createStringError(failure);
  std::error_code ignored;
  if (!marker.empty() && !beginsLikeNamesake(marker.str()))
    for (const Path &name : names)
      if (fs::is_regular_file(directory / name, ignored) &&
          !beginsLikeNamesake(name))
        return fail(name, "it would replace a file that pantile did not write; "
                          "move that, or choose another directory");

  // An interrupt waits until the directory is whole again.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &previous);
  scope_exit unblock([&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); });

  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::error_code error = replace(*name)) {
      for (const Path &replaced : make_range(names.begin(), name))
        restore(replaced);
      return fail(*name, error.message());
    }
  }
  madeDirectories.clear();
  return Error::success();
}

Error pantile::writeFileAtomically(StringRef path,
                                   function_ref<void(raw_ostream &)> print) {
  fs::path target = path.str();
  std::error_code error;
  if (fs::is_other(target, error)) {
    error = writeFile(target, print);
    return error ? createFileError(path, error) : Error::success();
  }
  if (fs::is_symlink(target, error) && fs::exists(target, error)) {
    target = fs::canonical(target, error);
    if (error)
      return createFileError(path, error);
  }

  Expected<OutputDirectory> output = OutputDirectory::create(
      target.has_parent_path() ? target.parent_path().native() : ".");
  if (!output)
    return output.takeError();
  if (Error failure = output->write(target.filename().native(), print))
    return failure;
  return output->commit();
}
