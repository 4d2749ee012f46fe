add_pantile_library(PantileHLSTarget
  Device.cpp
  Printer.cpp
  Project.cpp
  Simulation.cpp
  LINK PantileHLS PantileKernel)
