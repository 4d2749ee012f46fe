add_pantile_library(PantileHLS HLSDialect.cpp RunSizes.cpp LINK PantileKernel)
