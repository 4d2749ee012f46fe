//===- VectorBuilder.cpp - Vectors of a tensor's elements -----------------===//
//
// The planner aligns tiles so that no vector crosses from one block of a packed
// weight into the next.
//
//===----------------------------------------------------------------------===//

#include "VectorBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "pantile/Dialect/Kernel/IR/Accesses.h"
#include <numeric>

using namespace mlir;
using namespace pantile;
using namespace pantile::cpu;

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

View VectorBuilder::slice(View view, ArrayRef<Index> starts,
                          ArrayRef<Index> sizes) {
  for (auto [dim, start, size] : llvm::zip_equal(view.dims, starts, sizes)) {
    if (dim.block > 0)
      dim.start = add(dim.start, start);
    else
      view.base = add(view.base, mul(start, dim.step));
    dim.size = size;
  }
  return view;
}

Index VectorBuilder::getAddress(const View &view, ArrayRef<Index> indices) {
  Index address = view.base;
  for (auto [dim, index] : llvm::zip_equal(view.dims, indices)) {
    if (dim.block == 0) {
      address = add(address, mul(index, dim.step));
      continue;
    }
    Index position = add(dim.start, index);
    address = add(address, add(mul(div(position, dim.block), dim.blockStep),
                               mul(mod(position, dim.block), dim.step)));
  }
  return address;
}

/// Terms are added loop by loop, so the sum over the outer loops is shared by
/// all iterations of the inner ones.
Index VectorBuilder::getAddress(const Access &access, ArrayRef<Index> point) {
  SmallVector<Index> blocked(access.view.dims.size());
  SmallVector<Index> byLoop(access.map.getNumDims());
  Index address = 0;
  for (auto [number, dim] : llvm::enumerate(access.view.dims)) {
    AffineExpr expr = access.map.getResult(number);
    if (dim.block > 0) {
      blocked[number] = evaluate(expr, point);
      continue;
    }
    kernel::LinearIndex index = *kernel::getLinearIndex(expr);
    address = add(address, mul(index.constant, dim.step));
    for (kernel::Term term : index.terms)
      byLoop[term.loop] =
          add(byLoop[term.loop], mul(div(point[term.loop], term.divisor),
                                     mul(dim.step, term.factor)));
  }
  address = add(getAddress(access.view, blocked), address);
  for (Index term : byLoop)
    address = add(address, term);
  return address;
}

std::optional<int64_t> VectorBuilder::getStride(const Access &access,
                                                int64_t loop) {
  int64_t stride = 0;
  for (auto [expr, dim] :
       llvm::zip(access.map.getResults(), access.view.dims)) {
    kernel::LinearIndex index = *kernel::getLinearIndex(expr);
    for (kernel::Term term : index.terms) {
      if (term.loop != loop)
        continue;
      if (term.divisor != 1 || dim.block > 0 || !dim.step.isConstant())
        return std::nullopt;
      stride += term.factor * dim.step.constant;
    }
  }
  return stride;
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

Value VectorBuilder::broadcast(Value value, const Lanes &lanes) {
  if (isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(lanes.width, value.getType());
  if (auto scalar = value.getDefiningOp<arith::ConstantOp>())
    return constant(DenseElementsAttr::get(type, Attribute(scalar.getValue())));
  Value &result = broadcasts[{value, lanes.width}];
  if (!result || !isVisible(result))
    result = make<vector::BroadcastOp>(type, value);
  return result;
}

Value VectorBuilder::iota(const Lanes &lanes) {
  return constant(getIndexVectorAttr(llvm::to_vector(llvm::seq(lanes.width))));
}

Value VectorBuilder::getMask(const Lanes &lanes) {
  auto numbers = llvm::seq(static_cast<int32_t>(lanes.width));
  if (lanes.active.isConstant())
    return constant(getBoolVectorAttr(llvm::map_to_vector(
        numbers, [&](int32_t lane) { return lane < lanes.active.constant; })));
  Value active =
      make<arith::IndexCastOp>(getI32Type(), materialize(lanes.active));
  return make<arith::CmpIOp>(
      arith::CmpIPredicate::slt,
      constant(getI32VectorAttr(llvm::to_vector(numbers))),
      broadcast(active, lanes));
}

void VectorBuilder::addOffsets(LaneOffsets &offsets, Value steps, Index step,
                               const Lanes &lanes) {
  Value scaled =
      make<arith::MulIOp>(steps, broadcast(materialize(step), lanes));
  offsets.variable =
      offsets.variable ? make<arith::AddIOp>(offsets.variable, scaled) : scaled;
}

void VectorBuilder::addRamp(LaneOffsets &offsets, Index step,
                            const Lanes &lanes) {
  if (!step.isConstant())
    return addOffsets(offsets, iota(lanes), step, lanes);
  for (auto [lane, offset] : llvm::enumerate(offsets.fixed))
    offset += static_cast<int64_t>(lane) * step.constant;
}

/// How many multiples of `divisor` lie between the first lane and each other,
/// if that is the same wherever a vector with this alignment starts.
static std::optional<SmallVector<int64_t>> getFixedQuotients(int64_t alignment,
                                                             int64_t offset,
                                                             int64_t divisor,
                                                             int64_t width) {
  std::optional<SmallVector<int64_t>> common;
  int64_t spacing = std::gcd(alignment, divisor);
  for (int64_t start = llvm::mod(offset, spacing); start < divisor;
       start += spacing) {
    auto quotients = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      return (start + lane) / divisor;
    });
    if (common && *common != quotients)
      return std::nullopt;
    common = quotients;
  }
  return common;
}

LaneOffsets VectorBuilder::getOffsets(const Access &access,
                                      ArrayRef<Index> point,
                                      const Lanes &lanes) {
  LaneOffsets offsets;
  offsets.fixed.resize(lanes.width);
  for (auto [expr, dim] :
       llvm::zip(access.map.getResults(), access.view.dims)) {
    kernel::LinearIndex index = *kernel::getLinearIndex(expr);
    for (kernel::Term term : index.terms) {
      if (term.loop != lanes.loop || lanes.width == 1)
        continue;
      Index step = mul(dim.step, term.factor), first = point[term.loop];
      if (term.divisor == 1) {
        addRamp(offsets, step, lanes);
        continue;
      }
      auto quotients = getFixedQuotients(getAlignment(first), first.constant,
                                         term.divisor, lanes.width);
      if (quotients && step.isConstant()) {
        for (auto [offset, quotient] : llvm::zip(offsets.fixed, *quotients))
          offset += quotient * step.constant;
        continue;
      }
      Value positions = make<arith::AddIOp>(
          broadcast(materialize(mod(first, term.divisor)), lanes), iota(lanes));
      addOffsets(offsets,
                 make<arith::DivUIOp>(
                     positions, broadcast(materialize(term.divisor), lanes)),
                 step, lanes);
    }
  }
  return offsets;
}

Value VectorBuilder::getIndexVector(const LaneOffsets &offsets,
                                    const View &view, const Lanes &lanes) {
  Value indices = constant(getIndexVectorAttr(offsets.fixed));
  if (offsets.variable)
    indices = make<arith::AddIOp>(offsets.variable, indices);
  // Narrow indices let one instruction serve all lanes.
  if (cast<MemRefType>(view.buffer.getType()).getNumElements() > INT32_MAX)
    return indices;
  return make<arith::IndexCastOp>(VectorType::get(lanes.width, getI32Type()),
                                  indices);
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

static bool isConsecutive(const LaneOffsets &offsets) {
  return !offsets.variable &&
         llvm::equal(offsets.fixed, llvm::seq<int64_t>(offsets.fixed.size()));
}

Value VectorBuilder::loadRun(Value buffer, Index address, const Lanes &lanes) {
  Type element = getElementTypeOrSelf(buffer);
  auto type = VectorType::get(lanes.width, element);
  if (lanes.active == lanes.width)
    return make<vector::LoadOp>(type, buffer, materialize(address));
  return make<vector::MaskedLoadOp>(
      type, buffer, materialize(address), getMask(lanes),
      constant(cast<TypedAttr>(getZeroAttr(type))));
}

Value VectorBuilder::load(const Access &access, ArrayRef<Index> point,
                          const Lanes &lanes) {
  return load(access.view, getAddress(access, point),
              getOffsets(access, point, lanes), lanes);
}

Value VectorBuilder::load(const View &view, Index address,
                          const LaneOffsets &offsets, Lanes lanes) {
  ArrayRef<int64_t> used = offsets.fixed;
  if (lanes.active.isConstant())
    used = used.take_front(lanes.active.constant);
  auto [low, high] = std::ranges::minmax(used);
  bool isUniform = !offsets.variable && low == high;
  if (isUniform)
    lanes = {};
  if (view.isBlocked() && isConsecutive(offsets))
    lanes.active = lanes.width;

  auto id = [](Value value) {
    return reinterpret_cast<intptr_t>(value.getAsOpaquePointer());
  };
  SmallVector<int64_t, 24> key = {
      id(view.buffer),      id(address.variable),  address.constant,
      id(offsets.variable), lanes.active.constant, id(lanes.active.variable)};
  llvm::append_range(key, ArrayRef(offsets.fixed).take_front(lanes.width));
  Value &result = loads[key];
  if (result && isVisible(result))
    return result;

  if (isUniform)
    return result = make<memref::LoadOp>(view.buffer, materialize(address));
  if (isConsecutive(offsets))
    return result = loadRun(view.buffer, address, lanes);
  int64_t span = high - low + 1;
  if (!offsets.variable && lanes.active.isConstant() &&
      span <= 2 * lanes.width) {
    Lanes wide{lanes.loop, static_cast<int64_t>(llvm::PowerOf2Ceil(span)),
               span};
    Value run = loadRun(view.buffer, add(address, low), wide);
    SmallVector<int64_t> picks(lanes.width, 0);
    for (auto [pick, offset] : llvm::zip(picks, used))
      pick = offset - low;
    return result = make<vector::ShuffleOp>(run, run, picks);
  }
  auto type = VectorType::get(lanes.width, getElementTypeOrSelf(view.buffer));
  return result = make<vector::GatherOp>(
             type, view.buffer, materialize(address),
             getIndexVector(offsets, view, lanes), getMask(lanes),
             constant(cast<TypedAttr>(getZeroAttr(type))));
}

void VectorBuilder::store(Value value, const Access &access,
                          ArrayRef<Index> point, const Lanes &lanes) {
  Value buffer = access.view.buffer;
  Value address = materialize(getAddress(access, point));
  if (lanes.active == 1) {
    if (isa<VectorType>(value.getType()))
      value = make<vector::ExtractOp>(value, 0);
    make<memref::StoreOp>(value, buffer, address);
    return;
  }
  value = broadcast(value, lanes);
  LaneOffsets offsets = getOffsets(access, point, lanes);
  if (!isConsecutive(offsets))
    make<vector::ScatterOp>(Type(), buffer, address,
                            getIndexVector(offsets, access.view, lanes),
                            getMask(lanes), value);
  else if (lanes.active == lanes.width)
    make<vector::StoreOp>(value, buffer, address);
  else
    make<vector::MaskedStoreOp>(buffer, address, getMask(lanes), value);
}

/// Swaps ever larger blocks across the diagonal. Each stage is one shuffle for
/// each vector on every instruction set.
void VectorBuilder::transpose(MutableArrayRef<Value> rows) {
  int64_t width = std::ssize(rows);
  for (int64_t block = 1; block < width; block *= 2) {
    SmallVector<int64_t> upper, lower;
    for (int64_t lane : llvm::seq(width)) {
      upper.push_back(lane & block ? width + lane - block : lane);
      lower.push_back(lane & block ? width + lane : lane + block);
    }
    for (int64_t row : llvm::seq(width)) {
      if (row & block)
        continue;
      Value first = rows[row], second = rows[row + block];
      rows[row] = make<vector::ShuffleOp>(first, second, upper);
      rows[row + block] = make<vector::ShuffleOp>(first, second, lower);
    }
  }
}
