//===- ApplyDirectives.cpp - Attach the user's schedule to ops ------------===//
//
// A directive that selects nothing or names no loop is an error that lists the
// legal choices, since a schedule that is silently ignored teaches nothing.
//
//===----------------------------------------------------------------------===//

#include "pantile/Dialect/Kernel/IR/Choices.h"
#include "pantile/Dialect/Kernel/IR/Hardware.h"
#include "pantile/Dialect/Kernel/IR/Request.h"
#include "pantile/Dialect/Kernel/Transforms/Passes.h"
#include "pantile/Dialect/NN/IR/Constness.h"
#include "pantile/Dialect/NN/IR/Narrow.h"
#include "pantile/Support/Limits.h"
#include "pantile/Support/Precision.h"
#include "pantile/Support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace pantile::kernel {
#define GEN_PASS_DEF_APPLYDIRECTIVESPASS
#include "pantile/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace pantile::kernel
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

namespace {
class Directive {
public:
  Directive(nn::DirectiveOp op, ArrayRef<nn::LoopNestOpInterface> selected)
      : op(op), selected(selected),
        names(llvm::to_vector(op.getNames().getAsValueRange<StringAttr>())) {}

  LogicalResult apply();

private:
  LogicalResult
  applyToLoops(ArrayRef<StringRef> loops,
               function_ref<void(Request &, ArrayRef<int64_t>, size_t)> update);
  LogicalResult findLoops(
      ArrayRef<StringRef> loops,
      function_ref<void(nn::LoopNestOpInterface, ArrayRef<int64_t>)> visit);
  LogicalResult checkFactors();
  LogicalResult applyFactors(DenseI64ArrayAttr Request::*field);
  LogicalResult applyOrder();
  LogicalResult applyLayout();
  LogicalResult applyAlgorithm();
  LogicalResult applyPaired();
  LogicalResult applyWinogradShape();
  LogicalResult applyRegisters();
  LogicalResult applyTasks();
  /// Checks that the arguments from `start` on are `first=N, second=N`.
  bool hasPair(size_t start, StringRef first, StringRef second);
  LogicalResult applyFuse();
  LogicalResult applyPrecision();
  LogicalResult applyArchitecture();
  LogicalResult applyPipeline();
  /// Checks that the only argument is one of `choices`.
  LogicalResult expectOneOf(ArrayRef<StringRef> choices);
  InFlightDiagnostic error() { return emitError(op.getLoc()); }

  nn::DirectiveOp op;
  ArrayRef<nn::LoopNestOpInterface> selected;
  SmallVector<StringRef> names;
};
} // namespace

/// Calls `visit` for each selected op that has `loops`, with their positions.
LogicalResult Directive::findLoops(
    ArrayRef<StringRef> loops,
    function_ref<void(nn::LoopNestOpInterface, ArrayRef<int64_t>)> visit) {
  if (loops.empty() || llvm::is_contained(loops, ""))
    return error() << "'" << op.getKind() << "' needs the names of loops";
  llvm::StringSet<> seen;
  for (StringRef loop : loops)
    if (!seen.insert(loop).second)
      return error() << "loop '" << loop << "' is named twice";

  bool applied = false;
  SmallVector<std::string> longest;
  for (nn::LoopNestOpInterface target : selected) {
    auto own = llvm::map_to_vector(target.getLoopNest().loops,
                                   [](const nn::Loop &l) { return l.name; });
    auto positions = llvm::map_to_vector(loops, [&](StringRef loop) -> int64_t {
      return llvm::find(own, loop) - own.begin();
    });
    if (own.size() > longest.size())
      longest = own;
    if (llvm::is_contained(positions, std::ssize(own)))
      continue;
    visit(target, positions);
    applied = true;
  }
  if (applied)
    return success();
  const StringRef *missing = llvm::find_if(loops, [&](StringRef loop) {
    return !llvm::is_contained(longest, loop);
  });
  return error() << "'" << op.getSelector() << "' has no loop '" << *missing
                 << "'; its loops are " << llvm::join(longest, ", ");
}

/// Also gives `update` the number of all loops.
LogicalResult Directive::applyToLoops(
    ArrayRef<StringRef> loops,
    function_ref<void(Request &, ArrayRef<int64_t>, size_t)> update) {
  return findLoops(
      loops, [&](nn::LoopNestOpInterface target, ArrayRef<int64_t> positions) {
        Request request(target);
        update(request, positions, target.getLoopNest().loops.size());
        request.record(op.getLoc());
      });
}

LogicalResult Directive::checkFactors() {
  for (auto [name, factor] : llvm::zip(names, op.getValues()))
    if (factor < 1 || factor > limits::kTensorBytes)
      return error() << "'" << op.getKind() << "' needs a positive factor for '"
                     << name << "'"
                     << (factor > 0 ? " that a tensor can have as a size" : "");
  return success();
}

LogicalResult Directive::applyFactors(DenseI64ArrayAttr Request::*field) {
  if (failed(checkFactors()))
    return failure();
  return applyToLoops(
      names, [&](Request &request, ArrayRef<int64_t> positions, size_t count) {
        SmallVector<int64_t> factors(count, 0);
        if (request.*field)
          factors.assign((request.*field).asArrayRef());
        for (auto [position, factor] : llvm::zip(positions, op.getValues()))
          factors[position] = factor;
        request.*field = DenseI64ArrayAttr::get(op.getContext(), factors);
      });
}

LogicalResult Directive::applyOrder() {
  if (llvm::any_of(op.getValues(), [](int64_t value) { return value != 0; }))
    return error() << "'order' takes only the names of loops";
  return applyToLoops(
      names, [&](Request &request, ArrayRef<int64_t> positions, size_t) {
        request.order = DenseI64ArrayAttr::get(op.getContext(), positions);
      });
}

LogicalResult Directive::applyLayout() {
  if (names.size() != 1)
    return error() << "'layout' takes channels_last, channels_first, or the "
                      "loop to put innermost";
  bool isPooling = llvm::all_of(
      selected, [](Operation *target) { return isa<nn::PoolOp>(target); });
  StringRef loop = names[0] == "channels_last"
                       ? (isPooling ? "channel" : "out_channel")
                   : names[0] == "channels_first" ? "col"
                                                  : names[0];
  return applyToLoops(loop, [](Request &request, ArrayRef<int64_t> positions,
                               size_t) { request.vector = positions[0]; });
}

LogicalResult Directive::expectOneOf(ArrayRef<StringRef> choices) {
  if (names.size() == 1 && llvm::is_contained(choices, names[0]))
    return success();
  return error() << "'" << op.getKind() << "' takes one of "
                 << llvm::join(choices, ", ");
}

LogicalResult Directive::applyAlgorithm() {
  bool hasShape = hasPair(1, "row", "col") && names[0] == "winograd" &&
                  op.getValues()[0] == 0;
  if (!hasShape && failed(expectOneOf({"direct", "paired", "winograd"})))
    return failure();
  if (names[0] == "paired")
    return applyPaired();
  for (Operation *target : selected) {
    kChosenWinograd.set(target, {});
    kPaired.set(target, {});
  }
  int64_t tile =
      names[0] == "direct" ? 0 : std::max<int64_t>(op.getValues()[0], 1);
  bool applied = false;
  for (Operation *target : selected) {
    auto conv = dyn_cast<nn::ConvOp>(target);
    if (tile == 0 && isa<nn::MatmulOp, nn::ConvOp>(target)) {
      Request request(target);
      request.winograd = 0;
      request.record(op.getLoc());
      applied = true;
    }
    if (!conv || tile == 0)
      continue;
    if (!admitsWinograd(conv))
      return error() << "Winograd's algorithm needs an f32 convolution in two "
                        "dimensions with dilation 1 and 2 to 7 taps for each "
                        "step of its stride, which '"
                     << nn::getPath(conv) << "' is not";
    int64_t largest = getLargestWinogradTile(conv);
    if (tile > 1 && tile > largest)
      return error() << "the largest Winograd tile for '" << nn::getPath(conv)
                     << "' is " << largest;
    Request request(conv);
    request.winograd = tile;
    request.record(op.getLoc());
    applied = true;
  }
  if (!applied)
    return error() << "'" << op.getSelector() << "' selects no convolution";
  return hasShape ? applyWinogradShape() : success();
}

bool Directive::hasPair(size_t start, StringRef first, StringRef second) {
  return names.size() == start + 2 && names[start] == first &&
         names.back() == second &&
         *llvm::min_element(op.getValues().drop_front(start)) > 0;
}

LogicalResult Directive::applyWinogradShape() {
  for (Operation *target : selected)
    if (isa<nn::ConvOp>(target))
      kChosenWinograd.set(target, Builder(op).getDenseI64ArrayAttr(
                                      op.getValues().drop_front()));
  return success();
}

LogicalResult Directive::applyPaired() {
  bool applied = false;
  for (Operation *target : selected) {
    if (!getPairableShape(target))
      continue;
    if (RequestAttr old = kRequest.get(target); old && old.getWinograd() == 0) {
      Request request(target);
      request.winograd = -1;
      request.record(op.getLoc());
    }
    kPaired.set(target, Builder(op).getUnitAttr());
    kChosenAt.set(target, op.getLoc());
    applied = true;
  }
  if (applied)
    return success();
  return error() << "'" << op.getSelector()
                 << "' selects no product or 1x1 convolution with an f32 "
                    "matrix";
}

LogicalResult Directive::applyRegisters() {
  constexpr int64_t kMostRows = 32, kMostVectors = 8;
  if (!hasPair(0, "rows", "vectors") || op.getValues()[0] > kMostRows ||
      op.getValues()[1] > kMostVectors)
    return error() << "'registers' takes 1 to " << kMostRows
                   << " rows and 1 to " << kMostVectors
                   << " vectors, as in registers(rows=6, vectors=4)";
  auto products = llvm::filter_to_vector(selected, isContraction);
  for (Operation *target : products) {
    kChosenRegisters.set(target, op.getValuesAttr());
    kChosenAt.set(target, op.getLoc());
  }
  if (products.empty())
    return error() << "'" << op.getSelector()
                   << "' selects no convolution or product";
  return success();
}

LogicalResult Directive::applyTasks() {
  if (failed(checkFactors()))
    return failure();
  bool applied = false;
  auto choose = [&](nn::LoopNestOpInterface target,
                    ArrayRef<int64_t> positions) {
    nn::LoopNest nest = target.getLoopNest();
    if (!nest.hasReduction() || isa<nn::AttentionOp>(*target) ||
        nest.isReduction(*llvm::max_element(positions)))
      return;
    kChosenTasks.set(
        target, TilingAttr::get(op.getContext(), op.getNames(),
                                Builder(op).getDenseI64ArrayAttr(positions),
                                op.getValuesAttr()));
    kChosenAt.set(target, op.getLoc());
    applied = true;
  };
  if (failed(findLoops(names, choose)))
    return failure();
  if (!applied)
    return error() << "'tasks' takes loops of the result of a convolution, a "
                      "product, a pooling or another reduction";
  return success();
}

LogicalResult Directive::applyFuse() {
  if (failed(expectOneOf({"producers", "none"})))
    return failure();
  for (Operation *target : selected) {
    Request request(target);
    request.fuse = names[0] == "producers";
    request.record(op.getLoc());
  }
  return success();
}

LogicalResult Directive::applyPrecision() {
  if (failed(expectOneOf(kPrecisionNames)))
    return failure();
  bool applied = false;
  for (Operation *target : selected) {
    if (!isa<nn::ConvOp, nn::MatmulOp, nn::AttentionOp>(target))
      continue;
    target->setAttr(nn::kPrecisionAttr, op.getNames()[0]);
    applied = true;
  }
  // Every other op is in f32 already.
  if (applied || names[0] == getName(Precision::F32))
    return success();
  return error() << "'" << op.getSelector()
                 << "' selects no convolution or matrix product";
}

LogicalResult Directive::applyArchitecture() {
  if (failed(expectOneOf({"dataflow", "engine"})))
    return failure();
  kArchitecture.set(
      op->getParentOp(),
      NameLoc::get(cast<StringAttr>(op.getNames()[0]), op.getLoc()));
  return success();
}

LogicalResult Directive::applyPipeline() {
  constexpr int64_t kLongestInterval = 1024;
  int64_t interval = names.empty() ? 1 : op.getValues()[0];
  if (names.size() > 1 ||
      (!names.empty() && !names[0].empty() && names[0] != "ii") ||
      interval < 1 || interval > kLongestInterval)
    return error() << "'pipeline' takes an interval from 1 to "
                   << kLongestInterval << ", as in pipeline(ii=2)";
  for (Operation *target : selected)
    kInterval.set(target, Builder(op).getI64IntegerAttr(interval));
  return success();
}

LogicalResult Directive::apply() {
  StringRef kind = op.getKind();
  if (kind == "layout" || kind == "fuse" || kind == "precision" ||
      kind == "algorithm")
    for (auto [name, value] : llvm::zip(names, op.getValues()))
      if (value != 0 && names[0] != "winograd")
        return error() << "'" << name << "' takes no number";
  bool isHardware = op.getTarget() == "hls";
  if (isHardware && kind == "architecture")
    return applyArchitecture();
  if (isHardware && kind == "pipeline")
    return applyPipeline();
  if (isHardware && (kind == "layout" || kind == "algorithm" ||
                     kind == "fuse" || kind == "registers" || kind == "tasks"))
    return error() << "'" << kind << "' does not apply to the hls target";
  if (kind == "tile")
    return applyFactors(&Request::tile);
  if (kind == "unroll")
    return applyFactors(&Request::unroll);
  if (kind == "order")
    return applyOrder();
  if (kind == "layout")
    return applyLayout();
  if (kind == "algorithm")
    return applyAlgorithm();
  if (kind == "registers")
    return applyRegisters();
  if (kind == "tasks")
    return applyTasks();
  if (kind == "fuse")
    return applyFuse();
  if (kind == "precision")
    return applyPrecision();
  return error() << "'" << kind << "' does not apply to the " << op.getTarget()
                 << " target";
}

/// Refuses directives that are each legal, where one would undo another.
static LogicalResult checkTogether(Operation *op) {
  RequestAttr request = kRequest.get(op);
  if (!request)
    return success();
  auto error = [&] {
    return emitError(request.getSource()) << "'" << nn::getPath(op) << "' ";
  };
  if (isa<nn::AttentionOp>(op) && request.getVector() >= 0)
    return error() << "is attention, which takes no 'layout'";
  if (kPaired.get(op) && (request.shapesLoops() || request.getVector() >= 0 ||
                          request.getFuse() >= 0))
    return error() << "is paired, and so takes only 'registers' and 'tasks'";
  if (kChosenTasks.get(op) && request.shapesLoops())
    return error() << "cannot have 'tasks' beside 'tile', 'order' or 'unroll'";
  if (kChosenRegisters.get(op) && (request.getOrder() || request.getUnroll()))
    return error() << "cannot have 'registers' beside 'order' or 'unroll'";
  return success();
}

static LogicalResult apply(nn::DirectiveOp directive,
                           ArrayRef<nn::LoopNestOpInterface> layers) {
  auto selected = llvm::filter_to_vector(layers, [&](Operation *op) {
    return selects(directive.getSelector(), nn::getPath(op));
  });
  if (!selected.empty())
    return Directive(directive, selected).apply();
  InFlightDiagnostic error = emitError(directive.getLoc())
                             << "'" << directive.getSelector()
                             << "' matches no layer";
  auto paths = llvm::map_to_vector(
      layers, [](Operation *op) { return nn::getPath(op); });
  if (auto nearest = findNearest(directive.getSelector(), paths))
    error << "; did you mean '" << *nearest << "'?";
  return error;
}

namespace {
struct ApplyDirectivesPass final
    : kernel::impl::ApplyDirectivesPassBase<ApplyDirectivesPass> {
  using Base::Base;

  void runOnOperation() override {
    nn::Constness constness;
    SmallVector<nn::LoopNestOpInterface> layers;
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (auto op : function.getOps<nn::LoopNestOpInterface>())
        if (!constness.isConstant(op->getResult(0)))
          layers.push_back(op);
    for (auto directive :
         llvm::make_early_inc_range(getOperation().getOps<nn::DirectiveOp>())) {
      if (directive.getTarget() == target && failed(apply(directive, layers)))
        return signalPassFailure();
      directive.erase();
    }
    if (llvm::any_of(layers,
                     [](Operation *op) { return failed(checkTogether(op)); }))
      signalPassFailure();
  }
};
} // namespace
