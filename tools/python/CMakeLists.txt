# The package is laid out in build/python as it is in a wheel.
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

set(package ${PROJECT_BINARY_DIR}/python/pantile)
nanobind_add_module(PantilePython NOMINSIZE NB_SUPPRESS_WARNINGS
  Arrays.cpp Executable.cpp Module.cpp Training.cpp)
set_target_properties(PantilePython PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} )
target_compile_definitions(PantilePython PRIVATE PANTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(PantilePython PRIVATE PantileDriver Python::NumPy)
# Another package in the process may bring its own LLVM or protobuf.
target_link_options(PantilePython PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS PantilePython LIBRARY DESTINATION pantile COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS pantile RUNTIME DESTINATION pantile/bin COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB sources CONFIGURE_DEPENDS pantile/*.py pantile/*.pyi pantile/py.typed)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
