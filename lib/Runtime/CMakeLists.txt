# The runtime is not linked into the compiler. It becomes one bitcode file, which
# the compiler embeds and links into each library that it writes.
add_library(PantileRuntimeObjects OBJECT Model.cpp ThreadPool.cpp)
target_include_directories(PantileRuntimeObjects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(PantileRuntimeObjects PRIVATE
  -emit-llvm -Os -g0 -march=x86-64 -fno-exceptions -fno-rtti -fno-stack-protector
  -fno-sanitize=all -U_FORTIFY_SOURCE -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${PANTILE_WERROR}>:-Werror>)

add_custom_command(OUTPUT Runtime.bc
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link $<TARGET_OBJECTS:PantileRuntimeObjects> -o Runtime.bc
  DEPENDS PantileRuntimeObjects $<TARGET_OBJECTS:PantileRuntimeObjects>
  COMMAND_EXPAND_LISTS)

add_library(PantileRuntime STATIC Bitcode.c)
target_compile_options(PantileRuntime PRIVATE
  -Wno-c23-extensions --embed-dir=${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(Bitcode.c PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/Runtime.bc)
