//===- CpuModel.cpp - A CPU library, loaded into this process -------------===//
//
// A directory's shared library is opened by the system. An object file that was
// never written out is linked by LLVM's JIT.
//
//===----------------------------------------------------------------------===//

#include "pantile/Driver/Model.h"
#include "pantile/Runtime/Program.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include <dlfcn.h>

using namespace llvm;
using namespace pantile;

Error CpuModel::start(function_ref<void *(const std::string &)> lookUp,
                      int threads, const char *weightsPath) {
  std::string missing;
  auto bind = [&]<typename Pointer>(Pointer &function, StringRef suffix) {
    std::string symbol = getManifest().name + "_" + suffix.str();
    function = reinterpret_cast<Pointer>(lookUp(symbol));
    if (!function)
      missing = symbol;
  };
  int (*create)(const runtime::Options *, void **) = nullptr;
  bind(create, "create");
  bind(runPacked, "run_packed");
  bind(getShape, "output_shape_packed");
  bind(resetState, "reset");
  bind(setProfile, "profile");
  bind(destroy, "destroy");
  bind(describe, "status_message");
  if (!missing.empty())
    return createStringError("the model's library has no function '" + missing +
                             "'");
  runtime::Options options{.threads = threads, .weightsPath = weightsPath};
  return check(create(&options, &instance));
}

CpuModel::~CpuModel() {
  if (instance)
    destroy(instance);
}

Expected<std::unique_ptr<CpuModel>>
CpuModel::open(Manifest manifest, StringRef directory, int threads) {
  std::string library = (directory + "/lib" + manifest.name + ".so").str();
  std::string weights = (directory + "/" + manifest.name + ".weights").str();
  void *handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return createStringError(dlerror());
  std::unique_ptr<CpuModel> model(new CpuModel(manifest));
  model->code = std::shared_ptr<void>(handle, dlclose);
  if (Error error = model->start(
          [&](const std::string &symbol) {
            return dlsym(handle, symbol.c_str());
          },
          threads, manifest.hasExternalWeights ? weights.c_str() : nullptr))
    return createFileError(directory, std::move(error));
  return model;
}

Expected<std::unique_ptr<CpuModel>> CpuModel::link(Manifest manifest,
                                                   StringRef object,
                                                   Tensor weights,
                                                   int threads) {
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

  std::unique_ptr<CpuModel> model(new CpuModel(std::move(manifest)));
  model->code = jit;
  model->weights = std::move(weights);
  auto lookUp = [&](const std::string &symbol) {
    return expectedToOptional(jit->lookup(symbol))
        .value_or(orc::ExecutorAddr())
        .toPtr<void *>();
  };
  if (Error error = model->start(lookUp, threads, nullptr))
    return error;
  return model;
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
