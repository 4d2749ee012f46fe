add_executable(pantile-opt Preconditions.cpp pantile-opt.cpp)
target_link_libraries(pantile-opt PRIVATE PantileDriver)
