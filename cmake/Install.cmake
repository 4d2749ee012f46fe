# What `cmake --install` installs, and CPack packs. The compiler holds its
# prelude and runtime, so it needs no other file of the project.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/Pantile)
install(TARGETS pantile EXPORT PantileTargets)
install(EXPORT PantileTargets NAMESPACE Pantile:: DESTINATION ${package_dir})
# A project for another architecture runs the same compiler.
write_basic_package_version_file(PantileConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/PantileConfig.cmake ${PROJECT_BINARY_DIR}/PantileConfigVersion.cmake
  DESTINATION ${package_dir})
install(DIRECTORY editors DESTINATION ${CMAKE_INSTALL_DATADIR}/pantile)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The pantile maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A neural-network compiler for CPUs and FPGAs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Compiles a model into a CPU library that needs only libc, or into HLS C++.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `run --target hls` builds the design's C++.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, make")
include(CPack)
