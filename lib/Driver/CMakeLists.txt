add_pantile_library(PantileDriver
  Analyze.cpp
  Calibration.cpp
  CpuFlow.cpp
  CpuModel.cpp
  Driver.cpp
  Histogram.cpp
  HlsDesign.cpp
  HlsFlow.cpp
  HostCopy.cpp
  InputFiles.cpp
  Machines.cpp
  Manifest.cpp
  Registration.cpp
  Samples.cpp
  Session.cpp
  Training/Checkpoint.cpp
  Training/CompiledStep.cpp
  Training/Samples.cpp
  Training/Trainer.cpp
  Weights.cpp
  LINK PantileAnalysis PantileCPU PantileHLSTarget PantileOnnx
       PantileNNToLinalg PantileNNTransforms PantileReport)
