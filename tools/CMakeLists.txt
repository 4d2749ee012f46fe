add_subdirectory(pantile-translate)
