//===- Program.cpp - A lowered model as tables ----------------------------===//
//
// The caller's buffers are numbered as the C interface takes them: inputs, then
// outputs.
//
//===----------------------------------------------------------------------===//

#include "pantile/Target/CPU/Program.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;
using namespace pantile::kernel;

/// Each buffer starts on a cache line.
static int64_t align(int64_t bytes) {
  return llvm::divideCeilSigned(bytes, 64) * 64;
}

WeightLayout WeightLayout::get(Operation *prepare) {
  WeightLayout layout;
  for (Value weight :
       cast<func::FuncOp>(prepare).front().back().getOperands()) {
    layout.offsets.push_back(layout.bytes);
    layout.bytes += getLayout(weight).getExtent(nn::getShape(weight)) *
                    nn::getElementBytes(getElementTypeOrSelf(weight));
    layout.bytes = align(layout.bytes);
  }
  // Two files hold the same things in the same places if the same ops made
  // them.
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto function = cast<func::FuncOp>(prepare);
  for (unsigned number : llvm::seq(function.getNumArguments()))
    if (auto key = function.getArgAttrOfType<StringAttr>(number, kSourceAttr))
      stream << key;
  for (Operation &op : function.front()) {
    stream << op.getName() << op.getPropertiesAsAttribute();
    for (Value result : op.getResults())
      stream << result.getType() << getLayout(result);
  }
  layout.fingerprint = static_cast<int64_t>(llvm::xxh3_64bits(text));
  return layout;
}

void WeightLayout::addConstants(ModuleOp models) {
  std::string text = std::to_string(fingerprint);
  llvm::raw_string_ostream stream(text);
  models.walk([&](nn::ConstantOp constant) { stream << constant.getValue(); });
  fingerprint = static_cast<int64_t>(llvm::xxh3_64bits(text));
}

static int64_t getArenaBytes(func::FuncOp function) {
  return (*function.getOps<ArenaOp>().begin()).getType().getNumElements();
}

static SmallVector<std::string> getLayers(Location location) {
  llvm::SmallSetVector<StringRef, 4> paths;
  location->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part))
      paths.insert(named.getName());
    return WalkResult::advance();
  });
  return {paths.begin(), paths.end()};
}

/// Gives each argument of `model` its place. Every variant of a model has the
/// same inputs, outputs and states, and so gets the same places.
static DenseMap<Value, runtime::Binding> placeArguments(func::FuncOp model,
                                                        Program &program) {
  auto getNumber = [&](BlockArgument argument, StringRef name) {
    return model.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), name);
  };
  DenseSet<Attribute> fixed;
  for (BlockArgument argument : model.getArguments())
    if (getNumber(argument, kResultAttr))
      fixed.insert(getNumber(argument, nn::kStateAttr));

  DenseMap<Value, runtime::Binding> places;
  DenseMap<Attribute, int64_t> stateOffsets;
  int64_t space = runtime::kCaller;
  program.fixedStateBytes = program.growingStateBytes = 0;
  for (BlockArgument argument : model.getArguments()) {
    IntegerAttr state = getNumber(argument, nn::kStateAttr);
    if (IntegerAttr prepared = getNumber(argument, kPreparedAttr)) {
      places[argument] = {runtime::kWeights,
                          program.weights.offsets[prepared.getInt()]};
    } else if (!state) {
      places[argument] = {space++, 0};
    } else if (getNumber(argument, kResultAttr)) {
      places[argument] = {runtime::kNewState, stateOffsets[state]};
    } else {
      bool isFixed = fixed.contains(state);
      int64_t &bytes =
          isFixed ? program.fixedStateBytes : program.growingStateBytes;
      places[argument] = {isFixed ? runtime::kOldState : runtime::kGrowingState,
                          stateOffsets[state] = bytes};
      auto type = cast<MemRefType>(argument.getType());
      bytes = align(bytes + type.getNumElements() *
                                nn::getElementBytes(type.getElementType()));
    }
  }
  return places;
}

static void addSteps(func::FuncOp model, const DenseSet<StringRef> &parallel,
                     Program &program) {
  DenseMap<Value, runtime::Binding> places = placeArguments(model, program);
  for (Operation &op : model.front()) {
    if (auto view = dyn_cast<memref::ViewOp>(op))
      places[view] = {runtime::kArena,
                      *getConstantIntValue(view.getByteShift())};
    if (!isa<func::CallOp, kernel::CheckOp>(op))
      continue;
    Program::Step step{"", runtime::kCheck, std::ssize(program.bindings),
                       getLayers(op.getLoc())};
    if (auto call = dyn_cast<func::CallOp>(op)) {
      step.kernel = call.getCallee();
      step.kind = parallel.contains(step.kernel) ? runtime::kParallel
                                                 : runtime::kSerial;
    }
    program.steps.push_back(std::move(step));
    DenseI64ArrayAttr offsets = kOffsets.get(&op);
    for (auto [number, buffer] : llvm::enumerate(op.getOperands()))
      program.bindings.emplace_back(places.at(buffer)).offset +=
          offsets ? offsets[number] : 0;
  }
}

static std::vector<Program::Buffer> listArena(func::FuncOp model) {
  llvm::MapVector<Value, Program::Buffer> buffers;
  int64_t step = 0;
  for (Operation &op : model.front()) {
    if (auto view = dyn_cast<memref::ViewOp>(op))
      buffers[view] = {nn::getPath(view).str(),
                       *getConstantIntValue(view.getByteShift()),
                       view.getType().getNumElements() *
                           nn::getElementBytes(view.getType().getElementType()),
                       step, step};
    if (!isa<func::CallOp, kernel::CheckOp>(op))
      continue;
    for (Value buffer : op.getOperands())
      if (auto *found = buffers.find(buffer); found != buffers.end())
        found->second.last = step;
    ++step;
  }
  return {buffers.values().begin(), buffers.values().end()};
}

Program Program::get(ModuleOp module, const WeightLayout &weights) {
  Program program{.weights = weights};
  SmallVector<func::FuncOp> models;
  DenseSet<StringRef> parallel;
  for (auto function : module.getOps<func::FuncOp>()) {
    int64_t &bytes =
        function.isPublic() ? program.arenaBytes : program.scratchBytes;
    bytes = std::max(bytes, getArenaBytes(function));
    if (function.isPublic())
      models.push_back(function);
    if (function.walk([](NextTaskOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      parallel.insert(function.getName());
  }
  addSteps(models.front(), parallel, program);
  program.arena = listArena(models.front());
  int64_t general = std::ssize(program.steps);
  if (models.size() > 1)
    addSteps(models.back(), parallel, program);
  program.unitStepCount = std::ssize(program.steps) - general;
  return program;
}
