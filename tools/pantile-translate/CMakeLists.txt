add_executable(pantile-translate pantile-translate.cpp)
target_link_libraries(pantile-translate PRIVATE PantileOnnx)
