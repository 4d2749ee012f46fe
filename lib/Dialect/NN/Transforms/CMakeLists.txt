add_pantile_library(PantileNNTransforms
  Decompose.cpp
  FindAttention.cpp
  FoldScales.cpp
  HoistSlices.cpp
  Quantize/Activations.cpp
  Quantize/Codes.cpp
  Quantize/Quantize.cpp
  Quantize/Weights.cpp
  Simplify.cpp
  SpecializeUnitSizes.cpp
  LINK PantileNN)
