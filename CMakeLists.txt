cmake_minimum_required(VERSION 3.25)
project(pantile VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# A path that installing must rewrite is padded with an empty entry, and that
# would load libraries from the current directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

option(PANTILE_BUILD_TESTS "Build the lit and unit tests" ON)
option(PANTILE_BUILD_PYTHON "Build the Python package" ON)
option(PANTILE_FUZZ "Link the fuzzers; see the preset fuzz" OFF)
option(PANTILE_WERROR "Treat compiler warnings as errors" OFF)

find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(AddPantile)

add_subdirectory(include/pantile)
add_subdirectory(lib)
add_subdirectory(tools)
include(Install)
if(PANTILE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
