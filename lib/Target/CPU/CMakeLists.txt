add_pantile_library(PantileCPU
  Machine.cpp
  Plan/FollowerTiles.cpp
  Plan/Groups.cpp
  Plan/KernelCost.cpp
  Plan/NestCost.cpp
  Plan/PlanAlgorithms.cpp
  Plan/PlanKernels.cpp
  Plan/PlanRegisters.cpp
  LINK PantileKernelTransforms)
