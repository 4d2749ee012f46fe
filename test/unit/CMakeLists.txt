find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

add_executable(pantile-unit-tests
  Support/TextTest.cpp
)
target_include_directories(pantile-unit-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pantile-unit-tests PRIVATE
  PantileSupport
  GTest::gmock_main)
gtest_discover_tests(pantile-unit-tests DISCOVERY_MODE PRE_TEST)
