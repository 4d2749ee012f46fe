add_pantile_library(PantileNNTransforms
  Decompose.cpp
  FindAttention.cpp
  FoldScales.cpp
  HoistSlices.cpp
  Simplify.cpp
  SpecializeUnitSizes.cpp
  LINK PantileNN)
