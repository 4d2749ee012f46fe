//===- Link.cpp - The files of a library ----------------------------------===//
//
// Weights never pass through LLVM, which would hold several copies of them.
// They are written as an object file of their own.
//
//===----------------------------------------------------------------------===//

#include "lld/Common/Driver.h"
#include "pantile/Target/CPU/Library.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <fcntl.h>
#include <mutex>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using namespace llvm;
using namespace pantile;
using namespace pantile::cpu;

template <typename Struct>
static void writeBytes(raw_ostream &stream, const Struct &value) {
  stream.write(reinterpret_cast<const char *>(&value), sizeof(value));
}

/// Writes an ELF object in which the hidden `symbol` holds `data`. On x86-64
/// the section is a large one, which linkers keep out of the way of 32-bit
/// offsets.
static void writeDataObject(raw_ostream &stream, const Machine &machine,
                            StringRef symbol, ArrayRef<char> data) {
  using namespace ELF;
  constexpr uint64_t kPage = 4096;
  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    names += name.str() + '\0';
    return static_cast<Elf64_Word>(names.size() - name.size() - 1);
  };
  struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
  } file{};
  file.symbols[1] = {
      addName(symbol), STB_GLOBAL << 4 | STT_OBJECT, STV_HIDDEN, 1, 0,
      data.size()};
  file.sections[1] = {addName(machine.isArm() ? ".rodata" : ".lrodata"),
                      SHT_PROGBITS,
                      machine.isArm() ? SHF_ALLOC
                                      : SHF_ALLOC | SHF_X86_64_LARGE,
                      0,
                      0,
                      data.size(),
                      0,
                      0,
                      kPage,
                      0};
  file.sections[2] = {addName(".note.GNU-stack"), SHT_PROGBITS};
  file.sections[3] = {
      addName(".symtab"),   SHT_SYMTAB, 0, 0, offsetof(decltype(file), symbols),
      sizeof(file.symbols), 4,          1, 8, sizeof(Elf64_Sym)};
  file.sections[4] = {addName(".strtab"), SHT_STRTAB,  0, 0,
                      sizeof(file),       names.size()};
  file.sections[1].sh_offset = alignTo(sizeof(file) + names.size(), kPage);
  file.header = {
      {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      ET_REL,
      static_cast<Elf64_Half>(machine.isArm() ? EM_AARCH64 : EM_X86_64),
      EV_CURRENT,
      0,
      0,
      sizeof(Elf64_Ehdr),
      0,
      sizeof(Elf64_Ehdr),
      0,
      0,
      sizeof(Elf64_Shdr),
      std::size(file.sections),
      4};
  writeBytes(stream, file);
  stream << names;
  stream.write_zeros(file.sections[1].sh_offset - sizeof(file) - names.size());
  stream.write(data.data(), data.size());
}

/// lld writes through a mapping, where a full disk is a signal and no error. So
/// the room for `output`, which is about that of `inputs`, is tried first.
static std::error_code checkRoom(const std::string &output,
                                 ArrayRef<std::string> inputs) {
  constexpr off_t kHeadersAndPadding = 256 << 10;
  off_t bytes = kHeadersAndPadding;
  for (const std::string &input : inputs)
    if (uint64_t size = 0; !sys::fs::file_size(input, size))
      bytes += static_cast<off_t>(size);
  int file = -1;
  if (std::error_code error = sys::fs::openFileForWrite(output, file))
    return error;
  std::error_code error(posix_fallocate(file, 0, bytes),
                        std::generic_category());
  close(file);
  return error ? error : sys::fs::remove(output);
}

static Error linkShared(const Machine &machine, const std::string &output,
                        const std::string &name, ArrayRef<std::string> inputs) {
  if (std::error_code error = checkRoom(output, inputs))
    return createStringError("cannot link '" + name + "': " + error.message());
  SmallVector<const char *> arguments = {
      "ld.lld",  "-shared",    "-Bsymbolic", "--threads=1",
      "-soname", name.c_str(), "-o",         output.c_str()};
  // A file that is written in one call lies in huge pages of the page cache,
  // where the file system has them, and is then mapped with few faults. Against
  // its name, this is the flag that makes lld 22 write so.
  arguments.push_back("--mmap-output-file");
  if (machine.isArm())
    arguments.push_back("--fix-cortex-a53-843419");
  for (const std::string &input : inputs)
    arguments.push_back(input.c_str());
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string messages;
  raw_string_ostream stream(messages);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}})
          .retCode != 0)
    return createStringError("cannot link '" + name +
                             "': " + StringRef(messages).trim());
  return Error::success();
}

static Error writeArchive(OutputDirectory &directory, StringRef name,
                          ArrayRef<std::string> objects) {
  std::vector<NewArchiveMember> members;
  for (const std::string &object : objects) {
    Expected<NewArchiveMember> member =
        NewArchiveMember::getFile(object, /*Deterministic=*/true);
    if (!member)
      return member.takeError();
    member->MemberName = sys::path::filename(object);
    members.push_back(std::move(*member));
  }
  Error archived = Error::success();
  Error written = directory.write(name, [&](raw_ostream &stream) {
    archived = joinErrors(
        std::move(archived),
        writeArchiveToStream(stream, members, SymtabWritingMode::NormalSymtab,
                             object::Archive::K_GNU, true, false));
  });
  return joinErrors(std::move(archived), std::move(written));
}

/// This and the next add the object file that they write to `objects`.
static Error writeCode(const std::string &path, StringRef code,
                       SmallVectorImpl<std::string> &objects) {
  return writeFileAtomically(objects.emplace_back(path),
                             [&](raw_ostream &stream) { stream << code; });
}

static Error writeWeights(OutputDirectory &directory, const std::string &folder,
                          const Library &library, const Tensor &weights,
                          SmallVectorImpl<std::string> &objects) {
  const std::string &name = library.signature.name;
  if (!library.hasExternalWeights)
    return writeFileAtomically(
        objects.emplace_back(folder + name + ".weights.o"),
        [&](raw_ostream &stream) {
          writeDataObject(stream, library.machine, library.getSymbol("weights"),
                          weights.getBytes());
        });
  return directory.write(name + ".weights", [&](raw_ostream &stream) {
    writeBytes(stream, runtime::WeightsHeader{
                           .fingerprint = library.program.weights.fingerprint,
                           .weightBytes = library.program.weights.bytes});
    stream.write_zeros(runtime::kWeightsOffset -
                       sizeof(runtime::WeightsHeader));
    stream << toStringRef(weights.getBytes());
  });
}

Error cpu::writeLibrary(OutputDirectory &directory,
                        const nn::Signature &signature,
                        MutableArrayRef<Compiled> variants) {
  const std::string &name = signature.name;
  const Machine &machine = variants.front().library.machine;
  if (Error error = directory.write(
          name + ".h", generateHeader({signature}, describeCpus(variants))))
    return error;

  // The parts lie beside the staged files, and go when those are moved away.
  std::string shared = directory.stage("lib" + name + ".so");
  std::string folder = sys::path::parent_path(shared).str() + "/";
  SmallVector<std::string> objects;
  if (variants.size() > 1) {
    Expected<std::string> dispatch = generateDispatch(name, variants);
    if (Error error = dispatch
                          ? writeCode(folder + name + ".o", *dispatch, objects)
                          : dispatch.takeError())
      return error;
  }
  for (auto &[library, object, weights] : variants) {
    if (Error error =
            writeCode(folder + library.signature.name + ".o", object, objects))
      return error;
    if (Error error =
            writeWeights(directory, folder, library, weights, objects))
      return error;
    weights = Tensor();
  }
  if (Error error = writeArchive(directory, "lib" + name + ".a", objects))
    return error;

  // An empty stand-in records the need for libc, with no sysroot to link
  // against.
  std::string empty = folder + "empty.part", libc = folder + "libc.part";
  if (Error error = writeFileAtomically(empty, [&](raw_ostream &stream) {
        writeDataObject(stream, machine, "empty", {});
      }))
    return error;
  if (Error error = linkShared(machine, libc, "libc.so.6", empty))
    return error;
  objects.push_back(libc);
  return linkShared(machine, shared, "lib" + name + ".so", objects);
}
