add_pantile_library(PantileDriver
  CpuFlow.cpp
  CpuModel.cpp
  Driver.cpp
  Manifest.cpp
  Registration.cpp
  Session.cpp
  Weights.cpp
  LINK PantileCPU PantileLanguage PantileNNToLinalg PantileNNTransforms)
