//===- Run.cpp - pantile run ----------------------------------------------===//
//
// Runs a model once, and saves or summarises its outputs.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "pantile/Tensor/Npy.h"
#include "pantile/Tensor/Safetensors.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include <cmath>

using namespace llvm;
using namespace pantile;

static void printTopClasses(const Tensor &scores, int64_t row) {
  constexpr int64_t kShown = 5;
  int64_t count = scores.getShape().back();
  auto score = [&](int64_t label) {
    double value = scores.getAsDouble(row * count + label);
    return std::isnan(value) ? HUGE_VAL : value;
  };
  auto labels = to_vector(seq(count));
  auto *end = labels.begin() + std::min(count, kShown);
  std::partial_sort(labels.begin(), end, labels.end(),
                    [&](int64_t a, int64_t b) {
                      return std::pair(score(b), a) < std::pair(score(a), b);
                    });
  outs() << "  top classes: ";
  interleaveComma(make_range(labels.begin(), end), outs(), [&](int64_t label) {
    outs() << label
           << format(" (%.5g)", scores.getAsDouble(row * count + label));
  });
  outs() << "\n";
}

static void summarize(StringRef name, const Tensor &tensor) {
  constexpr int64_t kListed = 10, kRows = 8;
  outs() << name << ": "
         << formatType(tensor.getElementType(), tensor.getShape()) << "\n";
  int64_t count = tensor.getNumElements();
  if (count == 0)
    return;
  if (count <= kListed) {
    outs() << "  values: ";
    interleaveComma(seq(count), outs(), [&](int64_t index) {
      if (tensor.getElementType() == ElementType::I64)
        outs() << tensor.getValues<int64_t>()[index];
      else if (tensor.getElementType() == ElementType::U64)
        outs() << tensor.getValues<uint64_t>()[index];
      else
        outs() << format(isFloat(tensor.getElementType()) ? "%.7g" : "%.0f",
                         tensor.getAsDouble(index));
    });
  } else {
    double least = HUGE_VAL, most = -HUGE_VAL, total = 0;
    for (int64_t index : seq(count)) {
      double value = tensor.getAsDouble(index);
      least = std::min(least, value);
      most = std::max(most, value);
      total += value;
    }
    outs() << format("  min %.5g, mean %.5g, max %.5g", least,
                     total / static_cast<double>(count), most);
  }
  outs() << "\n";
  ArrayRef<int64_t> shape = tensor.getShape();
  if (isFloat(tensor.getElementType()) && !shape.empty() && shape.size() <= 2 &&
      shape.back() > 1)
    for (int64_t row : seq(std::min(count / shape.back(), kRows)))
      printTopClasses(tensor, row);
}

Error pantile::runCommand(const Options &options, const RunOptions &run) {
  Expected<std::unique_ptr<Model>> model = load(options, run.threads);
  if (!model)
    return model.takeError();
  const Manifest &manifest = (*model)->getManifest();
  bool isNpy = StringRef(run.output).ends_with(".npy");
  if (isNpy && manifest.outputs.size() != 1)
    return createStringError(
        formatv("the model has {0} outputs, and a .npy file holds one; write a "
                ".safetensors file",
                manifest.outputs.size()));
  Expected<std::vector<Tensor>> inputs = readInputs(manifest, run.inputs);
  Expected<std::vector<Tensor>> outputs =
      inputs ? (*model)->run(*inputs) : inputs.takeError();
  if (!outputs)
    return outputs.takeError();

  if (isNpy)
    return writeNpy(run.output, outputs->front());
  NamedTensors named;
  for (auto [port, tensor] : zip(manifest.outputs, *outputs))
    named[port.name] = tensor;
  if (!run.output.empty())
    return writeSafetensors(run.output, named);
  for (const auto &[name, tensor] : named)
    summarize(name, tensor);
  return Error::success();
}
