add_pantile_library(PantileHLSTarget
  Device.cpp
  Emit/Printer.cpp
  Emit/Project.cpp
  Emit/Reports.cpp
  Emit/Simulation.cpp
  Emit/Spelling.cpp
  Emit/Testbench.cpp
  Estimate/Costs.cpp
  Estimate/Estimate.cpp
  Estimate/Legality.cpp
  Estimate/Pipelines.cpp
  Estimate/Simulator.cpp
  Plan/GroupEpilogues.cpp
  Plan/LegalizeGraph.cpp
  Plan/PlanDataflow.cpp
  LINK PantileLinalgToHLS)
