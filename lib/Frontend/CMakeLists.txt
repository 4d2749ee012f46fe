add_pantile_library(PantileFrontend NO_MLIR ShapeOverride.cpp)

add_subdirectory(Language)
add_subdirectory(Onnx)
