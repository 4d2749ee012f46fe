//===- Groups.h - Which ops form a kernel together --------------*- C++ -*-===//
//
// A group has one result, so an op can join only a group that holds all its
// users.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_TARGET_CPU_PLAN_GROUPS_H
#define PANTILE_LIB_TARGET_CPU_PLAN_GROUPS_H

#include "KernelCost.h"

namespace pantile::cpu {

struct Group {
  /// In graph order, so the root is last.
  llvm::SmallVector<mlir::Operation *> ops;
  TaskPlan plan;
};

/// Covers the ops of `model` that compute something, which must have their
/// register tiles. Fails if the user asks for a fusion that cannot be done.
mlir::FailureOr<std::vector<Group>> formGroups(mlir::func::FuncOp model,
                                               const Machine &machine);

} // namespace pantile::cpu

#endif // PANTILE_LIB_TARGET_CPU_PLAN_GROUPS_H
