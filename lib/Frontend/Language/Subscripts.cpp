//===- Subscripts.cpp - Indexing and slicing ------------------------------===//
//
// The rules are Python's. With a dynamic size, a bound must fall on the same
// side of each end for every value of that size.
//
//===----------------------------------------------------------------------===//

#include "IndexBody.h"
#include "Operators.h"

using namespace mlir;
using namespace pantile;
using namespace pantile::language;
using nn::Size;

namespace {
struct Span {
  Size start, count;
  int64_t step = 1;
};
} // namespace

static bool isAlwaysAtMost(Size lhs, Size rhs) {
  return (rhs - lhs).getMin() >= 0;
}

static Size countFromEnd(Size index, Size length) {
  return index.getMax() < 0 ? index + length : index;
}

static FailureOr<Size> resolveIndex(Emitter &emitter, const Object &index,
                                    Size length) {
  if (!index.is<Size>())
    return emitter.error() << "cannot index with " << index.describe();
  Size position = countFromEnd(index.getSize(), length);
  if (!isAlwaysAtMost(0, position) || !isAlwaysAtMost(position + 1, length))
    return emitter.error() << "index " << index.str()
                           << (position.isStatic() && length.isStatic()
                                   ? " is"
                                   : " can be")
                           << " out of range for a size of " << length.str();
  return position;
}

static FailureOr<Span> resolveSlice(Emitter &emitter, const Subscript &slice,
                                    Size length) {
  if (!slice.step.isNone() &&
      (!slice.step.isInteger() || slice.step.getInteger() == 0))
    return emitter.error()
           << "a slice's step must be an integer other than 0, found "
           << slice.step.describe();
  int64_t step = slice.step.isNone() ? 1 : slice.step.getInteger();
  Size low = step > 0 ? 0 : -1, high = low + length;
  auto resolve = [&](const Object &bound, Size absent) -> FailureOr<Size> {
    if (bound.isNone())
      return absent;
    if (!bound.is<Size>())
      return emitter.error() << "a slice's bound must be an integer, found "
                             << bound.describe();
    Size position = countFromEnd(bound.getSize(), length);
    if (isAlwaysAtMost(0, position) && isAlwaysAtMost(position, high))
      return position;
    if (isAlwaysAtMost(position, low))
      return low;
    if (isAlwaysAtMost(high, position))
      return high;
    return emitter.error() << "the bound " << bound.str()
                           << " can be out of range for a size of "
                           << length.str();
  };
  FailureOr<Size> start = resolve(slice.start, step > 0 ? low : high);
  if (failed(start))
    return failure();
  FailureOr<Size> stop = resolve(slice.stop, step > 0 ? high : low);
  if (failed(stop))
    return failure();
  Size distance = step > 0 ? *stop - *start : *start - *stop;
  if (isAlwaysAtMost(distance, 0))
    return Span{0, 0};
  return Span{*start, distance.ceilDiv(std::abs(step)), step};
}

static Object subscriptList(Emitter &emitter, ArrayRef<Object> items,
                            ArrayRef<Subscript> subscripts) {
  if (subscripts.size() != 1 || subscripts[0].kind == SubscriptKind::Ellipsis)
    return emitter.error() << "a list takes one index or slice";
  const Subscript &subscript = subscripts[0];
  for (const Object *part : {&subscript.start, &subscript.stop})
    if (part->is<Size>() && !part->isInteger())
      return emitter.error() << "cannot index a list with " << part->describe();
  if (subscript.kind == SubscriptKind::Index) {
    FailureOr<Size> index =
        resolveIndex(emitter, subscript.start, std::ssize(items));
    return failed(index) ? Object() : items[index->getStatic()];
  }
  FailureOr<Span> span = resolveSlice(emitter, subscript, std::ssize(items));
  if (failed(span))
    return {};
  std::vector<Object> part;
  for (int64_t index : llvm::seq(span->count.getStatic()))
    part.push_back(items[span->start.getStatic() + index * span->step]);
  return emitter.makeList(std::move(part));
}

static bool isLookup(const Subscript &subscript) {
  return subscript.kind == SubscriptKind::Index && subscript.start.isTensor();
}

static bool isNewAxis(const Subscript &subscript) {
  return subscript.kind == SubscriptKind::Index && subscript.start.isNone();
}

static bool isEllipsis(const Subscript &subscript) {
  return subscript.kind == SubscriptKind::Ellipsis;
}

static Value takeSpan(nn::GraphBuilder &graph, Value tensor, int64_t axis,
                      Span span) {
  if (span.count.isStatic() || std::abs(span.step) == 1)
    return graph.slice(tensor, axis, span.start, span.count, span.step);
  // The count holds a division, through which a slice cannot prove its bounds.
  Type i64 = graph.builder.getI64Type();
  Value indices = graph.range(span.count);
  indices = graph.mul(indices, graph.sizeValue(span.step, i64));
  indices = graph.add(indices, graph.sizeValue(span.start, i64));
  return graph.gather(tensor, indices, axis);
}

/// Applies `subscript` at `axis`, and moves `axis` past what it leaves.
static Value subscriptAxis(Emitter &emitter, Value tensor,
                           const Subscript &subscript, int64_t &axis) {
  nn::GraphBuilder graph = emitter.graph();
  nn::Shape shape = nn::getShape(tensor);
  if (isNewAxis(subscript)) {
    shape.insert(shape.begin() + axis++, 1);
    return graph.reshape(tensor, shape);
  }
  if (isLookup(subscript)) {
    Value indices = subscript.start.getTensor();
    if (!getElement(indices).isInteger() || getElement(indices).isInteger(1)) {
      emitter.error() << "cannot index with " << subscript.start.describe();
      return {};
    }
    return graph.checkedGather(tensor, indices,
                               std::exchange(axis, axis + getRank(indices)),
                               /*wrapNegative=*/false);
  }
  if (subscript.kind == SubscriptKind::Index) {
    FailureOr<Size> index = resolveIndex(emitter, subscript.start, shape[axis]);
    if (failed(index))
      return {};
    shape.erase(shape.begin() + axis);
    return graph.reshape(graph.slice(tensor, axis, *index, 1), shape);
  }
  FailureOr<Span> span = resolveSlice(emitter, subscript, shape[axis]);
  if (failed(span))
    return {};
  return takeSpan(graph, tensor, axis++, *span);
}

static Object subscriptTensor(Emitter &emitter, Value tensor,
                              ArrayRef<Subscript> subscripts) {
  int64_t ellipses = llvm::count_if(subscripts, isEllipsis);
  int64_t used =
      std::ssize(subscripts) - ellipses - llvm::count_if(subscripts, isNewAxis);
  int64_t skipped = getRank(tensor) - used;
  if (skipped < 0)
    return emitter.error() << used << " subscripts are too many for "
                           << nn::formatType(tensor.getType());
  if (ellipses > 1)
    return emitter.error() << "only one subscript may be '...'";
  if (llvm::count_if(subscripts, isLookup) > 1)
    return emitter.error() << "only one subscript may be a tensor";

  int64_t axis = 0;
  for (const Subscript &subscript : subscripts) {
    if (isEllipsis(subscript))
      axis += skipped;
    else if (tensor)
      tensor = subscriptAxis(emitter, tensor, subscript, axis);
  }
  return tensor;
}

Object language::applySubscripts(Emitter &emitter, Position position,
                                 const Object &base,
                                 ArrayRef<Subscript> subscripts) {
  Emitter::Scope scope(emitter, Emitter::CallKind::Operator,
                       llvm::any_of(subscripts, isLookup) ? "gather" : "slice",
                       position);
  if (base.isList())
    return subscriptList(emitter, base.getItems(), subscripts);
  if (!base.isTensor())
    return emitter.error() << "cannot take a subscript of " << base.describe();
  if (emitter.indexBody)
    return emitter.indexBody->read(base.getTensor(), subscripts);
  return subscriptTensor(emitter, base.getTensor(), subscripts);
}
