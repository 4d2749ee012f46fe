add_pantile_library(PantileKernel
  Accesses.cpp
  Attention.cpp
  Groups.cpp
  KernelDialect.cpp
  Winograd.cpp
  LINK PantileNN)
