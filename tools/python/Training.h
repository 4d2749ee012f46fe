//===- Training.h - The trainer, for Python ---------------------*- C++ -*-===//
//
// `pantile.training` has the class that users see.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_TOOLS_PYTHON_TRAINING_H
#define PANTILE_TOOLS_PYTHON_TRAINING_H

#include "Errors.h"

namespace pantile::python {

void bindTraining(nb::module_ &module);

} // namespace pantile::python

#endif // PANTILE_TOOLS_PYTHON_TRAINING_H
