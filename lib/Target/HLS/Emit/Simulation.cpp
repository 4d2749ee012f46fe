//===- Simulation.cpp - Run a design's C++ on the host --------------------===//
//
// Programs are started directly, with no shell, so a path stays a path.
//
//===----------------------------------------------------------------------===//

#include "pantile/Support/Files.h"
#include "pantile/Target/HLS/Project.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace pantile;
using namespace pantile::hls;

static Error
execute(StringRef program, ArrayRef<std::string> command, StringRef log,
        std::optional<ArrayRef<StringRef>> environment = std::nullopt) {
  if (sys::ExecuteAndWait(program, SmallVector<StringRef>(command), environment,
                          {std::nullopt, log, log}) == 0)
    return Error::success();
  auto output = mapFile(log);
  if (!output)
    return output.takeError();
  return createStringError("C simulation failed: " +
                           (*output)->getBuffer().take_front(2000).rtrim());
}

Simulation::~Simulation() {
  if (!folder.empty())
    (void)sys::fs::remove_directories(folder);
}

Error Simulation::build() {
  ErrorOr<std::string> compiler = sys::findProgramByName("c++");
  if (!compiler)
    return createStringError(
        "C simulation needs a C++ compiler, and there is no 'c++' on the PATH");
  if (std::error_code code =
          folder.empty() ? sys::fs::createUniqueDirectory("pantile", folder)
                         : std::error_code())
    return createFileError(folder, code);
  // An absolute path cannot be taken for an option.
  (void)sys::fs::make_absolute(directory);
  std::string stem = (directory + "/" + name).str();
  return execute(*compiler,
                 {*compiler, "-std=c++14", "-O1", "-w", "-ffp-contract=off",
                  "-pthread", ("-I" + directory + "/stand_in").str(),
                  stem + ".cpp", stem + "_tb.cpp", "-o",
                  (folder + "/testbench").str()},
                 (folder + "/log").str());
}

static Expected<Tensor> readOutput(const std::string &path,
                                   ElementType element) {
  std::shared_ptr<MemoryBuffer> values, text;
  if (Error error = joinErrors(mapFile(path).moveInto(values),
                               mapFile(path + ".shape").moveInto(text)))
    return error;
  SmallVector<int64_t> shape;
  for (StringRef size : split(text->getBuffer(), ' '))
    if (int64_t number = 0; to_integer(size, number))
      shape.push_back(number);
  // The next run writes the file again.
  std::shared_ptr<MemoryBuffer> copy =
      MemoryBuffer::getMemBufferCopy(values->getBuffer());
  return Tensor::fromBytes(element, shape, copy->getBuffer(), copy);
}

Expected<std::vector<Tensor>> Simulation::run(ArrayRef<Tensor> inputs,
                                              ArrayRef<int64_t> sizes,
                                              ArrayRef<ElementType> outputs) {
  if (folder.empty() || !sys::fs::exists(folder + "/testbench"))
    if (Error error = build())
      return error;
  for (auto [index, input] : enumerate(inputs))
    if (Error error = writeFileAtomically(
            formatv("{0}/input_{1}.bin", folder, index).str(),
            [&](raw_ostream &stream) {
              stream << toStringRef(input.getBytes());
            }))
      return error;
  SmallVector<std::string> command = {(folder + "/testbench").str(),
                                      folder.str().str()};
  append_range(command, map_range(sizes, itostr));
  std::string project = ("PANTILE_PROJECT=" + directory).str();
  (void)sys::fs::remove(folder + "/log");
  if (Error error = execute(command.front(), command, (folder + "/log").str(),
                            ArrayRef<StringRef>{project}))
    return error;

  std::vector<Tensor> results(outputs.size());
  for (auto [index, element, result] : enumerate(outputs, results))
    if (Error error =
            readOutput(formatv("{0}/output_{1}.bin", folder, index), element)
                .moveInto(result))
      return error;
  return results;
}
