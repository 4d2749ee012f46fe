add_pantile_library(PantileNNToLinalg
  KernelBuilder.cpp
  NNToLinalg.cpp
  LINK PantileKernel PantileSupport)
