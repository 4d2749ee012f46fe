add_pantile_library(PantileDriver
  Analysis/Analyze.cpp
  Analysis/Machines.cpp
  Calibration/Calibration.cpp
  Calibration/Histogram.cpp
  Calibration/Samples.cpp
  CpuFlow.cpp
  CpuModel.cpp
  Driver.cpp
  ExactWeights.cpp
  HlsDesign.cpp
  HlsFlow.cpp
  HostCopy.cpp
  InputFiles.cpp
  Manifest.cpp
  Registration.cpp
  Session.cpp
  Training/Checkpoint.cpp
  Training/CompiledStep.cpp
  Training/Samples.cpp
  Training/Trainer.cpp
  Tuning/Layers.cpp
  Tuning/Moves.cpp
  Tuning/Race.cpp
  Tuning/Tuner.cpp
  Weights.cpp
  LINK PantileAnalysis PantileCPU PantileHLSTarget PantileOnnx
       PantileNNToLinalg PantileNNTransforms PantileReport)
