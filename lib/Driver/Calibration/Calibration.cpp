//===- Calibration.cpp - Measure a model on sample inputs -----------------===//
//
// What is to be measured becomes the results of a copy of the model, which is
// compiled for the host like any other. That is the same whatever the target
// and the optimisation level, so the ranges are too.
//
//===----------------------------------------------------------------------===//

#include "Calibration.h"
#include "../HostCopy.h"
#include "Histogram.h"
#include "Samples.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Dialect/NN/IR/GraphBuilder.h"
#include "pantile/Dialect/NN/IR/Model.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Dialect/NN/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace pantile;

/// The error settles after a few samples, where a range needs many.
static constexpr int64_t kMostReportSamples = 32;

namespace {
/// A copy of a model that returns other values.
class Probe {
public:
  explicit Probe(func::FuncOp model)
      : module(ModuleOp::create(model.getLoc())),
        function(model.clone(copies)) {
    module->push_back(function);
    function.walk([](Operation *op) {
      kernel::kRequest.set(op, {});
      kernel::kChosenTasks.set(op, {});
      kernel::kChosenWinograd.set(op, {});
    });
  }

  /// Puts `values` in place of the outputs. The state goes on as it did.
  void setOutputs(ArrayRef<Value> values);
  /// Calls `visit` with the outputs for each of the first `count` samples.
  LogicalResult
  run(Session &session, const Samples &samples, int64_t count,
      function_ref<LogicalResult(int64_t, ArrayRef<Tensor>)> visit);

  IRMapping copies;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};
} // namespace

void Probe::setOutputs(ArrayRef<Value> values) {
  Operation *terminator = function.front().getTerminator();
  SmallVector<Value> results(values);
  SmallVector<DictionaryAttr> attributes(
      values.size(), DictionaryAttr::get(function.getContext()));
  for (auto [number, result] : llvm::enumerate(terminator->getOperands())) {
    if (!function.getResultAttr(number, nn::kStateAttr))
      continue;
    results.push_back(result);
    attributes.push_back(function.getResultAttrDict(number));
  }
  terminator->setOperands(results);
  function.setFunctionType(FunctionType::get(function.getContext(),
                                             function.getArgumentTypes(),
                                             terminator->getOperandTypes()));
  function.setAllResultAttrs(attributes);
  nn::eraseDeadOps(function.front());
}

LogicalResult
Probe::run(Session &session, const Samples &samples, int64_t count,
           function_ref<LogicalResult(int64_t, ArrayRef<Tensor>)> visit) {
  FailureOr<std::unique_ptr<Model>> model =
      loadHostCopy(session, *module, /*isSimplified=*/true, /*optimize=*/true);
  if (failed(model))
    return failure();

  for (int64_t number : llvm::seq(count)) {
    llvm::Expected<std::vector<Tensor>> inputs = samples.read(number);
    if (!inputs)
      return session.report(inputs.takeError());
    static_cast<CpuModel &>(**model).reset();
    llvm::Expected<std::vector<Tensor>> outputs = (*model)->run(*inputs);
    if (!outputs)
      return session.report(
          llvm::createStringError("calibration sample " + Twine(number) + ": " +
                                  toString(outputs.takeError())));
    if (failed(visit(number, *outputs)))
      return failure();
  }
  return success();
}

static LogicalResult measureRanges(Session &session, func::FuncOp model,
                                   const Samples &samples) {
  SmallVector<Value> values = nn::findCalibratedValues(
      model, nn::findNarrowProducts(model, session.options.precision));
  if (values.empty())
    return success();
  Probe probe(model);
  probe.setOutputs(llvm::map_to_vector(
      values, [&](Value value) { return probe.copies.lookup(value); }));
  std::vector<Histogram> histograms(values.size());
  auto record = [&](int64_t number, ArrayRef<Tensor> outputs) -> LogicalResult {
    for (auto [value, histogram, output] :
         llvm::zip(values, histograms, outputs))
      if (!histogram.add(output.getValues<float>()))
        return emitError(value.getLoc())
               << "'" << nn::getPath(value.getLoc())
               << "' is not finite for calibration sample " << number
               << ", so it has no 8-bit range";
    if (const auto &progress = session.options.calibration.progress)
      progress(number + 1, samples.size());
    return success();
  };
  if (failed(probe.run(session, samples, samples.size(), record)))
    return failure();
  for (auto [value, histogram] : llvm::zip(values, histograms))
    nn::setRange(value, histogram.chooseRange());
  return success();
}

/// Makes `probe` return the squares of each error and of what it is an error
/// in, as two sums: for each narrow layer on its exact input, and then for each
/// output of the whole narrow model. Returns what to call them.
static SmallVector<std::string> addComparisons(Probe &probe,
                                               Precision precision) {
  Block &body = probe.function.front();
  OpBuilder builder(body.getTerminator());
  nn::GraphBuilder graph(builder, probe.function.getLoc());
  SmallVector<std::string> names;
  SmallVector<Value> sums;
  auto compare = [&](const Twine &name, Value exact, Value narrow) {
    names.push_back(name.str());
    for (Value value : {graph.sub(narrow, exact), exact})
      sums.push_back(graph.reduce(
          nn::Combiner::Sum, graph.mul(value, value),
          llvm::to_vector(llvm::seq(std::ssize(nn::getShape(value)))), false));
  };
  nn::Products products = nn::findNarrowProducts(probe.function, precision);
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));

  IRMapping narrowed;
  for (Operation *op : ops) {
    // Both copies append to a state that grows, so one must do it elsewhere.
    Operation *copy = builder.clone(*op, narrowed);
    if (auto concat = dyn_cast<nn::ConcatOp>(copy))
      concat.setInPlace(false);
  }
  for (Operation *op : llvm::make_first_range(products)) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(op);
    compare(nn::getPath(op), op->getResult(0),
            builder.clone(*op)->getResult(0));
    op->setAttr(nn::kPrecisionAttr,
                builder.getStringAttr(getName(Precision::F32)));
  }
  for (auto [port, result] :
       llvm::zip(nn::Signature::get(probe.function).outputs,
                 body.getTerminator()->getOperands()))
    if (getElementTypeOrSelf(result).isF32())
      compare("output '" + port.name + "'", result,
              narrowed.lookupOrDefault(result));
  probe.setOutputs(sums);
  return names;
}

static LogicalResult reportErrors(Session &session, func::FuncOp model,
                                  const Samples &samples) {
  Precision precision = session.options.precision;
  Probe probe(model);
  SmallVector<std::string> names = addComparisons(probe, precision);
  if (names.empty())
    return success();
  if (failed(session.run(*probe.module, {Stage::NN, [&](OpPassManager &passes) {
                                           passes.addNestedPass<func::FuncOp>(
                                               nn::createQuantizePass(
                                                   {getName(precision).str()}));
                                         }})))
    return failure();
  int64_t count = std::min(samples.size(), kMostReportSamples);
  std::vector<double> sums(2 * names.size());
  if (failed(probe.run(session, samples, count,
                       [&](int64_t, ArrayRef<Tensor> outputs) {
                         for (auto [sum, output] : llvm::zip(sums, outputs))
                           sum += output.getAsDouble(0);
                         return success();
                       })))
    return failure();

  std::string table = llvm::formatv(
      "Error against f32 on {0} sample{1}, as a share of the root mean "
      "square.\n"
      "Each layer is measured alone, and each output after all of them.\n",
      count, count == 1 ? "" : "s");
  for (auto [number, name] : llvm::enumerate(names)) {
    double error = sums[2 * number], size = sums[2 * number + 1];
    table += llvm::formatv("{0,10:P3}  {1}\n",
                           error == 0 ? 0 : std::sqrt(error / size), name);
  }
  session.options.calibration.report(table);
  return success();
}

static LogicalResult calibrate(Session &session, func::FuncOp model) {
  const Options &options = session.options;
  if (session.assumesRanges) {
    for (Value value : nn::findCalibratedValues(
             model, nn::findNarrowProducts(model, options.precision)))
      nn::setRange(value, {0, 1});
    return success();
  }
  llvm::Expected<Samples> samples =
      Samples::open(Manifest::get(session.signature), options.calibration);
  if (!samples)
    return session.report(samples.takeError());
  llvm::append_range(session.dataFiles, samples->getFiles());
  if (failed(measureRanges(session, model, *samples)))
    return failure();
  // A model that is compiled a second time has been reported on.
  if (!options.calibration.report || std::exchange(session.hasReported, true))
    return success();
  return reportErrors(session, model, *samples);
}

namespace {
struct CalibratePass final
    : PassWrapper<CalibratePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CalibratePass)
  explicit CalibratePass(Session &session) : session(session) {}

  void runOnOperation() override {
    if (failed(calibrate(session, nn::getModel(getOperation()))))
      signalPassFailure();
  }

  Session &session;
};
} // namespace

std::unique_ptr<Pass> pantile::createCalibratePass(Session &session) {
  return std::make_unique<CalibratePass>(session);
}
