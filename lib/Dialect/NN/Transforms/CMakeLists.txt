add_pantile_library(PantileNNTransforms
  Decompose.cpp
  FindAttention.cpp
  FoldScales.cpp
  HoistSlices.cpp
  Quantize/Activations.cpp
  Quantize/Codes.cpp
  Quantize/FindQuantized.cpp
  Quantize/Quantize.cpp
  Quantize/Weights.cpp
  Simplify.cpp
  SpecializeUnitSizes.cpp
  Training/BuildStep.cpp
  Training/Differentiate.cpp
  Training/Losses.cpp
  Training/MapGradients.cpp
  Training/NestGradients.cpp
  LINK PantileNN PantileSupport)
