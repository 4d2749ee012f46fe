//===- Gil.h - Work without the interpreter's lock --------------*- C++ -*-===//
//
// Once the interpreter is ending, Python before 3.14 unwinds a daemon thread
// that asks for the GIL. Destructors would then touch Python's objects, so such
// a thread is left asleep, as later versions leave it.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PYTHON_GIL_H
#define PANTILE_TOOLS_PYTHON_GIL_H

#include "llvm/ADT/ScopeExit.h"
#include <Python.h>
#include <unistd.h>

namespace pantile::python {

/// Returns what `work` does, and lets other Python threads run meanwhile.
template <typename Work>
auto withoutGil(Work work) {
  llvm::scope_exit restore([thread = PyEval_SaveThread()] {
    try {
      PyEval_RestoreThread(thread);
    } catch (...) {
      while (true)
        pause();
    }
  });
  return work();
}

} // namespace pantile::python

#endif // PANTILE_TOOLS_PYTHON_GIL_H
