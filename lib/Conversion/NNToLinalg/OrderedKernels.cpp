//===- OrderedKernels.cpp - Ordered ops as loops over buffers -------------===//
//
// Where these ops write depends on what they have read, so they are no loop
// nest that could be tiled. Tensors are dense, and addressed by one index.
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/NN/IR/Scalars.h"

using namespace mlir;
using namespace pantile;
using Predicate = arith::CmpIPredicate;

namespace {
/// Builds into a kernel that takes an op's operands and then its result.
class LoopBuilder : public ImplicitLocOpBuilder {
public:
  explicit LoopBuilder(func::FuncOp kernel)
      : ImplicitLocOpBuilder(
            atBlockEnd(kernel.getLoc(), kernel.addEntryBlock())),
        buffers(kernel.getArguments()) {}

  void buildScatter(nn::ScatterOp op);
  void buildTopK(nn::TopKOp op);

private:
  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(*this, std::forward<Args>(args)...);
  }
  Value size(nn::Size value) {
    return getValueOrCreateConstantIndexOp(
        *this, getLoc(), kernel::materializeSize(*this, getLoc(), value));
  }
  Value integer(const APInt &bits) {
    return make<arith::ConstantOp>(
        getIntegerAttr(getIntegerType(bits.getBitWidth()), bits));
  }
  Value add(Value a, Value b) { return make<arith::AddIOp>(a, b); }
  /// `row * length + column`.
  Value locate(Value row, nn::Size length, Value column) {
    return add(make<arith::MulIOp>(row, size(length)), column);
  }
  Value compare(Predicate predicate, Value a, Value b) {
    return make<arith::CmpIOp>(predicate, a, b);
  }
  Value load(Value buffer, Value at, int64_t lanes = 1);
  void store(Value value, Value buffer, Value at);

  void loop(nn::Size start, nn::Size end, int64_t step,
            function_ref<void(Value)> body);
  void when(Value condition, function_ref<void()> body);
  /// Covers `count` elements with vectors of `lanes`, and the rest one by one.
  void sweep(nn::Size count, int64_t lanes,
             function_ref<void(Value at, int64_t lanes)> body);
  /// Lets threads share the `count` iterations, `grain` at a time.
  void shareOut(nn::Size count, int64_t grain, function_ref<void(Value)> body);

  Value getSortKey(Value stored, Type element);
  void replaceRoot(Value heap, int64_t count, Value entry);

  Block::BlockArgListType buffers;
};
} // namespace

//===----------------------------------------------------------------------===//
// Memory and loops
//===----------------------------------------------------------------------===//

Value LoopBuilder::load(Value buffer, Value at, int64_t lanes) {
  if (lanes == 1)
    return make<memref::LoadOp>(buffer, at);
  return make<vector::LoadOp>(
      VectorType::get(lanes, getElementTypeOrSelf(buffer)), buffer, at);
}

void LoopBuilder::store(Value value, Value buffer, Value at) {
  if (isa<VectorType>(value.getType()))
    make<vector::StoreOp>(value, buffer, at);
  else
    make<memref::StoreOp>(value, buffer, at);
}

void LoopBuilder::loop(nn::Size start, nn::Size end, int64_t step,
                       function_ref<void(Value)> body) {
  if (start == end)
    return;
  Value bounds[] = {size(start), size(end), size(step)};
  auto op = make<scf::ForOp>(bounds[0], bounds[1], bounds[2]);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(op.getInductionVar());
}

void LoopBuilder::when(Value condition, function_ref<void()> body) {
  auto op = make<scf::IfOp>(condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

void LoopBuilder::sweep(nn::Size count, int64_t lanes,
                        function_ref<void(Value, int64_t)> body) {
  nn::Size whole = count.floorDiv(lanes) * lanes;
  loop(0, whole, lanes, [&](Value at) { body(at, lanes); });
  loop(whole, count, 1, [&](Value at) { body(at, 1); });
}

void LoopBuilder::shareOut(nn::Size count, int64_t grain,
                           function_ref<void(Value)> body) {
  if (count.getMax() <= grain)
    return loop(0, count, 1, body);
  Value tasks = size((count + (grain - 1)).floorDiv(grain));
  auto op = make<scf::WhileOp>(TypeRange(getIndexType()), ValueRange());
  InsertionGuard guard(*this);
  createBlock(&op.getBefore());
  Value next = make<kernel::NextTaskOp>(tasks);
  make<scf::ConditionOp>(compare(Predicate::sge, next, size(0)), next);
  Value task =
      createBlock(&op.getAfter(), {}, getIndexType(), getLoc())->getArgument(0);
  loop(0, grain, 1, [&](Value within) {
    Value at = locate(task, grain, within);
    when(compare(Predicate::ult, at, size(count)), [&] { body(at); });
  });
  make<scf::YieldOp>();
}

/// How many iterations of `elements` each are worth waking a thread for.
static int64_t getGrain(nn::Size elements) {
  constexpr int64_t kTaskElements = 1 << 13;
  return llvm::divideCeilSigned(kTaskElements, elements.getMax());
}

//===----------------------------------------------------------------------===//
// Scatter
//===----------------------------------------------------------------------===//

void LoopBuilder::buildScatter(nn::ScatterOp op) {
  constexpr int64_t kLanes = 16;
  Value input = buffers[0], indices = buffers[1], updates = buffers[2],
        result = buffers[3];
  nn::Shape shape = nn::getShape(op), steps = nn::getShape(op.getIndices());
  nn::Size places = shape[1], width = shape[2], count = steps[1];
  Type element = op.getType().getElementType();
  std::optional<nn::Combiner> combiner = op.getCombiner();

  auto write = [&](Value from, Value to, int64_t lanes) {
    Value value = load(updates, from, lanes);
    if (combiner) {
      // Bytes that are 0 or 1 combine as the booleans that they hold.
      value = nn::ScalarBuilder(*this, getLoc())
                  .apply(nn::getFunction(*combiner, element), element,
                         {load(result, to, lanes), value});
    }
    store(value, result, to);
  };
  // Only scalars of these types are widened for arithmetic.
  bool converts = combiner && (element.isF16() || element.isBF16());

  shareOut(shape[0], getGrain((places + count) * width), [&](Value outer) {
    Value start = locate(outer, places * width, size(0));
    sweep(places * width, kLanes, [&](Value within, int64_t lanes) {
      Value at = add(start, within);
      store(load(input, at, lanes), result, at);
    });
    loop(0, count, 1, [&](Value step) {
      Value row = locate(outer, count, step);
      loop(0, steps[2], 1, [&](Value column) {
        Value place = make<arith::IndexCastOp>(
            getIndexType(), load(indices, locate(row, steps[2], column)));
        when(compare(Predicate::ult, place, size(places)), [&] {
          Value from = locate(row, width, column);
          Value to = add(start, locate(place, width, column));
          if (steps[2] == width)
            return write(from, to, 1);
          sweep(width, converts ? 1 : kLanes, [&](Value within, int64_t lanes) {
            Value source = add(from, within);
            write(source, add(to, within), lanes);
          });
        });
      });
    });
  });
}

//===----------------------------------------------------------------------===//
// Top-k
//===----------------------------------------------------------------------===//

/// An unsigned integer that has the order of the element.
Value LoopBuilder::getSortKey(Value stored, Type element) {
  unsigned bits = stored.getType().getIntOrFloatBitWidth();
  Value sign = integer(APInt::getSignMask(bits));
  if (!element.isFloat())
    return element.isUnsignedInteger() ? stored
                                       : make<arith::XOrIOp>(stored, sign);
  // Negating the magnitude, and not flipping its bits, makes both zeros equal.
  Value raw = make<arith::BitcastOp>(sign.getType(), stored);
  Value magnitude =
      make<arith::AndIOp>(raw, integer(APInt::getSignedMaxValue(bits)));
  Value negated = make<arith::SubIOp>(sign, magnitude);
  Value key = make<arith::SelectOp>(compare(Predicate::uge, raw, sign), negated,
                                    add(sign, magnitude));
  APInt infinity = APFloat::getInf(cast<FloatType>(element).getFloatSemantics())
                       .bitcastToAPInt();
  Value isNaN = compare(Predicate::ugt, magnitude, integer(infinity));
  return make<arith::SelectOp>(isNaN, integer(APInt::getAllOnes(bits)), key);
}

/// Drops the least of the `count` entries of `heap`, and adds `entry`. The
/// entries start at 1, and are followed by one that nothing exceeds.
void LoopBuilder::replaceRoot(Value heap, int64_t count, Value entry) {
  // The hole sinks to a leaf with no branch on the data. From there the entry
  // seldom has far to rise.
  auto moveHole = [&](Value start, function_ref<Value(Value)> goesOn,
                      function_ref<Value(Value)> findNext) {
    auto op = make<scf::WhileOp>(TypeRange(getIndexType()), start);
    InsertionGuard guard(*this);
    Value hole = createBlock(&op.getBefore(), {}, getIndexType(), getLoc())
                     ->getArgument(0);
    make<scf::ConditionOp>(goesOn(hole), hole);
    hole = createBlock(&op.getAfter(), {}, getIndexType(), getLoc())
               ->getArgument(0);
    Value next = findNext(hole);
    store(load(heap, next), heap, hole);
    make<scf::YieldOp>(next);
    return op.getResult(0);
  };
  Value one = size(1);
  auto getParent = [&](Value hole) -> Value {
    return make<arith::ShRUIOp>(hole, one);
  };
  Value leaf = moveHole(
      one,
      [&](Value hole) {
        return compare(Predicate::ule, hole, size(count / 2));
      },
      [&](Value hole) {
        Value left = add(hole, hole);
        Value first = load(heap, left);
        Value goesRight =
            compare(Predicate::ult, load(heap, add(left, one)), first);
        return add(left, make<arith::IndexCastUIOp>(getIndexType(), goesRight));
      });
  Value place = moveHole(
      leaf,
      [&](Value hole) {
        return compare(Predicate::ugt, load(heap, getParent(hole)), entry);
      },
      getParent);
  store(entry, heap, place);
}

/// A heap holds the best so far, with the worst of them at its root. An entry
/// is a key above the inverted bits of its index, so no two are equal and the
/// earlier element wins a tie.
void LoopBuilder::buildTopK(nn::TopKOp op) {
  constexpr unsigned kIndexBits = 32;
  Value input = buffers[0], result = buffers[1];
  nn::Shape shape = nn::getShape(op.getInput());
  auto count = static_cast<int64_t>(op.getCount());
  Type element = getElementTypeOrSelf(op.getInput());
  unsigned bits = element.getIntOrFloatBitWidth() > 32 ? 128 : 64;
  Type type = getIntegerType(bits);
  Value heap = make<memref::AllocOp>(MemRefType::get(count + 2, type));
  Value least = integer(APInt::getZero(bits)),
        most = integer(APInt::getAllOnes(bits));
  Value indexMask = integer(APInt::getLowBitsSet(bits, kIndexBits));
  Value shift = integer(APInt(bits, kIndexBits)), root = size(1);

  shareOut(shape[0], getGrain(shape[1]), [&](Value row) {
    // Place 0 stops whatever rises to the root.
    loop(0, count + 1, 1, [&](Value at) { store(least, heap, at); });
    store(most, heap, size(count + 1));
    loop(0, shape[1], 1, [&](Value column) {
      Value key =
          getSortKey(load(input, locate(row, shape[1], column)), element);
      if (!op.getLargest())
        key = make<arith::XOrIOp>(
            key,
            integer(APInt::getAllOnes(key.getType().getIntOrFloatBitWidth())));
      key = make<arith::ShLIOp>(make<arith::ExtUIOp>(type, key), shift);
      Value index = make<arith::IndexCastUIOp>(type, column);
      Value entry =
          make<arith::OrIOp>(key, make<arith::XOrIOp>(index, indexMask));
      when(compare(Predicate::ugt, entry, load(heap, root)),
           [&] { replaceRoot(heap, count, entry); });
    });
    loop(0, count, 1, [&](Value taken) {
      Value index = make<arith::AndIOp>(
          make<arith::XOrIOp>(load(heap, root), indexMask), indexMask);
      if (bits > 64)
        index = make<arith::TruncIOp>(getI64Type(), index);
      Value place = make<arith::SubIOp>(size(count - 1), taken);
      store(index, result, locate(row, count, place));
      replaceRoot(heap, count, most);
    });
  });
}

FormedKernel pantile::buildOrderedKernel(StringRef name, Operation *op,
                                         function_ref<Value(Value)> getBuffer) {
  SmallVector<Value> buffers;
  for (Value tensor : llvm::concat<Value>(op->getOperands(), op->getResults()))
    buffers.push_back(getBuffer(tensor));
  auto function = func::FuncOp::create(
      op->getLoc(), name,
      FunctionType::get(op->getContext(), ValueRange(buffers).getTypes(), {}));
  function.setPrivate();
  LoopBuilder builder(function);
  if (auto scatter = dyn_cast<nn::ScatterOp>(op))
    builder.buildScatter(scatter);
  else
    builder.buildTopK(cast<nn::TopKOp>(op));
  func::ReturnOp::create(builder, op->getLoc());
  return {function, buffers};
}
