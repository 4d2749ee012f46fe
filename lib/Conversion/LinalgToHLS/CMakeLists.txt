add_pantile_library(PantileLinalgToHLS
  LinalgToHLS.cpp
  LoopBuilder.cpp
  Process.cpp
  ProcessBuilder.cpp
  LINK PantileHLS)
