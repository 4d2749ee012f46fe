find_package(CLI11 REQUIRED CONFIG)

add_executable(pantile Analyze.cpp Bench.cpp Compile.cpp Design.cpp Inputs.cpp Profile.cpp Run.cpp Train.cpp Tune.cpp Views.cpp pantile.cpp)
target_compile_definitions(pantile PRIVATE PANTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(pantile PRIVATE PantileDriver CLI11::CLI11)
