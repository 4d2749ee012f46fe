add_pantile_library(PantileDriver
  CpuFlow.cpp
  CpuModel.cpp
  Driver.cpp
  HlsFlow.cpp
  Manifest.cpp
  Registration.cpp
  Session.cpp
  Weights.cpp
  LINK PantileCPU PantileHLSTarget PantileOnnx
       PantileNNToLinalg PantileNNTransforms PantileReport)
