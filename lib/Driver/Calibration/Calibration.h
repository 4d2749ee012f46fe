//===- Calibration.h - Measure a model on sample inputs ---------*- C++ -*-===//
//
// The one step of a compilation that runs the user's model.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_LIB_DRIVER_CALIBRATION_H
#define PANTILE_LIB_DRIVER_CALIBRATION_H

#include "../Session.h"

namespace pantile {

/// A pass on a simplified model. It records the ranges that `nn-quantize`
/// needs, and reports the error that will result if the options ask for that.
/// The session must have its weights.
std::unique_ptr<mlir::Pass> createCalibratePass(Session &session);

} // namespace pantile

#endif // PANTILE_LIB_DRIVER_CALIBRATION_H
