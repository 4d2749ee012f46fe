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

WeightLayout WeightLayout::get(Operation *prepare) {
  constexpr int64_t kAlignment = 64;
  WeightLayout layout;
  for (Value weight : cast<func::FuncOp>(prepare).front().back().getOperands()) {
    layout.offsets.push_back(layout.bytes);
    layout.bytes += getLayout(weight).getExtent(nn::getShape(weight)) *
                    nn::getElementBytes(getElementTypeOrSelf(weight));
    layout.bytes = llvm::divideCeilSigned(layout.bytes, kAlignment) * kAlignment;
  }
  // Two files hold the same things in the same places if the same ops made them.
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (Operation &op : cast<func::FuncOp>(prepare).front()) {
    stream << op.getName();
    for (Value result : op.getResults())
      stream << result.getType() << getLayout(result);
  }
  layout.fingerprint = static_cast<int64_t>(llvm::xxh3_64bits(text));
  return layout;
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

Program Program::get(ModuleOp module, const WeightLayout &weights) {
  Program program{.weights = weights};
  func::FuncOp model;
  DenseSet<StringRef> parallel;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPublic())
      model = function;
    else
      program.scratchBytes = std::max(program.scratchBytes, getArenaBytes(function));
    if (function.walk([](NextTaskOp) { return WalkResult::interrupt(); }).wasInterrupted())
      parallel.insert(function.getName());
  }
  program.arenaBytes = getArenaBytes(model);

  DenseMap<Value, runtime::Binding> places;
  int64_t space = runtime::kCaller;
  for (BlockArgument argument : model.getArguments()) {
    auto prepared = model.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kPreparedAttr);
    places[argument] = prepared
                           ? runtime::Binding{runtime::kWeights, weights.offsets[prepared.getInt()]}
                           : runtime::Binding{space++, 0};
  }
  for (Operation &op : model.front()) {
    if (auto view = dyn_cast<memref::ViewOp>(op))
      places[view] = {runtime::kArena, *getConstantIntValue(view.getByteShift())};
    if (!isa<func::CallOp, kernel::CheckOp>(op))
      continue;
    Step step{"", runtime::kCheck, std::ssize(program.bindings), getLayers(op.getLoc())};
    if (auto call = dyn_cast<func::CallOp>(op)) {
      step.kernel = call.getCallee();
      step.kind = parallel.contains(step.kernel) ? runtime::kParallel : runtime::kSerial;
    }
    program.steps.push_back(std::move(step));
    for (Value buffer : op.getOperands())
      program.bindings.push_back(places.at(buffer));
  }
  return program;
}
