find_package(Protobuf REQUIRED)
protobuf_generate_cpp(schema_source schema_header Schema.proto)
add_pantile_library(PantileOnnxSchema NO_MLIR ${schema_source} LINK protobuf::libprotobuf-lite)
target_include_directories(PantileOnnxSchema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

add_pantile_library(PantileOnnx
  Folder.cpp
  Idioms.cpp
  Importer.cpp
  Inputs.cpp
  Interface.cpp
  Node.cpp
  Operators.cpp
  Operators/Bits.cpp
  Operators/Control.cpp
  Operators/Einsum.cpp
  Operators/Elementwise.cpp
  Operators/Indexing.cpp
  Operators/Loops.cpp
  Operators/Quantized.cpp
  Operators/Recurrent.cpp
  Operators/Reductions.cpp
  Operators/Resize.cpp
  Operators/Sequences.cpp
  Operators/Series.cpp
  Operators/Shapes.cpp
  Operators/Slicing.cpp
  Operators/Spectra.cpp
  Operators/Windows.cpp
  States.cpp
  TensorReader.cpp
  LINK PantileLanguage PantileOnnxSchema PantileTensor)

# Named for the compiler cache, which does not see what `#embed` reads.
file(GLOB libraries CONFIGURE_DEPENDS Operators/*.pnt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${libraries})
foreach(library IN LISTS libraries)
  file(READ ${library} text)
  string(SHA256 library_hash "${library_hash}${text}")
endforeach()
set_source_files_properties(Operators.cpp PROPERTIES
  COMPILE_OPTIONS -frandom-seed=${library_hash})
