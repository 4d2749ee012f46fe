add_subdirectory(Support)
add_subdirectory(Dialect/NN/IR)
