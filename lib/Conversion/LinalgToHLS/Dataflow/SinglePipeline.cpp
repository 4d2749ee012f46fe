//===- SinglePipeline.cpp - A whole model as one pipeline -----------------===//
//
// Every loop is unrolled, so a tensor is only a list of values. Vitis shares
// the operators among the cycles of the interval.
//
//===----------------------------------------------------------------------===//

#include "Builders.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "pantile/Conversion/Passes.h"

namespace pantile {
#define GEN_PASS_DEF_CONVERTLINALGTOPIPELINEPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;
using namespace pantile::hls;

namespace {
class PipelineBuilder : public LoopBuilder {
public:
  using LoopBuilder::LoopBuilder;

  void readPort(Value buffer, Value port);
  void addKernel(const KernelNest &nest);
  void writePort(Value buffer, Value port);

private:
  Value getElement(const Source &source, int64_t address);
  Value compute(const KernelNest &nest, Value result, Value incoming,
                ArrayRef<int64_t> point);

  DenseMap<Value, SmallVector<Value>> tensors;
  DenseMap<Value, Value> weights;
};
} // namespace

void PipelineBuilder::readPort(Value buffer, Value port) {
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  for (int64_t word : llvm::seq(cast<ChannelType>(port.getType()).getWords()))
    for (Value value : read(port, number(word)))
      tensors[buffer].push_back(value.getType() == element
                                    ? value
                                    : make<arith::TruncIOp>(element, value));
}

void PipelineBuilder::writePort(Value buffer, Value port) {
  auto type = cast<ChannelType>(port.getType());
  SmallVector<Value> values = tensors[buffer];
  for (Value &value : values)
    if (value.getType() != type.getElement())
      value = make<arith::ExtSIOp>(type.getElement(), value);
  for (int64_t word : llvm::seq(type.getWords()))
    write(port, ArrayRef(values).slice(word * type.getWidth(), type.getWidth()),
          number(word));
}

Value PipelineBuilder::getElement(const Source &source, int64_t address) {
  if (!source.prepared)
    return tensors[source.buffer][address];
  Value &rom = weights[source.buffer];
  if (!rom) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    rom = make<RomOp>(MemRefType::get({1, source.extent}, source.element),
                      "weights", Storage::Registers, *source.prepared,
                      AffineMap::get(1, 0, number(0)),
                      llvm::to_vector(llvm::seq(source.extent)));
  }
  return load(rom, index(0), address);
}

Value PipelineBuilder::compute(const KernelNest &nest, Value result,
                               Value incoming, ArrayRef<int64_t> point) {
  auto at = [&](AffineExpr expr) {
    return AffineMap::get(point.size(), 0, expr).compose(point).front();
  };
  return copyBody(result, [&](Value original, ValueRange indices) -> Value {
    if (auto position = original.getDefiningOp<linalg::IndexOp>())
      return index(point[position.getDim()]);
    const Source *source = llvm::find_if(nest.sources, [&](const Source &each) {
      return each.value == original;
    });
    if (source == nest.sources.end())
      return incoming;
    if (source->address) {
      bool isPadding = llvm::any_of(
          source->getGuards(), [&](AffineExpr guard) { return at(guard) < 0; });
      return isPadding ? make<arith::ConstantOp>(source->padding)
                       : getElement(*source, at(source->address));
    }
    Value address =
        fold<arith::AddIOp>(getDistance(source->layout, indices),
                            index(source->layout.getOffset().getStatic()));
    if (std::optional<int64_t> known = getConstantIntValue(address))
      return getElement(*source, *known);
    Value element = getElement(*source, 0);
    for (int64_t other : llvm::seq<int64_t>(1, source->extent))
      element = make<arith::SelectOp>(
          make<arith::CmpIOp>(arith::CmpIPredicate::eq, address, index(other)),
          getElement(*source, other), element);
    return element;
  });
}

void PipelineBuilder::addKernel(const KernelNest &nest) {
  location = nest.kernel->getLoc();
  SmallVector<int64_t> strides = computeStrides(nest.sizes);
  int64_t terms = llvm::product_of(ArrayRef(nest.sizes).drop_front(nest.rank));
  SmallVector<Value> results(nest.result.extent);
  for (int64_t first = 0; first < llvm::product_of(nest.sizes);
       first += terms) {
    Operation *combiner = nest.reduction ? nest.getCombiner() : nullptr;
    Value total = nest.reduction && !combiner
                      ? make<arith::ConstantOp>(nest.getIdentity())
                      : Value();
    SmallVector<Value> leaves;
    for (int64_t term : llvm::seq(nest.reduction ? terms : 0)) {
      SmallVector<int64_t> point = delinearize(first + term, strides);
      if (combiner)
        leaves.push_back(
            compute(nest, combiner->getOperand(1), nullptr, point));
      else
        total = compute(nest, getYielded(nest.reduction), total, point);
    }
    SmallVector<int64_t> point = delinearize(first, strides);
    results[AffineMap::get(point.size(), 0, nest.result.address)
                .compose(point)
                .front()] =
        compute(nest, getYielded(nest.epilogue),
                combiner ? buildTree(combiner, leaves) : total, point);
  }
  tensors[nest.result.buffer] = results;
}

namespace {
struct ConvertLinalgToPipelinePass final
    : pantile::impl::ConvertLinalgToPipelinePassBase<
          ConvertLinalgToPipelinePass> {
  using Base::Base;

  void runOnOperation() override {
    std::vector<KernelNest> nests = KernelNest::getAll(getOperation());
    for (KernelNest &nest : nests)
      if (nest.getSoftmax())
        return nest.kernel.emitOpError(
                   "has an online softmax, which only a dataflow design can"),
               signalPassFailure();
    func::FuncOp model = getTop(getOperation());
    DenseMap<Value, Value> ports;
    func::FuncOp top = createTop(model, ports);
    int64_t cycles = interval, macs = 0;
    for (Value port : top.getArguments()) {
      auto plain = cast<ChannelType>(port.getType());
      port.setType(
          getPort(ChannelType::get(&getContext(), Link::Fifo, 1,
                                   plain.getWords(), plain.getElement()),
                  axis ? Link::Axis : Link::Master));
      cycles = std::max(cycles, cast<ChannelType>(port.getType()).getWords());
    }
    top.setType(
        FunctionType::get(&getContext(), top.front().getArgumentTypes(), {}));

    PipelineBuilder builder(model.getLoc(), top.getArgumentTypes());
    auto forEachPort = [&](bool isResult,
                           void (PipelineBuilder::*transfer)(Value, Value)) {
      for (BlockArgument buffer : model.getArguments())
        if (ports.contains(buffer) &&
            isResult == (model.getArgAttr(buffer.getArgNumber(),
                                          kernel::kResultAttr) != nullptr))
          (builder.*transfer)(
              buffer, builder.function.getArgument(
                          cast<BlockArgument>(ports[buffer]).getArgNumber()));
    };
    builder.pipeline(1, 0, cycles, [&] {
      forEachPort(false, &PipelineBuilder::readPort);
      for (const KernelNest &nest : nests) {
        builder.addKernel(nest);
        macs += nest.getMacs();
      }
      forEachPort(true, &PipelineBuilder::writePort);
    });
    kMacs.set(builder.function, builder.getI64IntegerAttr(macs));
    builder.function.setName((model.getName() + "_frame").str());
    model.erase();
    for (KernelNest &nest : nests)
      nest.kernel.erase();
    OpBuilder(top).insert(builder.function);
    builder.setInsertionPoint(top.front().getTerminator());
    builder.make<func::CallOp>(builder.function, top.getArguments());
  }
};
} // namespace
