//===- PlanArena.cpp - Place all buffers of a function in one -------------===//
//
// Large buffers are placed first, each in the lowest gap among those that are
// live with it. On networks this comes close to the largest live set.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "pantile/Dialect/Kernel/IR/Kernel.h"
#include "pantile/Target/CPU/Passes.h"

namespace pantile::cpu {
#define GEN_PASS_DEF_PLANARENAPASS
#include "pantile/Target/CPU/Passes.h.inc"
} // namespace pantile::cpu
using namespace mlir;
using namespace pantile;

static constexpr int64_t kAlignment = 64;

namespace {
struct Buffer {
  memref::AllocOp alloc;
  int64_t bytes;
  /// The buffers that are live at some time when this one is.
  SmallVector<size_t> rivals;
  int64_t offset = -1;
};
} // namespace

/// In a kernel all buffers are live throughout, as a task may reuse what the
/// one before it computed.
static std::vector<Buffer> findBuffers(func::FuncOp function) {
  std::vector<Buffer> buffers;
  SmallVector<std::pair<size_t, Operation *>> live;
  for (auto alloc : function.getOps<memref::AllocOp>()) {
    MemRefType type = alloc.getType();
    Buffer buffer{alloc, llvm::divideCeilSigned(
                             type.getNumElements() *
                                 nn::getElementBytes(type.getElementType()),
                             kAlignment) *
                             kAlignment};
    Operation *last = &function.front().back();
    if (function.isPublic()) {
      last = alloc;
      for (Operation *user : alloc->getUsers())
        last = last->isBeforeInBlock(user) ? user : last;
    }
    llvm::erase_if(
        live, [&](auto other) { return other.second->isBeforeInBlock(alloc); });
    for (size_t other : llvm::make_first_range(live)) {
      buffer.rivals.push_back(other);
      buffers[other].rivals.push_back(buffers.size());
    }
    live.emplace_back(buffers.size(), last);
    buffers.push_back(std::move(buffer));
  }
  return buffers;
}

/// Returns the bytes that the buffers take together.
static int64_t place(MutableArrayRef<Buffer> buffers) {
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  llvm::sort(order, [](Buffer *a, Buffer *b) {
    return std::pair(b->bytes, a) < std::pair(a->bytes, b);
  });
  int64_t total = 0;
  for (Buffer *buffer : order) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (size_t rival : buffer->rivals)
      if (buffers[rival].offset >= 0)
        taken.emplace_back(buffers[rival].offset, buffers[rival].bytes);
    llvm::sort(taken);
    buffer->offset = 0;
    for (auto [offset, bytes] : taken)
      if (offset < buffer->offset + buffer->bytes)
        buffer->offset = std::max(buffer->offset, offset + bytes);
    total = std::max(total, buffer->offset + buffer->bytes);
  }
  return total;
}

namespace {
struct PlanArenaPass final : cpu::impl::PlanArenaPassBase<PlanArenaPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    std::vector<Buffer> buffers = findBuffers(function);
    IRRewriter rewriter(&getContext());
    auto type = MemRefType::get(place(buffers), rewriter.getI8Type());
    rewriter.setInsertionPointToStart(&function.front());
    Value arena = kernel::ArenaOp::create(rewriter, function.getLoc(), type);
    for (Buffer &buffer : buffers) {
      rewriter.setInsertionPoint(buffer.alloc);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          buffer.alloc, buffer.alloc.getType(), arena,
          arith::ConstantIndexOp::create(rewriter, buffer.alloc.getLoc(),
                                         buffer.offset),
          ValueRange());
    }
  }
};
} // namespace
