add_pantile_library(PantileKernel
  Accesses.cpp
  KernelDialect.cpp
  Winograd.cpp
  LINK PantileNN)
