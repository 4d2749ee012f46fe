//===- Simulation.cpp - Run a design's C++ on the host --------------------===//
//
// Programs are started directly, with no shell, so a path stays a path.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Files.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace pantile;

static Error execute(ArrayRef<StringRef> command) {
  ErrorOr<std::string> program = sys::findProgramByName(command.front());
  if (!program)
    return createStringError(
        "C simulation needs a C++ compiler, and there is no '" +
        command.front() + "' on the PATH");
  if (sys::ExecuteAndWait(*program, command) != 0)
    return createStringError("C simulation failed in: " + join(command, " "));
  return Error::success();
}

Error hls::simulate(StringRef directory, StringRef name,
                    ArrayRef<Tensor> inputs, MutableArrayRef<Tensor> outputs) {
  SmallString<128> folder, stem = directory;
  if (std::error_code code = sys::fs::createUniqueDirectory("pantile", folder))
    return createFileError(folder, code);
  scope_exit removal([&] { (void)sys::fs::remove_directories(folder); });
  for (auto [index, input] : enumerate(inputs))
    if (Error error = writeFileAtomically(
            formatv("{0}/input_{1}.bin", folder, index).str(),
            [&](raw_ostream &stream) {
              stream << toStringRef(input.getBytes());
            }))
      return error;

  // An absolute path cannot be taken for an option.
  (void)sys::fs::make_absolute(stem);
  stem.append({"/", name});
  std::string program = (folder + "/testbench").str();
  if (Error error =
          execute({"c++", "-std=c++14", "-O1", "-w", "-pthread", ("-I" + sys::path::parent_path(stem) + "/stand_in").str(), (stem + ".cpp").str(),
                   (stem + "_tb.cpp").str(), "-o", program}))
    return error;
  if (Error error = execute({program, folder}))
    return error;

  for (auto [index, output] : enumerate(outputs)) {
    auto file = mapFile(formatv("{0}/output_{1}.bin", folder, index).str());
    Expected<Tensor> read =
        file ? Tensor::fromBytes(output.getElementType(), output.getShape(),
                                 (*file)->getBuffer(), *file)
             : file.takeError();
    if (!read)
      return read.takeError();
    output = *read;
  }
  return Error::success();
}
