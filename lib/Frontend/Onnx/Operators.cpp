//===- Operators.cpp - The operators that can be imported -----------------===//
//
// The manual's table is printed from the same list that the importer reads.
//
//===----------------------------------------------------------------------===//

#include "Operators.h"
#include "pantile/Frontend/Onnx/Onnx.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::onnx;

static constexpr char kAttention[] = {
#embed "Operators/attention.pnt"
};
static constexpr char kIndexing[] = {
#embed "Operators/indexing.pnt"
};
static constexpr char kLayers[] = {
#embed "Operators/layers.pnt"
};
static constexpr char kLosses[] = {
#embed "Operators/losses.pnt"
};
static constexpr char kMath[] = {
#embed "Operators/math.pnt"
};
static constexpr char kResize[] = {
#embed "Operators/resize.pnt"
};
static constexpr char kSampling[] = {
#embed "Operators/sampling.pnt"
};
static constexpr char kSeries[] = {
#embed "Operators/series.pnt"
};
static constexpr char kSpectra[] = {
#embed "Operators/spectra.pnt"
};

static constexpr StringRef kSources[] = {
    {kAttention, sizeof(kAttention)}, {kIndexing, sizeof(kIndexing)},
    {kLayers, sizeof(kLayers)},       {kLosses, sizeof(kLosses)},
    {kMath, sizeof(kMath)},           {kResize, sizeof(kResize)},
    {kSampling, sizeof(kSampling)},   {kSeries, sizeof(kSeries)},
    {kSpectra, sizeof(kSpectra)},
};

OperatorTable::OperatorTable(MLIRContext *context)
    : library(FunctionLibrary::load(kSources, context)) {
  if (!library)
    llvm::reportFatalInternalError("the ONNX operators do not parse");
  for (StringRef name : library->getNames())
    if (llvm::isUpper(name.front()))
      byName[name] = {name};
  for (ArrayRef<Operator> family : {
           getBitOperators(),
           getControlOperators(),
           getEinsumOperators(),
           getElementwiseOperators(),
           getIndexingOperators(),
           getLoopOperators(),
           getQuantizedOperators(),
           getRecurrentOperators(),
           getReductionOperators(),
           getResizeOperators(),
           getSequenceOperators(),
           getSeriesOperators(),
           getShapeOperators(),
           getSlicingOperators(),
           getSpectrumOperators(),
           getWindowOperators(),
       })
    for (const Operator &each : family)
      byName[each.name] = each;
}

void pantile::printOnnxOperators(MLIRContext *context, raw_ostream &os) {
  OperatorTable table(context);
  os << "<!-- Written by `pantile-translate --onnx-operators /dev/null`. "
        "-->\n\n"
     << "# ONNX operators\n\nThe [importer](onnx.md) reads these "
     << table.byName.size() << " operators, up to opset " << kNewestOpset
     << ". A *known* input is one that\n[can be worked out](onnx.md#shapes) "
        "when "
        "the model is compiled.\n\n| Operator | Limits |\n|---|---|\n";
  for (const auto &[name, each] : table.byName)
    os << "| `" << name << "` | " << each.limits
       << (each.limits.empty() ? "|\n" : " |\n");
}
