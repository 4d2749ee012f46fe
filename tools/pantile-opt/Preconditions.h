//===- Preconditions.h - What a pass needs of its input ---------*- C++ -*-===//
//
// The driver runs passes in an order that suits them, so they trust their
// input. A command line can give them any IR in any order.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PANTILE_OPT_PRECONDITIONS_H
#define PANTILE_TOOLS_PANTILE_OPT_PRECONDITIONS_H

#include "mlir/Pass/PassManager.h"

namespace pantile {

/// Makes each pass on graphs fail with an error, before it runs, unless its
/// input has the form that it works on.
void checkPreconditions(mlir::PassManager &passes);

} // namespace pantile

#endif // PANTILE_TOOLS_PANTILE_OPT_PRECONDITIONS_H
