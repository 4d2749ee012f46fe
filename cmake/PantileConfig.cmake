# Read by find_package(Pantile). It gives the compiler as Pantile::pantile, and
#
#   pantile_add_model(TARGET MODEL FILE [WEIGHTS FILE|DIR|random] [NAME NAME]
#                     [OPTIONS ARGUMENT...])
#
# which makes TARGET a library to link, with the header NAME.h. NAME defaults to
# TARGET. OPTIONS go to `pantile compile`. Paths are relative to the current
# source directory.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(Pantile_FOUND FALSE)
  set(Pantile_NOT_FOUND_MESSAGE "pantile_add_model needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/PantileTargets.cmake)

function(pantile_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;WEIGHTS;NAME" "OPTIONS")
  if(NOT DEFINED ARG_MODEL OR ARG_UNPARSED_ARGUMENTS OR ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: pantile_add_model(TARGET MODEL FILE "
      "[WEIGHTS FILE|DIR|random] [NAME NAME] [OPTIONS ARGUMENT...])")
  endif()
  if(NOT DEFINED ARG_NAME)
    set(ARG_NAME ${target})
  endif()
  # The compiler would change any other name, and so the names of its files.
  if(NOT ARG_NAME MATCHES "^[A-Za-z](_?[A-Za-z0-9])*$")
    message(FATAL_ERROR "'${ARG_NAME}' cannot start the names of C functions; "
      "give a NAME of letters, digits and single underscores")
  endif()

  if(CMAKE_CROSSCOMPILING AND NOT ARG_OPTIONS MATCHES "(^|;)--cpu[;=]")
    message(FATAL_ERROR "'${target}' would be compiled for this machine; "
      "name the target's CPU, as in OPTIONS --cpu cortex-a76")
  endif()

  cmake_path(ABSOLUTE_PATH ARG_MODEL)
  set(sources ${ARG_MODEL})
  if(DEFINED ARG_WEIGHTS)
    # A file may be another rule's output, which must then be made first.
    if(NOT ARG_WEIGHTS STREQUAL "random")
      cmake_path(ABSOLUTE_PATH ARG_WEIGHTS)
      if(NOT IS_DIRECTORY ${ARG_WEIGHTS})
        list(APPEND sources ${ARG_WEIGHTS})
      endif()
    endif()
    list(APPEND ARG_OPTIONS --weights ${ARG_WEIGHTS})
  endif()

  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${target}.pantile)
  set(outputs manifest.json ${ARG_NAME}.h lib${ARG_NAME}.a lib${ARG_NAME}.so)
  list(TRANSFORM outputs PREPEND ${directory}/)
  add_custom_command(OUTPUT ${outputs}
    COMMAND Pantile::pantile compile ${ARG_MODEL} --name ${ARG_NAME} -o ${directory}
            --depfile ${directory}.d ${ARG_OPTIONS}
    DEPENDS Pantile::pantile ${sources}
    DEPFILE ${directory}.d
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the model ${target}"
    VERBATIM)

  # With the files as its sources, the target is built before those that link it.
  add_library(${target} INTERFACE ${outputs})
  target_include_directories(${target} INTERFACE ${directory})
  target_link_libraries(${target} INTERFACE ${directory}/lib${ARG_NAME}.a)
endfunction()
