add_pantile_library(PantileKernelTransforms
  ApplyDirectives.cpp
  AssignLayouts.cpp
  DecomposeAttention.cpp
  ExpandWinograd.cpp
  FuseElementwise.cpp
  FuseProducers.cpp
  HoistWeights.cpp
  LowerToLoops.cpp
  PairProducts.cpp
  ProbeWinograd.cpp
  ShortenLifetimes.cpp
  Slices.cpp
  Tile.cpp
  LINK PantileKernel PantileSupport)
