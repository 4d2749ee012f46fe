add_pantile_library(PantileSupport NO_MLIR
  Text.cpp)
