add_pantile_library(PantileAnalysis Counts.cpp Tiles.cpp Work.cpp LINK PantileKernel)
