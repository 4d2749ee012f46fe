# Helpers that every directory of the project builds with.

# Flags, include paths and the shared LLVM library.
add_library(PantileOptions INTERFACE)
target_include_directories(PantileOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(PantileOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(PantileOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  -Wno-c23-extensions $<$<BOOL:${PANTILE_WERROR}>:-Werror>
  "SHELL:-Xclang -fno-pch-timestamp")
target_link_libraries(PantileOptions INTERFACE LLVM)

# MLIR's headers take most of the time of each file, so they are parsed once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(PantilePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(PantilePrecompiled PRIVATE PantileOptions)
target_precompile_headers(PantilePrecompiled PRIVATE
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>)

# add_pantile_library(NAME [NO_MLIR] SOURCE... [LINK LIBRARY...])
#
# NO_MLIR marks a library that needs only LLVM's support code.
function(add_pantile_library name)
  cmake_parse_arguments(ARG "NO_MLIR" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC PantileOptions ${ARG_LINK})
  if(NOT ARG_NO_MLIR)
    target_link_libraries(${name} PUBLIC MLIR)
    target_precompile_headers(${name} REUSE_FROM PantilePrecompiled)
    add_dependencies(${name} PantileGenerated)
  endif()
endfunction()

# pantile_embed(SOURCE FILE...)
#
# The compiler cache does not see what `#embed` reads, so the files' hashes go
# on the command line of SOURCE.
function(pantile_embed source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(name IN LISTS ARGN)
    file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${name} hash)
    string(APPEND hashes ${hash})
  endforeach()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -frandom-seed=${hashes})
endfunction()

add_custom_target(PantileGenerated)

# pantile_tablegen(SOURCE OUTPUT FLAG...)
#
# Runs mlir-tblgen on SOURCE, a path below the current directory.
function(pantile_tablegen source output)
  cmake_path(GET source PARENT_PATH directory)
  cmake_path(APPEND CMAKE_CURRENT_BINARY_DIR "${directory}" ${output} OUTPUT_VARIABLE path)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${directory})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d)
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_BINARY_DIR} OUTPUT_VARIABLE target)
  string(MAKE_C_IDENTIFIER ${target} target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(PantileGenerated ${target})
endfunction()

# pantile_dialect(SOURCE PREFIX DIALECT)
#
# Generates the dialect, its enums, attributes and ops as PREFIX*.inc.
function(pantile_dialect source prefix dialect)
  foreach(part IN ITEMS "h;decls" "cpp;defs")
    list(GET part 0 extension)
    list(GET part 1 kind)
    pantile_tablegen(${source} ${prefix}Dialect.${extension}.inc -gen-dialect-${kind} -dialect=${dialect})
    pantile_tablegen(${source} ${prefix}Ops.${extension}.inc -gen-op-${kind})
    pantile_tablegen(${source} ${prefix}Attributes.${extension}.inc -gen-attrdef-${kind} -attrdefs-dialect=${dialect})
  endforeach()
endfunction()
