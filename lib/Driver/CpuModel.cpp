//===- CpuModel.cpp - A CPU library, loaded into this process -------------===//
//
// A directory's shared library is opened by the system. An object file that was
// never written out is linked by LLVM's JIT.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Model.h"
#include "pantile/Runtime/Program.h"
#include "pantile/Target/CPU/Library.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/FileSystem.h"
#include <dlfcn.h>

using namespace llvm;
using namespace pantile;

Expected<std::unique_ptr<CpuModel>>
CpuModel::start(Manifest manifest, std::shared_ptr<const Code> code,
                int threads) {
  std::unique_ptr<CpuModel> model(new CpuModel(std::move(manifest)));
  std::string missing;
  auto bind = [&]<typename Pointer>(Pointer &function, StringRef suffix) {
    std::string symbol = model->getManifest().name + "_" + suffix.str();
    function = reinterpret_cast<Pointer>(code->lookUp(symbol));
    if (!function)
      missing = symbol;
  };
  int (*create)(const runtime::Options *, void **) = nullptr;
  bind(create, "create");
  bind(model->runPacked, "run_packed");
  bind(model->getShape, "output_shape_packed");
  bind(model->resetState, "reset");
  bind(model->setProfile, "profile");
  bind(model->destroy, "destroy");
  bind(model->describe, "status_message");
  if (!missing.empty())
    return createStringError("the model's library has no function '" + missing +
                             "'");
  runtime::Options options{.threads = threads};
  if (!code->weightsPath.empty())
    options.weightsPath = code->weightsPath.c_str();
  model->code = std::move(code);
  if (Error error = model->check(create(&options, &model->instance)))
    return error;
  return model;
}

Expected<std::unique_ptr<CpuModel>> CpuModel::clone(int threads) const {
  return start(getManifest(), code, threads);
}

CpuModel::~CpuModel() {
  if (instance)
    destroy(instance);
}

/// `dlopen` answers a path that it has loaded before with the old library, even
/// if the file has been replaced since. So each file gets a spelling of its
/// own, with the bits of its inode as `/.` and `//.`.
static Expected<std::shared_ptr<void>> openLibrary(StringRef directory,
                                                   StringRef file) {
  std::string plain = (directory + "/" + file).str(), spelled = directory.str();
  sys::fs::UniqueID identity;
  if (std::error_code code = sys::fs::getUniqueID(plain, identity))
    return createFileError(plain, code);
  for (uint64_t bits = identity.getFile(); bits != 0; bits /= 2)
    spelled += bits % 2 ? "/." : "//.";
  spelled += "/" + file.str();
  if (void *handle = dlopen(spelled.c_str(), RTLD_NOW | RTLD_LOCAL))
    return std::shared_ptr<void>(handle, dlclose);
  StringRef reason = dlerror();
  reason.consume_front(spelled + ": ");
  return createFileError(plain, createStringError(reason));
}

Expected<std::unique_ptr<CpuModel>>
CpuModel::open(Manifest manifest, StringRef directory, int threads) {
  if (Error error = cpu::checkNotForeign(manifest.cpu))
    return createFileError(directory, std::move(error));
  Expected<std::shared_ptr<void>> library =
      openLibrary(directory, "lib" + manifest.name + ".so");
  if (!library)
    return library.takeError();
  auto code = std::make_shared<Code>();
  code->lookUp = [handle = *library](const std::string &symbol) {
    return dlsym(handle.get(), symbol.c_str());
  };
  if (manifest.hasExternalWeights)
    code->weightsPath = (directory + "/" + manifest.name + ".weights").str();
  auto model = start(std::move(manifest), code, threads);
  if (!model)
    return createFileError(directory, model.takeError());
  return model;
}

Expected<std::unique_ptr<CpuModel>> CpuModel::link(Manifest manifest,
                                                   StringRef object,
                                                   Tensor weights,
                                                   int threads) {
  cpu::registerTarget();
  Expected<std::unique_ptr<orc::LLJIT>> created =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!created)
    return created.takeError();
  std::shared_ptr<orc::LLJIT> jit = std::move(*created);
  // The runtime takes a null address to mean that the weights are in a file.
  const char *address =
      weights.getBytes().empty() ? "" : weights.getBytes().data();
  if (Error error = joinErrors(
          jit->getMainJITDylib().define(orc::absoluteSymbols(
              {{jit->mangleAndIntern(manifest.name + "_weights"),
                {orc::ExecutorAddr::fromPtr(address),
                 JITSymbolFlags::Exported}}})),
          jit->addObjectFile(MemoryBuffer::getMemBufferCopy(object))))
    return error;

  auto lookUp = [jit](const std::string &symbol) {
    return expectedToOptional(jit->lookup(symbol))
        .value_or(orc::ExecutorAddr())
        .toPtr<void *>();
  };
  return start(std::move(manifest),
               std::make_shared<Code>(
                   Code{lookUp, object.str(), "", std::move(weights)}),
               threads);
}

Expected<SmallVector<int64_t>>
CpuModel::getOutputShape(size_t index, ArrayRef<int64_t> sizes) {
  SmallVector<int64_t> shape(getManifest().outputs[index].shape.size());
  if (Error error =
          check(getShape(static_cast<int>(index), sizes.data(), shape.data())))
    return error;
  return shape;
}

Expected<std::vector<Tensor>> CpuModel::run(ArrayRef<Tensor> inputs) {
  Expected<SmallVector<int64_t>> sizes = getManifest().findSizes(inputs);
  if (!sizes)
    return sizes.takeError();
  std::vector<Tensor> outputs;
  for (auto [index, port] : enumerate(getManifest().outputs)) {
    Expected<SmallVector<int64_t>> shape = getOutputShape(index, *sizes);
    Expected<Tensor> output =
        shape ? Tensor::allocate(port.type, *shape) : shape.takeError();
    if (!output)
      return output.takeError();
    outputs.push_back(*output);
  }
  SmallVector<void *> buffers;
  for (ArrayRef<Tensor> tensors : {inputs, ArrayRef(outputs)})
    for (Tensor tensor : tensors)
      buffers.push_back(tensor.getMutableBytes().data());
  if (Error error = run(buffers, *sizes))
    return error;
  return outputs;
}
