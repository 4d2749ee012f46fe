add_pantile_library(PantileLinalgToHLS
  Dataflow/Dataflow.cpp
  Dataflow/LoopBuilder.cpp
  Dataflow/Process.cpp
  Dataflow/ProcessBuilder.cpp
  Dataflow/SinglePipeline.cpp
  Engine/Datapaths.cpp
  Engine/Engine.cpp
  Engine/Layer.cpp
  Engine/Memory.cpp
  Engine/Schedule.cpp
  Engine/Sharing.cpp
  Engine/StageBuilder.cpp
  Engine/Transfers.cpp
  FunctionBuilder.cpp
  KernelNest.cpp
  LINK PantileHLS)
