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
  /// The positions in the function of its allocation and its last use.
  size_t first, last;
  int64_t offset = -1;
};
} // namespace

/// In a kernel all buffers are live throughout, as a task may reuse what the
/// one before it computed.
static std::vector<Buffer> findBuffers(func::FuncOp function) {
  std::vector<Buffer> buffers;
  DenseMap<Operation *, size_t> positions;
  for (auto [position, op] : llvm::enumerate(function.front()))
    positions[&op] = position;
  for (auto alloc : function.getOps<memref::AllocOp>()) {
    MemRefType type = alloc.getType();
    int64_t bytes =
        type.getNumElements() * nn::getElementBytes(type.getElementType());
    size_t last = function.isPublic() ? positions[alloc] : positions.size();
    for (Operation *user : alloc->getUsers())
      last = std::max(last, positions.lookup(user));
    buffers.push_back({alloc,
                       llvm::divideCeilSigned(bytes, kAlignment) * kAlignment,
                       positions[alloc], last});
  }
  return buffers;
}

/// Returns the bytes that the buffers take together.
static int64_t place(MutableArrayRef<Buffer> buffers) {
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  llvm::sort(order, [](Buffer *a, Buffer *b) {
    return std::pair(b->bytes, a) < std::pair(a->bytes, b);
  });
  // Lists of which buffers are live together could take quadratic memory. So
  // each only knows the nearest earlier one that outlives it, or -1.
  SmallVector<int64_t> outliving;
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    int64_t earlier = static_cast<int64_t>(index) - 1;
    while (earlier >= 0 && buffers[earlier].last <= buffer.last)
      earlier = outliving[earlier];
    outliving.push_back(earlier);
  }

  int64_t total = 0;
  for (Buffer *buffer : order) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    auto avoid = [&](const Buffer *rival) {
      if (rival->offset >= 0)
        taken.emplace_back(rival->offset, rival->bytes);
    };
    for (int64_t earlier = buffer - buffers.begin() - 1; earlier >= 0;)
      if (buffers[earlier].last < buffer->first)
        earlier = outliving[earlier];
      else
        avoid(&buffers[earlier--]);
    for (Buffer *later = buffer + 1;
         later != buffers.end() && later->first <= buffer->last; ++later)
      avoid(later);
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
