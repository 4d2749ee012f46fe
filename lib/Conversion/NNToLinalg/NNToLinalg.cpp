//===- NNToLinalg.cpp - Turn a graph into calls of kernels ----------------===//
//
// Views and concatenations leave no code here: they only decide which buffer a
// tensor lies in.
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Conversion/Passes.h"
#include "pantile/Dialect/Kernel/IR/Groups.h"
#include "pantile/Dialect/NN/IR/Scalars.h"
#include "pantile/Dialect/NN/IR/Signature.h"
#include "pantile/Dialect/NN/IR/Views.h"
#include "pantile/Support/Text.h"

namespace pantile {
#define GEN_PASS_DEF_CONVERTNNTOLINALGPASS
#include "pantile/Conversion/Passes.h.inc"
} // namespace pantile
using namespace mlir;
using namespace pantile;
using namespace pantile::kernel;

static MemRefType getBufferType(Value value) {
  return MemRefType::get(getLayout(value).getExtent(nn::getShape(value)),
                         nn::getStorageType(getElementTypeOrSelf(value)));
}

namespace {
class ModelConverter {
public:
  ModelConverter(func::FuncOp model, IdentifierPool &names)
      : model(model), names(names), builder(model.getContext()) {}

  /// Replaces the model.
  void convert();

private:
  func::FuncOp createSignature();
  Value getBuffer(Value value);
  void callKernel(ArrayRef<Operation *> ops);

  func::FuncOp model;
  IdentifierPool &names;
  OpBuilder builder;
  DenseMap<Value, Value> buffers;
};
} // namespace

func::FuncOp ModelConverter::createSignature() {
  SmallVector<Value> values(model.getArguments());

  SmallVector<DictionaryAttr> attributes, resultAttributes;
  model.getAllArgAttrs(attributes);
  model.getAllResultAttrs(resultAttributes);
  for (auto [number, own] : llvm::enumerate(resultAttributes)) {
    OpOperand &result = model.front().back().getOpOperand(number);
    if (nn::isGrowingState(result))
      continue;
    values.push_back(result.get());
    NamedAttrList list(own);
    list.set(kResultAttr,
             builder.getI64IntegerAttr(static_cast<int64_t>(number)));
    attributes.push_back(list.getDictionary(model.getContext()));
  }

  builder.setInsertionPoint(model);
  auto types = llvm::map_to_vector(
      values, [](Value value) -> Type { return getBufferType(value); });
  auto converted =
      func::FuncOp::create(builder, model.getLoc(), model.getName(),
                           builder.getFunctionType(types, {}));
  converted->setDiscardableAttrs(model->getDiscardableAttrDictionary());
  converted.setAllArgAttrs(attributes);
  builder.setInsertionPointToEnd(converted.addEntryBlock());
  for (auto [value, argument] : llvm::zip(values, converted.getArguments())) {
    argument.setLoc(value.getLoc());
    buffers[value] = argument;
  }
  return converted;
}

Value ModelConverter::getBuffer(Value value) {
  value = nn::getViewed(value);
  if (value.hasOneUse() && value.getDefiningOp<nn::CopyOp>())
    if (auto concat = dyn_cast<nn::ConcatOp>(*value.user_begin()))
      value = concat;
  if (auto concat = value.getDefiningOp<nn::ConcatOp>();
      concat && concat.getInPlace())
    return getBuffer(concat.getInputs().front());
  Value &buffer = buffers[value];
  if (!buffer)
    buffer = memref::AllocOp::create(builder, value.getLoc(),
                                     getBufferType(getGrown(value)));
  return buffer;
}

void ModelConverter::callKernel(ArrayRef<Operation *> ops) {
  Operation *main = findMainOp(ops);
  SmallVector<Location> locations = {main->getLoc()};
  for (Operation *op : ops)
    locations.push_back(op->getLoc());
  StringRef path = nn::getPath(main);
  std::string name = names.claim(path.empty() ? "kernel" : path);
  auto findBuffer = [&](Value value) { return getBuffer(value); };
  FormedKernel kernel =
      isa<nn::OrderedOpInterface>(main)
          ? buildOrderedKernel(name, main, findBuffer)
          : buildKernel(name, main->getLoc(), ops, findBuffer);
  model->getParentOfType<ModuleOp>().push_back(kernel.function);
  func::CallOp::create(builder, builder.getFusedLoc(locations), kernel.function,
                       kernel.buffers);
}

void ModelConverter::convert() {
  createSignature();
  auto kernels = getKernels(model);
  for (Operation &op : model.front()) {
    if (auto check = dyn_cast<nn::CheckOp>(op))
      kernel::CheckOp::create(builder, op.getLoc(),
                              getBuffer(check.getCondition()));
    if (auto *found = kernels.find(&op); found != kernels.end())
      callKernel(found->second);
  }
  func::ReturnOp::create(builder, model.getLoc());
  model.erase();
}

namespace {
struct ConvertNNToLinalgPass final
    : pantile::impl::ConvertNNToLinalgPassBase<ConvertNNToLinalgPass> {
  void runOnOperation() override {
    auto models = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    IdentifierPool names;
    for (func::FuncOp model : models)
      names.claim(model.getName());
    for (func::FuncOp model : models)
      ModelConverter(model, names).convert();
  }
};
} // namespace
