//===- KernelCost.h - The time of a group of ops as one kernel --*- C++ -*-===//
//
// The root is cut into tiles, and every other op computes the slice that a tile
// needs. Small tiles keep those slices in cache and share out well; large ones
// reuse weights and repeat less of a window's border.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_PLAN_KERNELCOST_H
#define PANTILE_LIB_TARGET_CPU_PLAN_KERNELCOST_H

#include "Planning.h"

namespace pantile::cpu {

/// How to cut a kernel into tasks.
struct TaskPlan {
  /// The dimensions of the root that are cut, outermost first.
  llvm::SmallVector<int64_t> order;
  /// The tile size of every dimension of the root.
  llvm::SmallVector<int64_t> sizes;
  /// Infinite if the ops cannot form a kernel with these tiles.
  double cycles = HUGE_VAL;
};

class KernelCost {
public:
  /// `ops` are in graph order and have their register tiles.
  KernelCost(llvm::ArrayRef<mlir::Operation *> ops, const Machine &machine,
             double weightBytes);

  double getCycles(llvm::ArrayRef<int64_t> sizes,
                   llvm::ArrayRef<int64_t> order);
  TaskPlan findBestPlan();

private:
  /// The part of a loop or a dimension that one task covers.
  struct Range {
    int64_t size = 0;
    /// Every task starts at a multiple of this. 0 if all start at zero.
    int64_t alignment = 0;
    /// A bit for each dimension of the root that moves it.
    unsigned moves = 0;
    /// Equal for two ranges only if they are the same in every task.
    size_t identity = 0;
  };
  using Box = llvm::SmallVector<Range, 8>;

  struct Input {
    /// The node that computes it, or -1 if it comes from memory.
    int producer = -1;
    llvm::SmallVector<int64_t> shape, padBefore;
    /// Empty if it is read at unknown places.
    llvm::SmallVector<kernel::LinearIndex> indices;
    int64_t elementBytes;
    double bandwidth;
    bool isWeight;
  };
  /// What a node moves from or to memory each time it runs.
  struct Stream {
    double bytes, tensorBytes, bandwidth;
    unsigned moves;
    bool isWeight = false;
  };
  struct Node {
    NestCost cost;
    llvm::SmallVector<int64_t> bounds, granules;
    unsigned rank;
    llvm::SmallVector<Input, 2> inputs;
    /// Bytes of scratch memory for each element. 0 if it stays in registers.
    int64_t scratchBytes;
    int64_t panelBytes;
    bool writesPlanes;

    /// These are for the tiles being tried.
    Box loops;
    llvm::SmallVector<Stream, 4> streams;
    /// The bytes of its scratch memory, and of those the operands that padding
    /// copies.
    double scratch = 0, copied = 0;
  };
  struct Volume {
    double elements = 1;
    unsigned moves = 0;
  };
  struct Footprint {
    /// What passes through the cache in all, and in one iteration of each task
    /// loop.
    llvm::SmallVector<double> touched;
    /// The share of scratch memory that leaves the cache.
    double spilled;
  };
  struct Time {
    double total = 0;
    /// The part that each thread does again, and what several threads add by
    /// reading each other's data.
    double repeated = 0, exchanged = 0;
  };

  static Volume getVolume(llvm::ArrayRef<Range> box);
  static Box getBox(const Node &node, const Input &input);
  /// Works out every node's loops. Fails if they cannot be tiled so.
  bool propagate(llvm::ArrayRef<int64_t> sizes);
  void findTraffic(Node &node) const;
  double getTrips(int64_t dim) const;
  double getMissRate(double bytes) const;
  Footprint getFootprint(llvm::ArrayRef<int64_t> order) const;
  double getRereadCycles(const Node &node) const;
  void addTime(const Node &node, llvm::ArrayRef<int64_t> order,
               const Footprint &footprint, Time &time) const;
  llvm::SmallVector<int64_t> getCandidates(int64_t dim);

  const Machine &machine;
  llvm::SmallVector<Node, 4> nodes;
  llvm::SmallVector<int64_t> memoryOrder;
  int64_t resultElementBytes;
};

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_PLAN_KERNELCOST_H
