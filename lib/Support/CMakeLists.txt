add_pantile_library(PantileSupport NO_MLIR
  Files.cpp
  OutputDirectory.cpp
  Text.cpp)
