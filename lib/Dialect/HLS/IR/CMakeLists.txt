add_pantile_library(PantileHLS HLSDialect.cpp LINK PantileKernel)
