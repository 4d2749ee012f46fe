add_pantile_library(PantileNN
  Composites.cpp
  Constness.cpp
  Folding.cpp
  GraphBuilder.cpp
  Layers.cpp
  LoopNests.cpp
  Narrow.cpp
  NNDialect.cpp
  Scalars.cpp
  ShapeInference.cpp
  Signature.cpp
  Size.cpp
  Views.cpp
  LINK PantileTensor)
