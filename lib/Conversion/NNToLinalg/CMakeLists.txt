add_pantile_library(PantileNNToLinalg
  KernelBuilder.cpp
  NNToLinalg.cpp
  OrderedKernels.cpp
  LINK PantileKernel PantileSupport)
