# Linked statically, so that an installed compiler does not need the package.
find_library(PANTILE_STB_LIBRARY libstb.a REQUIRED)

add_pantile_library(PantileTensor NO_MLIR
  Checkpoint.cpp
  Image.cpp
  Npy.cpp
  Random.cpp
  Safetensors.cpp
  Tensor.cpp
  Transpose.cpp
  LINK PantileSupport ${PANTILE_STB_LIBRARY})

# These loop over every weight of a model, so they are optimised in any build.
set_source_files_properties(Random.cpp Tensor.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno")
