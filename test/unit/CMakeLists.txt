find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

add_executable(pantile-unit-tests
  Driver/TunerTest.cpp
  Frontend/LexerTest.cpp
  Frontend/ShapeOverrideTest.cpp
  Report/ReportTest.cpp
  Support/FilesTest.cpp
  Support/OutputDirectoryTest.cpp
  Support/TextTest.cpp
  Tensor/CheckpointTest.cpp
  Tensor/ImageTest.cpp
  Tensor/NpyTest.cpp
  Tensor/RandomTest.cpp
  Tensor/SafetensorsTest.cpp
  Tensor/TensorTest.cpp
)
# The tests are short, and GoogleTest's macros are slow to optimise.
target_compile_options(pantile-unit-tests PRIVATE -O0)
target_include_directories(pantile-unit-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pantile-unit-tests PRIVATE
  PantileDriver
  PantileLanguage
  PantileReport
  PantileSupport
  PantileTensor
  GTest::gmock_main)
gtest_discover_tests(pantile-unit-tests DISCOVERY_MODE PRE_TEST)
