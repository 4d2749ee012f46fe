add_pantile_library(PantileReport NO_MLIR Page.cpp Table.cpp LINK PantileSupport)
pantile_embed(Page.cpp page.css page.js)
