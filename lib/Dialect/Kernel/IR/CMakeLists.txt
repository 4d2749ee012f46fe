add_pantile_library(PantileKernel
  Accesses.cpp
  Attention.cpp
  KernelDialect.cpp
  Winograd.cpp
  LINK PantileNN)
