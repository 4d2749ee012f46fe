add_subdirectory(pantile)
add_subdirectory(pantile-opt)
add_subdirectory(pantile-translate)
