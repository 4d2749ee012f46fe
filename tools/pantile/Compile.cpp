//===- Compile.cpp - pantile compile --------------------------------------===//
//
// Writes a model's directory, and what a build system needs to keep it fresh.
//
//===----------------------------------------------------------------------===//

#include "Views.h"
#include "pantile/Support/OutputDirectory.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <future>

using namespace llvm;
using namespace pantile;

/// Spelt as C compilers do, which Make, Ninja and CMake all read. It is
/// absolute, since they differ in what they take a path to be relative to.
static void printPath(raw_ostream &stream, const Twine &path) {
  SmallString<256> whole;
  path.toVector(whole);
  (void)sys::fs::make_absolute(whole);
  sys::path::remove_dots(whole);
  for (char c : whole)
    stream << (c == ' ' || c == '#' ? "\\" : c == '$' ? "$" : "") << c;
}

static Error writeDepfile(const CompileOptions &compile) {
  for (StringRef file : compile.filesRead)
    if (file.contains('\n'))
      return createFileError(
          file, createStringError("a Make rule cannot name a file that has a "
                                  "line break in its path"));
  return writeFileAtomically(compile.depfile, [&](raw_ostream &stream) {
    printPath(stream, compile.directory + "/" + Manifest::kFileName);
    stream << ":";
    for (StringRef file : compile.filesRead)
      printPath(stream << " \\\n  ", file);
    stream << "\n";
  });
}

/// On a terminal, a line counts the seconds, and is wiped at the end.
static Error compileWithProgress(const Options &options,
                                 CompileOptions &compile) {
  auto work = [&] {
    return pantile::compile(options, compile.directory, &compile.filesRead);
  };
  // Calibration shows its own progress.
  if (!errs().is_displayed() || !options.calibration.files.empty())
    return work();
  std::promise<void> done;
  auto ticker = std::async(std::launch::async, [finished = done.get_future()] {
    int seconds = 0;
    do
      errs() << "\rcompiling, " << seconds++ << " s";
    while (finished.wait_for(std::chrono::seconds(1)) !=
           std::future_status::ready);
    errs() << "\r" << std::string(20, ' ') << "\r";
  });
  Error error = work();
  done.set_value();
  return error;
}

Error pantile::compileCommand(const Options &options, CompileOptions compile) {
  if (!compile.html.empty() && options.target != Target::HLS)
    return createStringError("compile writes a page only for --target hls; for "
                             "the CPU, analyze and bench do");
  if (Error error = compileWithProgress(options, compile))
    return error;
  if (!compile.html.empty()) {
    Expected<report::Page> page = getDesignPage(options, compile.directory);
    if (Error error = page ? page->write(compile.html) : page.takeError())
      return error;
  }
  return compile.depfile.empty() ? Error::success() : writeDepfile(compile);
}
