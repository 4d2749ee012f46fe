add_pantile_library(PantileNNTransforms
  Decompose.cpp
  FoldScales.cpp
  Simplify.cpp
  LINK PantileNN)
