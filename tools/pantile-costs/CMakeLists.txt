add_executable(pantile-costs pantile-costs.cpp)
target_link_libraries(pantile-costs PRIVATE PantileHLSTarget)
