//===- Registration.h - The dialects and passes in use ----------*- C++ -*-===//
//
// Only what the pipelines need is registered, which keeps start-up short.
//
//===----------------------------------------------------------------------===//

#ifndef PANTILE_DRIVER_REGISTRATION_H
#define PANTILE_DRIVER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace pantile {

void registerDialects(mlir::DialectRegistry &registry);
/// Makes every pass available by its flag.
void registerPasses();

} // namespace pantile

#endif // PANTILE_DRIVER_REGISTRATION_H
