# Builds the same program as the Makefile, with an installed pantile.
#
#   cmake -B build -DWEIGHTS=lenet.safetensors && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(classify LANGUAGES C)

find_package(Pantile REQUIRED)
set(WEIGHTS random CACHE STRING "LeNet's checkpoint, or 'random'")
pantile_add_model(lenet MODEL ../lenet.pnt WEIGHTS ${WEIGHTS})

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE lenet)
