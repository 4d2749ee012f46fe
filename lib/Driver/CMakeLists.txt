add_pantile_library(PantileDriver
  Analyze.cpp
  CpuFlow.cpp
  CpuModel.cpp
  Driver.cpp
  HlsFlow.cpp
  Machines.cpp
  Manifest.cpp
  Registration.cpp
  Session.cpp
  Weights.cpp
  LINK PantileAnalysis PantileCPU PantileHLSTarget PantileOnnx
       PantileNNToLinalg PantileNNTransforms PantileReport)
