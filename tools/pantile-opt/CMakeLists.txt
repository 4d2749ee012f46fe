add_executable(pantile-opt pantile-opt.cpp)
target_link_libraries(pantile-opt PRIVATE PantileDriver)
