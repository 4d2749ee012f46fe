# The runtime is not linked into the compiler. It becomes a bitcode file for each
# architecture, which the compiler embeds and links into the libraries that it writes.
add_library(PantileRuntime STATIC Bitcode.c)
target_compile_options(PantileRuntime PRIVATE
  -Wno-c23-extensions --embed-dir=${CMAKE_CURRENT_BINARY_DIR})

# add_runtime(NAME FLAG...)
function(add_runtime name)
  set(objects Pantile${name}Objects)
  add_library(${objects} OBJECT Model.cpp ThreadPool.cpp)
  target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${objects} PRIVATE
    -emit-llvm -Os -g0 ${ARGN} -fno-exceptions -fno-rtti -fno-stack-protector
    -fno-sanitize=all -U_FORTIFY_SOURCE -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${PANTILE_WERROR}>:-Werror>)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link $<TARGET_OBJECTS:${objects}> -o ${name}.bc
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMAND_EXPAND_LISTS)
  set_property(SOURCE Bitcode.c APPEND PROPERTY
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.bc)
endfunction()

add_runtime(X86Runtime -march=x86-64)
# This needs Arm's C and C++ headers. Outlined atomics would need libgcc too.
add_runtime(ArmRuntime --target=aarch64-linux-gnu -march=armv8-a -mno-outline-atomics)
