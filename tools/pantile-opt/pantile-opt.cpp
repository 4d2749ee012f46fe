//===- pantile-opt.cpp - Run single passes on IR --------------------------===//
//
// The tool behind the lit tests.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "pantile/Driver/Registration.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  pantile::registerDialects(registry);
  pantile::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "pantile's passes\n", registry));
}
