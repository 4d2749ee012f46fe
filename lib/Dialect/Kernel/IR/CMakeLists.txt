add_pantile_library(PantileKernel
  Accesses.cpp
  Attention.cpp
  Choices.cpp
  Groups.cpp
  KernelDialect.cpp
  Winograd.cpp
  LINK PantileNN PantileSupport)
